"""HTTP requests and responses, free of any server library."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import parse_qs, parse_qsl, unquote, unquote_plus


@dataclass
class Request:
    method: str
    path: str
    """Still percent-encoded, since an ARN in a path holds slashes."""
    query_string: str
    headers: Mapping[str, str]
    """Case-insensitive."""
    body: bytes

    @cached_property
    def query(self) -> dict[str, list[str]]:
        return parse_qs(self.query_string, keep_blank_values=True)

    @cached_property
    def form(self) -> dict[str, str]:
        text = f"{self.query_string}&{self.body.decode(errors='replace')}"
        return dict(parse_qsl(text, keep_blank_values=True))

    @property
    def is_form(self) -> bool:
        return "x-www-form-urlencoded" in self.headers.get("Content-Type", "")

    @property
    def security_token(self) -> str | None:
        name = "X-Amz-Security-Token"
        return self.headers.get(name) or self.query.get(name, [""])[0] or None

    @property
    def text(self) -> str:
        """The path and the body, both as sent and without percent-encoding."""
        target, body = f"{self.path}?{self.query_string}", self.body.decode(errors="replace")
        return "\n".join((target, unquote(target), body, unquote_plus(body) if self.is_form else ""))


@dataclass
class Response:
    status: int
    headers: dict[str, str]
    body: bytes
