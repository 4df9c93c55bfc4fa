"""Records spelt out in external-dns's DNSEndpoint."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import field

from trueup import Model, Resource, Right
from trueup.dns.model.declarations import Endpoint, Lookup
from trueup.dns.model.records import ADDRESS_TYPES, RECORD_TYPES
from trueup.dns.sources.base import Draft, FilteredSource
from trueup.dns.sources.parsing import address_target, record_value

_ALIAS_VALUES = ("true", "false", "A", "AAAA")
_RESERVED_LABELS = ("", "owner", "resource")
# A marker has no escaping.
_UNSAFE_IN_MARKER = re.compile(r'[,="\\]|[^ -~]')


class Property(Model):
    name: str = ""
    value: str = ""


class EndpointEntry(Model):
    dns_name: str = ""
    record_type: str = ""
    targets: tuple[str, ...] = ()
    record_ttl: int = field(default=0, name="recordTTL")
    set_identifier: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    provider_specific: tuple[Property, ...] = ()


class EndpointSpec(Model):
    endpoints: tuple[EndpointEntry, ...] = ()


class EndpointStatus(Model):
    observed_generation: int = 0


class DNSEndpoint(Resource, group="externaldns.k8s.io", version="v1alpha1", foreign=True):
    spec: EndpointSpec = field(default_factory=EndpointSpec)
    status: EndpointStatus = field(default_factory=EndpointStatus)


class DnsEndpointSource(FilteredSource[DNSEndpoint]):
    name = "crd"
    kind = DNSEndpoint
    marker_kind = "crd"
    has_crd = True
    rights = (Right(DNSEndpoint, ["patch"], subresource="status"),)

    def fill(self, draft: Draft, obj: DNSEndpoint, lookup: Lookup) -> None:
        for index, entry in enumerate(obj.spec.endpoints):
            place = f"spec.endpoints[{index}]"
            for name in draft.names([entry.dns_name], f"{place}.dnsName"):
                try:
                    self._add(draft, name, entry, place)
                except ValueError as error:
                    draft.keep([name], "InvalidRecord", f"{place}: {error}")

    def status_patch(self, obj: Resource) -> Mapping[str, Any] | None:
        generation = obj.metadata.generation
        if (
            isinstance(obj, DNSEndpoint)
            and self.selects(obj)
            and obj.status.observed_generation != generation
        ):
            return {"status": {"observedGeneration": generation}}
        return None

    def _add(self, draft: Draft, name: str, entry: EndpointEntry, place: str) -> None:
        properties = {item.name: item.value for item in entry.provider_specific}
        if properties.get("alias", "true") not in _ALIAS_VALUES:
            raise ValueError(f"alias is {properties['alias']!r}, not one of {', '.join(_ALIAS_VALUES)}")
        _check_labels(entry.labels)
        by_type = self._values(entry, is_alias=properties.get("alias", "false") != "false")
        if not by_type:
            draft.keep([name], "NoAddress", f"{place} has no targets")
        ttl = draft.ttl(str(entry.record_ttl) if entry.record_ttl else None, f"{place}.recordTTL")
        for type, values in by_type.items():
            preferred = {"alias": "true"} if self.settings.prefer_alias and type == "CNAME" else {}
            targets = tuple(dict.fromkeys(values))
            draft.add(
                Endpoint(name, type, targets, ttl, entry.set_identifier, preferred | properties, entry.labels)
            )

    def _values(self, entry: EndpointEntry, *, is_alias: bool) -> dict[str, list[str]]:
        type = entry.record_type.upper()
        if not entry.targets and type in ("", *ADDRESS_TYPES):
            by_type: dict[str, list[str]] = {}
            for found, value in map(address_target, self.settings.default_targets):
                by_type.setdefault(found, []).append(value)
            return by_type
        if type not in RECORD_TYPES:
            raise ValueError(f"recordType is {entry.record_type!r}, not one of {', '.join(RECORD_TYPES)}")
        # An alias of type A or AAAA names a host.
        form = "CNAME" if is_alias and type in ADDRESS_TYPES else type
        return {type: [record_value(form, target) for target in entry.targets]} if entry.targets else {}


def _check_labels(labels: Mapping[str, str]) -> None:
    for key, value in labels.items():
        if key in _RESERVED_LABELS:
            raise ValueError(f"the label {key!r} is reserved")
        if _UNSAFE_IN_MARKER.search(key + value):
            raise ValueError(f'the label {key!r} must be printable ASCII without , = " or \\')
