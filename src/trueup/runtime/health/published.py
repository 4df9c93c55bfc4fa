"""The health report that the leader leaves in a ConfigMap, for `trueup status` and other commands."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from trueup.kube.errors import KubeError
from trueup.kube.model.builtin import ConfigMap
from trueup.kube.model.objects import Key, Model, epoch_seconds, timestamp
from trueup.kube.record_store import RecordStore, UnreadableRecord, decode_record
from trueup.runtime.health.monitor import HealthMonitor
from trueup.runtime.health.tree import HealthReport, State
from trueup.runtime.outcomes import NotLeaderError
from trueup.runtime.process.services import Environment
from trueup.runtime.process.tasks import wait_for
from trueup.runtime.published_settings import settings_to_publish
from trueup.runtime.telemetry.logs import log

REPORT_LABEL = "trueup.dev/health-report"
_ENTRY = "report.json"
_MOST_CHILDREN = 100  # A ConfigMap holds 1 MiB.
_MISSED_REPORTS = 3


class ShardReport(Model):
    """With the health of the whole replica that holds it."""

    shard: int
    holder: str | None
    state: State
    cause: str = ""
    since: str = ""


class PublishedReport(Model):
    published_at: str
    interval_seconds: float
    owner_id: str
    leader: str
    ready: bool
    # None means the whole cluster.
    namespaces: list[str] | None = None
    health: HealthReport
    # By field name. Release 0.1.0 published none.
    settings: dict[str, Any] | None = None
    shards: list[ShardReport] | None = None

    def fact(self, name: str) -> str | None:
        """A published name or ARN. It is safe in a shell."""
        value = (self.settings or {}).get(name)
        return value if isinstance(value, str) and re.fullmatch(r"\w[\w:/+=,.@-]*", value, re.ASCII) else None

    def watches(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    def is_stale(self, now: float) -> bool:
        # The timestamp is cut to whole seconds.
        return now - epoch_seconds(self.published_at) > _MISSED_REPORTS * self.interval_seconds + 1


def report_name(install: str) -> str:
    return f"{install}-status"


def read_report(stored: ConfigMap) -> PublishedReport | None:
    try:
        if report := decode_record(stored, _ENTRY, PublishedReport):
            epoch_seconds(report.published_at)
    except (UnreadableRecord, ValueError):
        return None
    return report


def _abridged(report: HealthReport) -> HealthReport:
    """Keeps the controllers and what is unhealthy, less the watches that a namespace explains."""
    kept = [c for c in report.children if c.scope == "controller" or c.state is not State.HEALTHY]
    kept = [] if report.scope == "namespace" else kept[:_MOST_CHILDREN]
    return msgspec.structs.replace(report, cause=report.cause[:1000], children=[_abridged(c) for c in kept])


def _with_shards(own: HealthReport, shards: Sequence[ShardReport], leader: str) -> HealthReport:
    """A zone or an account that fails on another replica must not leave the install looking healthy."""
    scopes = [
        HealthReport(
            scope="shard",
            name=str(each.shard),
            state=each.state,
            cause=f"{each.holder}: {each.cause}" if each.holder else each.cause,
            since=each.since,
        )
        for each in shards
        if each.holder != leader and each.state is not State.HEALTHY
    ]
    if scopes and own.state is State.HEALTHY:
        cause = f"shard {scopes[0].name} is {scopes[0].state}: {scopes[0].cause}"
        own = msgspec.structs.replace(own, state=State.DEGRADED, cause=cause)
    return msgspec.structs.replace(own, children=[*scopes, *own.children])


async def keep_publishing(
    env: Environment, key: Key, monitor: HealthMonitor, leader: str, shards: Callable[[], list[ShardReport]]
) -> None:
    store = RecordStore(env.client, key, _ENTRY, PublishedReport, labels={REPORT_LABEL: "true"})
    complain = log.warning  # once for each outage
    while True:
        monitor.changed.clear()
        report = PublishedReport(
            published_at=timestamp(time.time()),
            interval_seconds=env.settings.report_interval,
            owner_id=env.owner_id,
            leader=leader,
            ready=not monitor.not_ready,
            namespaces=None if env.namespaces is None else sorted(env.namespaces),
            health=_abridged(_with_shards(monitor.root.report(), shards(), leader)),
            shards=shards() or None,
            settings=settings_to_publish(env.provided.values()),
        )
        try:
            await store.overwrite(report)
            complain = log.warning
        except (KubeError, NotLeaderError) as error:
            complain("cannot publish health for trueup status", error=str(error))
            complain = log.debug
        await asyncio.sleep(env.settings.retry_first)
        await wait_for(monitor.changed, env.settings.report_interval)
