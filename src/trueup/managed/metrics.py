"""Metrics of managed kinds."""

from collections.abc import Sequence

from prometheus_client import Counter

from trueup.kube.model.objects import Api

WRITES = Counter("trueup_writes", "Plans applied to external resources.", ["kind", "action", "result"])
RETAINED = Counter("trueup_retained", "Objects released while their resource was kept.", ["kind"])


class KindNames:
    """Names an operator's managed kinds. Of several with one name, all but the first get their group."""

    def __init__(self, managed: Sequence[Api]) -> None:
        self._managed = managed

    def of(self, api: Api) -> str:
        first = next(other for other in self._managed if other.kind == api.kind)
        return api.kind if first.group == api.group else f"{api.kind}.{api.group}"
