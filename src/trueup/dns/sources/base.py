"""What all sources share: the filters, the watch on their kind, and the draft of an object's declaration.

Whatever is wrong in a draft becomes an Event, and keeps the records that it concerns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic

from trueup import Resource, Right, Watch
from trueup.dns.model.declarations import ALIAS_TYPE, Declaration, Endpoint, Lookup, SourceEvent
from trueup.dns.sources.parsing import address_target, comma_list, dns_name, ttl_seconds
from trueup.dns.sources.settings import SOURCE_NAMES, SourceSettings
from trueup.dns.sources.template.render import render
from trueup.dns.sources.template.syntax import parse
from trueup.ext import R, Selector

# The later one wins.
_PREFIXES = ("external-dns.alpha.kubernetes.io/", "external-dns.kubernetes.io/")
HOSTNAME_SOURCES = ("", "annotation-only", "defined-hosts-only")
_OUR_CONTROLLER = "dns-controller"


def dns_annotations(obj: Resource, settings: SourceSettings) -> dict[str, str]:
    """external-dns's annotations, by their key after the prefix."""
    return {
        key.removeprefix(prefix): value
        for prefix in ([settings.annotation_prefix] if settings.annotation_prefix else _PREFIXES)
        for key, value in obj.metadata.annotations.items()
        if key.startswith(prefix)
    }


class Draft:
    def __init__(self, annotations: Mapping[str, str], settings: SourceSettings) -> None:
        self.annotations = annotations
        self._settings = settings
        self._endpoints: list[Endpoint] = []
        self._kept: set[str] = set()
        self.keeps_all = False
        self._events: list[SourceEvent] = []

    def finish(self) -> Declaration:
        events = tuple(dict.fromkeys(self._events))
        return Declaration(tuple(self._endpoints), frozenset(self._kept), self.keeps_all, events)

    def remark(self, reason: str, message: str) -> None:
        self._events.append(SourceEvent(reason, message, blocking=False))

    def keep(self, names: Iterable[str], reason: str, cause: str, *, blocking: bool = True) -> None:
        for name in names:
            self._kept.add(name)
            self._events.append(SourceEvent(reason, f"{name} is left as it is: {cause}", blocking))

    def keep_all(self, reason: str, cause: str, *, blocking: bool = True) -> None:
        self.keeps_all = True
        self._events.append(
            SourceEvent(reason, f"{cause}. None of this object's records is removed meanwhile", blocking)
        )

    def names(self, texts: Iterable[str], place: str) -> list[str]:
        """The valid ones."""
        found = []
        for text in texts:
            try:
                found.append(dns_name(text))
            except ValueError as error:
                # It may be a typo in any of the names that the object had.
                self.keep_all("InvalidName", f"{place}: {error}")
        return list(dict.fromkeys(found))

    def annotated_names(self, key: str = "hostname") -> list[str]:
        if self._settings.ignore_hostname_annotation:
            return []
        return self.names(self.listed(key), f"the {key} annotation")

    def listed(self, key: str) -> list[str]:
        return comma_list(self.annotations.get(key, ""))

    def ttl(self, text: str | None, place: str) -> int | None:
        if text is not None:
            try:
                return ttl_seconds(text)
            except ValueError as error:
                self.remark("InvalidTtl", f"{place} is ignored: {error}")
        return self._settings.min_ttl

    def add(self, endpoint: Endpoint) -> None:
        self._endpoints.append(endpoint)

    def add_annotated(
        self, name: str, type: str, values: Iterable[str], yields_to: tuple[str, ...] = ()
    ) -> None:
        """Adds a record with the TTL, routing and alias that the annotations ask for."""
        given = self.annotations
        properties = {f"aws/{key[4:]}": value for key, value in given.items() if key.startswith("aws-")}
        if type == "CNAME" and (given.get("alias") == "true" or self._settings.prefer_alias):
            properties["alias"] = "true"
        if type == "CNAME" and given.get("alias") in ("A", "AAAA"):
            properties[ALIAS_TYPE] = given["alias"]
        if asked := given.get("record-type"):
            self.remark("UnsupportedAnnotation", f"the record-type annotation ({asked!r}) is not supported")
        ttl = self.ttl(given.get("ttl"), "the ttl annotation")
        set_id = given.get("set-identifier", "")
        self.add(Endpoint(name, type, tuple(sorted(values)), ttl, set_id, properties, yields_to=yields_to))

    def point(self, names: Sequence[str], targets: Iterable[str], if_none: str) -> None:
        """Adds A, AAAA or CNAME records. `if_none` says why there may be no target."""
        by_type: dict[str, set[str]] = {}
        try:
            for type, value in map(address_target, list(targets) or self._settings.default_targets):
                by_type.setdefault(type, set()).add(value)
        except ValueError as error:
            # Publishing the other targets would take the mistyped one out of service.
            self.keep(names, "InvalidTarget", f"the target {error}")
            return
        if not by_type:
            self.keep(names, "NoAddress", if_none)
        addressed = tuple(sorted(by_type.keys() - {"CNAME"}))
        for name in names:
            for type, values in sorted(by_type.items()):
                self.add_annotated(name, type, values, addressed if type == "CNAME" else ())


class FilteredSource(ABC, Generic[R]):
    name: str  # in --source
    kind: type[R]
    marker_kind: str
    has_crd = False
    rights: Sequence[Right] = ()
    # Kinds that it may look up, and that a healthy cluster need not have.
    extras: Sequence[type[Resource]] = ()

    def __init__(self, settings: SourceSettings) -> None:
        self.settings = settings
        self.watch = Watch(self.kind, mode="independent")
        self.lookups: Sequence[Watch[Any]] = [
            *(
                Watch(
                    kind,
                    mode="independent" if kind.api.namespaced else "optional",
                    indexes=self.indexes_of(kind),
                )
                for kind in self.reads()
            ),
            *(Watch(kind, mode="optional") for kind in self.extras),
        ]
        self._labels = Selector(settings.label_filter or "")
        self._annotations = Selector(settings.annotation_filter or "")
        self._templates = [parse(text, SOURCE_NAMES) for text in settings.fqdn_templates]

    def reads(self) -> Sequence[type[Resource]]:
        """The kinds that `fill` may look up."""
        return ()

    def indexes_of(self, kind: type[Resource]) -> Mapping[str, Callable[[Any], Iterable[str]]]:
        return {}

    @abstractmethod
    def fill(self, draft: Draft, obj: R, lookup: Lookup) -> None: ...

    def templated(self, draft: Draft, obj: R, own: Sequence[str]) -> list[str]:
        """The names that --fqdn-template gives an object beyond its `own`. A mistyped one is its own too."""
        if (own or draft.keeps_all) and not self.settings.combine_fqdn_annotation:
            return []
        texts = []
        for template in self._templates:
            try:
                texts += comma_list(render(template, obj, self.name))
            except ValueError as error:
                draft.keep_all("TemplateFailed", f"--fqdn-template fails on this object: {error}")
        return sorted(set(draft.names(texts, "--fqdn-template")).difference(own))

    def selects(self, obj: Resource) -> bool:
        return self._labels.matches(obj.metadata.labels) and self._annotations.matches(
            obj.metadata.annotations
        )

    def declare(self, obj: R, lookup: Lookup) -> Declaration:
        draft = Draft(dns_annotations(obj, self.settings), self.settings)
        if self.selects(obj) and draft.annotations.get("controller", _OUR_CONTROLLER) == _OUR_CONTROLLER:
            self.fill(draft, obj, lookup)
        return draft.finish()

    def status_patch(self, obj: Resource) -> Mapping[str, Any] | None:
        return None
