"""Whose a generated kind's resource is. Tags say so where the type has them, and a claim elsewhere. Pure."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from trueup import Owner
from trueup.aws.cloudcontrol.api import Found
from trueup.aws.cloudcontrol.schema.paths import Path, without
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType, as_text
from trueup.aws.cloudcontrol.schema.tags import Tags
from trueup.aws.cloudcontrol.spec import Generated
from trueup.ext import digest

_LONGEST_TAG = 256
_OF_ANOTHER_KIND = "another kind's "
_CREATED = re.compile(r"Creat(e|ed|ion)(At|On|Date|Time|Timestamp|DateTime)", re.IGNORECASE)


@dataclass(frozen=True)
class Marks:
    of: ResourceType
    tags: Tags | None

    @property
    def _prefix(self) -> str:
        """Before the object's name in its tag. Types overlap, and AWS copies tags from one to another."""
        return f"{self.of.kind.lower()}.{self.of.service}/"

    def tags_for(self, owner: Owner) -> dict[str, str]:
        return replace(owner, object=self._prefix + owner.object).tags

    def problems(self, obj: Generated) -> list[str]:
        excess = len(f"{self._prefix}{obj.key}") - _LONGEST_TAG if self.tags else 0
        return [f"metadata.name is {excess} characters too long for its ownership tag"] * (excess > 0)

    def tagged(self, found: Found) -> Owner | None:
        if (owner := Owner.from_tags(self.tags.read(found.properties)) if self.tags else None) is None:
            return None
        name = owner.object.removeprefix(self._prefix)
        return replace(owner, object=_OF_ANOTHER_KIND + name if name == owner.object else name)

    def owner(self, found: Found, objects: Iterable[Generated]) -> Owner | None:
        """`objects` are those of the kind in the same account and region."""
        claims = [
            (claim.at, Owner.of(obj, claim.owner_id))
            for obj in objects
            if (claim := obj.status.claim)
            and claim.identifier == found.identifier
            and claim.created in (None, self.created(found))
        ]
        return self.tagged(found) or (max(claims, key=lambda each: each[0])[1] if claims else None)

    def created(self, found: Found) -> str | None:
        """Tells the resource from an earlier one with the same identifier."""
        names = sorted(path[0] for path in self.of.read_only if _CREATED.fullmatch(path[0]))
        return next((as_text(found.properties[name]) for name in names if name in found.properties), None)

    def content(self, found: Found, hidden: Iterable[Path]) -> str:
        """It does not depend on secrets, nor on the order of lists, which AWS shuffles."""
        return _orderless(without(found.properties, {*self.of.read_only, *hidden}))[:20]


def is_of_another_kind(owner: Owner | None) -> bool:
    return owner is not None and owner.object.startswith(_OF_ANOTHER_KIND)


def _orderless(value: object) -> str:
    if isinstance(value, dict):
        return digest(sorted((key, _orderless(item)) for key, item in value.items()))
    return digest(sorted(map(_orderless, value)) if isinstance(value, list) else value)
