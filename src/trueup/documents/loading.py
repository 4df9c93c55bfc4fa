"""Parses YAML and JSON."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from trueup.documents.files import check_size
from trueup.documents.tree import MAX_VALUES, Builder, Document, LimitUsage
from trueup.errors import InputError

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}"]+')
_decode_json = json.JSONDecoder().raw_decode
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:timestamp"}
# What pasting from a web page, a chat or an editor leaves behind.
_HINTS = (
    (r"^```", "remove the Markdown fence, ```"),
    (r"^ *//", "// starts no comment in YAML or JSON"),
    (r"^ *[\t\xa0]", "indent with plain spaces, not tabs or no-break spaces"),
    (r":\xa0", "a colon is followed by a no-break space; type a plain one"),
)
# kubectl's YAML 1.1 differs from PyYAML's: `y` is true, `1e3` is a number, `1:30` and dates are text.
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null "))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,18})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


def load_documents(text: str, source: str, within: Document | None = None) -> list[Document]:
    """Every non-empty YAML or JSON document in `text`. `source` names it in errors.

    `within` is the document that holds `text` as a string, and shares its limits with it.
    """
    check_size(len(text), source)
    # Counting takes milliseconds, and building that many values would take seconds.
    if max(map(text.count, ("\n", ",", "[", "{", "- "))) > MAX_VALUES:
        raise InputError(f"{source}: more than {MAX_VALUES:,} lines, commas, brackets or dashes; split it")
    text = text.removeprefix("\ufeff")
    builder = Builder(source, within.tally if within else LimitUsage())
    builder.may_be_secret = within is not None or "Secret" in text
    (_read_json if _is_json(text) else _read_yaml)(text, builder)
    return builder.documents


def _is_json(text: str) -> bool:
    position, decoder, opening = 0, json.JSONDecoder(), re.compile(r"\s*(?=[\[{]|\Z)")
    try:
        while (gap := opening.match(text, position)) and gap.end() < len(text):
            position = decoder.raw_decode(text, gap.end())[1]
    except (ValueError, RecursionError):
        return False  # the YAML reader takes it, or says where it is wrong
    return gap is not None


def _read_json(text: str, builder: Builder) -> None:
    """YAML parsers refuse some JSON: leading tabs, surrogate pairs, long keys, concatenated objects."""
    line, line_start = 1, 0
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line, line_start = line + 1, match.end()
        elif token in ("{", "["):
            builder.start({} if token == "{" else [], line)
        elif token in ("}", "]"):
            builder.end()
        else:
            builder.scalar(_json_scalar(token), line, match.start() - line_start + 1)


def _json_scalar(token: str) -> Any:
    value = _decode_json(token)[0]
    if isinstance(value, str) and not value.isascii():
        # JSON can spell half of a surrogate pair, which Go reads as U+FFFD.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value


def _read_yaml(text: str, builder: Builder) -> None:
    for event in _yaml_events(text, builder):
        sort = type(event)
        if sort is yaml.ScalarEvent:
            mark, tag, value = event.start_mark, event.tag, event.value
            if tag in _TYPED_TAGS if tag else not event.style:
                value = plain_scalar(value)
            elif tag and tag not in _TEXT_TAGS:
                # The tag is not shown: it may be a password that begins with an exclamation mark.
                cause = "a YAML tag, which begins with !, is not supported; quote it if it is text"
                raise builder.error(mark.line + 1, cause)
            builder.scalar(value, mark.line + 1, mark.column + 1, event.anchor)
        elif sort is yaml.MappingEndEvent or sort is yaml.SequenceEndEvent:
            builder.end()
        elif sort is yaml.MappingStartEvent or sort is yaml.SequenceStartEvent:
            builder.start(
                {} if sort is yaml.MappingStartEvent else [], event.start_mark.line + 1, event.anchor
            )
        elif sort is yaml.AliasEvent:
            builder.alias(event.anchor, event.start_mark.line + 1, event.start_mark.column + 1)
        elif sort is yaml.DocumentStartEvent:
            builder.anchors.clear()


def _yaml_events(text: str, builder: Builder) -> Iterator[Any]:
    # Errors never quote the line: it may hold a secret.
    if bad := yaml.reader.Reader.NON_PRINTABLE.search(text):
        raise builder.error(text.count("\n", 0, bad.start()) + 1, f"control character U+{ord(bad[0]):04X}")
    try:
        yield from iter(getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text).get_event, None)
    except UnicodeDecodeError:
        raise InputError(f"{builder.source}: a YAML tag has a %-escape that is not UTF-8") from None
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.line if error.problem_mark else 0
        cause = f"not valid YAML or JSON: {error.problem}"
        if error.context and error.context_mark:
            cause += f" ({error.context} from line {error.context_mark.line + 1})"
        lines = text.split("\n", index + 1)[: index + 1]
        suspects = "\n".join([lines[0], *lines[-2:]])  # A parser often stops a line after the mistake.
        cause += next((f"; {hint}" for sign, hint in _HINTS if re.search(sign, suspects, re.MULTILINE)), "")
        raise builder.error(index + 1, cause) from None


def plain_scalar(text: str) -> Any:
    """What an unquoted YAML value means to kubectl."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        unsigned = digits.lstrip("+-")
        return int(digits, 8 if unsigned[0] == "0" and unsigned.isdigit() else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return math.nan if _NOT_FINITE.fullmatch(text) else text
