"""The calls to S3 about one bucket. None touches the objects in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trueup import Owner, TemporaryError
from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError, ErrorClass
from trueup.aws.fields.tags import tag_list
from trueup.aws.s3.api import put_request, setting_in, tags_in
from trueup.aws.s3.parts import PARTS, Part

# A reply to HEAD has no body, so its code is the status.
ABSENT = ("404", "NoSuchBucket")
# S3 turned this request down, which says nothing about any other.
REFUSED = (ErrorClass.DENIED, ErrorClass.INVALID, ErrorClass.NOT_FOUND, ErrorClass.QUOTA)


@dataclass(frozen=True)
class Details:
    arn: str
    region: str
    # Each part that was read, in S3's spelling and with what the spec has no field for.
    settings: dict[str, Any]
    # The parts that S3 refused to show, and its answer.
    unreadable: Mapping[str, AwsError]
    # When the read began.
    read_at: float


@dataclass(frozen=True)
class BucketClient:
    aws: Caller
    name: str

    async def call(self, operation: str, **params: Any) -> dict[str, Any]:
        account = await self.aws.account_id()
        return await self.aws.call("s3", operation, Bucket=self.name, ExpectedBucketOwner=account, **params)

    async def exists(self) -> bool:
        try:
            await self.call("HeadBucket")
        except AwsError as error:
            if error.code in ABSENT:
                return False
            if error.code in ("400", "403"):
                await self._explain(error)
            if error.error_class is ErrorClass.DENIED:
                error.args = (
                    f"{error}. S3 gives the same answer if another account has the name {self.name}; "
                    "if so, choose another name",
                )
            raise
        return True

    async def _explain(self, bare: AwsError) -> None:
        """An expired token or a bad key looks like any other refusal of HEAD. A GET names the cause."""
        try:
            await self.call("GetBucketLocation")
        except AwsError as error:
            if error.code not in ABSENT and (
                bare.code == "400" or error.error_class is ErrorClass.CREDENTIALS
            ):
                raise
        if bare.code == "400":
            raise TemporaryError("S3 refused HeadBucket and gave no cause. It is retried", reason="Busy")

    async def location(self) -> str | None:
        return (await self._get("GetBucketLocation", "")).get("LocationConstraint")

    async def read(self, part: Part) -> Any:
        operation, reply = await self.aws.model("s3", part.get), await self._get(part.get, part.absent)
        setting = setting_in(reply, operation)
        while token := reply.get("NextContinuationToken"):
            reply = await self._get(part.get, part.absent, ContinuationToken=token)
            setting += setting_in(reply, operation)
        return setting

    async def _get(self, operation: str, absent: str, **params: Any) -> dict[str, Any]:
        try:
            return await self.call(operation, **params)
        except AwsError as error:
            if error.code == absent:
                return {}
            if error.code in ABSENT:
                raise TemporaryError(
                    "the bucket came or went while it was being read", reason="Busy"
                ) from error
            raise

    async def write(self, part: Part, setting: Any, present: Any, id: str | None = None) -> None:
        if not part.is_removed_by(setting):
            operation = await self.aws.model("s3", part.put)
            await self.call(part.put, **put_request(part, setting, present, operation))
            return
        try:
            await self.call(part.delete, Id=id)
        except AwsError as error:
            if error.code != "NoSuchConfiguration":
                raise

    async def retag(self, details: Details, changes: Mapping[str, str | None]) -> None:
        """S3 replaces the whole set, so it is read again at the last moment."""
        present = tags_in(await self.read(PARTS["tagging"]))
        if Owner.from_tags(present) != Owner.from_tags(tags_in(details.settings["tagging"])):
            raise TemporaryError("the bucket's owner changed after it was read", reason="Busy")
        if details.settings.get("abac") == {"Status": "Enabled"}:
            return await self._retag_singly(details, changes)
        try:
            if tags := {key: value for key, value in {**present, **changes}.items() if value is not None}:
                await self.call("PutBucketTagging", Tagging={"TagSet": tag_list(tags)})
            else:
                await self.call("DeleteBucketTagging")
        except AwsError as error:
            if error.error_class not in REFUSED or not await self._has_abac(error):
                raise
            await self._retag_singly(details, changes)

    async def _has_abac(self, refusal: AwsError) -> bool:
        """It is asked only after a refusal, so that other buckets need no right to ask."""
        try:
            return bool(await self.read(PARTS["abac"]) == {"Status": "Enabled"})
        except AwsError as error:
            if error.error_class not in REFUSED:
                raise
            return "ABAC" in refusal.detail

    async def _retag_singly(self, details: Details, changes: Mapping[str, str | None]) -> None:
        """With ABAC on, only S3 Control writes tags. It does not redirect to the bucket's region."""
        aws = self.aws.in_region(details.region)
        about = {"AccountId": await aws.account_id(), "ResourceArn": details.arn}
        if removed := [key for key, value in changes.items() if value is None]:
            await aws.call("s3control", "UntagResource", **about, TagKeys=removed)
        if added := {key: value for key, value in changes.items() if value is not None}:
            await aws.call("s3control", "TagResource", **about, Tags=tag_list(added))
