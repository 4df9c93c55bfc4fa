"""Turns ACK's `*Ref` fields into references, or into the values that they stand for."""

from collections.abc import Iterator, Mapping
from typing import Any

from trueup.ext import escape
from trueup.kube.schema.validation import Path
from trueup.managed.references.resolution import ALLOW_FROM
from trueup.managed.references.syntax import has_reference
from trueup.operations.convert.kinds import ACK_KINDS, BY_NAME, RefTarget
from trueup.operations.convert.source import Id, InputManifest, mapping_at, text_at
from trueup.operations.convert.values import Unfit

Index = Mapping[Id, InputManifest]
_TARGETS = {
    (path.rpartition(".")[2], *target[:2]) for kind in ACK_KINDS for path, (_, target) in kind.links.items()
}


def fill_links(source: InputManifest, spec: dict[str, Any], index: Index) -> None:
    """Replaces each `*Ref` field of `spec` with the field that it fills."""
    assert source.ack_kind is not None
    for path, holder in list(_links_in(spec, ("spec",))):
        if (link := source.ack_kind.links.get(".".join(s for s in path[1:] if isinstance(s, str)))) is None:
            continue
        (filled, target), given = link, holder.pop(str(path[-1]))
        if not given:
            continue
        if holder.get(filled):
            source.lose(path, f"{filled} is set too, and is used instead")
            continue
        is_list = str(path[-1]).endswith("s")
        try:
            if is_list != isinstance(given, list):
                raise Unfit("must be a list" if is_list else "must be a mapping")
            # All or none, because a shorter list would take the others away in AWS.
            values = [_value(source, path, each, target, index) for each in (given if is_list else [given])]
        except Unfit as error:
            source.lose(path, f"{error}. Otherwise, give {filled} instead")
        else:
            holder[filled] = values if is_list else values[0]


def report_dangling(source: InputManifest, converted: Index) -> None:
    """ACK cannot follow a reference to an object that has moved to trueup."""
    for path, holder in _links_in(source.data.get("spec"), ("spec",)):
        name, given = str(path[-1]), holder[str(path[-1])]
        for each in given if isinstance(given, list) else [given]:
            for service, kind in BY_NAME:
                is_its_kind = (name, service, kind) in _TARGETS or f"{kind}ref".lower() in name.lower()
                if is_its_kind and (target := _named(source, each, service, kind)) in converted:
                    source.lose(path, f"stays with ACK, but {target} does not. Give its name or ARN instead")


def _links_in(value: Any, path: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The path of each `*Ref` field, and the mapping that has it."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _links_in(item, (*path, index))
    for key in value if isinstance(value, dict) else ():
        is_link = key.endswith(("Ref", "Refs"))
        yield from [((*path, key), value)] if is_link else _links_in(value[key], (*path, key))


def _named(source: InputManifest, link: Any, service: str, kind: str) -> Id:
    namespace = text_at(link, "from.namespace") or source.id.namespace
    return Id(service, kind, namespace, text_at(link, "from.name"))


def _value(source: InputManifest, path: Path, link: Any, target: RefTarget, index: Index) -> str:
    named = _named(source, link, target.service, target.kind)
    if not named.name or len(link) > 1 or mapping_at(link, "from").keys() - {"name", "namespace"}:
        raise Unfit("must have from.name, and at most from.namespace besides")
    found = index.get(named)
    if target.copied is None:
        return _reference(source, path, named, target, found)
    if found is None:
        raise Unfit(f"needs {target.copied} of the {named}. Add that object to the input")
    if not (value := text_at(found.data, target.copied)):
        raise Unfit(f"the {named} has no {target.copied}. Pass it as kubectl get -o yaml prints it")
    source.note(path, f"now a copy of {target.copied} of the {named}, which no longer follows it")
    return escape(value)


def _reference(
    source: InputManifest, path: Path, named: Id, target: RefTarget, found: InputManifest | None
) -> str:
    own = source.id.namespace
    place = f"{named.namespace}/" * (named.namespace != own)
    text = f"$({BY_NAME[named[:2]].new_kind}/{place}{named.name}.{target.attribute})"
    if not has_reference(text):
        raise Unfit("must name an object by a valid name")
    if place and not own:
        source.lose(path, f"names the namespace {named.namespace}, but this object has none. Pass -n")
    elif place and found is None:
        source.lose(path, f"the {named} is not in the input. Convert it, and annotate it {ALLOW_FROM}: {own}")
    elif found is None:
        source.note(path, f"the {named} is not in the input. This object waits until that is converted too")
    elif place:
        found.referring.add(own)
    return text
