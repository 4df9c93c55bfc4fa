"""A handler for each view and each action."""

import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from trueup import Key, Settings, TrueupError
from trueup.ext import InputError
from trueup.kube.errors import Forbidden, Unreachable
from trueup.operations import resources
from trueup.operations.decisions import holds
from trueup.operations.decisions.history import read_decisions
from trueup.operations.decisions.pending import keep_resource
from trueup.operations.dns import names
from trueup.operations.preflight.run import PreflightRequest, run_preflight
from trueup.operations.status.attention import counted, needs_in
from trueup.operations.status.overview import gather_overview
from trueup.operations.status.watched import Watches
from trueup.preflight.findings import WORST_FIRST
from trueup.ui.readings import Readings
from trueup.ui.rendering import address, templates

# Route 53 has no watch, and a preflight makes a dry run for every workload.
_DNS_LASTS, _PREFLIGHT_LASTS, _LEAST_AGE = 20.0, 300.0, 1.0
_MOST_ROWS, _MOST_NOTICES = 300, 50


@dataclass
class Pages:
    watches: Watches
    readings: Readings
    settings: Settings
    # The context's namespace.
    home: str
    read_only: bool
    _notices: dict[str, tuple[str, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._templates = templates()
        self._where = self.settings.operator_namespace, self.home
        chosen = {name: getattr(self.settings, name) for name in ("kubeconfig", "context")}
        # Without them, a pasted command would act on another cluster.
        self._cluster = [f"--{name}={value}" for name, value in chosen.items() if value]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self.overview),
            web.get("/holds", self.holds),
            web.get("/holds/{namespace}/{name}", self.hold),
            web.post("/holds/{namespace}/{name}", self.decide),
            web.get("/resources", self.resources),
            web.get("/resources/{kind}/{namespace}/{name}", self.resource),
            web.post("/keep/{namespace}/{name}", self.keep),
            web.get("/dns", self.dns),
            web.get("/dns/{name}", self.dns_name),
            web.get("/preflight", self.preflight),
        ]

    def render(self, request: web.Request, template: str, status: int = 200, **values: Any) -> web.Response:
        page = self._templates.get_template(f"{template}.html").render(
            section=request.path.split("/")[1],
            query=request.query,
            server=self.watches.client.transport.connection.server,
            again=str(request.rel_url.update_query(again="yes")),
            read_only=self.read_only,
            is_action=request.method == "POST",
            cluster=shlex.join(self._cluster),
            notice=self._notices.get(request.query.get("done", "")),
            **values,
        )
        return web.Response(text=page, status=status, content_type="text/html")

    def failure(self, request: web.Request, error: TrueupError) -> web.Response:
        if isinstance(error, Unreachable):
            return self.render(
                request, "problem", 503, title="The cluster cannot be reached", cause=str(error)
            )
        return self.render(request, "problem", _status(error), title="That did not work", cause=str(error))

    def _done(self, message: str, command: str, *path: str) -> web.HTTPSeeOther:
        """The address names the notice and does not hold it, so that a link cannot forge one."""
        self._notices[id := secrets.token_hex(6)] = message, command
        self._notices = dict(list(self._notices.items())[-_MOST_NOTICES:])
        return web.HTTPSeeOther(address(*path, done=id))

    async def overview(self, request: web.Request) -> web.Response:
        found = await gather_overview(self.watches.client, *self._where, reader=self.watches.reader())
        return self.render(request, "overview", overview=found, needs=needs_in(found))

    async def holds(self, request: web.Request) -> web.Response:
        reader = self.watches.reader()
        waiting, past = (
            await holds.read_holds(reader, *self._where),
            await read_decisions(reader, *self._where),
        )
        # An object knows its Hold's name, and not the operator's namespace.
        if named := next(
            (e.hold for e in waiting if e.hold.metadata.name == request.query.get("name")), None
        ):
            raise web.HTTPSeeOther(address("holds", *named.key))
        return self.render(request, "holds", reviews=waiting, past=past, gaps=reader.gaps)

    async def hold(self, request: web.Request, refusal: TrueupError | None = None) -> web.Response:
        key, reader = _key(request), self.watches.reader()
        found = next(
            (each for each in await holds.read_holds(reader, key.namespace, "") if each.hold.key == key), None
        )
        if found is None:
            gone = "It was decided, or its plan changed and has a new Hold. Nothing can be decided here."
            cause = f"You may not read it: {reader.gaps[0].cause}." if reader.gaps else gone
            title = "Nothing was decided" if refusal else f"The Hold {key.name} cannot be shown"
            return self.render(request, "problem", 409 if refusal else 404, title=title, cause=cause)
        form = await request.post() if refusal else None
        status = _status(refusal) if refusal else 200
        return self.render(request, "hold", status, review=found, refusal=refusal, form=form)

    async def decide(self, request: web.Request) -> web.Response:
        form = await request.post()
        if form.get("answer") not in ("approve", "reject"):
            raise InputError("choose to approve or to reject")
        given = holds.SubmittedAnswer(
            hold=_key(request),
            approve=form["answer"] == "approve",
            shown=str(form.get("shown", "")),
            only=[*map(str, form.getall("only", ()))] if form.get("divisible") else None,
            reason=str(form.get("reason", "")),
            typed=str(form.get("typed", "")),
        )
        try:
            answer = await holds.submit(self.watches.client, given)
        except Unreachable:
            raise
        except TrueupError as error:
            return await self.hold(request, error)
        left = f" {answer.left} more stay held, in a Hold with a new name." if answer.left else ""
        said = f"{'Approved' if answer.approve else 'Rejected'} {counted(answer.count, 'change')}.{left}"
        raise self._done(said, holds.command_for(answer), "holds")

    async def resources(self, request: web.Request) -> web.Response:
        query = request.query
        page = query.get("page", "")
        search = resources.ObjectFilter(
            text=query.get("q", ""),
            page=max(int(page), 1) if page.isdecimal() and len(page) < 9 else 1,
            **{name: query.get(name, "") for name in ("kind", "namespace", "state")},
        )
        listing = await resources.list_resources(self.watches.reader(), *self._where, search)
        return self.render(request, "resources", listing=listing, search=search, page_size=resources.PAGE)

    async def resource(self, request: web.Request) -> web.Response:
        reader, kind, key = self.watches.reader(), request.match_info["kind"], _key(request)
        if (detail := await resources.read_resource(reader, *self._where, kind, key)) is None:
            refused = next((gap.cause for gap in reader.gaps if gap.what == kind), None)
            cause = f"It may exist, but {refused}." if refused else "It does not exist, or has been deleted."
            return self.render(request, "problem", 404, title=f"{kind} {key} cannot be shown", cause=cause)
        return self.render(request, "resource", detail=detail)

    async def keep(self, request: web.Request) -> web.Response:
        namespace, name = _key(request)
        record, remarks = await keep_resource(self.watches.client, name, namespace, self.home)
        said = " ".join([f"{record.spec.resource} is kept, and no longer managed.", *remarks])
        raise self._done(said, f"trueup keep {name} -n {namespace}", "resources")

    async def _reading(self, request: web.Request, key: object, read: Any, lasts: float) -> Any:
        # Only a person's own request asks again, and not the refreshes that follow it at the same address.
        is_asked = "again" in request.query and "X-Refresh" not in request.headers
        await self.watches.client.transport.request("GET", "/version")  # An outage must show here too.
        return await self.readings.get(key, read, _LEAST_AGE if is_asked else lasts)

    async def dns(self, request: web.Request) -> web.Response:
        reading = await self._reading(request, "dns", lambda: names.read_names(self.settings), _DNS_LASTS)
        rows = reading.result.matching(request.query.get("q", "")) if reading.result else []
        return self.render(request, "dns", reading=reading, rows=rows[:_MOST_ROWS], matching=len(rows))

    async def dns_name(self, request: web.Request) -> web.Response:
        try:
            name = names.dns_name(request.match_info["name"])
        except ValueError as error:
            raise InputError(str(error)) from error
        reading = await self._reading(
            request, ("dns", name), lambda: names.read_name(self.settings, name), _DNS_LASTS
        )
        return self.render(request, "dns_name", reading=reading, name=name)

    async def preflight(self, request: web.Request) -> web.Response:
        query = request.query
        drained: Sequence[str] = sorted(set(query.getall("drain", ())))
        namespace, node, verdict = (query.get(name, "") for name in ("namespace", "node", "verdict"))
        # Someone who may see only one namespace can ask about that one.
        within = [namespace] if namespace and "only" in query else []
        question = PreflightRequest(nodes=drained, namespaces=within)
        reading = await self._reading(
            request,
            ("preflight", *drained, "in", *within),
            lambda: run_preflight(self.watches.client, self.home, question),
            _PREFLIGHT_LASTS,
        )
        results = reading.result.matching(namespace, node) if reading.result else []
        shown = [each for each in results if verdict in ("", each.verdict)]
        flags = [word for each in drained for word in ("--node", each)] + ["-n", namespace] * bool(namespace)
        return self.render(
            request,
            "preflight",
            reading=reading,
            drained=drained,
            counts={each: sum(result.verdict == each for result in results) for each in WORST_FIRST},
            results=shown[:_MOST_ROWS],
            matching=len(shown),
            same_command=shlex.join(["trueup", "preflight", *flags]),
        )


def _key(request: web.Request) -> Key:
    namespace = request.match_info["namespace"]
    return Key("" if namespace == "-" else namespace, request.match_info["name"])


def _status(error: TrueupError) -> int:
    return 403 if isinstance(error, Forbidden) else 400 if isinstance(error, InputError) else 409
