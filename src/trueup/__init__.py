"""A Kubernetes operator for AWS that fails safely, and the typed operator framework under it.

These names are the public API. They are imported on first use, which keeps the command quick to start.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from msgspec import field as field

    from trueup.kube.builtin import ConfigMap as ConfigMap
    from trueup.kube.builtin import Secret as Secret
    from trueup.kube.objects import Column as Column
    from trueup.kube.objects import Key as Key
    from trueup.kube.objects import Metadata as Metadata
    from trueup.kube.objects import Model as Model
    from trueup.kube.objects import Resource as Resource
    from trueup.kube.objects import Status as Status
    from trueup.kube.schema import Rule as Rule
    from trueup.kube.schema import Schema as Schema
    from trueup.runtime.context import Context as Context
    from trueup.runtime.operator import Operator as Operator
    from trueup.runtime.outcomes import PermanentError as PermanentError
    from trueup.runtime.outcomes import Requeue as Requeue
    from trueup.runtime.outcomes import TemporaryError as TemporaryError
    from trueup.runtime.settings import Settings as Settings

_EXPORTS = {
    "msgspec": "field",
    "trueup.kube.builtin": "ConfigMap Secret",
    "trueup.kube.objects": "Column Key Metadata Model Resource Status",
    "trueup.kube.schema": "Rule Schema",
    "trueup.runtime.context": "Context",
    "trueup.runtime.operator": "Operator",
    "trueup.runtime.outcomes": "PermanentError Requeue TemporaryError",
    "trueup.runtime.settings": "Settings",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:  # so that mypy still reports a misspelt name
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'trueup' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
        return value
