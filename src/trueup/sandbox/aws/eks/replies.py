"""The errors and the paging that EKS's operations share."""

from collections.abc import Mapping

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.errors import AwsError
from trueup.sandbox.aws.state import page

_INVALID = "InvalidParameterException"
_PAGE_SIZE = 100


def invalid(message: str) -> AwsError:
    return AwsError(_INVALID, message)


def not_found(message: str) -> AwsError:
    return AwsError("ResourceNotFoundException", message)


def listing(member: str, items: Mapping[str, object], params: Params) -> Params:
    found, token = page(items, params.get("nextToken"), params.get("maxResults", _PAGE_SIZE), _INVALID)
    return {member: found, "nextToken": token}
