"""The `coredns` controller. It only monitors, and needs neither an Addon object nor AWS."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trueup import ControllerContext, LoopContext, Operator, Right, State, TrueupError, Watch
from trueup.coredns.cluster import metrics, stored
from trueup.coredns.cluster.canary import CANARY_RIGHTS, sweep_canaries
from trueup.coredns.cluster.evidence import Evidence, Judgement, judge, judge_stored
from trueup.coredns.cluster.replicas import ReplicaWatcher
from trueup.coredns.cluster.stored import RestartVerdict, VerifiedCorefile, rollback_command
from trueup.coredns.cluster.trial import CorefileTrial
from trueup.coredns.cluster.workload import (
    NAME,
    NAMESPACE,
    POD_LABELS,
    CoreDnsConfig,
    Deployment,
    Pod,
    Workload,
)
from trueup.coredns.settings import CoreDnsSettings
from trueup.ext import Event, GuardSettings, cancel_all, timestamp


class AddonReading(NamedTuple):
    cluster: str
    # Each add-on's issues, empty for a healthy one.
    issues: dict[str, str]
    # The one in the CoreDNS add-on's stored values.
    corefile: str | None


# Gives None where the add-ons cannot be read, and raises where they only cannot be read just now.
AddonReader = Callable[[ControllerContext], Awaitable[AddonReading | None]]

_BY_NAME = f"metadata.name={NAME}"
_EVENTS = {"safe": "RestartSafe", "unsafe": "RestartUnsafe", "unknown": "RestartSafetyUnknown"}
_ADVICE = ". Running pods may hide this until they are replaced. To go back: "


def add_coredns(operator: Operator, read_addons: AddonReader | None = None) -> None:
    operator.configure(CoreDnsSettings)
    operator.configure(GuardSettings)

    @operator.loop(
        "coredns",
        watches=[
            Watch(CoreDnsConfig, namespace=NAMESPACE, fields=_BY_NAME),
            Watch(Deployment, namespace=NAMESPACE, fields=_BY_NAME),
            Watch(Pod, namespace=NAMESPACE, labels=POD_LABELS),
        ],
        rights=[*CANARY_RIGHTS, Right(Event, ["create", "patch"], namespace=NAMESPACE)],
        monitor_only=True,
    )
    async def monitor(ctx: LoopContext) -> None:
        await _Monitor(ctx, read_addons).run()


class _Monitor:
    def __init__(self, ctx: LoopContext, read_addons: AddonReader | None) -> None:
        self._ctx, self._settings, self._read_addons = ctx, ctx.use(CoreDnsSettings), read_addons
        self._replicas = ReplicaWatcher(self._settings)
        self._live, self._in_addon = (
            CorefileTrial(ctx, "coredns-canary"),
            CorefileTrial(ctx, "coredns-addon-canary"),
        )
        self._addon_corefile: str | None = None
        self._cluster: str | None = None
        self._has_asked, self._reread = read_addons is None, asyncio.Event()
        self._verified: str | None = None
        self._degraded: dict[str, str] | None = None
        self._announced: tuple[str, ...] = ()

    async def run(self) -> None:
        chores = self._ctx.spawn("coredns-chores", self._do_chores)
        try:
            while True:
                await self._round()
                await asyncio.sleep(self._ctx.settings.retry_first)  # A rollout changes pods in bursts.
                await self._ctx.changes(self._settings.coredns_interval)
        finally:
            metrics.RESTART_SAFE.safety = None
            metrics.UNREADY.set(0)
            metrics.ADDON_DEGRADED.clear()
            await asyncio.gather(cancel_all([chores]), self._live.stop(), self._in_addon.stop())

    async def _round(self) -> None:
        ctx, workload = self._ctx, None
        try:
            config, deployment = (
                ctx.cache(CoreDnsConfig).get(NAME, NAMESPACE),
                ctx.cache(Deployment).get(NAME, NAMESPACE),
            )
            pods = ctx.cache(Pod).all(NAMESPACE)
        except TrueupError as error:
            judgement = Judgement("unknown", "NotWatched", str(error))
        else:
            if config is None or deployment is None:
                # The Deployment's pods could not mount a ConfigMap that is gone.
                missing = "Deployment" if deployment is None else "ConfigMap"
                judgement = Judgement(
                    "unsafe" if deployment else "unknown",
                    "NotFound",
                    f"there is no {missing} {NAMESPACE}/{NAME}",
                )
            else:
                workload = Workload(config, deployment)
                judgement = await self._judge(workload, pods)
        works = judgement.safety == "safe"
        if workload is not None:
            judgement = await self._judge_addon(workload, judgement)
        metrics.RESTART_SAFE.safety = judgement.safety
        self._announce(judgement, workload)
        try:
            await self._store(judgement, workload, works=works)
            ctx.health.remove("coredns", "verdict")
        except TrueupError as error:
            ctx.health.child("coredns", "verdict").set(State.DEGRADED, f"cannot store the verdict: {error}")

    async def _judge(self, workload: Workload, pods: Sequence[Pod]) -> Judgement:
        present, refused_at, live = workload.fingerprint, self._replicas.refused_at, self._live
        if present != live.about:
            if live.about:
                self._reread.set()  # An update of the add-on may have changed it.
            await live.start_over(workload)
        replicas = await self._replicas.examine(pods, workload)
        # A canary that passed before a reload failed proves nothing any more.
        if self._replicas.refused_at != refused_at and live.canary and live.canary.safety == "safe":
            await live.start_over(workload)
        verified = self._verified == present
        return judge(
            Evidence(lint=live.lint, canary=live.canary, replicas=replicas, verified_before=verified)
        )

    async def _judge_addon(self, workload: Workload, live: Judgement) -> Judgement:
        """The add-on's next update writes its stored Corefile over the ConfigMap, so that must work too."""
        corefile, trial = self._addon_corefile, self._in_addon
        if live.safety == "safe" and not self._has_asked:
            return Judgement("unknown", "Unverified", "the add-on's stored values have not been read yet")
        if corefile is None or corefile.strip() == workload.config.corefile.strip():
            await trial.stop()
            return live
        if live.safety != "safe":
            return live
        data = workload.config.data | {"Corefile": corefile}
        updated = Workload(replace(workload.config, data=data), workload.deployment)
        if trial.about != updated.fingerprint:
            await trial.start_over(updated)
        return judge_stored(Evidence(lint=trial.lint, canary=trial.canary)) or live

    def _announce(self, judgement: Judgement, workload: Workload | None) -> None:
        safety, reason, message = judgement
        message += (
            _ADVICE + rollback_command(self._ctx.operator_namespace, self._cluster)
            if safety == "unsafe"
            else ""
        )
        scope, about = self._ctx.health.child("coredns", "restart"), self._live.about
        # A canary that is still running is routine, and so is the first read of the add-on.
        routine = (reason == "Unverified" and (self._live.is_running or not self._has_asked)) or (
            reason == "AddonCorefileUntried" and self._in_addon.is_running
        )
        scope.set(State.HEALTHY if safety == "safe" or routine else State.DEGRADED, f"{safety}: {message}")
        if workload is not None and not routine and self._announced != (safety, reason, about):
            self._announced = (safety, reason, about)
            self._ctx.report(workload.deployment, _EVENTS[safety], message, warning=safety != "safe")

    async def _store(self, judgement: Judgement, workload: Workload | None, *, works: bool) -> None:
        """`works` if the ConfigMap's own files are safe."""
        if self._ctx.use(GuardSettings).dry_run:
            return  # The real install's gate reads the stored verdict.
        client, home, now = self._ctx.client, self._ctx.operator_namespace, timestamp(time.time())
        about = self._live.about
        if workload is not None and (self._verified is None or (works and self._verified != about)):
            last = await stored.load(client, stored.VERIFIED, home, VerifiedCorefile)
            self._verified = last.fingerprint if last else ""
            if works and self._verified != about:
                await stored.save(client, stored.VERIFIED, home, VerifiedCorefile.of(workload))
                self._verified = about
        verdict = RestartVerdict(
            safety=judgement.safety,
            reason=judgement.reason,
            message=judgement.message,
            fingerprint=about if workload else "",
            checked_at=now,
            # A round takes as long as its slowest query, on top of the interval.
            interval_seconds=self._settings.coredns_interval + self._settings.coredns_query_timeout,
            degraded_addons=self._degraded,
        )
        await stored.save(client, stored.VERDICT, home, verdict)

    async def _do_chores(self) -> None:
        """Apart from the rounds, so that a slow AWS never delays a verdict."""
        while True:
            with contextlib.suppress(TrueupError):
                await sweep_canaries(self._ctx)
            self._reread.clear()
            try:
                self._note_reading(await self._read_addons(self._ctx) if self._read_addons else None)
            except TrueupError as error:
                self._ctx.log.warning("the add-ons cannot be read", error=str(error))
                self._note_addons(None)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(2 * self._settings.coredns_interval):
                    await self._reread.wait()

    def _note_reading(self, addons: AddonReading | None) -> None:
        self._note_addons(addons.issues if addons else None)
        self._cluster = addons.cluster if addons else self._cluster
        # A refused read is no sign that a bad Corefile has gone.
        corefile = addons.corefile if addons else self._addon_corefile
        if not self._has_asked or corefile != self._addon_corefile:
            self._has_asked, self._addon_corefile = True, corefile
            self._ctx.nudge()

    def _note_addons(self, addons: dict[str, str] | None) -> None:
        degraded = None if addons is None else {name: issues for name, issues in addons.items() if issues}
        metrics.ADDON_DEGRADED.clear()
        for name, issues in (addons or {}).items():
            metrics.ADDON_DEGRADED.labels(name).set(bool(issues))
        for scope in self._ctx.health.children("addon"):
            if scope.name not in (degraded or {}):
                self._ctx.health.remove("addon", scope.name)
        for name, issues in (degraded or {}).items():
            self._ctx.health.child("addon", name).set(State.DEGRADED, issues)
        if degraded != self._degraded:
            self._degraded = degraded
            self._ctx.nudge()
