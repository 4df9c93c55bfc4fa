"""A change to the manifests, laid over the cluster: what leaves, and what the Namespaces become."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from trueup import Key, Metadata, Resource, Settings, TrueupError, Watch
from trueup.aws.accounts import Account
from trueup.aws.cloudcontrol.generate import generated_kind_in
from trueup.aws.kind import KindClass
from trueup.aws.registry import served_kinds
from trueup.aws.settings import AwsSettings
from trueup.ext import Change, InputError, Namespace, Selector, Unreadable
from trueup.kube.errors import Forbidden, KubeError, NotFound
from trueup.kube.schema.manifests import Manifests, OtherManifest
from trueup.managed.pending import PendingDeletion
from trueup.operations.connection.lookup import ClusterLookup, surviving
from trueup.operations.connection.session import Session
from trueup.operations.dns.snapshot import Kind, Listings, is_manifest_of, key_of
from trueup.operations.plan.base import Base

# The API server puts it on every Namespace.
_NAME_LABEL = "kubernetes.io/metadata.name"


def text_map(manifest: OtherManifest, name: str) -> dict[str, str]:
    """Its labels or its annotations."""
    match manifest.data.get("metadata"):
        case {**metadata} if isinstance(found := metadata.get(name), dict):
            return {key: str(value) for key, value in found.items() if value is not None}
    return {}


def api_group(manifest: OtherManifest) -> str:
    return str(manifest.data["apiVersion"]).rpartition("/")[0]


def _kustomizations(manifests: Iterable[OtherManifest]) -> list[OtherManifest]:
    return [each for each in manifests if api_group(each) == "kustomize.config.k8s.io"]


class Edit(ClusterLookup):
    """It gives each Namespace as the change leaves it. `home` is the default one, if given."""

    def __init__(self, session: Session, manifests: Manifests, base: Base | None, home: str | None) -> None:
        super().__init__(session.cluster)
        self.session, self.manifests, self.base, self.home = session, manifests, base, home or session.home
        # In this one, a Namespace that exists has the labels that it has now.
        self.live_session = session
        self._home_is_guessed = not home
        # Whether something that could not be read may change what is deleted.
        self.is_uncertain = False
        self.listings = Listings(None)
        self.kinds = list(served_kinds(session.use(AwsSettings)))
        self._served = {kind.controller for kind in self.kinds if kind.is_generated}
        self._indexes: dict[tuple[Kind, bool], dict[Key, OtherManifest]] = {}
        self._pending: Sequence[PendingDeletion] | None = None

    async def open(self) -> "Edit":
        await self.start()
        others = [*self.manifests.others, *(self.base.objects if self.base else ())]
        named_kinds = [(each.obj.api.api_version, each.obj.api.kind) for each in self.manifests.found]
        named_kinds += [(str(each.data["apiVersion"]), str(each.data["kind"])) for each in others]
        for version, name in dict.fromkeys(named_kinds):
            with contextlib.suppress(
                InputError
            ):  # Only the base can have such a kind, and it was never applied.
                if (kind := generated_kind_in(version, name)) and kind not in self.kinds:
                    self.kinds.append(kind)
        named = {key_of(each, self.home).namespace for each in others}
        named |= {each.obj.metadata.namespace or self.home for each in self.manifests.found}
        self.listings = Listings(self.client, await self._watched(), named)
        if self.session.use(AwsSettings).accounts:
            await self._relabel()
        return self

    async def _relabel(self) -> None:
        """A Namespace's labels select its Account, so `session` gets them as the change leaves them."""
        edited: dict[str, Mapping[str, str] | None] = {}
        new: dict[str, Mapping[str, str] | None] = {}
        for _, name in self.now(Namespace):
            if (live := await super().namespace(name)) is not None and (after := await self.namespace(name)):
                edited[name] = after.labels
                if not live.uid:
                    new[name] = after.labels
        self.live_session = dataclasses.replace(self.session, labels=new)
        self.session = dataclasses.replace(self.session, labels=edited)

    async def changes_of_scope(self, name: str) -> list[Change]:
        """How the labels of a Namespace that exists change its Account, and whether it is watched."""
        before, after = await super().namespace(name), await self.namespace(name)
        if not (before and before.uid and after) or before.labels == after.labels:
            return []
        settings, accounts = self.session.use(Settings), list[Account]()
        try:
            accounts += await self.session.accounts() or ()
        except TrueupError as error:
            self.doubt(
                f"The Accounts were not read ({error}), so the labels of {name} may change its Account."
            )

        def scope(labels: Mapping[str, str]) -> dict[str, object]:
            selector = settings.namespace_selector
            covering = sorted(each.metadata.name for each in accounts if each.spec.covers(name, labels))
            is_selected = (
                selector is None or name in settings.namespaces or Selector(selector).matches(labels)
            )
            return {"Account": ", ".join(covering) or None, "watched": is_selected}

        old, new = scope(before.labels), scope(after.labels)
        return [Change(path, old[path], new[path]) for path in old if old[path] != new[path]]

    async def _watched(self) -> list[str] | None:
        """None for the whole cluster, or if it is not known."""
        settings = self.session.use(Settings)
        if settings.namespace_selector is None or self.client is None:
            return list(settings.namespaces) or None
        with contextlib.suppress(Forbidden):
            selected = await self.client.list(Namespace, labels=settings.namespace_selector)
            # A Namespace in the manifests may be about to match.
            coming = {key.name for key in self.now(Namespace)}
            return sorted({*settings.namespaces, *coming, *(each.metadata.name for each in selected)}) or None
        return None

    def runs(self, kind: KindClass) -> bool:
        """Without the operator's settings or a flag, a generated kind is taken to be served."""
        if kind.is_generated:
            return kind.controller in self._served or not (self._served or self.session.operator_namespace)
        return kind.controller in (self.session.use(Settings).controllers or [kind.controller])

    def watches(self, namespace: str) -> bool:
        return namespace in (self.listings.namespaces or [namespace])

    def note(self, unknown: str) -> None:
        self.unknowns[unknown] = None

    def doubt(self, unknown: str) -> None:
        self.note(unknown)
        self.is_uncertain = True

    def need_settings(self) -> None:
        if self.session.operator_namespace is None:
            self.doubt("The operator's settings were not found, so what it deletes or holds may differ.")

    def was(self, kind: Kind) -> Mapping[Key, OtherManifest]:
        return self._index(kind, in_base=True)

    def now(self, kind: Kind) -> Mapping[Key, OtherManifest]:
        """For another project's kind."""
        return self._index(kind, in_base=False)

    def _index(self, kind: Kind, *, in_base: bool) -> Mapping[Key, OtherManifest]:
        if (kind, in_base) not in self._indexes:
            listed = (self.base.objects if self.base else []) if in_base else self.manifests.others
            keyed = ((key_of(each, self.home), each) for each in listed if is_manifest_of(kind, each))
            self._indexes[kind, in_base] = {
                key if kind.api.namespaced else Key("", key.name): each for key, each in keyed if key.name
            }
        return self._indexes[kind, in_base]

    def dropped(self, kind: Kind) -> dict[Key, OtherManifest]:
        """The manifests of a kind that only the base has."""
        ours = (each.obj.metadata for each in self.manifests.found if type(each.obj) is kind)
        home = self.home if kind.api.namespaced else ""
        staying = {*self.now(kind), *(Key(meta.namespace or home, meta.name) for meta in ours)}
        return {key: manifest for key, manifest in self.was(kind).items() if key not in staying}

    def pruned(self) -> dict[tuple[str, str, Key], str]:
        """For kinds that have no class here: the places of what only the base has, by group, kind and key."""
        was, now = (
            {
                (api_group(each), str(each.data["kind"]), key_of(each, self.home)): each.place
                for each in listed
            }
            for listed in (self.base.objects if self.base else [], self.manifests.others)
        )
        return {each: place for each, place in was.items() if each not in now}

    async def leaving(self, watch: Watch[Any]) -> dict[Key, str]:
        """The objects that a prune deletes, with the place of each. A Namespace takes along its own."""
        await self._check_keys(watch)
        places = {key: manifest.place for key, manifest in self.dropped(watch.kind).items()}
        if namespaces := {key.name: each.place for key, each in self.dropped(Namespace).items()}:
            live = await self.live(watch)
            for name in (name for name in namespaces if not self.listings.covers(watch.kind, name)):
                if self.watches(name) and not self.lacks(watch.kind):
                    self.doubt(f"The namespace {name} leaves, and not all that it holds could be listed.")
            for key in (key for key in (*live, *self.was(watch.kind)) if key.namespace in namespaces):
                places.setdefault(key, f"with its Namespace, {namespaces[key.namespace]}")
        return places

    async def _check_keys(self, watch: Watch[Any]) -> None:
        """A manifest that is not in the cluster may be there under another namespace or name."""
        advice = "Pass -n, or what kustomize builds as -f and --base"
        is_renamed = any(
            each.data.get(name)
            for each in _kustomizations(self.base.objects if self.base else ())
            for name in ("namespace", "namePrefix", "nameSuffix")
        )
        for key, was in self.was(watch.kind).items():
            is_unsure = is_renamed or (self._home_is_guessed and not key_of(was, "").namespace)
            if is_unsure and key not in await self.live(watch) and watch.kind not in self.listings.failures:
                what = f"{watch.kind.api.kind} {key} ({was.place})"
                self.doubt(f"{what} is not in the cluster, and may be deployed under another name. {advice}.")
                return

    async def live(self, watch: Watch[Any]) -> Mapping[Key, Resource | Unreadable]:
        await self.listings.load(watch)
        return self.listings.objects[watch.kind]

    async def pending_deletions(self) -> Sequence[PendingDeletion]:
        if self._pending is None and self.client is not None:
            try:
                self._pending = await self.client.list(PendingDeletion, self.session.state_namespace)
            except KubeError as error:
                self._pending = []
                if not isinstance(error, NotFound):
                    effect = "a change may also call one off, or wait for one"
                    self.note(f"PendingDeletions were not read ({error}), so {effect}.")
        return self._pending or []

    def lacks(self, kind: Kind) -> bool:
        """Whether the cluster is known to have no such kind."""
        return self.listings.failures.get(kind) == "no such CRD"

    def without_dropped(self, live: Resource, name: str = "annotations") -> dict[str, str]:
        """Less those that the base set. A server-side apply removes them, and leaves no record of that."""
        was = self.was(type(live)).get(live.key)
        kept = surviving(live, name)
        return {key: value for key, value in kept.items() if not (was and key in text_map(was, name))}

    async def namespace_before(self, name: str) -> Metadata | None:
        if (live := await super().namespace(name)) is None and (
            was := self.was(Namespace).get(Key("", name))
        ):
            return Metadata(
                name=name,
                labels=text_map(was, "labels") | {_NAME_LABEL: name},
                annotations=text_map(was, "annotations"),
            )
        return live

    async def namespace(self, name: str) -> Metadata | None:
        before = await self.namespace_before(name)
        if (manifest := self.now(Namespace).get(Key("", name))) is None:
            return before
        live = Namespace(metadata=replace(before or Metadata(), name=name))
        merged = {
            key: self.without_dropped(live, key) | text_map(manifest, key)
            for key in ("labels", "annotations")
        }
        merged["labels"][_NAME_LABEL] = name
        return replace(live.metadata, **merged)

    def changed_kustomizations(self) -> Iterator[OtherManifest]:
        """A file that one no longer lists leaves the cluster, although it is still there."""
        if self.base and self.base.objects:
            old, new = _kustomizations(self.base.objects), _kustomizations(self.manifests.others)
            changed = [was for was in old if all(each.data != was.data for each in new)]
            yield from changed or (each for each in new if all(each.data != was.data for was in old))
