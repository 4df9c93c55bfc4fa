"""How an operation reaches the cluster and AWS, as the operator would but without its caches."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from trueup import Settings, TemporaryError, TrueupError
from trueup.aws.accounts.callers import Callers
from trueup.aws.accounts.selection import choose_account
from trueup.aws.accounts.spec import Account
from trueup.aws.client.caller import Caller
from trueup.aws.client.sdk import Sdk
from trueup.aws.kind import AwsKind, KindClass
from trueup.aws.settings import SETTINGS_CLASSES, AwsSettings
from trueup.aws.setup import KindSetup
from trueup.backoff import Backoff
from trueup.dns.provider import Fault, ProviderError
from trueup.ext import Client, InputError, Namespace, readable
from trueup.kube.errors import Forbidden
from trueup.operations.connection.cluster import open_cluster
from trueup.operations.connection.install import Install, effective_settings, flags_only

T = TypeVar("T")

_ATTEMPTS = 3


@dataclass
class Session:
    """It reads the Accounts and each Namespace once, so open one for each request."""

    settings: Mapping[type, Any]
    callers: Callers
    # The client, or why there is none.
    cluster: Client | InputError
    home: str
    # The namespace of the install whose published settings `use` gives. None if they are only flags.
    operator_namespace: str | None = None
    # Whose settings are used, as a sentence for the output.
    settings_origin: str = ""
    # The install in `operator_namespace`.
    install: Install | None = None
    # Of the Namespaces that were read, or that a plan has edited. None if one cannot be read.
    labels: dict[str, Mapping[str, str] | None] = field(default_factory=dict)
    _accounts: list[Account] | None = None

    def use(self, settings_class: type[T]) -> T:
        return self.settings.get(settings_class) or settings_class()

    @property
    def state_namespace(self) -> str:
        """Where the operator's stored state is looked for."""
        return self.operator_namespace or self.use(Settings).operator_namespace or self.home

    def client(self) -> Client:
        """For an operation that cannot do without the cluster."""
        if isinstance(self.cluster, InputError):
            raise self.cluster
        return self.cluster

    async def retrying(self, job: Callable[[], Awaitable[T]]) -> T:
        """Rides out throttling and blips, which the operator leaves to its queues."""
        settings = self.use(Settings)
        backoff = Backoff(settings.retry_first, settings.retry_longest)
        for _ in range(1, _ATTEMPTS):
            try:
                return await job()
            except TrueupError as error:
                blip = isinstance(error, ProviderError) and error.fault in (Fault.THROTTLED, Fault.OUTAGE)
                if not (blip or isinstance(error, TemporaryError)):
                    raise
            await asyncio.sleep(backoff.failed())
        return await job()

    async def accounts(self) -> list[Account] | None:
        """None without --accounts."""
        if self._accounts is None and self.use(AwsSettings).accounts:
            # An Account that does not decode may be the one that matches, so it is an error.
            self._accounts = [readable(each) for each in await self.client().list_with_unreadable(Account)]
        return self._accounts

    async def labels_of(self, namespace: str) -> Mapping[str, str] | None:
        if namespace not in self.labels:
            found = None
            with contextlib.suppress(Forbidden):
                found = await self.client().get(Namespace, namespace)
            self.labels[namespace] = found.metadata.labels if found else None
        return self.labels[namespace]

    async def account_for(self, namespace: str, kind: str) -> Account | None:
        """None without --accounts. With it, the user's own identity is never a fallback."""
        if (accounts := await self.accounts()) is None:
            return None
        return choose_account(accounts, namespace, await self.labels_of(namespace), kind)

    async def caller(self, kind: KindClass, namespace: str) -> Caller:
        account = await self.account_for(namespace, kind.account_name)
        return self.callers.own if account is None else self.callers.of(account.spec)

    async def setup(self, kind: KindClass, namespace: str) -> KindSetup:
        """What the operator would tell a kind in that namespace."""
        return KindSetup(
            use=self.use,
            owner_id=self.use(Settings).owner_id or "",
            operator_namespace=self.operator_namespace,
            namespace=namespace,
            account=await self.account_for(namespace, kind.account_name),
        )

    async def connect(self, kind: AwsKind[Any, Any], setup: KindSetup | None = None) -> None:
        """Stands in for the kind's own. Without `setup`, it acts for the user, whom no namespace limits."""
        aws = await self.caller(type(kind), kind.obj.metadata.namespace)
        await self.retrying(lambda: kind.attach(aws, setup or KindSetup(use=self.use)))


@contextlib.asynccontextmanager
async def open_session(
    settings: Settings,
    aws: AwsSettings,
    *others: object,
    given: Collection[str] | None = None,
    about: str | None = None,
    follow_operator: bool = True,
) -> AsyncIterator[Session]:
    """The operator's published settings fill in all but the `given` fields: by default, those that are set.

    `about` is a namespace that the operator should serve. A cluster is optional unless it was named.
    """
    own = {kind: kind() for kind in (Settings, *SETTINGS_CLASSES)}
    flagged: list[Any] = list((own | {type(each): each for each in (settings, aws, *others)}).values())
    if given is None:
        given = [f.name for each in flagged for f in fields(each) if getattr(each, f.name) != f.default]
    async with contextlib.AsyncExitStack() as stack:
        cluster: Client | InputError
        try:
            cluster, home = await stack.enter_async_context(open_cluster(settings))
        except InputError as error:
            if aws.accounts or settings.kubeconfig or settings.context:
                raise
            cluster, home = error, "default"
        if isinstance(cluster, InputError) or not follow_operator:
            found = flags_only(flagged, "no cluster was asked for the operator's")
        else:
            found = await effective_settings(cluster, home, flagged, given, about=about)
        install, origin = found.install if found.is_published else None, found.origin
        region = install.fact("aws_region") if install else None
        sdk = await stack.enter_async_context(Sdk(aws.aws_timeout, region=region))
        if region and sdk.default_region != region:
            origin += f" Your region is {sdk.default_region}, but the operator's is {region}."
        effective = dict(found.settings)
        if install and install.report and not effective[Settings].owner_id:
            effective[Settings] = replace(effective[Settings], owner_id=install.report.owner_id or None)
        callers = Callers(sdk, effective[AwsSettings])
        yield Session(
            effective, callers, cluster, home, install.namespace if install else None, origin, install
        )
