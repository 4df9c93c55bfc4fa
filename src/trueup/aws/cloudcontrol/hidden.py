"""Values that are sent and not read back, or never shown: write-only properties, blanks and secrets."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from trueup import Context, PermanentError
from trueup.aws.cloudcontrol.compare import PREFIX
from trueup.aws.cloudcontrol.schema.paths import Path, Properties, is_within, value_at, with_value, without
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType
from trueup.aws.cloudcontrol.spec import Generated, GeneratedSpec
from trueup.aws.fields.secrets import has_same_key, read_key, record_of
from trueup.ext import UNKNOWN, Change, digest

HIDDEN = "(hidden)"
_FROM_A_SECRET, _BLANK = "hmac:", " (blanks)"
_SHORTEST_SECRET = 4


@dataclass(frozen=True)
class SecretValue:
    text: str = field(repr=False)
    record: str


async def read_secrets(obj: Generated, ctx: Context) -> dict[str, SecretValue]:
    found = {}
    for path, source in (obj.spec.secret_properties or {}).items():
        secret, place = await read_key(ctx, obj.metadata.namespace, source.name, source.key, path)
        try:
            text = secret.data[source.key].decode()
        except UnicodeDecodeError:
            raise PermanentError(f"{place} must be UTF-8 text", reason="Invalid") from None
        found[path] = SecretValue(text, await record_of(text, obj, ctx))
    return found


@dataclass(frozen=True)
class Hidden:
    of: ResourceType
    spec: GeneratedSpec
    # The records of what was last sent. None for a resource that trueup has only found.
    sent: Mapping[str, str] | None
    # Empty where Secrets are not read, as in `trueup plan`.
    secrets: Mapping[str, SecretValue]

    @property
    def paths(self) -> set[Path]:
        """What once came from a Secret may still be in the resource."""
        former = (path for path, record in (self.sent or {}).items() if record.startswith(_FROM_A_SECRET))
        return {
            *self.of.write_only,
            *(_split(path) for path in (*former, *(self.spec.secret_properties or ()))),
        }

    @property
    def wanted(self) -> Properties:
        """All the properties, with the Secrets' values."""
        properties = self.spec.properties
        for path in self.spec.secret_properties or ():
            text = self.secrets[path].text if path in self.secrets else UNKNOWN
            properties = with_value(properties, _split(path), text)
        return properties

    @property
    def records(self) -> dict[str, str]:
        given = ((".".join(path), value_at(self.spec.properties, path)) for path in self.paths)
        found = {path: digest(value)[:20] for path, value in given if value is not None}
        return found | {path: secret.record for path, secret in self.secrets.items()}

    @property
    def blanks(self) -> dict[str, str]:
        """Records of the properties with a false or an empty object in them, which reads may leave out."""
        visible = without(self.spec.properties, self.paths).items()
        return {name + _BLANK: digest(value)[:20] for name, value in visible if _has_blank(value)}

    @property
    def baseline(self) -> dict[str, str]:
        return self.records | self.blanks if self.sent is None else dict(self.sent)

    @property
    def unsent(self) -> list[str]:
        changed = (key for key, record in self.blanks.items() if (self.sent or {}).get(key) != record)
        return [] if self.sent is None else [key.removesuffix(_BLANK) for key in changed]

    @property
    def texts(self) -> list[str]:
        """To take out of AWS's messages. Other write-only values are settings, which a message may name."""
        named = [
            value_at(self.spec.properties, p)
            for p in self.paths
            if re.search("Secret|Password|Token|Key", p[-1])
        ]
        found = [*(secret.text for secret in self.secrets.values()), *_strings(named)]
        return [text for text in found if len(text) >= _SHORTEST_SECRET]

    def changes(self, *, is_new: bool) -> Iterator[Change]:
        """The values of a resource that was adopted or found again are taken to be right."""
        unread = dict.fromkeys(self.spec.secret_properties or (), "") if is_new else {}
        for path, record in sorted((unread | self.records).items()):
            last = None if is_new else (self.sent or {}).get(path)
            is_unsure = last and record.startswith(_FROM_A_SECRET) == last.startswith(_FROM_A_SECRET)
            is_unsure = is_unsure and not has_same_key(str(last), record)
            if is_new or (self.sent is not None and last != record and not is_unsure):
                is_fixed = self.of.is_fixed(_split(path))
                # The loop breaker and Holds must tell one value of a Secret from the next.
                shown = f"(hidden, {record[-8:]})" if record.startswith(_FROM_A_SECRET) else HIDDEN
                yield Change(PREFIX + path, last and HIDDEN, shown, fixed=is_fixed and not is_new)

    def problems(self) -> Iterator[str]:
        for text in self.spec.secret_properties or ():
            path = _split(text)
            kind = self.of.at(path).get("type", "string" if len(path) > 1 else "")
            in_list = any(self.of.at(path[:n]).get("type") == "array" for n in range(1, len(path)))
            if "string" not in kind or in_list or is_within(path, [*self.of.read_only, *self.of.names]):
                yield f"secretProperties: {text} is no text property of {self.of.name} that can be secret"
            elif value_at(self.spec.properties, path) is not None:
                yield f"{text} is in both properties and secretProperties. Keep one"


def _has_blank(value: Any) -> bool:
    below = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is False or value == {} or any(map(_has_blank, below))


def _split(path: str) -> Path:
    return tuple(path.split("."))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _strings(item)
