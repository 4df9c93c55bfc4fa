"""A mutation patches what it changed, and keeps what the model does not know."""

import jsonpatch
import msgspec
import pytest
from msgspec.structs import replace

import trueup
from trueup import k8s
from trueup.kube.model.decoding import decode_object
from trueup.runtime.webhooks.patches import Mutation


class Item(trueup.Model):
    name: str | None = None
    value: int = 0


class Limits(trueup.Model):
    cpu: int = 1
    memory: int = 2


class Spec(trueup.Model):
    items: list[Item] = trueup.field(default_factory=list)
    spares: list[Item] = trueup.field(default_factory=list)
    limits: Limits = trueup.field(default_factory=Limits)
    note: str | None = None
    tags: set[str] = trueup.field(default_factory=set)
    main: Item | None = None
    extra: dict = trueup.field(default_factory=dict)


class Thing(trueup.Resource, group="example.com", version="v1"):
    spec: Spec


A, B = {"name": "a", "hidden": "A"}, {"name": "b", "value": 1, "hidden": "B"}
SENT = {
    "items": [A, B],
    "note": "n",
    "hidden": [1],
    "extra": {"on": 1, "off": None},
    "tags": ["web", "admin"],
}

CASES = {
    "nothing": ("pass", {}),
    "a field": ("s.note = 'm'", {"note": "m"}),
    "a removal": ("s.note = None", {"note": None}),
    "no default is written": ("s.limits.cpu = 4", {"limits": {"cpu": 4}}),
    "true is not 1": ("s.extra['on'] = True", {"extra": {"on": True, "off": None}}),
    "a set": ("s.tags.discard('admin')", {"tags": ["web"]}),
    "an item that becomes a field": ("s.main = s.items.pop()", {"items": [A], "main": B}),
    "an item": ("s.items[1].value = 5", {"items": [A, B | {"value": 5}]}),
    "a new first item": ("s.items.insert(0, Item(name='c'))", {"items": [{"name": "c", "value": 0}, A, B]}),
    "a removed item": ("del s.items[0]", {"items": [B]}),
    "a new order": ("s.items.reverse()", {"items": [B, A]}),
    "a renamed item": ("s.items[0].name = 'z'", {"items": [A | {"name": "z"}, B]}),
    "a moved item": ("s.spares.append(s.items.pop())", {"items": [A], "spares": [B]}),
    "rebuilt items": (
        "s.items = [replace(i, value=7) for i in s.items[::-1]]",
        {"items": [B | {"value": 7}, A | {"value": 7}]},
    ),
    "another item in its place": ("s.items[0] = Item(name='c')", {"items": [{"name": "c", "value": 0}, B]}),
    "a rebuilt spec": ("o.spec = replace(o.copy().spec, note='m')", {"note": "m"}),
}


def mutated(kind, manifest, code):
    obj = decode_object(kind, msgspec.json.encode(manifest))
    mutation = Mutation(obj, manifest)
    exec(code, {"o": obj, "s": obj.spec, "Item": Item, "replace": replace, "k8s": k8s})
    return mutation.patch()


@pytest.mark.parametrize(("code", "changes"), CASES.values(), ids=CASES)
def test_only_the_change_is_carried_over(code, changes):
    manifest = {"metadata": {"generateName": "x-"}, "spec": SENT}
    patch = mutated(Thing, manifest, code)
    wanted = {name: value for name, value in (SENT | changes).items() if value is not None}
    assert msgspec.json.encode(jsonpatch.apply_patch(manifest, patch), order="sorted") == msgspec.json.encode(
        manifest | {"spec": wanted}, order="sorted"
    )
    assert {each["path"].split("/")[2] for each in patch} == set(changes)


def test_an_item_with_no_name_keeps_its_place():
    patch = mutated(Thing, {"metadata": {}, "spec": {"items": [{"hidden": 1}]}}, "s.items[0] = Item(value=2)")
    assert patch == [{"op": "add", "path": "/spec/items/0/value", "value": 2}]


def test_keys_are_escaped_and_other_models_work():
    pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "future": 1}]}}
    code = "o.metadata.labels['x/y~'] = 'z'; s.containers[0].image = 'i'"
    assert mutated(k8s.Pod, pod, code) == [
        {"op": "add", "path": "/metadata/labels/x~1y~0", "value": "z"},
        {"op": "add", "path": "/spec/containers/0/image", "value": "i"},
    ]
    config = {"kind": "ConfigMap", "metadata": {}, "data": {"a": "b"}}
    patch = mutated(trueup.Unstructured.of("v1", "ConfigMap"), config, "o.rest['data']['a'] = 'c'")
    assert patch == [{"op": "replace", "path": "/data/a", "value": "c"}]
