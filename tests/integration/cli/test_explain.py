"""`trueup explain` against a real API server and the simulated Route 53."""

import json

import pytest
from support.aws_operator import install_crds
from support.cluster import eventually
from support.commands import command
from support.dns import (
    Ingress,
    Service,
    dns_operator,
    ingress,
    marker,
    no_hold,
    record,
    service,
    settle,
    the_hold,
    told,
)
from support.rbac import ServiceAccount

from trueup.aws.accounts import Account
from trueup.guards.holds import Hold
from trueup.kube.model.builtin import ConfigMap


@pytest.fixture
def explain(cluster, aws):
    async def run(name, *flags):
        before = len(aws.writes())
        place = ("--kubeconfig", cluster.kubeconfig, "--namespace", cluster.namespace)
        finished = await command(
            "explain", name, *place, "--owner-id=test", "--route53-calls-per-second=1000", *flags
        )
        assert len(aws.writes()) == before
        return finished

    return run


async def reasons(explain, name, *flags):
    finished = await explain(name, "-o", "json", *flags)
    return finished.status, *sorted(finding["reason"] for finding in json.loads(finished.stdout)["findings"])


async def test_a_name_from_claim_to_removal(explain, cluster, aws):
    name, source = "xn--bcher-kva.example.com", f"service/{cluster.namespace}/shop"
    await service(cluster, "shop", hostname="bücher.example.com")
    assert await reasons(explain, name) == (1, "WouldBeWritten")
    aws.service("route53").put(record(name), marker(f"a-{name}", source))
    shown = await explain("BÜCHER.Example.com.")
    assert shown.status == 0
    for part in (
        f"{name} is published",
        f"Claimed by {source}",
        "Zone example.com",
        f"owner test, source {source}",
    ):
        assert part in shown.stdout
    assert await reasons(explain, name, "--txt-owner-id=other") == (1, "NotOwned")
    assert await reasons(explain, name, "--domain-filter=example.org") == (1, "OutsideFilters")
    assert await reasons(explain, name, "--source=ingress") == (1, "Kept", "SourceNotRead", "Unclaimed")
    await service(cluster, "rival", "192.0.2.77", hostname=name)
    assert await reasons(explain, name) == (1, "InSync", "NameConflict")
    await cluster.delete(Service, "rival")
    await cluster.delete(Service, "shop")
    assert await reasons(explain, name) == (1, "Unclaimed", "WouldBeDeleted")


async def test_a_record_whose_deletion_was_rejected_is_kept(explain, cluster, aws):
    name, source = "shop.example.com", f"service/{cluster.namespace}/shop"
    aws.service("route53").put(record(name), marker(f"a-{name}", source))
    async with dns_operator(cluster, sources=("service",), brake_all=1):
        await settle(cluster, await the_hold(cluster), approve=False)
        await no_hold(cluster)
    flags = ("--operator-namespace", cluster.namespace)
    assert await reasons(explain, name, *flags) == (1, "Kept", "Unclaimed")


async def test_a_name_is_read_as_a_source_would_write_it(explain, cluster, aws):
    await service(cluster, "shop", hostname="_x.bücher.example.com")
    assert await reasons(explain, "_x.bücher.example.com") == (1, "WouldBeWritten")


async def test_no_zone_no_address_and_a_wildcard(explain, cluster, aws):
    await service(cluster, "shop", hostname="shop.example.org,*.example.com")
    await ingress(cluster, "waiting", None)
    aws.service("route53").put(record("*.example.com"), marker("a-*.example.com"))
    assert await reasons(explain, "shop.example.org") == (1, "NoZone")
    assert await reasons(explain, "waiting.example.com") == (1, "NoAddress")
    assert await reasons(explain, "*.example.com") == (0, "InSync")
    assert (await explain("not a name")).status == 2


async def test_what_cannot_be_read_is_not_taken_as_absent(explain, cluster, control_plane, aws):
    user = await ServiceAccount.create(control_plane, cluster)
    await user.grant(cluster.namespace, Ingress)
    await service(cluster, "shop")
    aws.service("route53").put(
        record("shop.example.com"), marker("a-shop.example.com", f"service/{cluster.namespace}/shop")
    )
    assert await reasons(explain, "shop.example.com", "--kubeconfig", user.kubeconfig) == (
        3,
        "ClaimsUnknown",
        "Kept",
    )
    aws.inject("route53", "ListResourceRecordSets", "AccessDenied")
    assert await reasons(explain, "shop.example.com") == (3, "ZoneUnreadable")


async def test_a_denied_change_and_a_hold_are_shown(explain, cluster, aws):
    await install_crds(cluster)
    aws.inject("route53", "ChangeResourceRecordSets", "AccessDenied")
    await service(cluster, "shop")
    async with dns_operator(cluster, sources=("service",)):
        message = await told(cluster, "shop", "AccessDenied")
    line = "delete shop.example.com A 192.0.2.1 in example.com (Z1)"
    await cluster.create(
        Hold, "dns", {"reason": "MassDeletion", "summary": "s", "digest": "d", "plan": [line]}
    )
    shown, apex = await explain("shop.example.com"), await explain("example.com")
    await cluster.delete(Hold, "dns")
    assert shown.status == 1
    assert message in shown.stdout
    assert f"Hold {cluster.namespace}/dns" in shown.stdout
    assert f"Hold {cluster.namespace}/dns" not in apex.stdout


async def test_an_account_confines_a_namespace(explain, cluster):
    await install_crds(cluster)
    await service(cluster, "shop")
    assert await reasons(explain, "shop.example.com", "--accounts") == (1, "NoAccount")
    role = "arn:aws:iam::111122223333:role/dns"
    spec = {"roleARN": role, "namespaces": [cluster.namespace], "domains": ["team.example.com"]}
    await cluster.create(Account, cluster.namespace, spec)
    try:
        assert await reasons(explain, "shop.example.com", "--accounts") == (1, "DomainNotAllowed")
    finally:
        await cluster.delete(Account, cluster.namespace)


async def test_the_operators_settings_are_used_and_a_tenants_report_is_not(cluster, aws):
    async def ask(*flags):
        done = await command(
            "explain", "shop.example.com", "--kubeconfig", cluster.kubeconfig, "-o", "json", *flags
        )
        return done.status, done.stdout + done.stderr

    await service(cluster, "shop")
    aws.service("route53").put(record("shop.example.com"), marker("own-a-shop.example.com"))
    status, said = await ask("--namespace", cluster.namespace)
    assert (status, "Remove" in said) == (3, False)
    assert "no operator has published any" in said and "another --txt-prefix" in said

    async def reports():
        return [each for each in await cluster.list(ConfigMap) if "report.json" in each["data"]]

    async with dns_operator(cluster, sources=("service",), txt_prefix="own-"):
        (report,) = await eventually(reports)
    status, said = await ask()
    assert (status, f"those of the operator in {cluster.namespace}" in said) == (0, True), said
    status, said = await ask("--txt-prefix=")
    assert (status, "but for your --txt-prefix" in said, "Remove" in said) == (1, True, False)

    tenant, forged = (
        await cluster.new_namespace("tenant"),
        report["data"]["report.json"].replace("own-", "x-"),
    )
    labels = report["metadata"]["labels"]
    await cluster.create(ConfigMap, "a", namespace=tenant, labels=labels, data={"report.json": forged})
    status, said = await ask()
    assert (status, tenant in said, "--operator-namespace" in said) == (2, True, True)
    assert (await ask("--operator-namespace", cluster.namespace))[0] == 0
