"""Calls an operator's functions with given objects. There is no API server, and nothing stands in for one."""

import asyncio
import dataclasses
import time
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar, cast

import jsonpatch
import msgspec

from trueup.digests import digest
from trueup.errors import InputError
from trueup.kube.informer.informer import Informer, Phase, WatchTiming
from trueup.kube.model.builtin import ObjectReference
from trueup.kube.model.decoding import decode_object, readable
from trueup.kube.model.objects import R, Resource, Status, timestamp, to_manifest
from trueup.kube.model.selectors import Selector
from trueup.runtime.context import Context, ControllerState
from trueup.runtime.controllers import children
from trueup.runtime.controllers.conditions import set_ready_state
from trueup.runtime.controllers.reconcile_once import run_pass
from trueup.runtime.definitions import Reconcile, ReconcilerDefinition
from trueup.runtime.health.tree import Scope
from trueup.runtime.operator import Operator
from trueup.runtime.outcomes import ReconcileError, Requeue
from trueup.runtime.process.services import Environment
from trueup.runtime.settings import Settings
from trueup.runtime.watching.cache import Cache
from trueup.runtime.watching.watches import Watch
from trueup.runtime.webhooks import admission

T = TypeVar("T")
C = TypeVar("C", bound=Resource)
_HOME = "default"


class RaisedEvent(NamedTuple):
    reason: str
    message: str
    warning: bool


@dataclass(frozen=True, kw_only=True)
class Reconciled(Generic[R]):
    """What one pass did."""

    # With the status that would have been saved.
    obj: R
    # Ready, Reconciling or Stalled, or Deleted once its finalizer is removed.
    state: str
    reason: str
    message: str
    # Every child that was given to `ctx.apply`, whether or not it differed.
    children: Sequence[Resource]
    events: Sequence[RaisedEvent]
    requeue_after: float | None
    error: ReconcileError | None

    def child(self, kind: type[C], name: str | None = None) -> C:
        """The one child of this kind, or of this kind and name."""
        found = [c for c in self.children if isinstance(c, kind) and name in (None, c.metadata.name)]
        if len(found) != 1:
            applied = ", ".join(f"{each.api.kind} {each.metadata.name}" for each in self.children)
            raise AssertionError(f"{len(found)} children match. The pass applied: {applied or 'none'}")
        return found[0]


@dataclass(frozen=True)
class Admitted(Generic[R]):
    """What an operator's webhooks made of a request."""

    # After the mutations.
    obj: R
    # None if the request goes through.
    refusal: str | None
    warnings: Sequence[str]


def reconcile_once(
    operator: Operator,
    obj: R,
    *others: Resource,
    deleted: bool = False,
    controller: str | None = None,
    provide: Iterable[object] | Mapping[type, object] = (),
) -> Reconciled[R]:
    """Runs one pass over `obj`, with `others` in the caches. With `deleted`, it runs `finalize`.

    `provide` has the settings and services for `ctx.use`. An unexpected exception is raised, not retried.
    """
    env = _environment(operator, provide)
    found = [
        each
        for each in operator.enabled(env.settings)
        if isinstance(each, ReconcilerDefinition)
        and each.primary.kind is type(obj)
        and controller in (None, each.name)
    ]
    if len(found) != 1:
        advice = "Choose one with controller=" if found else "Pass an object of the class that it is given"
        raise InputError(f"{len(found)} controllers reconcile {type(obj).__name__}. {advice}")
    obj = _as_stored(obj, _HOME)
    if deleted:
        if found[0].finalize is None:
            raise InputError(f"the controller {found[0].name} has no finalize=, so a deletion runs nothing")
        obj.metadata.deletion_timestamp = timestamp(time.time())
        obj.metadata.finalizers = [*dict.fromkeys([*obj.metadata.finalizers, found[0].finalizer])]
    stored: list[Resource] = [obj, *(_as_stored(other, obj.metadata.namespace or _HOME) for other in others)]
    return _run(_pass(found[0], obj.copy(), stored, env))


def admit(
    operator: Operator,
    obj: R,
    *,
    old: R | None = None,
    deleted: bool = False,
    user: str = "tester",
    provide: Iterable[object] | Mapping[type, object] = (),
) -> Admitted[R]:
    """Runs the mutating and then the validating webhooks, for a create, an update from `old` or a delete.

    The CRD's schema is not checked, and neither is the namespace.
    """
    operation = "DELETE" if deleted else "UPDATE" if old else "CREATE"
    env, webhooks, warnings = _environment(operator, provide), operator._declared.webhooks, list[str]()
    relevant = [each for each in webhooks.admission.values() if each.kind.api.qualified == obj.api.qualified]
    if not relevant:
        raise InputError(f"the operator {operator.name} has no webhook for {obj.api.kind}")

    def seen_as(kind: type[Resource], manifest: dict[str, Any]) -> dict[str, Any]:
        versioned = webhooks.versioned.get(kind.api.qualified)
        return versioned.convert_manifest(manifest, kind.api.api_version) if versioned else manifest

    sent, refusal = to_manifest(obj), None
    stored = sent if deleted else old and to_manifest(old)
    for webhook in sorted(relevant, key=lambda each: not each.mutates):
        labels = (each["metadata"].get("labels", {}) for each in (sent, stored) if each)
        if (
            operation in webhook.operations
            and not refusal
            and any(map(Selector(webhook.labels).matches, labels))
        ):
            sent, before = seen_as(webhook.kind, sent), stored and seen_as(webhook.kind, stored)
            request = {"uid": "", "operation": operation, "userInfo": {"username": user}, "oldObject": before}
            asked = msgspec.convert(request | {"object": sent}, admission.AdmissionRequest)
            answer = _run(admission.admit(webhook, asked, env))
            sent, refusal = jsonpatch.apply_patch(sent, list(answer.patch)), answer.refusal
            warnings += answer.warnings
    admitted = decode_object(type(obj), msgspec.json.encode(seen_as(type(obj), sent)))
    return Admitted(readable(admitted), refusal, warnings)


async def _pass(
    definition: ReconcilerDefinition[R], obj: R, stored: Sequence[Resource], env: Environment
) -> Reconciled[R]:
    errors: list[Exception] = []

    def noting_errors(function: Reconcile[R]) -> Reconcile[R]:
        async def call(obj: R, ctx: Context) -> Requeue | None:
            try:
                return await function(obj, ctx)
            except Exception as error:
                errors.append(error)
                raise

        return call

    watches = reversed([definition.primary, *definition.owns, *definition.watches])
    state = ControllerState(
        name=definition.name,
        env=env,
        health=Scope("controller", definition.name, lambda change: None),
        caches={watch.kind: _cache(watch, stored) for watch in watches},
    )
    ctx = _RecordingContext(state, obj, definition.finalizer)
    finalize = definition.finalize and noting_errors(definition.finalize)
    noting = dataclasses.replace(definition, reconcile=noting_errors(definition.reconcile), finalize=finalize)
    outcome = await run_pass(noting, obj, ctx)
    error = errors[0] if errors else None
    if error is not None and not isinstance(error, ReconcileError):
        raise error
    shown = ctx.standing or ctx.verdict
    return Reconciled(
        obj=obj,
        state="Deleted" if ctx.released else shown.state,
        reason=shown.reason,
        message=shown.message,
        children=ctx.children,
        events=cast(_Events, env.events),
        requeue_after=outcome.after,
        error=error,
    )


class _RecordingContext(Context):
    """Notes the writes that the framework would make."""

    def __init__(self, state: ControllerState, obj: Resource, finalizer: str) -> None:
        super().__init__(state, obj, finalizer)
        self.children: list[Resource] = []

    async def apply(self, child: R) -> R:
        """Gives the child as it was passed in, if it was, so that a test can choose its status."""
        wanted = children.as_child(child, self._obj)
        live = self.get(type(child), wanted.metadata.name, wanted.metadata.namespace)
        if live is not None and children.controller_of(live.metadata):
            children.refuse_foreign(live, wanted, self._obj)
        self.children.append(wanted)
        return live or wanted.copy()

    async def save_status(self, *, merge: bool = False) -> None:
        if isinstance(status := getattr(self._obj, "status", None), Status):
            set_ready_state(status, self.standing or self.verdict, self._obj.metadata.generation, time.time())

    async def _set_finalizers(self, finalizers: list[str], marks: Mapping[str, str | None]) -> None:
        self._obj.metadata.finalizers = finalizers


class _Events(list[RaisedEvent]):
    def record(
        self, about: ObjectReference, reason: str, message: str, *, warning: bool = False, home: bool = False
    ) -> None:
        self.append(RaisedEvent(reason, message, warning))


class _NoCluster:
    def __getattr__(self, name: str) -> NoReturn:
        raise AssertionError(f"ctx.client.{name} needs an API server. Test this path with start_operator")


def _environment(operator: Operator, provide: Iterable[object] | Mapping[type, object]) -> Environment:
    given = dict(provide) if isinstance(provide, Mapping) else {type(each): each for each in provide}
    provided: dict[type, Any] = {kind: kind() for kind in operator.settings_classes} | given
    settings, absent = provided[Settings], cast(Any, _NoCluster())
    return Environment(
        settings=settings,
        operator_namespace=settings.operator_namespace or _HOME,
        owner_id=settings.owner_id or "test",
        client=absent,
        fence=absent,
        pool=absent,
        supervisor=absent,
        events=cast(Any, _Events()),
        reassess=lambda: None,
        provided=provided,
    )


def _cache(watch: Watch[R], stored: Sequence[Resource]) -> Cache[R]:
    absent, selector = cast(Any, _NoCluster()), Selector(watch.labels)
    informer = Informer(
        absent,
        watch.kind,
        None,
        indexers=watch.indexes,
        timing=WatchTiming(),
        on_change=absent,
        on_phase=absent,
    )
    informer.store.replace(
        [o for o in stored if isinstance(o, watch.kind) and selector.matches(o.metadata.labels)], 1
    )
    informer.phase = Phase.CURRENT
    cache = Cache(watch, absent, absent, absent)
    cache.informers[None] = informer
    return cache


def _as_stored(obj: R, namespace: str) -> R:
    """A copy, with what the API server would have filled in."""
    obj = obj.copy()
    meta = obj.metadata
    meta.namespace = (meta.namespace or namespace) if obj.api.namespaced else ""
    meta.uid = meta.uid or digest(obj.api.kind, obj.key)[:32]
    meta.resource_version, meta.generation = meta.resource_version or "1", meta.generation or 1
    return obj


def _run(work: Coroutine[Any, Any, T]) -> T:
    """In a thread, so that an async test can call the helpers too."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, work).result()
