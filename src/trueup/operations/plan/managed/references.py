"""References in a plan: they are read from the cluster as the manifests would leave it."""

from collections.abc import Iterator, Sequence
from typing import Any

from trueup import ConfigMap, Key, Metadata, Resource, Watch
from trueup.aws.kind import AwsKind
from trueup.ext import UNKNOWN, UnavailableError
from trueup.kube.errors import Forbidden
from trueup.managed.kind import Kind
from trueup.managed.lifecycle.records import deleted_objects
from trueup.managed.references.resolution import (
    Offer,
    Referrer,
    in_the_way,
    offer_of,
    referrers_of,
    targets_of,
)
from trueup.managed.references.syntax import references_in
from trueup.operations.plan.edit import Edit, text_map


class PlannedNeighbours:
    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._objects: dict[tuple[type[Resource], Key], Resource] = {}
        self._applied: dict[tuple[type[Resource], Key], Resource] = {}
        self._offers: dict[tuple[type[Resource], Key], Offer] = {}
        self._in_recovery: list[Resource] = []
        self._is_loaded = False

    @property
    def kinds(self) -> Sequence[Kind]:
        return [kind for kind in self._edit.kinds if self._edit.runs(kind)]

    def apply(self, obj: Resource) -> None:
        self._applied[type(obj), obj.key] = obj

    async def load(self, about: Resource | None = None) -> None:
        """Only a plan that has to do with references needs the right to list every kind."""
        is_referred_to = about is not None and about.status.referred_from  # type: ignore[attr-defined]
        if self._is_loaded or not (is_referred_to or any(map(references_in, self._applied.values()))):
            return
        found = {}
        for kind in self.kinds:
            leaving = await self._edit.leaving(Watch(kind.resource))
            for key, obj in (await self._edit.live(Watch(kind.resource))).items():
                if isinstance(obj, Resource):
                    found[kind.resource, key] = obj = obj.copy()
                    obj.metadata.deletion_timestamp = (
                        "now" if key in leaving else obj.metadata.deletion_timestamp
                    )
            if (
                self._edit.client
                and kind.resource in self._edit.listings.failures
                and not self._edit.lacks(kind.resource)
            ):
                self._edit.doubt(
                    f"Not all {kind.resource.api.qualified} were listed, so references may differ."
                )
        if stateful := [kind for kind in self.kinds if kind.stateful]:
            deleted = deleted_objects(await self._edit.pending_deletions(), stateful)
            self._in_recovery = [obj for obj in deleted if (type(obj), obj.key) not in self._applied]
        self._objects, self._is_loaded = found, True

    def get(self, kind: Kind, key: Key) -> Resource | None:
        return self._applied.get((kind.resource, key)) or self._objects.get((kind.resource, key))

    def offer(self, kind: Kind, obj: Resource) -> Offer:
        return self._offers.get((type(obj), obj.key)) or offer_of(kind, obj)

    def planned(self, kind: AwsKind[Any, Any], *, is_new: bool) -> None:
        """Takes an object that the plan would leave Ready."""
        offer = offer_of(type(kind), kind.obj)
        attributes = dict.fromkeys(offer.attributes, UNKNOWN) if is_new else offer.attributes
        self._offers[kind.resource, kind.obj.key] = offer._replace(attributes=attributes, is_ready=True)

    async def config_map(self, key: Key) -> ConfigMap | None:
        edit = self._edit
        if manifest := edit.now(ConfigMap).get(key):
            data = manifest.data.get("data")
            texts = {name: str(value) for name, value in data.items()} if isinstance(data, dict) else {}
            meta = Metadata(
                name=key.name, namespace=key.namespace, annotations=text_map(manifest, "annotations")
            )
            return ConfigMap(metadata=meta, data=texts)
        try:
            found = await edit.session.client().get(ConfigMap, key.name, key.namespace)
        except Forbidden as error:
            raise UnavailableError(f"you may not read the ConfigMap {key}, which it refers to") from error
        return None if key in edit.dropped(ConfigMap) else found

    def referrers(self, kind: Kind, obj: Resource) -> list[Referrer]:
        found = referrers_of(kind, obj, [*(self._objects | self._applied).values(), *self._in_recovery], self)
        return in_the_way(obj, found, self)

    def dragged_along(self, kind: Kind, obj: Resource) -> Iterator[Referrer]:
        """Those that refer to it, and those that refer to them."""
        by_resource, seen = {each.resource: each for each in self.kinds}, {(type(obj), obj.key)}
        queue = [(kind, obj)]
        for each in queue:
            for referrer in self.referrers(*each):
                if (slot := (type(referrer.obj), referrer.obj.key)) not in seen and slot[0] in by_resource:
                    seen.add(slot)
                    queue.append((by_resource[slot[0]], referrer.obj))
                    yield referrer

    def in_waves(self, objects: Sequence[Resource]) -> Iterator[list[int]]:
        """Their indexes, each after those of the objects that it refers to. Cycles come last."""
        left = {index: {id(each) for each in targets_of(obj, self)} for index, obj in enumerate(objects)}
        while left:
            waiting = {id(objects[index]) for index in left}
            wave = [index for index, needs in left.items() if needs.isdisjoint(waiting)] or list(left)
            left = {index: needs for index, needs in left.items() if index not in wave}
            yield wave
