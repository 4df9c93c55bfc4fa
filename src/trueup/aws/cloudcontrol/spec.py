"""The spec and the status that all generated kinds share."""

from typing import Annotated, Any

from msgspec import field

from trueup import Identifies, Model, Resource, Rule, Schema
from trueup.aws.fields.export import Export
from trueup.aws.kind import AwsStatus
from trueup.ext import UpdateRecord

_STAYS = Rule("self == oldSelf", "identifier cannot change; create another object instead")


class SecretKey(Model):
    name: Annotated[str, Schema("A Secret in the object's namespace.", min_length=1)]
    key: Annotated[str, Schema(min_length=1)]


class GeneratedSpec(Model):
    properties: Annotated[dict[str, Any], "The resource's properties, as CloudFormation spells them."] = (
        field(default_factory=dict)
    )
    identifier: Annotated[
        str | None,
        Identifies(
            "Cloud Control's identifier of a resource that exists already.",
            immutable=False,
            max_length=1024,
            rules=[_STAYS],
        ),
    ] = None
    secret_properties: Annotated[
        dict[str, SecretKey] | None, "Properties whose values come from Secrets, by their dotted paths."
    ] = None
    export: Annotated[Export | None, "Where to write the attributes."] = None


class OwnershipClaim(Model):
    """Why a resource without ownership tags is this object's: trueup created it, or was told to adopt it."""

    identifier: str
    owner_id: str
    at: Annotated[str, "Of two objects' claims, the later one counts."]
    created: Annotated[str | None, "When the resource was created, if its type says."] = None
    content: Annotated[str | None, "A digest of its properties when they last matched the spec."] = None


class Creation(Model):
    """A create. It is saved before it is sent, so that it can be sent again and mean the same."""

    client_token: str
    owner_id: str
    at: str
    properties: Annotated[str | None, "What is sent, as JSON, less the values that are hidden."] = None
    hidden: Annotated[dict[str, str], "What `hidden` becomes."] = field(default_factory=dict)
    request_token: Annotated[str | None, "Unset until AWS has answered."] = None
    identifier: str | None = None
    ended_at: str | None = None


class Request(UpdateRecord):
    """An update or a delete."""

    operation: str
    hidden: Annotated[dict[str, str] | None, "What `hidden` becomes."] = None


class Failure(Model):
    """The last request failed after AWS had accepted it."""

    code: str
    operation: str
    message: str
    generation: int
    count: int
    retry_at: str


class GeneratedStatus(AwsStatus):
    identifier: Annotated[str | None, "Cloud Control's identifier of the resource."] = None
    name: Annotated[str | None, "What trueup calls the resource."] = None
    attributes: Annotated[dict[str, str] | None, "What AWS reports, for references and exports."] = None
    hidden: Annotated[dict[str, str] | None, "Digests of the values sent that are never read back."] = None
    claim: OwnershipClaim | None = None
    creation: Creation | None = None
    request: Request | None = None
    failure: Failure | None = None
    doubt: Annotated[str | None, "Why the resource may exist although trueup has not found it."] = None


class Generated(Resource):
    spec: GeneratedSpec
    status: GeneratedStatus = field(default_factory=GeneratedStatus)
