"""A message that names a command needs a test that runs it as printed, or a reason why none does."""

import ast
import re
from pathlib import Path

import trueup
from trueup.cli.main import trueup as group

SOURCE, TESTS = Path(trueup.__file__).parent, Path(__file__).parents[1] / "integration"
COMMAND = re.compile(
    rf"(?<![\w-])(trueup ({'|'.join(group.list_commands(None))})"
    r"|(kubectl|helm) (-n \S+ )?[a-z]+|aws \w+ \w+(-\w+)+)(?![\w-])"
)

# By the start of a test's name, the commands that it runs and the module that prints each.
RUN = {
    "aws/test_addon.py::test_case_degraded_is_shown_and_only_polled": [
        "operations/status/objects.py: kubectl describe"
    ],
    "aws/test_nodegroup.py::test_a_roll_waits_for_dns_while_harmless_changes_go_on": [
        "aws/eks/nodegroup/checks.py: trueup check"
    ],
    "aws/test_nodegroup.py::test_a_roll_waits_for_the_workloads_on_its_nodes": [
        "aws/eks/nodegroup/checks.py: trueup status"
    ],
    "cli/test_doctor.py::test_a_crd_that_is_missing_and_then_older": [
        "operations/doctor/cluster.py: kubectl apply"
    ],
    "cli/test_doctor.py::test_a_running_operator_is_checked_with_its_own_settings": [
        "operations/doctor/health.py: trueup status"
    ],
    "cli/test_doctor.py::test_each_denial_is_named_and_nothing_is_written": [
        "operations/doctor/aws.py: trueup iam-policy"
    ],
    "cli/test_doctor.py::test_other_commands_get_the_published_settings_too": [
        "operations/doctor/health.py: kubectl get"
    ],
    "cli/test_doctor.py::test_the_command_for_the_canarys_account_works_in_a_shell": [
        "operations/doctor/aws.py: kubectl apply",
        "operations/doctor/aws.py: kubectl create",
    ],
    "cli/test_doctor.py::test_writes_are_simulated_or_count_as_not_checked": [
        "operations/doctor/simulation.py: trueup iam-policy"
    ],
    "cli/test_on_call.py::test_a_refused_dns_claim_is_listed_until_it_is_settled": [
        "operations/status/dns.py: kubectl describe"
    ],
    "cli/test_on_call.py::test_the_commands_of_conditions_work_as_printed": [
        "aws/rds/planning/rules.py: aws rds modify-db-instance",
        "guards/holds.py: trueup approve",
        "guards/holds.py: trueup reject",
    ],
    "cli/test_on_call.py::test_the_commands_of_status_work_as_printed": [
        "operations/status/objects.py: kubectl annotate",
        "operations/status/objects.py: trueup delete-now",
        "operations/status/objects.py: trueup keep",
        "operations/status/overview.py: kubectl delete",
        "operations/status/overview.py: trueup approve",
        "operations/status/overview.py: trueup reject",
        "operations/status/overview.py: trueup unadopt",
    ],
    "cli/test_reports.py::test_the_commands_for_coredns_and_addons_work_as_printed": [
        "operations/status/overview.py: aws eks describe-addon",
        "operations/status/overview.py: trueup check",
        "operations/status/overview.py: trueup doctor",
    ],
    "coredns/test_controller.py::test_a_bad_corefile_in_the_addon_is_unsafe": [
        "coredns/cluster/stored.py: trueup rollback"
    ],
    "managed/test_recovery.py::test_a_window_that_cannot_be_recorded_deletes_nothing": [
        "managed/lifecycle/records.py: trueup crds",
        "managed/lifecycle/records.py: trueup rbac",
    ],
    "managed/test_recovery.py::test_the_command_in_the_event_keeps_it": [
        "managed/lifecycle/records.py: trueup keep"
    ],
    "preflight/test_cluster_upgrade.py::test_only_the_targets_upgrade_insights_count": [
        "aws/eks/upgrade.py: aws eks describe-insight"
    ],
    "preflight/test_cluster_upgrade.py::test_silence_from_eks_is_not_safe": [
        "aws/eks/upgrade.py: aws eks start-insights-refresh"
    ],
    "preflight/test_controller.py::test_the_gate_holds_what_would_not_come_back_and_lifts": [
        "operations/status/workloads.py: trueup preflight",
        "preflight/monitor/eviction_gate.py: kubectl annotate",
        "preflight/monitor/publisher.py: kubectl annotate",
    ],
    "preflight/test_controller.py::test_warn_only_warns_and_a_missing_policy_is_reported": [
        "preflight/monitor/publisher.py: kubectl apply",
        "preflight/monitor/publisher.py: kubectl delete",
        "preflight/monitor/publisher.py: trueup crds",
    ],
}
# By reason.
NOT_RUN = {
    "It is a title, a help text, a log line or a statement of fact.": [
        "aws/eks/addon/kind.py: trueup rollback",
        "cli/commands/approve.py: trueup history",
        "cli/commands/demo.py: kubectl and",
        "cli/commands/demo.py: trueup ui",
        "cli/main.py: kubectl apply",
        "cli/render/check.py: trueup check",
        "cli/render/plan.py: trueup plan",
        "cli/render/preflight.py: trueup preflight",
        "guards/history.py: trueup history",
        "guards/settings.py: trueup history",
        "runtime/health/published.py: trueup status",
        "runtime/settings.py: trueup status",
        "testing/__init__.py: trueup run",
        "operations/migrate.py: kubectl get",
        "ui/guard.py: trueup ui",
    ],
    "The reader supplies the arguments, such as a file or a login.": [
        "managed/lifecycle/deletions.py: trueup crds",
        "runtime/webhooks/registrar.py: trueup crds",
        "runtime/webhooks/registrar.py: trueup rbac",
        "aws/cloudcontrol/tracker.py: trueup unadopt",
        "aws/rds/spec.py: trueup adopt",
        "aws/rds/spec.py: trueup convert",
        "aws/ack.py: trueup convert",
        "aws/ack.py: trueup types",
        "binaries.py: trueup sandbox",
        "kube/client/connection.py: trueup sandbox",
        "operations/doctor/aws.py: trueup doctor",
        "operations/doctor/checks.py: trueup doctor",
        "operations/doctor/cluster.py: helm upgrade",
        "operations/doctor/health.py: trueup doctor",
        "operations/plan/manifests.py: trueup adopt",
        "operations/plan/manifests.py: trueup convert",
        "preflight/checks/image.py: kubectl create",
    ],
    "A test above runs the same words from another message.": [
        "aws/ecr.py: trueup iam-policy",
        "aws/eks/nodegroup/checks.py: trueup preflight",
        "cli/commands/pending.py: trueup status",
        "cli/commands/rollback.py: trueup status",
        "coredns/cluster/component.py: trueup check",
        "coredns/inputs/terraform.py: trueup check",
        "managed/lifecycle/neighbours.py: trueup crds",
        "operations/dns/explain.py: trueup status",
        "operations/doctor/aws.py: trueup status",
        "operations/doctor/cluster.py: trueup status",
        "operations/decisions/pending.py: trueup status",
        "operations/status/attention.py: trueup doctor",
        "preflight/monitor/eviction_gate.py: trueup preflight",
        "ui/pages.py: trueup keep",
        "ui/pages.py: trueup preflight",
    ],
    "Neither status, doctor nor a condition prints it.": [
        "aws/cloudcontrol/schema/catalog.py: trueup types",
        "aws/cloudcontrol/generate.py: trueup types",
        "cli/commands/demo.py: trueup iam-policy",
        "cli/commands/rollback.py: kubectl -n kube-system rollout",
        "operations/decisions/approve.py: kubectl get",
        "operations/convert/links.py: kubectl get",
        "operations/convert/run.py: trueup adopt",
        "operations/resources.py: kubectl describe",
    ],
}


def texts(tree):
    """Its strings but for docstrings, and the words of each list that makes a command line."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node.value
        elif isinstance(node, ast.JoinedStr):
            yield re.sub(r"\{[\w.]*kubectl\}", "kubectl", ast.unparse(node))
        elif isinstance(node, ast.List):
            yield " ".join(str(getattr(each, "value", "?")) for each in node.elts)


def suggested():
    modules = (path.relative_to(SOURCE) for path in SOURCE.rglob("*.py"))
    return {
        f"{module}: {match[0]}"
        for module in modules
        if module.parts[0] not in ("sandbox", "scaffold")
        for text in texts(ast.parse((SOURCE / module).read_text()))
        for match in COMMAND.finditer(text)
    }


def test_each_command_in_a_message_is_accounted_for():
    assert suggested() == {each for listed in (*RUN.values(), *NOT_RUN.values()) for each in listed}


def test_the_tests_that_run_them_exist():
    for path, name in (test.split("::") for test in RUN):
        assert f"def {name}" in (TESTS / path).read_text(), name
