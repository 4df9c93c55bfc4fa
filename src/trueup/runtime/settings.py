"""Settings. Each field is also a flag of `trueup run` and a `TRUEUP_*` variable."""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from trueup.durations import parse_duration
from trueup.kube.model.selectors import Selector

T = TypeVar("T")


@dataclass(frozen=True)
class Flag:
    help: str
    parse: Callable[[str], Any]
    metavar: str
    name: str | None


class DryRunSwitch:
    """A base for settings that can make the whole process a dry run."""

    dry_run: bool


def setting(
    default: T, help: str, parse: Callable[[str], Any] = str, *, metavar: str = "", flag: str | None = None
) -> T:
    """A field of a settings dataclass. A tuple is a repeatable flag, and a bool a switch."""
    metavar = metavar or _metavar(parse)
    return dataclasses.field(default=default, metadata={"flag": Flag(help, parse, metavar, flag)})


def positive_duration(text: str) -> float:
    """Parses a setting that is a duration above zero."""
    if (seconds := parse_duration(text)) <= 0:
        raise ValueError("it must be longer than zero")
    return seconds


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(f"{text!r} is not a whole number")
    return int(text)


def positive_integer(text: str) -> int:
    """Parses a setting that is a whole number above zero."""
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"{text!r} is not a whole number above zero")
    return int(text)


@dataclass(frozen=True)
class _OneOf:
    choices: tuple[str, ...]

    def __call__(self, text: str) -> str:
        if text.lower() not in self.choices:
            raise ValueError(f"{text!r} is not one of {', '.join(self.choices)}")
        return text.lower()


def one_of(*choices: str) -> Callable[[str], str]:
    """Makes the parser of a setting that is one of a few words."""
    return _OneOf(choices)


def namespace_name(text: str) -> str:
    """Parses a setting that is a namespace."""
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise ValueError(f"{text!r} is not a namespace name")
    return text


def label_selector(text: str) -> str:
    """Parses a setting that is a label selector."""
    Selector(text)
    return text


def _metavar(parse: Callable[[str], Any]) -> str:
    """What --help calls the value, for the common parsers."""
    if isinstance(parse, _OneOf):
        return "|".join(parse.choices)
    parsers = {
        "DURATION": (parse_duration, positive_duration),
        "N": (whole_number, positive_integer),
        "NS": (namespace_name,),
        "SELECTOR": (label_selector,),
    }
    return next((word for word, some in parsers.items() if parse in some), "")


def split_address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT")
    return host.strip("[]"), int(port)


def _address(text: str) -> str:
    split_address(text)
    return text


def _https_url(text: str) -> str:
    if not re.fullmatch(r"https://([-a-z0-9.]+|\[[0-9a-f:]+\])(:\d{1,5})?/?", text):
        raise ValueError(f"{text!r} is not https://HOST or https://HOST:PORT")
    return text


def _validity(text: str) -> float:
    # A certificate's times are in whole seconds.
    if (seconds := parse_duration(text)) < 5:
        raise ValueError("it must be at least 5s")
    return seconds


def _shard_count(text: str) -> int:
    if (count := positive_integer(text)) > 128:
        raise ValueError("it must be at most 128, since each shard's Lease is renewed every few seconds")
    return count


def _owner_id(text: str) -> str:
    # It goes into AWS tags and TXT records, which cannot hold every character.
    if not re.fullmatch(r"[\w.:/@+-]{1,200}", text, re.ASCII):
        raise ValueError(f"{text!r} must be 1 to 200 letters, digits or characters of _.:/@+-")
    return text


def _duration(default: float, help: str) -> float:
    return setting(default, help, positive_duration)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How an operator runs. Durations are seconds."""

    controllers: tuple[str, ...] = setting((), "Run only these controllers.", str.lower, metavar="A,B")
    kubeconfig: str | None = setting(
        None, "A kubeconfig file. Default: KUBECONFIG, or the pod's.", metavar="FILE"
    )
    context: str | None = setting(None, "The kubeconfig context.", metavar="NAME")
    namespaces: tuple[str, ...] = setting(
        (), "Watch this namespace. Default: the whole cluster.", namespace_name, flag="namespace"
    )
    namespace_selector: str | None = setting(
        None, "Watch the namespaces whose labels match, as they come and go.", label_selector
    )
    operator_namespace: str | None = setting(
        None,
        "Home of the Lease, Holds and stored state. Default: the pod's, else the context's, else default.",
        namespace_name,
    )
    owner_id: str | None = setting(
        None, "Marks what this install owns. Default: kube-system's UID.", _owner_id, metavar="ID"
    )
    http_address: str | None = setting(
        None,
        "Serves /livez, /readyz, /health and /metrics. Default: :8080 in a pod, else a free loopback port.",
        _address,
        metavar="HOST:PORT",
    )
    webhook_address: str | None = setting(
        None,
        "Serves the operator's webhooks, if it has any. Default: :9443 in a pod, else a free loopback port.",
        _address,
        metavar="HOST:PORT",
    )
    webhook_url: str | None = setting(
        None, "Where the API server reaches the webhooks. Default: their Service.", _https_url, metavar="URL"
    )
    webhook_cert_dir: str | None = setting(
        None, "Has the webhooks' tls.crt, tls.key and ca.crt. Default: trueup makes its own.", metavar="DIR"
    )
    webhook_cert_validity: float = setting(
        2160 * 3600.0,
        "How long trueup's own certificates last. They are renewed halfway.",
        _validity,
        metavar="DURATION",
    )
    leader_election: bool = setting(True, "Act only while holding the Lease.")
    shards: int = setting(
        1, "Replicas divide the namespaces and DNS zones into this many parts.", _shard_count, metavar="N"
    )
    workers: int = setting(16, "Objects that each controller reconciles at once.", positive_integer)
    resync: float = _duration(600, "How often every object is checked again, for drift.")
    reconcile_timeout: float = _duration(120, "How long one pass over one object may take.")
    retry_first: float = _duration(0.5, "The first wait after a temporary error or a broken watch.")
    retry_longest: float = _duration(60, "The longest wait after temporary errors.")
    stalled_retry_first: float = _duration(5, "The first wait after a permanent error.")
    stalled_retry_longest: float = _duration(600, "The longest wait after permanent errors.")
    request_timeout: float = _duration(30, "How long one request to Kubernetes may take.")
    watch_timeout: float = _duration(
        45, "How often a watch is reopened, to find lost rights and dead connections."
    )
    watch_retry_longest: float = _duration(
        30, "The longest wait between tries of a broken watch or failed check."
    )
    check_interval: float = _duration(60, "How often a controller's passing checks are run again.")
    event_interval: float = _duration(30, "How often a repeating Event's count is written, at most.")
    report_interval: float = _duration(30, "How often the leader publishes its health for trueup status.")
    lease_duration: float = _duration(15, "How long a standby waits for a leader that has gone silent.")
    shutdown_grace: float = _duration(1, "How long passes under way may go on after SIGTERM.")
    fatal_grace: float = setting(60.0, "How long a fatal state lasts before exit.", parse_duration)
    on_fatal: str = setting("exit", "Whether a lasting fatal state ends the process.", one_of("exit", "stay"))
    on_watch_error: str = setting(
        "suspend",
        "Whether a refused watch suspends its namespace or ends the process.",
        one_of("suspend", "exit"),
    )
    termination_log: str = setting(
        "/dev/termination-log",
        "Gets the cause of a fatal exit. The default is used if it exists.",
        metavar="FILE",
    )
    log_format: str = setting(
        "auto", "auto is text on a terminal, else JSON.", one_of("auto", "json", "text")
    )
    log_level: str = setting(
        "info", "The least level logged.", one_of("debug", "info", "warning", "error"), metavar="LEVEL"
    )

    @property
    def reaches_cluster(self) -> bool:
        """False for an install that needs no cluster-wide right."""
        return not self.namespaces or self.namespace_selector is not None
