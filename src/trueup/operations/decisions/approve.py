"""Approves or rejects a Hold, or a part of one."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass

from trueup import TrueupError
from trueup.ext import Client, InputError, R, timestamp, to_plain
from trueup.guards.holds import LONGEST_REASON, Hold, HoldDecision, ListedChange, is_named
from trueup.kube.errors import Conflict, Forbidden, NotFound
from trueup.text import first_few

_SELF_REVIEW = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_MOST_NAMED = 20


@dataclass(frozen=True)
class Answer:
    """A decision about a Hold as it was read."""

    hold: Hold
    approve: bool
    # The sources that it is limited to.
    only: list[str] | None = None
    reason: str | None = None

    @property
    def covered(self) -> list[str]:
        """What follows from it, a line for each change."""
        listed, kept = self.hold.narrowed(self.only).listed, self._rejected_lines
        return [each.line if self.approve and each.line not in kept else _as_kept(each) for each in listed]

    @property
    def count(self) -> int:
        """How many changes get this answer."""
        kept = self._rejected_lines if self.approve else set()
        return sum(line not in kept for line in self.hold.narrowed(self.only).spec.plan)

    @property
    def left(self) -> int:
        """How many changes stay held."""
        if self.only is None or self.hold.decision != "pending":
            return 0
        decided = {*self.only, *self.hold.named_as("approved"), *self.hold.named_as("rejected")}
        return sum(change.source not in decided for change in self.hold.spec.changes)

    @property
    def _rejected_lines(self) -> set[str]:
        """A whole approval undoes a whole rejection, but not a partial one."""
        return set(self.hold.narrowed(self.hold.named_as("rejected")).spec.plan)


def _as_kept(listed: ListedChange) -> str:
    if not listed.deleted:
        return listed.line
    return "keep " + listed.line.removeprefix("delete ").replace(
        " to give the name to ", " and do not give it to "
    )


async def find_named(
    client: Client, kind: type[R], name: str, namespace: str | None, home: str, hint: str
) -> R:
    """One of the operator's own objects. With no namespace given, it looks in `home`, then in all."""
    name = name.rpartition("/")[2]  # as `kubectl get -o name` prints it
    if name and (obj := await client.get(kind, name, namespace or home)):
        return obj
    with contextlib.suppress(TrueupError):
        if (
            name
            and namespace is None
            and len(found := await client.list(kind, fields=f"metadata.name={name}")) == 1
        ):
            return found[0]
    raise InputError(f"there is no {kind.api.kind} {name!r} in the namespace {namespace or home}. {hint}")


async def find_hold(client: Client, name: str, namespace: str | None, home: str) -> Hold:
    hint = "A Hold is renamed when its plan changes; kubectl get holds -A lists the present ones"
    return await find_named(client, Hold, name, namespace, home, hint)


def prepare_answer(
    hold: Hold, *, approve: bool, only: Sequence[str] = (), reason: str | None = None
) -> Answer:
    """Pure. It refuses a decision that would not do what it says."""
    name = hold.metadata.name
    if hold.metadata.deletion_timestamp:
        raise InputError(
            f"the Hold {name} is being deleted. Remove its finalizers, then decide on the new one"
        )
    if reason and (len(reason) > LONGEST_REASON or not reason.isprintable()):
        raise InputError(f"--reason takes one line of at most {LONGEST_REASON} printable characters")
    if not only:
        return Answer(hold, approve, None, reason or None)
    sources = sorted({_source_named(hold, word) for word in only})
    if not hold.is_divisible:
        return Answer(hold, approve, None, reason or None)
    if approve and hold.decision != "pending":
        raise InputError(f"the Hold {name} is already {hold.decision} as a whole, so --only cannot apply")
    if approve and (late := hold.named_as("rejected").intersection(sources)):
        raise InputError(f"the deletion of {min(late)} is already rejected, and that cannot be undone")
    return Answer(hold, approve, sources, reason or None)


def _source_named(hold: Hold, word: str) -> str:
    name = hold.metadata.name
    if hold.is_divisible and not hold.spec.changes:
        raise InputError(
            f"--only cannot divide the Hold {name}, which an older operator or CRD stored. Upgrade both, "
            "then delete the Hold: that decides nothing, and trueup raises it again"
        )
    sources = sorted(hold.sources)
    found = [source for source in sources if is_named(source, word)]
    if len(found) > 1:
        raise InputError(f"--only {word} could mean {' or '.join(found)}. Give one of those")
    if not found:
        listed = first_few(sources, _MOST_NAMED) or "no object"
        raise InputError(f"--only {word!r} is not a NAMESPACE/NAME in the Hold {name}, which lists {listed}")
    return found[0]


async def _username(client: Client) -> str | None:
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    try:
        reply = await client.transport.json("POST", _SELF_REVIEW, review)
    except (Forbidden, NotFound):
        return None
    name: str | None = reply["status"]["userInfo"].get("username")
    return name


def as_patch(answer: Answer, by: str | None, now: float) -> dict[str, object]:
    """A partial decision leaves `approved` and `rejected` alone, so no release takes it for a whole one."""
    hold = answer.hold
    decision = HoldDecision(
        answer="approved" if answer.approve else "rejected",
        only=answer.only,
        by=by,
        at=timestamp(now),
        reason=answer.reason,
        digest=hold.spec.digest,
        hold_uid=hold.metadata.uid,
        generation=hold.metadata.generation + 1,
    )
    spec = {"decisions": to_plain([*(hold.spec.decisions or ()), decision])}
    if answer.only is None:
        spec |= {"approved": None, "rejected": None, decision.answer: hold.spec.digest}
    return {"spec": spec}


async def send_answer(client: Client, answer: Answer) -> Hold:
    """It fails if the Hold has changed since it was read, so it decides only what was shown."""
    name = answer.hold.metadata.name
    try:
        hold = await client.patch(answer.hold, as_patch(answer, await _username(client), time.time()))
    except (Conflict, NotFound) as error:
        raise TrueupError(f"the Hold {name} has changed meanwhile, so nothing was decided") from error
    if answer.only and not hold.decisions:
        raise TrueupError("nothing was decided, because the CRD of Holds is too old for --only. Upgrade it")
    return hold


async def answer_hold(client: Client, name: str, namespace: str | None, home: str, *, approve: bool) -> Hold:
    """Decides a whole Hold, without showing it first."""
    hold = await find_hold(client, name, namespace, home)
    return await send_answer(client, prepare_answer(hold, approve=approve))
