"""A Hold as a person reviews it, and a decision that counts only for what they were shown."""

import contextlib
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from trueup import Key, TrueupError
from trueup.ext import Change, Client, HeldChange, InputError, digest, show_value
from trueup.guards.holds import Hold
from trueup.operations.decisions.approve import Answer, prepare_answer, send_answer
from trueup.operations.plan.fields import by_field
from trueup.operations.status.reader import ClusterReader


@dataclass(frozen=True)
class FieldChange:
    path: str
    before: str
    after: str


@dataclass(frozen=True)
class ReviewedChange:
    line: str
    # As KIND/NAMESPACE/NAME, if it is known.
    source: str | None
    # What is deleted, or the fields that change. A Hold of release 0.1.0 has only the line.
    resource: str | None
    fields: Sequence[FieldChange]
    destroys: bool
    # What a partial decision has said of it.
    answer: str | None


@dataclass(frozen=True)
class HoldReview:
    hold: Hold
    changes: Sequence[ReviewedChange]

    @property
    def shown(self) -> str:
        """Changes with anything that a person sees of the plan."""
        spec = self.hold.spec
        answers = (spec.approved, spec.rejected, [(each.source, each.answer) for each in self.changes])
        return digest(self.hold.metadata.uid, spec.digest, spec.summary, spec.plan, spec.changes, answers)[
            :32
        ]

    @property
    def deletions(self) -> dict[str | None, list[ReviewedChange]]:
        """By source, since those of one source can only be decided together."""
        found: dict[str | None, list[ReviewedChange]] = {}
        for change in (each for each in self.changes if each.destroys and not each.fields):
            found.setdefault(change.source, []).append(change)
        return found

    @property
    def is_divisible(self) -> bool:
        return self.hold.is_divisible and len({each.source for each in self.changes}) > 1

    @property
    def confirmation(self) -> str | None:
        """What must be typed to approve: the name of the one thing that is destroyed, or else the Hold's."""
        if not (doomed := {each.source for each in self.changes if each.destroys}):
            return None
        only = doomed.pop() if len(doomed) == 1 else None
        return only.rpartition("/")[2] if only else self.hold.metadata.name


def review(hold: Hold) -> HoldReview:
    answers = {source: answer for answer in ("approved", "rejected") for source in hold.named_as(answer)}
    changes = []
    for each in hold.listed:
        line, source, change = each
        fields = _fields(change) if change and change.action == "change" else ()
        resource = change.resource if change else None
        changes.append(
            ReviewedChange(line, source, resource, fields, each.destroys, answers.get(source or ""))
        )
    return HoldReview(hold, changes)


def _fields(change: HeldChange) -> list[FieldChange]:
    """A value that was cut short is no JSON, and stays whole."""
    path, texts = str(change.path), (str(change.before), str(change.after))
    with contextlib.suppress(ValueError):
        before, after = (None if text == show_value(None) else json.loads(text) for text in texts)
        parts = by_field(Change(path, before, after))
        return [FieldChange(each.path, show_value(each.observed), show_value(each.desired)) for each in parts]
    return [FieldChange(path, *texts)]


async def read_holds(reader: ClusterReader, namespace: str | None, home: str) -> list[HoldReview]:
    """The oldest first."""
    holds = await (reader.within(Hold, [namespace]) if namespace else reader.everywhere(Hold, [home], False))
    return [review(hold) for hold in sorted(holds, key=lambda hold: hold.metadata.creation_timestamp or "")]


@dataclass(frozen=True, kw_only=True)
class SubmittedAnswer:
    hold: Key
    approve: bool
    # The `shown` of the HoldReview that the person saw.
    shown: str
    # The chosen sources. None, or all of them, decides the whole.
    only: Sequence[str] | None = None
    reason: str = ""
    typed: str = ""


async def submit(client: Client, given: SubmittedAnswer) -> Answer:
    hold = await client.get(Hold, given.hold.name, given.hold.namespace)
    if hold is None or (now := review(hold)).shown != given.shown:
        raise TrueupError(
            "the plan has changed, or someone has answered it, since you opened it, so nothing was decided"
        )
    if given.only is not None and not given.only:
        raise InputError("nothing is selected, so nothing was decided")
    if given.approve and now.confirmation not in (None, given.typed.strip()):
        raise InputError(
            f"approving destroys something, so type {now.confirmation} first. Nothing was decided"
        )
    is_whole = given.only is None or set(given.only) >= {c.source for c in now.changes if c.source}
    only = () if is_whole else given.only or ()
    answer = prepare_answer(hold, approve=given.approve, only=only, reason=given.reason.strip())
    await send_answer(client, answer)
    return answer


def command_for(answer: Answer) -> str:
    """The command that does the same."""
    namespace, name = answer.hold.key
    only = [word for source in answer.only or () for word in ("--only", source)]
    reason = [f"--reason={answer.reason}"] if answer.reason else []
    return shlex.join(
        ["trueup", "approve" if answer.approve else "reject", name, "-n", namespace, *only, *reason]
    )
