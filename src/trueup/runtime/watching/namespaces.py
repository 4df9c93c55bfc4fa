"""Which namespaces are watched: those named, and those that the selector matches."""

from collections.abc import Callable
from typing import Any

from trueup.kube.informer.informer import Informer, Phase
from trueup.kube.informer.store import Delta
from trueup.kube.model.builtin import Namespace
from trueup.runtime.health.rules import HealthStatus
from trueup.runtime.process.services import Environment
from trueup.runtime.settings import namespace_name
from trueup.runtime.watching.cache import health_of
from trueup.runtime.watching.watches import Watch


class NamespaceSelection:
    def __init__(
        self, env: Environment, on_change: Callable[[], None], report: Callable[[HealthStatus], None]
    ) -> None:
        self._env, self._on_change, self._report = env, on_change, report
        self._named = set(env.settings.namespaces)
        self._selected: Informer[Namespace] | None = None
        if (selector := env.settings.namespace_selector) is not None:
            self._selected = env.pool.subscribe(Watch(Namespace, labels=selector), None, self)
            env.namespaces_known = False
            report(health_of(self._selected))
        if self._named or self._selected:
            env.namespaces = frozenset(self._named)

    def set_named(self, namespace: str, *, watched: bool) -> None:
        if self._env.namespaces is None:
            raise ValueError(
                "this operator watches the whole cluster; start it with a namespace or a selector"
            )
        namespace_name(namespace)
        (self._named.add if watched else self._named.discard)(namespace)
        self._update()

    def object_changed(self, change: Delta[Any], initial: bool) -> None:
        if None in change and self._env.namespaces_known:
            self._update()

    def phase_changed(self, informer: Informer[Any]) -> None:
        self._env.namespaces_known = informer.phase is Phase.CURRENT
        self._update()
        self._report(health_of(informer))

    def _update(self) -> None:
        selected = {key.name for key in self._selected.store.objects} if self._selected else set()
        self._env.namespaces = frozenset(self._named | selected)
        self._on_change()
