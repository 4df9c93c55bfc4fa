"""The calls to Cloud Control for one type."""

import json
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError
from trueup.aws.cloudcontrol.schema.paths import Properties

OPERATIONS = (
    "CreateResource",
    "GetResource",
    "GetResourceRequestStatus",
    "ListResourceRequests",
    "ListResources",
    "UpdateResource",
)
NOT_FOUND = "ResourceNotFoundException"
_RUNNING = ("PENDING", "IN_PROGRESS", "CANCEL_IN_PROGRESS")


class Found(NamedTuple):
    identifier: str
    properties: Properties


class Progress(NamedTuple):
    token: str
    is_running: bool
    identifier: str | None
    # Empty unless it has failed.
    code: str
    message: str


@dataclass(frozen=True)
class CloudControl:
    aws: Caller
    type_name: str
    # AWS's messages may quote the request.
    secrets: Collection[str] = ()

    async def get(self, identifier: str) -> Found | None:
        reply = await self.aws.find(
            "cloudcontrol", "GetResource", NOT_FOUND, TypeName=self.type_name, Identifier=identifier
        )
        if reply is None:
            return None
        found = reply["ResourceDescription"]
        return Found(found.get("Identifier") or identifier, json.loads(found["Properties"]))

    async def identifiers(self, parent: Properties) -> AsyncIterator[str]:
        model = json.dumps(parent) if parent else None
        asked = {"TypeName": self.type_name, "ResourceModel": model}
        async for page in self.aws.pages("cloudcontrol", "ListResources", "NextToken", **asked):
            for each in page.get("ResourceDescriptions", ()):
                yield each["Identifier"]

    async def create(self, properties: Properties, client_token: str) -> Progress:
        return await self._write(
            "CreateResource", DesiredState=json.dumps(properties), ClientToken=client_token
        )

    async def update(self, identifier: str, patch: Sequence[Any]) -> Progress:
        return await self._write("UpdateResource", Identifier=identifier, PatchDocument=json.dumps(patch))

    async def delete(self, identifier: str) -> Progress:
        return await self._write("DeleteResource", Identifier=identifier)

    async def progress(self, token: str) -> Progress | None:
        """None once AWS has forgotten the request, after seven days."""
        forgotten = "RequestTokenNotFoundException"
        reply = await self.aws.find("cloudcontrol", "GetResourceRequestStatus", forgotten, RequestToken=token)
        return self._progress(reply["ProgressEvent"]) if reply else None

    async def is_creating(self) -> bool:
        """Whether any resource of the type is on its way, which a listing would not show yet."""
        running = {"Operations": ["CREATE"], "OperationStatuses": list(_RUNNING)}
        pages = self.aws.pages(
            "cloudcontrol", "ListResourceRequests", "NextToken", ResourceRequestStatusFilter=running
        )
        requests = [each async for page in pages for each in page.get("ResourceRequestStatusSummaries", ())]
        return any(each.get("TypeName") == self.type_name for each in requests)

    async def _write(self, operation: str, **params: Any) -> Progress:
        try:
            reply = await self.aws.call("cloudcontrol", operation, TypeName=self.type_name, **params)
        except AwsError as error:
            error.args, error.detail = (self._scrubbed(str(error)),), self._scrubbed(error.detail)
            raise error from None
        return self._progress(reply["ProgressEvent"])

    def _progress(self, event: dict[str, Any]) -> Progress:
        state = event["OperationStatus"]
        code = "" if state == "SUCCESS" or state in _RUNNING else event.get("ErrorCode") or state
        message = self._scrubbed(event.get("StatusMessage") or "no detail")
        return Progress(event["RequestToken"], state in _RUNNING, event.get("Identifier"), code, message)

    def _scrubbed(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(json.dumps(secret)[1:-1], "(hidden)").replace(secret, "(hidden)")
        return text
