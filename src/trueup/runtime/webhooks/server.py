"""Serves an operator's webhooks over TLS. Every replica does, whether or not it leads."""

import contextlib
import dataclasses
import ssl
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

import msgspec
from aiohttp import web

from trueup.errors import InputError, TrueupError
from trueup.kube.client.client import Client
from trueup.kube.model.objects import Model
from trueup.runtime.health.rules import HealthStatus
from trueup.runtime.health.tree import State
from trueup.runtime.process.http import listening
from trueup.runtime.process.services import Environment
from trueup.runtime.process.tasks import cancel_all
from trueup.runtime.telemetry import metrics
from trueup.runtime.telemetry.logs import describe, log
from trueup.runtime.webhooks.admission import Admission, AdmissionRequest, review
from trueup.runtime.webhooks.certificates import Certificate
from trueup.runtime.webhooks.configuration import CONVERT_PATH, Webhooks
from trueup.runtime.webhooks.registrar import Registrar

# A list is converted in one request.
_LARGEST_REQUEST = 64 << 20


class _AdmissionReview(Model):
    request: AdmissionRequest


class _ConversionRequest(Model):
    uid: str
    desired: str = msgspec.field(name="desiredAPIVersion")
    objects: list[dict[str, Any]]


class _ConversionReview(Model):
    request: _ConversionRequest


def _refuse_write() -> None:
    raise TrueupError("a webhook may not write, because its request may yet fail. Do that in a reconciler")


class _Handlers:
    def __init__(self, webhooks: Webhooks, env: Environment) -> None:
        self._webhooks = webhooks
        self._setup = dataclasses.replace(
            env, client=Client(env.client.transport, before_write=_refuse_write)
        )

    async def admit(self, http: web.Request) -> web.Response:
        request, began = (await _read(http, _AdmissionReview)).request, time.monotonic()
        if (webhook := self._webhooks.admission.get(http.path)) is None:
            # During a rollout, the rules are those of one release and the replicas are of two.
            admission = Admission(
                warnings=["a replica that lacks this webhook admitted the request unchecked"]
            )
        else:
            admission = await review(webhook, request, self._setup)
            metrics.WEBHOOK_REQUESTS.labels(webhook.name, admission.result).inc()
            metrics.WEBHOOK_SECONDS.labels(webhook.name).observe(time.monotonic() - began)
            if admission.result == "refused":
                meta = (request.object or request.old_object or {}).get("metadata", {})
                place = {"namespace": meta.get("namespace"), "name": meta.get("name")}
                log.info(
                    str(admission.refusal), webhook=webhook.name, user=request.user_info.username, **place
                )
        return _reply("admission.k8s.io/v1", "AdmissionReview", admission.as_response(request.uid))

    async def convert(self, http: web.Request) -> web.Response:
        request = (await _read(http, _ConversionReview)).request
        try:
            converted = [self._convert(each, request.desired) for each in request.objects]
            outcome: dict[str, Any] = {"convertedObjects": converted, "result": {"status": "Success"}}
        except TrueupError as error:
            outcome = {"result": {"status": "Failed", "message": str(error)}}
        metrics.WEBHOOK_REQUESTS.labels(
            "conversion", "converted" if "convertedObjects" in outcome else "failed"
        ).inc()
        return _reply("apiextensions.k8s.io/v1", "ConversionReview", {"uid": request.uid, **outcome})

    def _convert(self, manifest: dict[str, Any], desired: str) -> dict[str, Any]:
        kind, meta = manifest.get("kind"), manifest.get("metadata") or {}
        what = f"{kind} {meta.get('namespace', '')}/{meta.get('name', '')} to {desired}"
        for versioned in self._webhooks.versioned.values():
            if (versioned.hub.api.group, versioned.hub.api.kind) == (desired.partition("/")[0], kind):
                try:
                    return versioned.convert_manifest(manifest, desired)
                except Exception as error:
                    log.error(f"cannot convert {what}", error=describe(error))
                    cause = error if isinstance(error, TrueupError) else "the operator's log has the cause"
                    raise TrueupError(f"cannot convert {what}: {cause}") from error
        raise TrueupError(f"cannot convert {what}: this operator has no versions of that kind")


async def _read(http: web.Request, model: type[Any]) -> Any:
    try:
        return msgspec.json.decode(await http.read(), type=model)
    except (msgspec.DecodeError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"not a review: {error}\n") from None


def _reply(api_version: str, kind: str, response: dict[str, Any]) -> web.Response:
    body = msgspec.json.encode({"apiVersion": api_version, "kind": kind, "response": response})
    return web.Response(body=body, content_type="application/json")


@contextlib.asynccontextmanager
async def serve_webhooks(
    webhooks: Webhooks,
    env: Environment,
    is_leader: Callable[[], bool],
    report: Callable[[HealthStatus], None],
) -> AsyncIterator[Registrar]:
    settings, connection = env.settings, env.client.transport.connection
    if not (settings.webhook_url or connection.in_cluster or connection.is_loopback):
        # Rules that point at an address which it cannot reach would refuse everyone's requests.
        raise InputError(
            "pass --webhook-url: outside a pod, the API server must be told how to reach the webhooks"
        )
    report(HealthStatus(State.STARTING, "registering the webhooks"))
    tls, serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), list[ssl.SSLContext]()

    def pick_certificate(socket: Any, *_: object) -> None:
        socket.context = serving[0] if serving else tls

    def serve(certificate: Certificate) -> None:
        serving[:] = [certificate.tls_context()]

    tls.sni_callback = pick_certificate
    handlers, app = _Handlers(webhooks, env), web.Application(client_max_size=_LARGEST_REQUEST)
    app.router.add_post("/{verb:validate|mutate}/{name}", handlers.admit)
    app.router.add_post(CONVERT_PATH, handlers.convert)
    address = settings.webhook_address or (":9443" if connection.in_cluster else "127.0.0.1:0")
    async with listening(app, address, "--webhook-address", tls, settings.shutdown_grace) as own_url:
        url = settings.webhook_url or (None if connection.in_cluster else own_url)
        if url and not settings.webhook_url:
            log.warning(f"the API server is told to call {url}. If it runs elsewhere, pass --webhook-url")
        endpoint, client = (
            webhooks.endpoint(env.operator_namespace, url),
            Client(env.client.transport, manager=webhooks.operator),
        )
        registrar = Registrar(
            webhooks, endpoint, client, settings, serve=serve, is_leader=is_leader, report=report
        )
        task = env.supervisor.spawn("webhooks", registrar.run)
        try:
            yield registrar
        finally:
            await cancel_all([task])
