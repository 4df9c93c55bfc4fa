"""The Account kind, and the pure choice of a namespace's Account."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from msgspec import field

from trueup.kube.objects import Column, Model, Resource
from trueup.kube.schema import Rule, Schema
from trueup.runtime.outcomes import PermanentError


class LabelRequirement(Model):
    key: Annotated[str, Schema(min_length=1)]
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = field(default_factory=list)

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("Exists", "DoesNotExist"):
            return (self.key in labels) == (self.operator == "Exists")
        return (labels.get(self.key) in self.values) == (self.operator == "In")


_VALUES_FIT = Rule(
    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "In and NotIn need values; Exists and DoesNotExist take none",
)


class LabelSelector(Model):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: Annotated[
        list[Annotated[LabelRequirement, Schema(rules=[_VALUES_FIT])]], Schema(max_length=64)
    ] = field(default_factory=list)

    def matches(self, labels: Mapping[str, str] | None) -> bool | None:
        """None if the answer depends on labels that are unknown."""
        if labels is None:
            return None if self.match_labels or self.match_expressions else True
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )


class AccountSpec(Model):
    role_arn: Annotated[
        str,
        Schema(
            "The IAM role that the operator assumes.",
            pattern=r"^arn:aws[a-z-]*:iam::[0-9]{12}:role/[!-~]+$",
            max_length=2048,
        ),
    ] = field(name="roleARN")
    external_id: Annotated[
        str | None,
        Schema("Sent when the role is assumed.", pattern=r"^[\w+=,.@:/-]+$", min_length=2, max_length=1224),
    ] = field(default=None, name="externalID")
    region: Annotated[
        str | None,
        Schema("Where new resources go. Default: the operator's.", pattern=r"^[a-z]+(-[a-z]+)+-[0-9]+$"),
    ] = None
    namespaces: Annotated[list[str], "Namespaces that use this Account, by name."] = field(
        default_factory=list
    )
    namespace_selector: Annotated[
        LabelSelector | None, "More namespaces, by label. An empty selector matches all."
    ] = None
    allowed_kinds: Annotated[list[str] | None, "The kinds allowed, such as Bucket, or DNS. Default: all."] = (
        None
    )
    domains: Annotated[
        list[Annotated[str, Schema(pattern=r"^[.]?[^\s.*]+([.][^\s.*]+)*[.]?$")]] | None,
        "The only domains in which these namespaces may have DNS records. Default: all.",
    ] = None
    allow_adoption: Annotated[bool, "Whether objects may adopt or read existing resources."] = False

    def covers(self, namespace: str, labels: Mapping[str, str] | None) -> bool | None:
        if namespace in self.namespaces:
            return True
        return False if self.namespace_selector is None else self.namespace_selector.matches(labels)

    def allows(self, kind: str) -> bool:
        return self.allowed_kinds is None or kind.lower() in map(str.lower, self.allowed_kinds)


class Account(
    Resource,
    group="aws.trueup.dev",
    version="v1alpha1",
    namespaced=False,
    categories=["trueup"],
    columns=[
        Column("Role", ".spec.roleARN"),
        Column("Region", ".spec.region"),
        Column("Namespaces", ".spec.namespaces", wide=True),
    ],
):
    """Maps namespaces to an IAM role and a region, and says what is allowed there. Needs --accounts."""

    spec: AccountSpec


class NoAccountError(PermanentError):
    """The Accounts give this namespace no way into AWS."""


def choose_account(
    accounts: Sequence[Account], namespace: str, labels: Mapping[str, str] | None, kind: str
) -> Account:
    """The one Account for `kind` in this namespace. `labels` is None if the Namespace is unreadable."""
    answers = [(account, account.spec.covers(namespace, labels)) for account in accounts]
    matching = [account for account, answer in answers if answer]
    if len(matching) > 1:
        raise NoAccountError(
            f"the Accounts {_names(matching)} each match the namespace {namespace}, so AWS is not called. "
            "Leave it in one of them",
            reason="AccountAmbiguous",
        )
    if undecided := [account for account, answer in answers if answer is None]:
        raise NoAccountError(
            f"the labels of the namespace {namespace} cannot be read, and the Account {_names(undecided)} "
            "selects by label, so AWS is not called. Grant the operator get on that Namespace",
            reason="AccountUnknown",
        )
    if not matching:
        raise NoAccountError(
            f"no Account matches the namespace {namespace}, so AWS is not called. "
            "Add it to an Account's namespaces or namespaceSelector",
            reason="NoAccount",
        )
    if not (chosen := matching[0]).spec.allows(kind):
        raise NoAccountError(
            f"the Account {chosen.metadata.name} does not allow {kind}, so AWS is not called. "
            "Add the kind to its allowedKinds",
            reason="KindNotAllowed",
        )
    return chosen


def _names(accounts: Sequence[Account]) -> str:
    return ", ".join(sorted(account.metadata.name for account in accounts))
