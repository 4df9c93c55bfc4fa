"""What EKS accepts in an access entry, and what it fills in."""

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.eks.replies import invalid
from trueup.sandbox.aws.identity import Principal

STANDARD = "STANDARD"

_NODE_USERNAMES = {
    "EC2_LINUX": "system:node:{{EC2PrivateDNSName}}",
    "EC2_WINDOWS": "system:node:{{EC2PrivateDNSName}}",
    "EC2": "system:node:{{SessionName}}",
    "FARGATE_LINUX": "system:node:{{SessionName}}",
    "HYBRID_LINUX": "system:node:{{SessionName}}",
    "HYPERPOD_LINUX": "system:node:{{SessionName}}",
}
_RESERVED_PREFIXES = ("system:", "eks:", "aws:", "amazon:", "iam:")


def check_type(entry_type: str, principal: Principal, cluster_account: str) -> None:
    if entry_type == STANDARD:
        return
    if entry_type not in _NODE_USERNAMES:
        raise invalid(f"The type must be one of {', '.join([STANDARD, *_NODE_USERNAMES])}.")
    if principal.kind != "role" or principal.account != cluster_account:
        raise invalid(f"An access entry of type {entry_type} needs an IAM role in the cluster's account.")


def kubernetes_identity(entry_type: str, principal: Principal, params: Params) -> tuple[str, list[str]]:
    """The username and groups after a create or an update. Both reset whatever they omit."""
    username, groups = params.get("username"), params.get("kubernetesGroups", [])
    if any(group.startswith("system:") for group in groups):
        raise invalid("The kubernetes group name is invalid, it cannot start with system:")
    if username:
        _check_username(username)
    if entry_type != STANDARD:
        if username or groups:
            raise invalid(f"An access entry of type {entry_type} cannot set a username or groups.")
        return _NODE_USERNAMES[entry_type], ["system:nodes"]
    generated = principal.session_arn("{{SessionName}}") if principal.kind == "role" else None
    return username or generated or params["principalArn"], list(dict.fromkeys(groups))


def _check_username(username: str) -> None:
    if username.startswith(_RESERVED_PREFIXES):
        raise invalid(f"The username is invalid, it cannot start with {', '.join(_RESERVED_PREFIXES)}")
    before, placeholder, _ = username.partition("{{SessionName")
    if placeholder and ":" not in before:
        raise invalid("The username is invalid, it needs a colon before {{SessionName}}.")
