"""The AWS kinds keep to their interface: few hooks, and no state that one hook leaves for another."""

import ast
import inspect

import pytest

from trueup import ManagedKind
from trueup.aws.cloudcontrol.kind import GeneratedKind
from trueup.aws.eks.base import EksKind
from trueup.aws.kind import AwsKind
from trueup.aws.registry import KINDS

SETTING_UP = {"__init__", "connect", "attach"}


def stores_on_self(method):
    return any(
        isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) == "self"
        for node in ast.walk(method)
    )


@pytest.mark.parametrize("kind", [AwsKind, EksKind, GeneratedKind, *KINDS])
def test_only_connecting_stores_anything_on_a_kind(kind):
    (tree,) = ast.parse(inspect.getsource(kind)).body
    assert {method.name for method in tree.body if stores_on_self(method)} <= SETTING_UP


def hooks_of(kind):
    return {name for name, _ in inspect.getmembers(kind, inspect.isroutine) if not name.startswith("_")}


def test_the_interface_does_not_grow_unnoticed():
    """Each name is a promise, so add one only when no other will do."""
    assert hooks_of(ManagedKind) == {
        *("identity", "identity_of", "identities_of", "location", "attributes"),
        *("essential_role", "aliases", "connect", "desired", "make_plan", "objections", "show"),
        *("observe", "follow_update", "check", "check_delete", "verify", "while_stalled"),
        *("create", "update", "delete", "mark_owner", "claim"),
    }
    for_commands = {"discover", "export", "retag", "explain", "explain_delete", "safeguards"}
    assert hooks_of(AwsKind) - hooks_of(ManagedKind) == {"attach", "probe"} | for_commands
