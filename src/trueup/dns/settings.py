"""The DNS controller's settings. Flags that external-dns has keep its spelling."""

import re
from dataclasses import dataclass
from typing import ClassVar

from trueup import setting
from trueup.dns.model.records import RECORD_TYPES, to_ascii
from trueup.ext import one_of, parse_duration


def domain(text: str) -> str:
    """A leading dot means subdomains only."""
    bare = text.strip().strip(".")
    try:
        ascii_name = to_ascii(bare)
    except ValueError as error:
        raise ValueError(f"{text!r} is not a domain: {error}") from error
    if not re.fullmatch(r"[a-z0-9_/-]+(\.[a-z0-9_/-]+)*", ascii_name):
        raise ValueError(f"{text!r} is not a domain, such as example.com")
    return "." * text.strip().startswith(".") + ascii_name


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError) as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from error
    return text


def _record_type(text: str) -> str:
    return one_of(*map(str.lower, RECORD_TYPES))(text).upper()


def _label_value(text: str) -> str:
    if not text or re.search(r'[,="\\]', text):
        raise ValueError(f'{text!r} must not be empty or hold any of , = " \\')
    return text


@dataclass(frozen=True, kw_only=True)
class DnsSettings:
    # The other fields are published, for commands to read.
    process_only: ClassVar[tuple[str, ...]] = ("dns_batch_window", "approve_deletions")

    domain_filters: tuple[str, ...] = setting(
        (),
        "Manage names in this domain. It turns the dns controller on.",
        domain,
        metavar="D",
        flag="domain-filter",
    )
    exclude_domains: tuple[str, ...] = setting((), "Leave this domain alone.", domain, metavar="D")
    regex_domain_filter: str | None = setting(None, "Overrides --domain-filter.", _regex, metavar="REGEX")
    regex_domain_exclusion: str | None = setting(None, "Leave matching names alone.", _regex, metavar="REGEX")
    zone_match_parent: bool = setting(True, "Use a zone of which a domain filter is only a part.")
    policy: str = setting(
        "sync",
        "upsert-only never removes a record, and create-only never changes one.",
        one_of("sync", "upsert-only", "create-only"),
    )
    managed_record_types: tuple[str, ...] = setting((), "Default: all.", _record_type, metavar="TYPE")
    exclude_record_types: tuple[str, ...] = setting(
        (), "Leave this type alone.", _record_type, metavar="TYPE"
    )
    merge_targets: bool = setting(False, "Join the addresses of objects of one kind that claim one name.")
    txt_owner_id: str | None = setting(
        None, "The owner in TXT markers. Default: --owner-id.", _label_value, metavar="ID"
    )
    migrate_from_txt_owner: str | None = setting(
        None, "Take over this owner's records, for the names claimed here only.", _label_value, metavar="ID"
    )
    txt_prefix: str = setting("", "Goes before a marker's name. It may hold %{record_type}.", metavar="TEXT")
    txt_suffix: str = setting(
        "", "Goes after a marker's first label. It may hold %{record_type}.", metavar="TEXT"
    )
    txt_wildcard_replacement: str = setting("", "Stands for * in a marker's name.", metavar="TEXT")
    txt_alias_marker: str = setting(
        "a", "Names a new alias's marker: cname is what external-dns up to v0.21 reads.", one_of("a", "cname")
    )
    dns_batch_window: float = setting(
        0.2, "How long a change waits for others to share its batch.", parse_duration
    )
    approve_deletions: str | None = setting(
        None, "Releases the held DNS deletions with this digest, where there are no Holds.", metavar="DIGEST"
    )

    @property
    def record_types(self) -> frozenset[str]:
        return frozenset(self.managed_record_types or RECORD_TYPES) - frozenset(self.exclude_record_types)
