"""Which install's settings a command uses, and what reaches it of them."""

import dataclasses
import json

import pytest

from trueup import Settings, setting
from trueup.aws.settings import SETTINGS_CLASSES, AwsSettings
from trueup.cli.commands.operator import rbac
from trueup.cli.flags.settings import settings_from
from trueup.dns.settings import DnsSettings
from trueup.dns.sources.settings import SourceSettings
from trueup.ext import GuardSettings, InputError, timestamp
from trueup.operations.connection.install import Install, choose_install, overlay
from trueup.operations.doctor.checks import Target
from trueup.operations.doctor.health import check_health
from trueup.operations.doctor.simulation import SimulatedAnswer, judge_writes, principal_of
from trueup.runtime.health.published import PublishedReport
from trueup.runtime.health.tree import HealthReport, State
from trueup.runtime.published_settings import settings_to_publish

NOW = 4_000_000_000
CLASSES = (Settings, *SETTINGS_CLASSES)
THEIRS = [
    Settings(namespaces=("shop",), resync=90.5, leader_election=False, kubeconfig="/pod", request_timeout=1),
    GuardSettings(
        trusted_namespaces=("a", "b"), resource_deletion_policies=(("Bucket", "retain"),), deletion_delay=0.0
    ),
    AwsSettings(cluster_name="prod", accounts=True, aws_timeout=1),
    DnsSettings(txt_prefix="own-", approve_deletions="abc"),
    SourceSettings(min_ttl=60, fqdn_templates=("{{.Name}}.a.com,{{.Name}}.b.com",)),
]
PUBLISHED = json.loads(json.dumps(settings_to_publish(THEIRS)))


def install(namespace="ops", *, age=0, serves=None, owner="one", settings=PUBLISHED, children=()):
    health = HealthReport(scope="process", name="trueup", state=State.HEALTHY, children=list(children))
    report = PublishedReport(
        published_at=timestamp(NOW - age),
        interval_seconds=30,
        owner_id=owner,
        leader="pod",
        ready=True,
        namespaces=serves,
        health=health,
        settings=settings,
    )
    return Install(namespace, report)


def laid_over(found, *own, given=()):
    settings = {kind: kind() for kind in CLASSES} | {type(each): each for each in own}
    return overlay(found, list(settings.values()), given, NOW)


@pytest.mark.parametrize(
    ("found", "about", "owner_id", "chosen"),
    [
        ([install()], None, None, 0),
        ([install(serves=["a"])], "b", None, 0),
        ([install(serves=["a"]), install("two", serves=["b"])], "b", None, 1),
        ([install(age=999), install(owner="two")], None, None, 1),
        ([install(age=999), install(owner="two")], None, "one", 0),
        ([install(settings=None), install("two", settings=None)], None, None, None),
    ],
)
def test_the_install_that_is_chosen(found, about, owner_id, chosen):
    assert choose_install(found, about, owner_id, NOW) is (None if chosen is None else found[chosen])


@pytest.mark.parametrize(
    "real",
    [install(), install(age=9999), install(settings=None), install(serves=["shop"]), Install("ops", None)],
)
@pytest.mark.parametrize(("about", "owner_id"), [(None, None), ("shop", None), (None, "forged")])
def test_a_tenants_report_never_wins(real, about, owner_id):
    with pytest.raises(InputError, match=r"ops, shop.*--operator-namespace"):
        choose_install([install("shop", serves=["shop"], owner="forged"), real], about, owner_id, NOW)


def test_decisions_carry_over_and_the_process_does_not():
    used = laid_over(install()).settings
    assert used[Settings] == Settings(
        namespaces=("shop",), resync=90.5, leader_election=False, operator_namespace="ops"
    )
    assert used[AwsSettings] == AwsSettings(cluster_name="prod", accounts=True)
    assert used[DnsSettings] == DnsSettings(txt_prefix="own-")
    assert (used[GuardSettings], used[SourceSettings]) == (THEIRS[1], THEIRS[4])
    forged = laid_over(install(settings={"kubeconfig": "/x", "context": "x", "dry_run": True})).settings
    assert (forged[Settings], forged[GuardSettings]) == (Settings(operator_namespace="ops"), GuardSettings())


def test_an_authors_settings_are_not_published():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Own(GuardSettings):
        token: str = setting("hunter2", "A secret.")

    assert settings_to_publish([Own(), object()]) == {}


def test_a_flag_overrides_even_with_the_default_value():
    found = laid_over(install(), given=["accounts", "txt_prefix", "policy"])
    assert (found.settings[AwsSettings].accounts, found.settings[DnsSettings].txt_prefix) == (False, "")
    assert "but for your --accounts, --txt-prefix." in found.origin


@pytest.mark.parametrize(
    ("found", "is_published", "says"),
    [
        (install(), True, "searched for"),
        (install(age=600), True, f"not reported since {timestamp(NOW - 600)}"),
        (install(settings=None), False, "too old"),
        (Install("ops", None), False, "cannot be read"),
        (install(settings={"regex_domain_filter": "("}), False, "--regex-domain-filter"),
        (install(settings={"accounts": "yes"}), False, "--accounts"),
    ],
)
def test_the_origin_is_told(found, is_published, says):
    used = laid_over(found)
    assert (used.is_published, says in used.origin, "in ops" in used.origin) == (is_published, True, True)


def test_the_arguments_give_the_same_settings_again():
    used = laid_over(install())
    flags = rbac.make_context("rbac", [*used.arguments, "--operator-namespace=ops"]).params
    assert {kind: settings_from(kind, flags) for kind in CLASSES} == used.settings


@pytest.mark.parametrize(
    ("found", "result"),
    [
        (None, "unchecked"),
        (install(), "ok"),
        (install(age=NOW - 1), "problem"),
        (install(children=[HealthReport(scope="zone", name="z", state=State.DEGRADED)]), "problem"),
    ],
)
def test_the_doctor_reads_the_operators_health(found, result):
    assert check_health(Target(None, "ops", (), {Settings: Settings()}, found)).result == result


MADE_UP, ZONE = "arn:aws:s3:::trueup-doctor", "arn:aws:route53:::hostedzone/Z1"


@pytest.mark.parametrize(
    ("answers", "result"),
    [
        ([("s3:CreateBucket", MADE_UP, "allowed")], "ok"),
        ([("s3:CreateBucket", MADE_UP, "explicitDeny")], "problem"),
        ([("s3:CreateBucket", MADE_UP, "implicitDeny")], "unchecked"),
        ([("s3:CreateBucket", MADE_UP, "implicitDeny"), ("s3:ListBucket", MADE_UP, "allowed")], "problem"),
        ([("route53:ChangeResourceRecordSets", ZONE, "implicitDeny")], "problem"),
        ([("route53:ChangeResourceRecordSets", ZONE, "implicitDeny", True)], "unchecked"),
    ],
)
def test_what_a_simulation_proves(answers, result):
    assert (
        judge_writes("name", "bucket", "role", [SimulatedAnswer(*each) for each in answers]).result == result
    )


def test_a_session_is_simulated_as_its_role():
    assert (
        principal_of("arn:aws:sts::111122223333:assumed-role/op/pod") == "arn:aws:iam::111122223333:role/op"
    )
