"""An operator: a name and its controllers. Declaring one starts nothing."""

import asyncio
import contextlib
import dataclasses
import functools
import re
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, Protocol, TypeVar, overload

from trueup.errors import InputError
from trueup.kube.informer.store import Indexer
from trueup.kube.model.objects import R, Resource
from trueup.kube.model.selectors import Selector
from trueup.kube.schema.crd import crd
from trueup.runtime.controllers.loop import Loop, LoopContext, LoopDefinition
from trueup.runtime.controllers.reconciler import Reconciler
from trueup.runtime.controllers.threads import SyncReconcile, as_async
from trueup.runtime.definitions import ControllerDefinition, Job, Reconcile, ReconcilerDefinition, Right
from trueup.runtime.health.tree import HealthChange
from trueup.runtime.process.memory import keep_releasing_free_pages, tune_collector
from trueup.runtime.process.running import OperatorDefinition, RunningOperator
from trueup.runtime.process.services import Setup
from trueup.runtime.rbac import rbac_manifests
from trueup.runtime.settings import Settings
from trueup.runtime.telemetry.logs import configure_logs
from trueup.runtime.watching.watches import Watch
from trueup.runtime.webhooks.admission import AdmissionWebhook, Admit, FailurePolicy, Operation
from trueup.runtime.webhooks.configuration import Webhooks
from trueup.runtime.webhooks.conversion import ServedVersion, VersionedKind

T = TypeVar("T")
V = TypeVar("V", bound=Resource)
_Body = Callable[[LoopContext], Awaitable[None]]


class ReconcileDecorator(Protocol[R]):
    @overload
    def __call__(self, reconcile: Reconcile[R], /) -> Reconcile[R]: ...
    @overload
    def __call__(self, reconcile: SyncReconcile[R], /) -> SyncReconcile[R]: ...


@functools.cache
def _require_crd(kind: type[Resource]) -> None:
    crd(kind)


class Operator:
    """A name and its controllers. Declaring one starts nothing."""

    def __init__(self, name: str, *, publishes_report: bool = True, writes_events: bool = True) -> None:
        """`name` names the Lease, the field manager and the finalizers.

        The report is the ConfigMap that `trueup status` reads.
        """
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?", name):
            raise InputError(
                f"the operator's name {name!r} must be up to 40 lower-case letters, digits or dashes"
            )
        self.name = name
        self._definitions: list[ControllerDefinition] = []
        self.settings_classes: list[type] = [Settings]
        self._declared = OperatorDefinition(
            name=name, webhooks=Webhooks(name), publishes_report=publishes_report, writes_events=writes_events
        )
        self._manifests: list[type[Resource] | dict[str, Any]] = []
        self._always: list[str] = []

    def controller(
        self,
        kind: type[R],
        *,
        name: str | None = None,
        labels: str = "",
        fields: str = "",
        indexes: Mapping[str, Indexer[R]] | None = None,
        owns: Sequence[type[Resource] | Watch[Any]] = (),
        watches: Sequence[Watch[Any]] = (),
        finalize: Reconcile[R] | SyncReconcile[R] | None = None,
        finalizer: str | None = None,
        defer_finalizer: bool = False,
        checks: Sequence[Job] = (),
        jobs: Sequence[Job] = (),
        rights: Sequence[Right] = (),
        monitor_only: bool = False,
        shard_aware: bool = False,
    ) -> ReconcileDecorator[R]:
        """Decorates the function that makes the world match one object of `kind`.

        It runs when the object, a child it `owns` or something it `watches` changes, and at each resync.
        With `finalize`, a deleted object stays until that function returns None. `checks` are read-only
        and also run on standbys; one that raises FatalError makes the controller fatal. `jobs` run in the
        background for as long as this process leads. A plain `def` runs in a thread, with a SyncContext.

        With --shards, its caches have only this replica's namespaces, and only the first shard runs `jobs`.
        If it is `shard_aware`, they have every namespace, and each replica that holds a shard runs `jobs`.
        """

        def register(reconcile: Any) -> Any:
            controller_name = name or kind.api.kind.lower()
            default_finalizer = f"trueup.dev/{self.name}-{controller_name}"[:74]
            definition = ReconcilerDefinition(
                name=controller_name,
                primary=Watch(kind, labels=labels, fields=fields, indexes=indexes or {}),
                reconcile=as_async(reconcile),
                owns=[child if isinstance(child, Watch) else Watch(child) for child in owns],
                watches=watches,
                finalize=as_async(finalize) if finalize else None,
                finalizer=(finalizer or default_finalizer) if finalize else "",
                defer_finalizer=defer_finalizer,
                checks=checks,
                jobs=jobs,
                rights=rights,
                monitor_only=monitor_only,
                shard_aware=shard_aware,
            )
            self._add(definition, [definition.primary, *definition.owns])
            self._declared.controllers[controller_name] = functools.partial(Reconciler, definition)
            return reconcile

        return register

    def loop(
        self,
        name: str,
        *,
        watches: Sequence[Watch[Any]] = (),
        checks: Sequence[Job] = (),
        rights: Sequence[Right] = (),
        monitor_only: bool = False,
        shard_aware: bool = False,
    ) -> Callable[[_Body], _Body]:
        """Decorates a function that runs while this process leads, for work that does not divide by object.

        It reads its caches and waits with `ctx.changes()`. If it raises, it is started again. With --shards,
        only the first shard runs it, unless it is `shard_aware` and divides its work by `ctx.shards`.
        """

        def register(body: _Body) -> _Body:
            definition = LoopDefinition(
                name=name,
                watches=watches,
                checks=checks,
                rights=rights,
                monitor_only=monitor_only,
                shard_aware=shard_aware,
                body=body,
            )
            self._add(definition)
            self._declared.controllers[name] = functools.partial(Loop, definition)
            return body

        return register

    def validate(
        self,
        kind: type[R],
        *,
        name: str | None = None,
        operations: Sequence[Operation] = ("CREATE", "UPDATE"),
        labels: str = "",
        failure_policy: FailurePolicy | None = None,
        system_namespaces: bool = False,
        rights: Sequence[Right] = (),
    ) -> Callable[[Admit[R]], Admit[R]]:
        """Decorates a function that judges each request for an object of `kind`, and may raise Refused.

        While no replica answers, requests fail. For someone else's cluster-scoped kind, such as Node, the
        default `failure_policy` is Ignore. kube-system is left out unless `system_namespaces` is set, and for
        someone else's kind so is the operator's own namespace.
        """
        return self._admission(
            False, kind, name, operations, labels, failure_policy, system_namespaces, rights
        )

    def mutate(
        self,
        kind: type[R],
        *,
        name: str | None = None,
        operations: Sequence[Literal["CREATE", "UPDATE"]] = ("CREATE", "UPDATE"),
        labels: str = "",
        failure_policy: FailurePolicy | None = None,
        system_namespaces: bool = False,
        rights: Sequence[Right] = (),
    ) -> Callable[[Admit[R]], Admit[R]]:
        """Like `validate`, but what the function changes in the object is stored. Nothing else is touched."""
        return self._admission(
            True, kind, name, operations, labels, failure_policy, system_namespaces, rights
        )

    def add_version(
        self,
        kind: type[V],
        *,
        hub: type[R],
        to_hub: Callable[[V], R],
        from_hub: Callable[[R], V],
        served: bool = True,
        storage: bool = False,
        deprecated: bool = False,
    ) -> None:
        """Makes `kind` another version of `hub`, which is the one that is stored unless `storage` is set."""
        versioned = self._declared.webhooks.versioned.setdefault(hub.api.qualified, VersionedKind(hub))
        if versioned.hub is not hub:
            raise InputError(f"the hub of {hub.api.kind} is {versioned.hub.__name__}; there can be only one")
        flags = {"served": served, "storage": storage, "deprecated": deprecated}
        versioned.add(ServedVersion(kind=kind, to_hub=to_hub, from_hub=from_hub, **flags))
        if not hub.api.foreign:
            self.install(hub, kind)

    def on_health_change(self, callback: Callable[[HealthChange], None]) -> Callable[[HealthChange], None]:
        """Decorates a function that is told whenever a scope changes state. It must not block."""
        self._declared.health_callbacks.append(callback)
        return callback

    def configure(self, settings_class: type) -> None:
        """Adds a dataclass of `setting` fields as flags. Controllers get it with `ctx.use`."""
        if settings_class not in self.settings_classes:
            self.settings_classes.append(settings_class)

    def provide(self, kind: type[T], factory: Callable[[Setup], AbstractAsyncContextManager[T]]) -> None:
        """Keeps a service, such as an HTTP session, open while the operator runs. Get it with `ctx.use`."""
        self._declared.services[kind] = factory

    def install(self, *items: type[Resource] | dict[str, Any]) -> None:
        """Adds a kind's CRD, or any manifest, to what `trueup crds` prints."""
        for item in items:
            if item not in self._manifests:
                self._manifests.append(item)
                # A kind that no CRD can express fails here. One with a schema of its own is costly to build.
                if not isinstance(item, dict) and not item.api.refine_schema:
                    _require_crd(item)

    def always_run(self, controller: str) -> None:
        """Runs this controller whatever `--controllers` says."""
        self._always.append(controller)

    def require_owner_id(self, controller: str) -> None:
        """Refuses to run this controller without an owner id, because it marks what it owns."""
        self._declared.marking.add(controller)

    def needs_owner_id(self, controllers: Iterable[str]) -> bool:
        return not self._declared.marking.isdisjoint(controllers)

    def manifests(self, settings: Settings | None = None) -> list[dict[str, Any]]:
        """The CRDs and admission policies that the operator needs. Only webhooks depend on `settings`."""
        settings = settings or Settings()
        endpoint = self._declared.webhooks.endpoint(
            settings.operator_namespace or "default", settings.webhook_url
        )
        manifests: list[dict[str, Any]] = []
        for item in (*self._manifests, *self._declared.webhooks.manifests(endpoint)):
            manifest = item if isinstance(item, dict) else crd(item)
            if not isinstance(item, dict) and (
                versioned := self._declared.webhooks.versioned.get(item.api.qualified)
            ):
                manifest = versioned.crd()
                manifest["spec"]["conversion"] = endpoint.conversion()
            if manifest not in manifests:
                manifests.append(manifest)
        return sorted(manifests, key=lambda manifest: manifest["kind"] != "CustomResourceDefinition")

    def rbac(self, settings: Settings, service_account: str | None = None) -> list[dict[str, Any]]:
        """The ServiceAccount, roles and bindings that the operator needs with these settings."""
        home = settings.operator_namespace or "default"
        return rbac_manifests(self._with_rights(settings, home), settings, service_account or self.name, home)

    def _with_rights(self, settings: Settings, home: str) -> list[ControllerDefinition]:
        """All that needs rights. The webhooks are listed like one more controller."""
        rights = list(self._declared.webhooks.rights(settings, home))
        return [*self.enabled(settings), ControllerDefinition(name="webhooks", rights=rights)]

    @contextlib.asynccontextmanager
    async def running(self, *settings: object) -> AsyncIterator[RunningOperator]:
        """Runs the operator in the background of this event loop until the block ends.

        If the operator has failed, that is raised as the block ends, unless the block raises an error itself.
        """
        process = self._process(settings)
        task = asyncio.create_task(process.run())
        started = asyncio.create_task(process.started())
        try:
            await asyncio.wait([task, started], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                task.result()
            yield process
        except BaseException as error:
            process.stop()
            (outcome,) = await asyncio.gather(task, return_exceptions=True)
            if outcome is not None and outcome is not error:
                error.add_note(f"The operator had failed too: {outcome!r}")
            raise
        finally:
            started.cancel()
        process.stop()
        await task

    def run(self, *settings: object) -> None:
        """Runs until SIGTERM or SIGINT. It takes a Settings, and those added with `configure`."""
        import uvloop

        async def main() -> None:
            process = self._process(settings)
            for signum in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(signum, process.stop)
            releasing = asyncio.create_task(keep_releasing_free_pages())
            try:
                await process.run()
            finally:
                releasing.cancel()

        chosen = self._chosen(settings)[Settings]
        configure_logs(chosen.log_format, chosen.log_level)
        tune_collector()
        uvloop.run(main())

    def _chosen(self, settings: Sequence[object]) -> dict[type, Any]:
        return {kind: kind() for kind in self.settings_classes} | {type(given): given for given in settings}

    def _process(self, settings: Sequence[object]) -> RunningOperator:
        chosen = self._chosen(settings)
        if chosen[Settings].shards > 1 and not chosen[Settings].leader_election:
            raise InputError("--shards needs Leases, so it cannot be combined with --no-leader-election")
        builders = {d.name: self._declared.controllers[d.name] for d in self.enabled(chosen[Settings])}
        return RunningOperator(
            dataclasses.replace(self._declared, controllers=builders), chosen[Settings], chosen
        )

    def enabled(self, settings: Settings) -> list[ControllerDefinition]:
        """The controllers that these settings run."""
        known = {definition.name: definition for definition in self._definitions}
        if unknown := [name for name in settings.controllers if name not in known]:
            raise InputError(f"--controllers: there is no {unknown[0]!r}; choose from {', '.join(known)}")
        return [known[name] for name in dict.fromkeys([*(settings.controllers or known), *self._always])]

    def _admission(
        self,
        mutates: bool,
        kind: type[R],
        name: str | None,
        operations: Sequence[Operation],
        labels: str,
        failure_policy: FailurePolicy | None,
        system_namespaces: bool,
        rights: Sequence[Right],
    ) -> Callable[[Admit[R]], Admit[R]]:
        # No namespace can be spared for these, and a Node that cannot register runs no operator.
        may_lock_out = kind.api.foreign and not kind.api.namespaced

        def register(function: Admit[R]) -> Admit[R]:
            webhook = AdmissionWebhook(
                name=name or getattr(function, "__name__", "").strip("_<>").replace("_", "-").lower(),
                mutates=mutates,
                kind=kind,
                function=function,
                operations=operations,
                labels=labels,
                failure_policy=failure_policy or ("Ignore" if may_lock_out else "Fail"),
                system_namespaces=system_namespaces,
                rights=rights,
            )
            self._declared.webhooks.add(webhook)
            if not kind.api.foreign:
                self.install(kind)
            return function

        return register

    def _add(self, definition: ControllerDefinition, watches: Sequence[Watch[Any]] = ()) -> None:
        if any(other.name == definition.name for other in self._definitions):
            raise InputError(f"two controllers are named {definition.name!r}; give one of them a name=")
        for watch in (*watches, *definition.watches):
            try:
                Selector(watch.labels)
            except ValueError as error:
                raise InputError(f"the watch on {watch.kind.api.kind}: {error}") from error
            if watch.mode == "required" and watch.namespace is None and watch.kind.api.namespaced:
                raise InputError(f"the required watch on {watch.kind.api.kind} needs a namespace=")
            if not watch.kind.api.foreign:
                self.install(watch.kind)
        self._definitions.append(definition)
