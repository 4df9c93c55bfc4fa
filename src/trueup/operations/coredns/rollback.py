"""Restores a Corefile from outside the cluster. It needs neither cluster DNS nor an operator."""

import asyncio
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from trueup import Settings, TrueupError
from trueup.aws.client.errors import AwsError
from trueup.aws.eks.addon.api import AddonApi
from trueup.aws.eks.addon.values import ROLLED_BACK_TAG, corefile_in, corefile_mark, parse_values
from trueup.aws.eks.base import phase_of
from trueup.aws.settings import AwsSettings
from trueup.coredns.cluster import stored
from trueup.coredns.cluster.stored import VerifiedCorefile
from trueup.coredns.cluster.workload import NAME, NAMESPACE, CoreDnsConfig, Deployment
from trueup.coredns.corefile.lint import lint
from trueup.coredns.settings import CoreDnsSettings
from trueup.coredns.versions import parse_version
from trueup.ext import Client, InputError, UnavailableError
from trueup.kube.errors import Forbidden
from trueup.operations.connection.cluster import namespaces_with
from trueup.operations.connection.same_cluster import is_same_cluster
from trueup.operations.connection.session import Session

_MARKS_KEPT = 8
_NOTHING_CHANGED = "Nothing was changed. Choose with --context and --cluster-name"
_WITHOUT_AWS = "Nothing was changed. To write only the context's ConfigMap, pass --config-map"


@dataclass(frozen=True)
class CorefileSource:
    corefile: str
    origin: str
    is_verified: bool = False
    # The ConfigMap's other keys that were verified with it.
    other_files: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Restored:
    source: CorefileSource
    through_eks: bool
    asked_eks: bool


async def restore_corefile(
    session: Session,
    source: CorefileSource | None,
    *,
    is_namespace_named: bool,
    config_map_only: bool,
    timeout: float,
    poll_interval: float,
    on_progress: Callable[[str], None],
) -> Restored:
    """Restores `source`, or else the last verified Corefile. AWS is called only if the cluster is named."""
    on_progress(session.settings_origin)
    cluster = session.use(AwsSettings).cluster_name
    if config_map_only:
        theirs = session.install.fact("cluster_name") if session.install else None
        if theirs and theirs != cluster:
            raise InputError(f"the kube context is the cluster {theirs}, not {cluster}. {_NOTHING_CHANGED}")
        cluster = None
    # A managed add-on and a given Corefile need only AWS.
    client = None if source and cluster and isinstance(session.cluster, InputError) else session.client()
    namespace = session.use(Settings).operator_namespace
    if source is None and namespace and namespace != session.home and not is_namespace_named:
        await _require_no_other_record(session.client(), namespace)
    source = source or await _last_verified(session.client(), namespace, session.home)
    # As in the coredns controller, no Account is involved.
    api = AddonApi(session.callers.own, cluster, NAME) if cluster else None
    try:
        addon = await api.describe() if api else None
    except AwsError as error:
        if session.install is None:
            raise
        # The cluster's name may come from the operator, so the user may not have asked for AWS at all.
        raise UnavailableError(f"{error}. {_WITHOUT_AWS}") from error
    if api and addon is None:  # A misspelt cluster looks the same as one with no add-on.
        await api.aws.call("eks", "ListAddons", clusterName=api.cluster, maxResults=1)
    if api and client and (source.is_verified or addon is None or session.install):
        await _require_same_cluster(client, api)
    domain = session.use(CoreDnsSettings).cluster_domain
    restorer = _Restorer(source, client, timeout, poll_interval, on_progress, domain)
    return Restored(source, await restorer.restore(api, addon), asked_eks=api is not None)


async def _require_same_cluster(client: Client, api: AddonApi) -> None:
    """Otherwise one cluster's Corefile or settings would reach another."""
    server = client.transport.connection.server
    try:
        described = (await api.aws.call("eks", "DescribeCluster", name=api.cluster))["cluster"]
    except AwsError as error:
        raise UnavailableError(
            f"cannot tell whether the kube context ({server}) is the cluster {api.cluster}: {error}. "
            + _WITHOUT_AWS
        ) from error
    if not await is_same_cluster(client, described):
        raise InputError(
            f"the kube context ({server}) is not the cluster {described['arn']} "
            f"({described.get('endpoint')}). {_NOTHING_CHANGED}, and check AWS_PROFILE and AWS_REGION"
        )


async def _require_no_other_record(client: Client, reported: str) -> None:
    """A tenant can write a report too, so a report must not choose whose Corefile the cluster gets."""
    if others := [each for each in await namespaces_with(client, stored.VERIFIED) if each != reported]:
        raise InputError(
            f"an operator reports from {reported}, but {', '.join(others)} has a verified Corefile. Anyone "
            "who may write a ConfigMap can store either. Choose with -n"
        )


async def _last_verified(client: Client, namespace: str | None, home: str) -> CorefileSource:
    """From `namespace` if it is given, else from `home`, else from the one namespace that has a record."""
    place, record = namespace or home, None
    try:
        record = await stored.load(client, stored.VERIFIED, place, VerifiedCorefile)
    except Forbidden:
        if namespace:
            raise
    if record is None and namespace is None:
        places = await namespaces_with(client, stored.VERIFIED)
        if len(places) > 1:
            raise InputError(f"a verified Corefile is stored in each of {', '.join(places)}. Choose with -n")
        if places:
            place = places[0]
            record = await stored.load(client, stored.VERIFIED, place, VerifiedCorefile)
    if record is None:
        where = f"the namespace {namespace}" if namespace else "this cluster"
        raise UnavailableError(f"no verified Corefile is stored in {where}. Pass a good one with --file")
    origin = f"the Corefile verified at {record.verified_at} ({place}/{stored.VERIFIED})"
    return CorefileSource(record.corefile, origin, is_verified=True, other_files=record.other_files)


@dataclass(frozen=True)
class _Restorer:
    source: CorefileSource
    client: Client | None
    timeout: float
    poll_interval: float
    on_progress: Callable[[str], None]
    cluster_domain: str

    async def restore(self, api: AddonApi | None, addon: Mapping[str, Any] | None) -> bool:
        """True if it went through EKS, and False if through the ConfigMap."""
        if api is None or addon is None:
            await self._through_config_map()
            return False
        self._lint(addon.get("addonVersion", ""))
        try:
            async with asyncio.timeout(self.timeout):
                await self._through_eks(api, addon)
        except TimeoutError:
            raise UnavailableError(
                "EKS is still busy with the add-on. Run this again, or write the ConfigMap with --config-map"
            ) from None
        # Only a Corefile that came from this context is known to belong in it.
        if self.source.is_verified and self.client is not None and await self._write_config_map(self.client):
            self.on_progress(
                f"EKS left the ConfigMap {NAMESPACE}/{NAME} as it was, so it was written directly."
            )
        return True

    def _lint(self, version: str) -> None:
        if self.source.is_verified:
            return
        findings = lint(self.source.corefile, parse_version(version), self.cluster_domain)
        if errors := [str(finding) for finding in findings if finding.severity == "error"]:
            raise TrueupError(f"{self.source.origin} is unsafe, so nothing was changed: {'; '.join(errors)}")
        for finding in findings:
            self.on_progress(f"warning: {self.source.origin}: {finding}")

    async def _through_eks(self, api: AddonApi, addon: Mapping[str, Any]) -> None:
        if phase_of(addon) == "busy":
            self.on_progress(f"Waiting: the add-on is {addon['status']}, and EKS takes one update at a time.")
        while phase_of(addon) == "busy":
            await asyncio.sleep(self.poll_interval)
            addon = (await api.call("DescribeAddon"))["addon"]
        live = await api.state_of(addon)
        values = parse_values(live.configuration_values, "the add-on's configuration values")
        await self._mark(api, addon, corefile_in(live.configuration_values))
        text = json.dumps(values | {"corefile": self.source.corefile})
        update, _ = await api.update(replace(live, configuration_values=text, resolve_conflicts="OVERWRITE"))
        self.on_progress(f"Started the update {update} of the add-on {NAME} in {api.cluster}.")
        # Reads lag, so at first EKS does not know the update that it has just accepted.
        while (outcome := await api.outcome(update)).state in ("InProgress", "Unknown"):
            await asyncio.sleep(self.poll_interval)
        if outcome.state != "Successful":
            raise TrueupError(
                f"the update ended as {outcome.state} ({outcome.error or 'EKS gave no reason'}). "
                "To write the ConfigMap directly, pass --config-map"
            )

    async def _mark(self, api: AddonApi, addon: Mapping[str, Any], replaced: str | None) -> None:
        """Before the update, so that the operator never takes the restored Corefile for drift."""
        before = addon.get("tags", {}).get(ROLLED_BACK_TAG, "").split()
        restored = corefile_mark(self.source.corefile)
        marks = [mark for mark in dict.fromkeys([*before, corefile_mark(replaced)]) if mark != restored]
        if not marks or marks == before:
            return
        try:
            tags = {ROLLED_BACK_TAG: " ".join(marks[-_MARKS_KEPT:])}
            await api.aws.call("eks", "TagResource", resourceArn=addon["addonArn"], tags=tags)
        except AwsError as error:  # DNS comes first.
            self.on_progress(
                f"warning: {error}. Without that tag an Addon object may undo this: "
                "annotate it with trueup.dev/paused=true"
            )

    async def _through_config_map(self) -> None:
        if self.client is None:
            raise UnavailableError(
                "found no CoreDNS add-on, and no kubeconfig to reach the ConfigMap with. "
                "Check --cluster-name and AWS_REGION, or pass --kubeconfig"
            )
        deployment = await self.client.get(Deployment, NAME, NAMESPACE)
        self._lint(deployment.spec.template.spec.coredns.image if deployment else "")
        if not await self._write_config_map(self.client):
            self.on_progress(f"The ConfigMap {NAMESPACE}/{NAME} already held this Corefile.")

    async def _write_config_map(self, client: Client) -> bool:
        config = await client.get(CoreDnsConfig, NAME, NAMESPACE)
        if config is None:
            raise UnavailableError(f"this cluster has no ConfigMap {NAMESPACE}/{NAME}. Check the context")
        others = dict(self.source.other_files or {})
        if config.corefile.strip() == self.source.corefile.strip() and others.items() <= config.data.items():
            return False
        await client.patch(config, {"data": others | {"Corefile": self.source.corefile}})
        return True
