"""The tags of every EKS resource, by ARN."""

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.errors import AwsError
from trueup.sandbox.aws.state import Clock, LaggingStore

_MAX_TAGS = 50


class Tags:
    def __init__(self, clock: Clock) -> None:
        # A resource can be tagged for as long as it has an entry here, even an empty one.
        self.store: LaggingStore[str, dict[str, str]] = LaggingStore(clock)

    def create(self, arn: str, tags: dict[str, str]) -> None:
        """Call this before storing the new resource, since it can refuse the tags."""
        _check(tags, "InvalidParameterException")
        self.store.put(arn, tags)

    def visible(self, arn: str) -> dict[str, str]:
        return self.store.visible(arn) or {}

    def latest(self, arn: str) -> dict[str, str]:
        return self.store.latest(arn) or {}

    def tag_resource(self, params: Params) -> Params:
        arn = params["resourceArn"]
        tags = _found(arn, self.store.latest(arn)) | params["tags"]
        _check(tags, "BadRequestException")
        self.store.put(arn, tags)
        return {}

    def untag_resource(self, params: Params) -> Params:
        arn = params["resourceArn"]
        tags = _found(arn, self.store.latest(arn))
        self.store.put(arn, {key: value for key, value in tags.items() if key not in params["tagKeys"]})
        return {}

    def list_tags_for_resource(self, params: Params) -> Params:
        arn = params["resourceArn"]
        return {"tags": _found(arn, self.store.visible(arn))}


def _found(arn: str, tags: dict[str, str] | None) -> dict[str, str]:
    if not arn.startswith("arn:aws:eks:"):
        raise AwsError("BadRequestException", f"{arn} is not the ARN of an EKS resource.")
    if tags is None:
        raise AwsError("NotFoundException", f"No resource found for {arn}.")
    return tags


def _check(tags: dict[str, str], code: str) -> None:
    if len(tags) > _MAX_TAGS:
        raise AwsError(code, f"A resource can have at most {_MAX_TAGS} tags.")
    if any(key.lower().startswith("aws:") for key in tags):
        raise AwsError(code, "Tag keys cannot start with the reserved prefix aws:.")
