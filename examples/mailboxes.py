"""A managed kind for something that is not AWS: mailboxes, which a mail server keeps as JSON files.

Run it with: trueup run examples/mailboxes.py --mail-dir DIR
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

import trueup


@dataclass(frozen=True)
class MailSettings:
    mail_dir: str = trueup.setting("mailboxes", "Where the mail server keeps its mailboxes.", metavar="DIR")


class MailboxSpec(trueup.Model):
    user: Annotated[
        str, trueup.Identifies("The part before the @.", pattern="^[a-z][a-z0-9]*$", max_length=64)
    ]
    format: Annotated[str | None, trueup.Compare(trueup.ignoring_case), trueup.Fixed()] = None
    quota_mb: Annotated[int | None, "It only ever grows.", trueup.Compare(trueup.at_least)] = None
    readers: Annotated[list[str] | None, "Who else may read it.", trueup.Members()] = None


class Mailbox(trueup.Resource, group="example.com", version="v1", categories=["trueup"]):
    spec: MailboxSpec
    status: trueup.ManagedStatus = trueup.field(default_factory=trueup.ManagedStatus)


class Record(trueup.Model):
    """The server's file."""

    mailbox: MailboxSpec
    tags: dict[str, str] = trueup.field(default_factory=dict)


class Mailboxes(trueup.ManagedKind[Mailbox, MailboxSpec]):
    resource = Mailbox

    async def connect(self, ctx: trueup.Context) -> None:
        directory = Path(ctx.use(MailSettings).mail_dir)
        if not directory.is_dir():  # Unknown is not absent: an unmounted disk must not look like no mailbox.
            raise trueup.TemporaryError(f"{directory} is not a folder; see --mail-dir")
        self.file = directory / f"{self.spec.user}.json"

    async def observe(self) -> trueup.Observation[MailboxSpec] | None:
        try:
            self.record = msgspec.json.decode(self.file.read_bytes(), type=Record)
        except FileNotFoundError:
            return None
        return trueup.Observation(self.record.mailbox, trueup.Owner.from_tags(self.record.tags))

    async def create(self, plan: trueup.Plan[MailboxSpec], owner: trueup.Owner, ctx: trueup.Context) -> None:
        plan.target.format = (
            plan.target.format or "maildir"
        ).upper()  # The server's own default and spelling.
        self.save(Record(mailbox=plan.target, tags=owner.tags))

    async def update(self, plan: trueup.Plan[MailboxSpec], ctx: trueup.Context) -> None:
        self.save(Record(mailbox=plan.target, tags=self.record.tags))

    async def delete(self, observed: trueup.Observation[MailboxSpec], ctx: trueup.Context) -> None:
        self.file.unlink(missing_ok=True)

    async def claim(self, owner: trueup.Owner, ctx: trueup.Context) -> None:
        self.save(Record(mailbox=self.record.mailbox, tags=self.record.tags | owner.tags))

    def save(self, record: Record) -> None:
        partial = self.file.with_suffix(".partial")
        partial.write_bytes(msgspec.json.encode(record))
        partial.replace(self.file)


operator = trueup.Operator("mailbox")
operator.configure(MailSettings)
trueup.manage(operator, Mailboxes)
