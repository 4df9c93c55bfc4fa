"""The plan: a pure function from desired and observed state to what must change."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from trueup.guards.changes import Change
from trueup.kube.model.objects import Model, to_plain
from trueup.kube.schema.openapi import ModelField, fields_of, is_model
from trueup.managed.planning.fields import Compare, Fixed, Identifies, Members, WriteOnly, exactly

S = TypeVar("S", bound=Model)


@dataclass(frozen=True)
class Plan(Generic[S]):
    """`target` is the whole state after the changes, with observed values where the spec is silent.

    So an API that resets omitted fields can be sent all of it.
    """

    action: Literal["none", "create", "update", "replace"]
    changes: tuple[Change, ...]
    target: S
    observed: S | None
    # The members that the spec declares, by field.
    members: Mapping[str, list[str]]
    # The `details` of the Observation that it was made from.
    details: Any = None

    def changes_to(self, *fields: str) -> list[Change]:
        """The changes to these fields, or to anything inside them."""
        return [change for change in self.changes if _within(change.field, fields)]

    def describe(self) -> str:
        return "; ".join(map(str, self.changes))


def make_plan(
    desired: S,
    observed: S | None,
    made: Mapping[str, Sequence[str]],
    withheld: Collection[str] = (),
    details: Any = None,
) -> Plan[S]:
    """`made` lists the members that trueup made earlier. Fields in `withheld` are left as they are."""
    walk = _Walk(made, withheld, creating=observed is None)
    target = walk.model(type(desired), desired, observed, "", fixed=False)
    action: Literal["none", "create", "update", "replace"] = "update" if walk.changes else "none"
    if observed is None:
        action = "create"
    elif any(change.fixed for change in walk.changes):
        action = "replace"
    return Plan(action, tuple(walk.changes), target, observed, walk.members, details)


def identity_parts(spec: Model) -> tuple[str, ...]:
    """The values of the fields that name the resource."""
    return tuple(str(getattr(spec, f.attribute)) for f in fields_of(type(spec)) if f.marker(Identifies))


def _within(path: str, fields: Collection[str]) -> bool:
    return any(path == name or path.startswith(f"{name}.") for name in fields)


@dataclass
class _Walk:
    made: Mapping[str, Sequence[str]]
    withheld: Collection[str]
    creating: bool
    changes: list[Change] = field(default_factory=list)
    members: dict[str, list[str]] = field(default_factory=dict)

    def model(self, model: type[Model], desired: Any, observed: Any, prefix: str, *, fixed: bool) -> Any:
        if desired is None and observed is None:
            return None
        values = {
            f.attribute: self._field(
                f,
                getattr(desired, f.attribute, None),
                getattr(observed, f.attribute, None),
                prefix + f.name,
                fixed,
            )
            for f in fields_of(model)
        }
        return model(**values)

    def _field(self, info: ModelField, wanted: Any, seen: Any, path: str, fixed: bool) -> Any:
        if info.marker(WriteOnly) or (info.marker(Identifies) and not self.creating):
            return wanted
        if path in self.withheld:
            return seen
        fixed = (fixed or info.marker(Fixed) is not None) and not self.creating
        compare = info.marker(Compare)
        if members := info.marker(Members):
            return self._members(members, compare or Compare(exactly), wanted, seen, path, fixed)
        if compare is None and is_model(info.type):
            return self.model(info.type, wanted, seen, f"{path}.", fixed=fixed)
        if wanted is None:
            return seen
        if not self.creating and (compare.same if compare else exactly)(wanted, seen):
            return wanted if seen is None else seen
        self.changes.append(Change(path, to_plain(seen), to_plain(wanted), fixed=fixed))
        if compare is None and isinstance(wanted, dict) and isinstance(seen, dict):
            return seen | wanted
        return wanted

    def _members(
        self, rule: Members, compare: Compare, wanted: Any, seen: Any, path: str, fixed: bool
    ) -> Any:
        def by_key(items: Any) -> dict[str, Any]:
            return dict(items) if isinstance(items, dict) else {rule.key(item): item for item in items or ()}

        declared, target = by_key(wanted), by_key(seen)
        if declared:
            self.members[path] = sorted(declared)
        revocable = set(target if rule.exclusive and wanted is not None else self.made.get(path, ()))
        for key, item in declared.items():
            if key not in target or not compare.same(item, target[key]):
                self.changes.append(Change(path, to_plain(target.get(key)), to_plain(item), key, fixed))
                target[key] = item
        for key in sorted(revocable.intersection(target) - declared.keys()):
            self.changes.append(Change(path, to_plain(target.pop(key)), None, key, fixed))
        if wanted is None and seen is None:
            return None
        return target if isinstance(seen if wanted is None else wanted, dict) else list(target.values())
