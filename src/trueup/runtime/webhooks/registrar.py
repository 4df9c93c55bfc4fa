"""Keeps the API server's side of the webhooks current, and chooses the certificate to serve.

A rotation has no outage because of its order. A new certificate is first added to every `caBundle`. Replicas
serve it only a round later, and the old one stays trusted until it expires.
"""

import asyncio
import base64
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from yarl import URL

from trueup.backoff import Backoff
from trueup.errors import InputError, TrueupError, UnavailableError
from trueup.kube.client.client import Client
from trueup.kube.errors import Conflict, Forbidden, Invalid
from trueup.kube.model.objects import Key, Metadata, Unstructured, merge_patch, timestamp
from trueup.runtime.health.rules import HEALTHY, HealthStatus
from trueup.runtime.health.tree import State
from trueup.runtime.process.tasks import wait_for
from trueup.runtime.settings import Settings
from trueup.runtime.telemetry import metrics
from trueup.runtime.telemetry.logs import log
from trueup.runtime.webhooks import certificates
from trueup.runtime.webhooks.certificates import Certificate
from trueup.runtime.webhooks.configuration import CRD, Endpoint, Webhooks, entries

_LONGEST_ROUND = 10.0
_MOST_FORMER = 16


def choose(
    offered: Sequence[Certificate], serving: Certificate | None, settled: Iterable[Certificate]
) -> Certificate:
    """`offered` are valid, and oldest first. `settled` have been trusted for a round."""
    return next((each for each in reversed(offered) if each in settled), serving or offered[0])


class Registrar:
    """Every replica has one. Each makes sure that it is trusted, and the leader also restores the rules."""

    def __init__(
        self,
        webhooks: Webhooks,
        endpoint: Endpoint,
        client: Client,
        settings: Settings,
        *,
        serve: Callable[[Certificate], None],
        is_leader: Callable[[], bool],
        report: Callable[[HealthStatus], None],
    ) -> None:
        self.wake = asyncio.Event()
        self._webhooks, self._endpoint, self._client, self._settings = webhooks, endpoint, client, settings
        self._serve, self._is_leader, self._report = serve, is_leader, report
        self._host = (
            str(URL(endpoint.url).host) if endpoint.url else f"{endpoint.service}.{endpoint.namespace}.svc"
        )
        self._round = min(_LONGEST_ROUND, settings.check_interval, settings.webhook_cert_validity / 12)
        self._rules = {
            kind: [entry for each in found for entry in entries(each, settings, endpoint)]
            for kind, found in webhooks.by_configuration().items()
        }
        self._serving: Certificate | None = None
        self._trusted_since: dict[Certificate, float] = {}

    async def run(self) -> None:
        backoff = Backoff(self._settings.retry_first, self._round)
        while True:
            self.wake.clear()
            try:
                await self._step()
            except Conflict:
                wait = backoff.failed()  # Another replica wrote first.
            except TrueupError as error:
                wait = backoff.failed()
                self._report(self._health_after(error, wait))
            else:
                wait = self._round
                backoff.reset()
                self._report(HEALTHY)
            await wait_for(self.wake, wait)

    def _health_after(self, error: TrueupError, wait: float) -> HealthStatus:
        cause, state = str(error), State.WAITING
        if isinstance(error, Forbidden):
            cause += ". Apply what trueup crds and trueup rbac print, with this --operator-namespace"
        if self._serving and time.time() < self._serving.expires:
            state = State.DEGRADED  # It still answers, so it must stay in its Service.
        elif isinstance(error, Forbidden | Invalid | InputError):
            state = State.FATAL
        return HealthStatus(state, cause, time.time() + wait)

    async def _step(self) -> None:
        known, now, host = await self._certificates(), time.time(), self._host
        if not (offered := [each for each in known if each.serves(host, now)]):
            flaw = "has expired" if known[-1].expires <= now else f"is not for {host}"
            raise InputError(f"--webhook-cert-dir: the certificate {flaw}")
        serving = self._serving if self._serving and self._serving.serves(host, now) else None
        wanted = [pem for each in (*known, *filter(None, [serving])) for pem in each.authorities]
        writes = [await self._configure(kind, wanted) for kind in self._rules]
        writes += [await self._point_crd(name, wanted) for name in self._webhooks.versioned]
        clock = time.monotonic()
        self._trusted_since = {each: self._trusted_since.get(each, clock) for each in offered}
        settled = [each for each, since in self._trusted_since.items() if clock - since >= self._round]
        if (chosen := choose(offered, serving, settled)) != self._serving:
            self._serve(chosen)
            is_first, self._serving = self._serving is None, chosen
            metrics.WEBHOOK_CERTIFICATE_EXPIRY.set(chosen.expires)
            log.info("serving webhooks", host=host, certificate_expires=timestamp(chosen.expires))
            if is_first and any(writes):  # The API server takes a moment to notice.
                await asyncio.sleep(self._settings.retry_first)

    async def _certificates(self) -> list[Certificate]:
        if folder := self._settings.webhook_cert_dir:
            return certificates.from_folder(folder)
        key, validity = (
            Key(self._endpoint.namespace, self._webhooks.secret),
            self._settings.webhook_cert_validity,
        )
        return await certificates.from_secret(self._client, key, self._host, validity)

    def _sets_rules(self) -> bool:
        """Replicas of two releases would otherwise undo each other's rules for as long as both run."""
        return self._serving is None or self._is_leader()

    async def _configure(self, kind: type[Unstructured], wanted: Sequence[str]) -> bool:
        """Says whether it wrote."""
        name = self._webhooks.configuration_name(self._endpoint.namespace)
        live = await self._client.get(kind, name)
        stored = live.rest.get("webhooks", []) if live else []
        if not (stored or self._rules[kind]):
            return False
        bundle = _bundle([entry["clientConfig"] for entry in stored], wanted)
        rules = self._rules[kind] if self._sets_rules() or not stored else stored
        rules = [entry | {"clientConfig": entry["clientConfig"] | bundle} for entry in rules]
        if live is None:
            await self._client.create(kind(metadata=Metadata(name=name), rest={"webhooks": rules}))
        elif rules != stored:
            await self._client.patch(live, {"webhooks": rules})
        return rules != stored

    async def _point_crd(self, name: str, wanted: Sequence[str]) -> bool:
        if (live := await self._client.get(CRD, name)) is None:
            raise UnavailableError(f"the CRD {name} does not exist. Apply what trueup crds prints")
        stored = live.spec.get("conversion", {})
        conversion = self._endpoint.conversion() if self._sets_rules() or "webhook" not in stored else stored
        config = conversion["webhook"]["clientConfig"]
        config = config | _bundle([stored.get("webhook", {}).get("clientConfig", {})], wanted)
        conversion = conversion | {"webhook": conversion["webhook"] | {"clientConfig": config}}
        if conversion != stored:
            await self._client.patch(live, {"spec": {"conversion": merge_patch(stored, conversion)}})
        return bool(conversion != stored)


def _bundle(configs: Iterable[Mapping[str, Any]], wanted: Sequence[str]) -> dict[str, str]:
    """The `caBundle`: what is wanted, and until it expires, what another replica may still serve."""
    texts = (base64.b64decode(each.get("caBundle", "")).decode(errors="replace") for each in configs)
    trusted = dict.fromkeys([*(pem for text in texts for pem in certificates.split_bundle(text)), *wanted])
    others = [pem for pem in trusted if pem not in wanted and certificates.is_valid(pem, time.time())]
    kept = "".join(pem for pem in trusted if pem in wanted or pem in others[-_MOST_FORMER:])
    return {"caBundle": base64.b64encode(kept.encode()).decode()}
