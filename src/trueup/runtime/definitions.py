"""What an author declares. Nothing here runs."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeAlias

from trueup.kube.model.objects import R, Resource
from trueup.runtime.context import Context, ControllerContext
from trueup.runtime.outcomes import Requeue
from trueup.runtime.watching.watches import Watch

Reconcile: TypeAlias = Callable[[R, Context], Awaitable[Requeue | None]]
Job: TypeAlias = Callable[[ControllerContext], Awaitable[None]]


@dataclass(frozen=True)
class Right:
    """A right that a controller needs for `ctx.client`, beyond those its watches imply."""

    kind: type[Resource]
    verbs: Sequence[str]
    _: KW_ONLY
    namespace: str | None = None
    subresource: str = ""
    names: Sequence[str] = ()
    # The controller can do without it, so an install that has only Roles is not given a ClusterRole for it.
    optional: bool = False
    # RBAC cannot say so, and an admission policy is printed beside the role.
    dry_run_only: bool = False


@dataclass(frozen=True, kw_only=True)
class ControllerDefinition:
    name: str
    watches: Sequence[Watch[Any]] = ()
    checks: Sequence[Job] = ()
    jobs: Sequence[Job] = ()
    rights: Sequence[Right] = ()
    monitor_only: bool = False
    # Its caches have every shard's objects, and its jobs or its loop run on each replica that holds one.
    shard_aware: bool = False


@dataclass(frozen=True, kw_only=True)
class ReconcilerDefinition(ControllerDefinition, Generic[R]):
    primary: Watch[R]
    reconcile: Reconcile[R]
    owns: Sequence[Watch[Any]] = ()
    finalize: Reconcile[R] | None = None
    finalizer: str = ""
    # The reconciler calls ctx.add_finalizer() itself, once there is something to clean up.
    defer_finalizer: bool = False
