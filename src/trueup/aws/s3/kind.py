"""`Bucket`: reads and writes an S3 bucket, part by part. `parts.py` lists the parts."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from trueup import Context, Objection, Observation, Owner, PermanentError, Plan, TemporaryError
from trueup.aws.client.actions import Permissions
from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError, ErrorClass
from trueup.aws.fields.tags import tag_list
from trueup.aws.kind import AwsKind, ExportedSpec, refusals
from trueup.aws.outlook import Consequence, Outlook
from trueup.aws.s3.api import observed_spec, tags_in
from trueup.aws.s3.client import ABSENT, REFUSED, BucketClient, Details
from trueup.aws.s3.expiry import newly_expired
from trueup.aws.s3.export import chosen
from trueup.aws.s3.meaning import rules_digest, same_rules
from trueup.aws.s3.parts import LOCK, OPERATIONS, PARTS, RETENTION, Part, in_order
from trueup.aws.s3.policy import has_canonical_user, may_be_rewritten, policy_digest
from trueup.aws.s3.rules import declared, desired_state, lasting_changes, problems, retention_digest
from trueup.aws.s3.spec import DEFAULT_REGION, Bucket, BucketSpec, LifecycleRule, SentValue, region_of
from trueup.aws.settings import AwsSettings
from trueup.ext import DELETION_POLICY, Change, Clock, GuardSettings, epoch_seconds, timestamp, to_plain

# Emptying a bucket can take days, so its delete is retried only once in this many poll intervals.
_POLLS_BETWEEN_DELETES = 12
# After a write, reads give the old and the new lifecycle rules by turns for 30 s or more.
_SETTLE_TIMES_OF_LIFECYCLE = 12


def _region(spec: BucketSpec) -> str | None:
    location = spec.create_bucket_configuration and spec.create_bucket_configuration.location_constraint
    return region_of(location) if location else None


def _rules(spec: BucketSpec) -> list[LifecycleRule] | None:
    return spec.lifecycle.rules if spec.lifecycle else None


class Buckets(AwsKind[Bucket, BucketSpec]):
    resource = Bucket
    service = "s3"
    stateful = True
    permissions = Permissions(
        {
            "s3": ("ListBuckets", "HeadBucket", "GetBucketLocation", "CreateBucket", *OPERATIONS),
            "s3control": ("TagResource", "UntagResource"),
        },
        delete=("s3", "DeleteBucket"),
        resource="arn:*:s3:::{prefix}*",
        anywhere=("s3:ListAllMyBuckets",),
        iam_sees_tags=False,  # It does only once ABAC is on.
        passes_roles_to=("s3.amazonaws.com",),
    )

    @property
    def _s3(self) -> BucketClient:
        return BucketClient(self.aws, self.spec.name)

    @classmethod
    def location(cls, obj: Bucket) -> str | None:
        """A name means the same bucket in every account and region."""
        return None

    @classmethod
    async def probe(cls, aws: Caller, settings: AwsSettings) -> Any:
        await aws.call("s3", "ListBuckets", MaxBuckets=1)

    @classmethod
    async def discover(cls, aws: Caller, cluster: str | None, name: str | None) -> AsyncIterator[BucketSpec]:
        if name is not None:
            yield BucketSpec(name=name)
            return
        async for page in aws.pages("s3", "ListBuckets", "ContinuationToken", MaxBuckets=1000):
            for bucket in page.get("Buckets", []):
                yield BucketSpec(name=bucket["Name"])

    async def observe(self) -> Observation[BucketSpec] | None:
        fields = {*declared(self.spec), *(self.obj.status.members or ())}
        if RETENTION in fields:
            fields.add(LOCK)
        return await self._observe([part for part in PARTS.values() if part.always or part.field in fields])

    async def _observe(self, parts: Sequence[Part]) -> Observation[BucketSpec] | None:
        if not await self._s3.exists():
            return None
        now, location = self.setup.use(Clock).now(), await self._s3.location()
        replies, unreadable = dict[str, Any](), dict[str, AwsError]()
        for part in parts:
            try:
                if part.get not in replies:
                    replies[part.get] = await self._s3.read(part)
            except AwsError as error:
                # Members that trueup made would be taken for gone, and forgotten.
                is_needed = part.always or part.field in (self.obj.status.members or ())
                if is_needed or error.error_class not in REFUSED:
                    raise
                unreadable[part.field] = error
        settings = {part.field: replies[part.get] for part in parts if part.get in replies}
        arn = f"arn:{(await self.aws.identity()).split(':')[1]}:s3:::{self.spec.name}"
        state = observed_spec(self.spec.name, location, settings)
        is_stale = self._lags(state, now)
        return Observation(
            state,
            Owner.from_tags(tags_in(settings["tagging"])),
            phase="busy" if is_stale else "available",
            detail="waiting for S3 to show the lifecycle rules that were last written" if is_stale else "",
            details=Details(arn, region_of(location), settings, unreadable, now),
        )

    def _lags(self, state: BucketSpec, now: float) -> bool:
        """Whether these lifecycle rules may be from before the last write, even if a later read had that."""
        if (sent := self.obj.status.lifecycle_sent) is None or now >= epoch_seconds(sent.lags_until):
            return False
        wanted, seen = _rules(desired_state(self.spec, state)), _rules(state)
        # The digest leaves out the ids, which S3 may generate.
        if wanted and rules_digest(wanted) == sent.digest:
            return not same_rules(wanted, seen)
        return rules_digest(seen) != sent.digest

    def desired(self, observed: Observation[BucketSpec] | None) -> BucketSpec:
        wanted, sent = (
            desired_state(self.spec, observed.state if observed else None),
            self.obj.status.policy_sent,
        )
        if observed is None or sent is None:
            return wanted
        if (sent.digest, sent.read_as) == (
            policy_digest(wanted.policy),
            policy_digest(observed.state.policy),
        ):
            return replace(wanted, policy=observed.state.policy)
        return wanted

    async def export(self, observed: Observation[BucketSpec]) -> ExportedSpec:
        if (whole := await self._observe(list(PARTS.values()))) is None:
            raise TemporaryError("it went while it was being read", reason="Busy")
        left_out = [f"{field} is left out: {error}" for field, error in whole.details.unreadable.items()]
        return ExportedSpec(chosen(whole.state, whole.details.settings), left_out)

    def show(self, observed: Observation[BucketSpec] | None) -> None:
        status, policy = self.obj.status, self.spec.policy
        status.arn = observed.details.arn if observed else None
        status.bucket_region = _region(observed.state) if observed else None
        if observed is None:
            status.lifecycle_sent = status.policy_sent = None
        elif policy and (sent := status.policy_sent) and sent.read_as is None:
            # The first read that cannot be stale shows which ARNs the canonical users are.
            is_late = observed.details.read_at >= epoch_seconds(sent.lags_until)
            is_due = is_late and sent.digest == policy_digest(policy)
            if is_due and may_be_rewritten(policy, observed.state.policy):
                sent.read_as = policy_digest(observed.state.policy)

    def objections(self, plan: Plan[BucketSpec]) -> Sequence[Objection]:
        lasting = lasting_changes(plan, self.obj.status.created_with_retention)
        return [*self._refusal(plan.observed, plan.details), *lasting]

    async def verify(self, observed: Observation[BucketSpec], ctx: Context) -> None:
        """A part that is unreadable or refused may seem not to differ."""
        self.obj.status.created_with_retention = None
        for refusal in self._refusal(observed.state, observed.details):
            raise PermanentError(refusal.message, reason=refusal.reason)

    def _refusal(self, observed: BucketSpec | None, details: Details | None) -> list[Objection]:
        """One objection for all the parts, because a condition shows only the first."""
        unreadable = details.unreadable if details else {}
        found = problems(self.spec, observed)
        found |= {field: f"{field} cannot be read: {error}" for field, error in unreadable.items()}
        reason = next((error.reason for error in unreadable.values()), "Invalid")
        return (
            [Objection(reason, ". ".join(found.values()), fields=[*found], approvable=False)] if found else []
        )

    async def check(self, plan: Plan[BucketSpec], ctx: Context | Outlook) -> Sequence[Objection]:
        if plan.action != "replace":
            return ()
        # The new region may be misspelt, or not enabled for the account.
        region = _region(self.spec) or self.aws.region
        try:
            await self.aws.in_region(region).call("s3", "ListBuckets", MaxBuckets=1)
        except AwsError as error:
            return refusals([f"the bucket is not replaced, as S3 cannot be used in {region}: {error}"])
        return ()

    def explain(self, plan: Plan[BucketSpec]) -> Iterator[tuple[Change, Consequence]]:
        for change in plan.changes:
            if change.field == "lifecycle.rules" and (
                lost := [*newly_expired(change.observed, change.desired)]
            ):
                yield change, Consequence("; ".join(lost), destroys_data=True)
            elif change.field == "versioning.status" and change.observed == "Enabled":
                text = "what is written from now on cannot be recovered once overwritten"
                yield change, Consequence(text, weakens_guard=True)

    def explain_delete(self, observed: Observation[BucketSpec]) -> Consequence:
        return Consequence(
            "the deletion waits for as long as the bucket is not empty; trueup never empties one"
        )

    async def create(self, plan: Plan[BucketSpec], owner: Owner, ctx: Context) -> None:
        """In us-east-1 this also succeeds on a bucket that exists, so settings wait for the next read."""
        target = plan.target
        tags = {tag.key: tag.value for tag in (target.tagging.tag_set if target.tagging else None) or []}
        configuration: dict[str, Any] = {"Tags": tag_list(tags | owner.tags)}
        if (region := _region(target) or self.aws.region) != DEFAULT_REGION:
            configuration["LocationConstraint"] = region
        await self.aws.in_region(region).call(
            "s3",
            "CreateBucket",
            Bucket=self.spec.name,
            BucketNamespace=target.namespace,
            CreateBucketConfiguration=configuration,
            ObjectLockEnabledForBucket=target.object_lock_enabled_for_bucket or None,
        )
        if target.object_lock_configuration:
            self.obj.status.created_with_retention = retention_digest(plan)

    async def update(self, plan: Plan[BucketSpec], ctx: Context) -> None:
        """A part that fails stops only the parts that need it."""
        target, failed, messages = to_plain(plan.target), dict[str, AwsError](), list[str]()
        fields = [field for field in PARTS if plan.changes_to(field)]
        for part in in_order(fields, target):
            if awaited := next((field for field in part.needs if field in failed), None):
                failed[part.field] = failed[awaited]
                messages.append(f"{part.field} waits for {awaited}")
                continue
            for change in plan.changes_to(part.field) if part.by_id else [None]:
                try:
                    if change is None:
                        await self._write(part, target.get(part.field), plan, ctx)
                    else:
                        present = {each["Id"]: each for each in plan.details.settings[part.field]}
                        await self._s3.write(part, change.desired, present.get(change.member), change.member)
                except AwsError as error:
                    if error.error_class in (ErrorClass.CREDENTIALS, ErrorClass.THROTTLED):
                        raise
                    failed[part.field] = error
                    messages.append(f"{change.path if change else part.field}: {error}")
        if failed:
            if landed := plan.changes_to(*(field for field in fields if field not in failed)):
                ctx.event("Updated", f"Updated Bucket {self.spec.name}: {'; '.join(map(str, landed))}")
            worst = max(failed.values(), key=lambda error: isinstance(error, PermanentError))
            worst.args = (". ".join(messages),)
            raise worst

    async def _write(self, part: Part, setting: Any, plan: Plan[BucketSpec], ctx: Context) -> None:
        status, present = self.obj.status, plan.details.settings[part.field]
        if part.field == "tagging":
            changes = plan.changes_to("tagging")
            await self.retag(plan.details, {str(c.member): c.desired and c.desired["value"] for c in changes})
        elif part.field == "lifecycle":
            before = status.lifecycle_sent
            status.lifecycle_sent = self._sent(
                rules_digest(_rules(plan.target)), _SETTLE_TIMES_OF_LIFECYCLE, ctx
            )
            try:
                await ctx.save_status()  # A restart must not make the old rules look current.
                await self._s3.write(part, setting, present)
            except Exception as error:
                may_have_landed = isinstance(error, AwsError) and error.error_class is ErrorClass.TRANSIENT
                if not may_have_landed:
                    status.lifecycle_sent = before
                raise
        else:
            await self._s3.write(part, setting, present)
            if part.field == "policy":
                is_rewritten = has_canonical_user(setting)
                status.policy_sent = self._sent(policy_digest(setting), 1, ctx) if is_rewritten else None

    def _sent(self, digest: str, settle_times: int, ctx: Context) -> SentValue:
        until = self.setup.use(Clock).now() + settle_times * ctx.use(GuardSettings).settle_time
        return SentValue(digest=digest, lags_until=timestamp(until, precise=True))

    async def delete(self, observed: Observation[BucketSpec], ctx: Context) -> None:
        try:
            await self._s3.call("DeleteBucket")
        except AwsError as error:
            if error.code == "BucketNotEmpty":
                raise self._not_empty(ctx.use(GuardSettings)) from error
            if error.code not in ABSENT:
                raise

    async def retag(self, details: Details, changes: Mapping[str, str | None]) -> None:
        await self._s3.retag(details, changes)

    def _not_empty(self, settings: GuardSettings) -> PermanentError:
        deleting = self.obj.metadata.deletion_timestamp
        keep = f"set the annotation {DELETION_POLICY}: retain" if deleting else "revert the change of region"
        return PermanentError(
            f"the bucket {self.spec.name} is not empty, and trueup never empties one. It is deleted once you "
            f"have removed its objects, versions and delete markers. To keep it, {keep}",
            reason="BucketNotEmpty",
            retry_after=_POLLS_BETWEEN_DELETES * settings.poll_interval,
        )
