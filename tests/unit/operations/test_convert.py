"""`trueup convert`, without a server. Whatever it prints must be valid input for `trueup plan`."""

import io
import json
from typing import NamedTuple

import pytest
import yaml
from support.commands import command
from support.paths import ROOT

from trueup.aws.ack import ACK_FIELDS
from trueup.aws.cloudcontrol.generate import generated_kinds
from trueup.aws.cloudcontrol.schema import catalog
from trueup.aws.registry import KINDS
from trueup.documents import dump_yaml
from trueup.kube.schema.manifests import schema_of
from trueup.managed.references.syntax import filled_in, references_in, texts_in
from trueup.operations.convert.kinds import ACK_KINDS
from trueup.operations.convert.run import convert_manifests
from trueup.operations.plan.manifests import read_input

SERVICE = ROOT / "tests" / "cases" / "ack" / "service.yaml"
SAMPLES = {each["kind"]: each for each in yaml.safe_load_all(SERVICE.read_text())}
ROWS = {each.kind: each for each in ACK_KINDS}
RESOURCES = {kind.resource.api.kind: kind.resource for kind in KINDS}
ACK, ALLOW_FROM = "services.k8s.aws", "references.trueup.dev/allow-from"
ADOPTING = {"trueup.dev/adoption-policy": "adopt", "trueup.dev/deletion-policy": "retain"}
ARN = "arn:aws:iam::111122223333:role/x"
FEEDBACK = [
    start + outcome + end
    for start in ("application", "firehose", "http", "lambda", "sqs")
    for outcome in ("FailureFeedback", "SuccessFeedback")
    for end in ("RoleARN", "RoleRef", *["SampleRate"] * (outcome == "SuccessFeedback"))
]
# The spec fields in ACK's CRDs of August 2026. `ACK_FIELDS` has those of the hand-written kinds.
FIELDS = {
    "Role": """assumeRolePolicyDocument description inlinePolicies maxSessionDuration name path
        permissionsBoundary permissionsBoundaryRef policies policyRefs tags""",
    "Policy": "description name path policyDocument tags",
    "Queue": """contentBasedDeduplication deduplicationScope delaySeconds fifoQueue fifoThroughputLimit
        kmsDataKeyReusePeriodSeconds kmsMasterKeyID kmsMasterKeyRef maximumMessageSize messageRetentionPeriod
        policy policyRef queueName receiveMessageWaitTimeSeconds redriveAllowPolicy redrivePolicy
        sqsManagedSSEEnabled tags visibilityTimeout""",
    "Topic": f"""contentBasedDeduplication dataProtectionPolicy deliveryPolicy displayName fifoThroughputScope
        fifoTopic kmsMasterKeyID kmsMasterKeyRef name policy policyRef signatureVersion tags tracingConfig
        {" ".join(FEEDBACK)}""",
    "Subscription": """deliveryPolicy endpoint filterPolicy filterPolicyScope protocol rawMessageDelivery
        redrivePolicy subscriptionRoleARN subscriptionRoleRef topicARN topicRef""",
    "DBSubnetGroup": "description name subnetIDs subnetRefs tags",
    "DBParameterGroup": "description family name parameterOverrides tags",
    "PodIdentityAssociation": """clientRequestToken clusterName clusterRef disableSessionTags namespace policy
        roleARN roleRef serviceAccount tags targetRoleARN targetRoleRef""",
}


class Result(NamedTuple):
    manifests: list
    losses: str
    notes: str
    objects: list

    @property
    def spec(self):
        spec = self.manifests[0]["spec"]
        return spec.get("properties", spec)


@pytest.fixture
def convert(tmp_path):
    def run(*documents, namespace=None):
        (source := tmp_path / "in.yaml").write_text(dump_yaml(documents))
        result = convert_manifests([str(source)], namespace)
        (output := tmp_path / "out.yaml").write_text(dump_yaml(result.manifests))
        objects = [each.obj for each in read_input([str(output)], may_be_empty=True).found]
        said = (
            "\n".join(str(r) for r in result.remarks if r.is_loss == is_loss) for is_loss in (True, False)
        )
        return Result(result.manifests, *said, objects)

    return run


def ack(kind, metadata=(), status=None, **spec):
    """The sample without its references, and with these changes."""
    sample = SAMPLES[kind]
    plain = {key: value for key, value in sample["spec"].items() if "Ref" not in key + str(value)}
    plain |= {"Subscription": {"topicARN": "arn:t"}, "PodIdentityAssociation": {"roleARN": ARN}}.get(kind, {})
    changed = {"metadata": sample["metadata"] | dict(metadata), "spec": plain | spec}
    return sample | changed | ({"status": status} if status else {})


def other(service, kind, name, **rest):
    return {"apiVersion": f"{service}.{ACK}/v1alpha1", "kind": kind, "metadata": {"name": name}, **rest}


def ref(name, **namespace):
    return {"from": {"name": name, **namespace}}


def annotated(kind, annotations, **spec):
    return ack(kind, {"annotations": annotations}, **spec)


@pytest.mark.parametrize("kind", FIELDS)
def test_every_field_of_a_generated_kind_has_a_row_that_fits_the_schema(kind):
    row, of = ROWS[kind], catalog.known_type(ROWS[kind].type_name)
    assert {*row.fields, *row.links, *row.lost, *["policy"] * bool(row.policy)} == set(FIELDS[kind].split())
    assert len({(to.name, to.protocol) for to in row.fields.values()}) == len(row.fields)
    for to in row.fields.values():
        node = of.at(("DeliveryStatusLogging", "*", to.name) if to.protocol else (to.name,))
        assert node, to
        typed = {"integer": "number", "boolean": "boolean"}.get(str(node.get("type")))
        assert typed == (to.spell.__name__ if to.spell.__name__ in ("number", "boolean") else None), to


@pytest.mark.parametrize("kind", ROWS)
def test_every_field_changes_the_output_or_is_reported(convert, kind):
    paths = [path.removeprefix("spec.") for path, _, _ in ACK_FIELDS.get(kind, ())] or FIELDS[kind].split()
    assert {path for path in paths if path.endswith(("Ref", "Refs"))} == set(ROWS[kind].links)
    before = convert(ack(kind))
    assert not before.losses
    for name in (path for path in paths if "." not in path):
        value = [ref("x")] if name.endswith("Refs") else ref("x") if name.endswith("Ref") else "77"
        after = convert(ack(kind, **{name: value}))
        is_carried = after.objects and after.manifests != before.manifests and "77" in str(after.manifests)
        assert is_carried or "/x." in str(after.manifests) or f"spec.{name}" in after.losses, name


def test_each_reference_goes_where_it_is_resolved_and_names_an_attribute():
    for row in ACK_KINDS:
        for path, (filled, target) in row.links.items():
            if row.type_name:
                assert filled in row.fields or (filled == "policy" and row.policy)
            elif target.attribute:
                assert ".".join([*path.split(".")[:-1], filled]) in RESOURCES[row.kind].api.referable
            else:
                assert f"'{filled}'" in str(schema_of(RESOURCES[row.kind]))
            if target.attribute:
                (kind,) = generated_kinds([ROWS[target.kind].type_name])
                assert (target.attribute,) in kind.resource_type.attributes


def test_a_whole_service(convert):
    result = convert(*SAMPLES.values())
    assert (result.losses, result.notes, len(result.objects)) == ("", "", len(ROWS) + 1)
    assert all(obj.metadata.annotations == ADOPTING for obj in result.objects)
    present = {(obj.api.kind, obj.key) for obj in result.objects}
    targets = [(each.kind, each.key) for obj in result.objects for each in references_in(obj)]
    assert (len(targets), set(targets) - present) == (8, set())


@pytest.mark.parametrize(
    ("kind", "spec", "expected"),
    [
        ("Queue", {"delaySeconds": "0", "fifoQueue": "False"}, {"DelaySeconds": 0, "FifoQueue": False}),
        ("Queue", {"delaySeconds": 7, "fifoQueue": True}, {"DelaySeconds": 7, "FifoQueue": True}),
        ("Queue", {"delaySeconds": "", "tags": None}, {"DelaySeconds": None, "Tags": None}),
        ("Queue", {"tags": {"on": "1"}}, {"Tags": [{"Key": "on", "Value": "1"}]}),
        ("Topic", {"signatureVersion": "2"}, {"SignatureVersion": "2"}),
        ("Topic", {"tags": [{"key": "a"}]}, {"Tags": [{"Key": "a", "Value": ""}]}),
        (
            "Topic",
            {"httpSuccessFeedbackSampleRate": "5", "httpFailureFeedbackRoleRef": ref("log")},
            {
                "DeliveryStatusLogging": [
                    {
                        "Protocol": "http/s",
                        "SuccessFeedbackSampleRate": "5",
                        "FailureFeedbackRoleArn": "$(Role/log.Arn)",
                    }
                ]
            },
        ),
        (
            "Role",
            {"inlinePolicies": {"a": "{}"}},
            {"Policies": [{"PolicyName": "a", "PolicyDocument": "{}"}]},
        ),
        ("Role", {"policies": []}, {"ManagedPolicyArns": []}),
        ("Role", {"policyRefs": [ref("a.b")]}, {"ManagedPolicyArns": ["$(ManagedPolicy/a.b.PolicyArn)"]}),
        ("Nodegroup", {"labels": {"gitRef": "main"}}, {"labels": {"gitRef": "main"}}),
    ],
)
def test_values_are_respelt(convert, kind, spec, expected):
    result = convert(ack(kind, **spec))
    assert (result.losses, {name: result.spec.get(name) for name in expected}) == ("", expected)


@pytest.mark.parametrize(
    ("kind", "spec", "says", "absent"),
    [
        ("Queue", {"delaySeconds": "5s"}, "spec.delaySeconds: must be a whole number", "DelaySeconds"),
        ("Queue", {"delaySeconds": "99999"}, "spec.delaySeconds: must be at most", "DelaySeconds"),
        ("Queue", {"fifoQueue": "maybe"}, "spec.fifoQueue: must be true or false", "FifoQueue"),
        ("Queue", {"visibilityTimout": "5"}, "did you mean visibilityTimeout?", "VisibilityTimeout"),
        ("Queue", {"kmsMasterKeyRef": ref("k")}, "needs status.keyID of the Key shop/k", "KmsMasterKeyId"),
        ("Topic", {"sqsSuccessFeedbackSampleRate": 5}, "spec.sqsSuccess", "DeliveryStatusLogging"),
        ("Role", {"policyRefs": [ref("a"), {}]}, "must have from.name", "ManagedPolicyArns"),
        ("Role", {"policyRefs": [ref("A b")]}, "a valid name", "ManagedPolicyArns"),
        ("Role", {"policyRefs": ref("a")}, "must be a list", "ManagedPolicyArns"),
        ("Role", {"policyRefs": [ref("a")], "policies": [ARN]}, "policies is set too", "policyRefs"),
        ("DBParameterGroup", {"parameterOverrides": {"ssl": True}}, "quote them", "Parameters"),
        ("Bucket", {"acl": "private"}, "spec.acl: not supported", "acl"),
        # Without its filter, the rule would expire every object.
        ("Bucket", {"lifecycle": {"rules": [{"status": "Enabled", "fliter": {}}]}}, "All of", "lifecycle"),
        ("DBInstance", {"tdeCredentialPassword": "s3cret"}, "from a Secret", "tdeCredentialPassword"),
        ("DBInstance", {"masterUserPassword": "s3cret"}, "must be a mapping", "masterUserPassword"),
        (
            "DBInstance",
            {"masterUserPassword": {"name": "a", "key": "b", "namespace": "vault"}},
            "own namespace",
            "masterUserPassword",
        ),
    ],
)
def test_a_field_that_does_not_fit_is_named_and_left_out_whole(convert, kind, spec, says, absent):
    result = convert(ack(kind, {"namespace": "shop"}, **spec))
    assert says in result.losses
    assert result.objects
    assert absent not in result.spec
    assert "s3cret" not in str(result)


@pytest.mark.parametrize(
    ("document", "says"),
    [
        (ack("AccessEntry", clusterName=None, clusterRef=ref("prod")), "Add that object to the input"),
        (ack("Queue", queueName=None), "spec.queueName: is required"),
        (ack("Queue", {"name": "Jobs"}), "metadata.name: must match"),
        (ack("Queue", {"deletionTimestamp": "2026-01-01T00:00:00Z"}), "being deleted"),
        (ack("Bucket", createBucketConfiguration={"bucket": {"type": "Directory"}}), "directory bucket"),
        (annotated("Bucket", {f"{ACK}/adoption-fields": '{"name": "other"}'}), "names another resource"),
        (annotated("Bucket", {f"{ACK}/adoption-fields": "name=x"}), "must be a JSON object"),
        (ack("Role") | {"spec": "text"}, "spec.name: is required"),
    ],
)
def test_what_cannot_be_converted_stays_with_ack(convert, document, says):
    result = convert(document)
    assert (result.manifests, says in result.losses, "stays with ACK" in result.losses) == (
        [document],
        True,
        True,
    )


@pytest.mark.parametrize("slip", [{"kind": "queue"}, {"apiVersion": f"sqs.{ACK}/v1"}])
def test_a_misspelt_kind_is_not_taken_for_another(convert, slip):
    assert "did you mean Queue in" in convert(ack("Queue") | slip).losses


def test_an_object_that_is_declared_twice_is_not_guessed_at(convert):
    result = convert(ack("Queue"), ack("Queue", delaySeconds="9"))
    assert (result.objects, "already declared at" in result.losses) == ([], True)


@pytest.mark.parametrize(("kind", "link"), [("Queue", "Queue"), ("Topic", "TopicArn")])
def test_a_policy_is_a_second_object(convert, kind, link):
    policy = ack("Policy", policyDocument='"$(Role/a.Arn)"')
    result = convert(ack(kind, policy=None, policyRef=ref("read-jobs")), policy)
    first, second, _ = result.objects
    assert (second.api.kind, second.spec.properties["PolicyDocument"]) == (
        f"{kind}InlinePolicy",
        '"$$(Role/a.Arn)"',
    )
    assert references_in(second)[0][:3] == (kind, "", first.key)
    assert link in second.spec.properties


def test_a_kind_that_is_not_converted_gives_its_value(convert):
    cluster = other("eks", "Cluster", "prod", spec={"name": "prod-1"})
    live, new = other("ec2", "Subnet", "a", status={"subnetID": "subnet-1"}), other("ec2", "Subnet", "b")
    group = ack("Nodegroup", clusterName=None, subnets=None, clusterRef=ref("prod"), subnetRefs=[ref("a")])
    result = convert(group, cluster, live)
    assert (result.spec["clusterName"], result.spec["subnets"], result.losses) == ("prod-1", ["subnet-1"], "")
    assert (result.manifests[1:], result.notes.count("stays with ACK")) == ([cluster, live], 2)
    group["spec"]["subnetRefs"].append(ref("b"))
    result = convert(group, cluster, live, new)
    assert ("subnets" in result.spec, "Subnet b has no status.subnetID" in result.losses) == (False, True)


def test_what_stays_with_ack_cannot_refer_to_what_moves(convert):
    cluster = other("eks", "Cluster", "prod", spec={"roleRef": ref("worker"), "keyRef": ref("worker")})
    (loss,) = convert(cluster, ack("Role")).losses.splitlines()
    assert "spec.roleRef: stays with ACK, but Role worker does not" in loss


def test_a_reference_across_namespaces_is_allowed_by_its_target(convert):
    role = ack("Role", policyRefs=[ref("read-jobs", namespace="iam")])
    policy = ack("Policy", {"namespace": "iam", "annotations": {ALLOW_FROM: "ci"}})
    result = convert(role, policy, namespace="shop")
    assert result.spec["ManagedPolicyArns"] == ["$(ManagedPolicy/iam/read-jobs.PolicyArn)"]
    assert (result.objects[1].metadata.annotations[ALLOW_FROM], result.losses) == ("ci,shop", "")
    assert f"{ALLOW_FROM}: shop" in convert(role, namespace="shop").losses
    assert "Pass -n" in convert(role, policy).losses
    assert convert(role, policy, namespace="iam").spec["ManagedPolicyArns"][0].count("/") == 1


@pytest.mark.parametrize(
    "text", ["$(Queue/a.Arn)", "$$(Queue/a.Arn)", "$(AWS::Region) $(date) ${aws:userid}"]
)
def test_text_that_looks_like_a_reference_keeps_its_meaning(convert, text):
    tagging = {"tagSet": [{"key": "a", "value": text}]}
    result = convert(ack("Role", description=text), ack("Bucket", policy=text, tagging=tagging))
    role, bucket = (filled_in(obj, {each: each[1:] for each in texts_in(obj)}) for obj in result.objects)
    assert (role.properties["Description"], bucket.policy, bucket.tagging.tag_set[0].value) == (text,) * 3
    assert not any(map(references_in, result.objects))


@pytest.mark.parametrize(
    ("kind", "key", "value", "becomes", "level"),
    [
        ("Queue", "example.com/owner", "a", "example.com/owner", None),
        ("Queue", f"{ACK}/read-only", "true", "trueup.dev/read-only", None),
        ("Queue", f"{ACK}/deletion-policy", "retain", None, None),
        ("Queue", f"{ACK}/deletion-policy", "delete", None, "notes"),
        ("Queue", f"{ACK}/adoption-policy", "adopt", None, "notes"),
        ("Queue", f"{ACK}/adopted", "true", None, "notes"),
        ("Queue", f"{ACK}/region", "eu-west-1", f"{ACK}/region", "notes"),
        ("Queue", f"{ACK}/owner-account-id", "1", None, "losses"),
        ("Queue", f"{ACK}/made-up", "1", None, "losses"),
        ("DBInstance", f"rds.{ACK}/skip-final-snapshot", "true", f"rds.{ACK}/skip-final-snapshot", None),
        ("DBInstance", f"rds.{ACK}/final-db-snapshot-identifier", "last", None, "losses"),
    ],
)
def test_annotations(convert, kind, key, value, becomes, level):
    result = convert(annotated(kind, {key: value}))
    assert result.objects[0].metadata.annotations == ADOPTING | ({becomes: value} if becomes else {})
    assert [name for name in ("notes", "losses") if key in getattr(result, name)] == [level] * bool(level)


def test_adoption_fields_name_the_resource(convert):
    def adopting(kind, **fields):
        return convert(annotated(kind, {f"{ACK}/adoption-fields": json.dumps(fields)}) | {"spec": None})

    assert adopting("Addon", clusterName="a", name="b").spec == {"clusterName": "a", "name": "b"}
    assert adopting("Queue", queueURL="https://q/1/a").objects[0].spec.identifier == "https://q/1/a"


@pytest.mark.parametrize(
    ("kind", "status", "identifier"),
    [
        ("Queue", {"queueURL": "https://q/1/jobs", "ackResourceMetadata": {"arn": ARN}}, "https://q/1/jobs"),
        ("Subscription", {"ackResourceMetadata": {"arn": ARN}}, ARN),
        ("Subscription", {"ackResourceMetadata": {"arn": "pending confirmation"}}, None),
        ("PodIdentityAssociation", {"associationARN": ARN}, ARN),
        ("Role", {"ackResourceMetadata": {"arn": ARN}}, None),
    ],
)
def test_what_kubectl_get_prints(convert, kind, status, identifier):
    live = {
        "uid": "1",
        "resourceVersion": "2",
        "managedFields": [{"manager": "ack"}],
        "finalizers": [f"finalizers.sqs.{ACK}/{kind}"],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
    }
    result = convert({"apiVersion": "v1", "kind": "List", "items": [ack(kind, live, status)]})
    assert (result.losses, result.objects[0].spec.identifier) == ("", identifier)
    assert result.manifests[0]["metadata"] == SAMPLES[kind]["metadata"] | {"annotations": ADOPTING}
    assert "status" not in result.manifests[0]
    for extra in ({"finalizers": ["example.com/x"]}, {"ownerReferences": [{"name": "x"}]}):
        assert f"metadata.{next(iter(extra))}" in convert(ack(kind, live | extra, status)).losses


def test_other_documents_pass_through_or_are_named(convert):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "a"}}
    regional = {"name": "shop", "annotations": {f"{ACK}/default-region": "eu-west-1"}}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": regional}
    export = {"apiVersion": f"{ACK}/v1alpha1", "kind": "FieldExport", "metadata": {"name": "url"}}
    namesake = ack("DBInstance") | {"apiVersion": f"documentdb.{ACK}/v1alpha1"}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"a": "s3cret"}}
    result = convert(rbac, namespace, export, namesake, secret, {"password": "s3cret"})
    assert result.manifests == [rbac, namespace, export, namesake]
    assert ["default-region" in result.losses, "FieldExport url" in result.losses] == [True, True]
    assert all(text in result.notes for text in ("DBInstance orders", "Secret db", "no Kubernetes object"))
    assert "s3cret" not in str(result)


async def test_the_command_names_places_and_flags(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SERVICE.read_bytes())))
    finished = await command("convert", "-f", "-")
    assert (finished.status, finished.stderr.count("--aws-type AWS::")) == (0, 9)
    assert "13 of ACK's objects lack" in finished.stderr

    text = SERVICE.read_text().replace("displayName", "deliveryPolicy")
    (tmp_path / "in.yaml").write_text(text)
    line = text[: text.index("deliveryPolicy")].count("\n") + 1
    finished = await command("convert", "-f", tmp_path)
    assert (finished.status, len(list(yaml.safe_load_all(finished.stdout)))) == (1, 14)
    assert finished.stderr.startswith(f"{tmp_path}/in.yaml:{line}: Topic orders: spec.deliveryPolicy: ")


@pytest.mark.parametrize("text", ["", "a: [s3cret", "kind: Queue\nmetadata: {name: a}", "s3cret"])
async def test_unreadable_input_prints_no_manifest(tmp_path, text):
    (tmp_path / "in.yaml").write_text(text)
    finished = await command("convert", "-f", tmp_path / "in.yaml")
    assert (finished.status, finished.stdout, "s3cret" in finished.stderr) == (2, "", False)


@pytest.mark.parametrize(
    ("annotations", "unretained"),
    [
        ({}, 1),
        ({f"{ACK}/deletion-policy": "delete"}, 1),
        ({f"{ACK}/deletion-policy": "retain"}, 0),
        ({f"{ACK}/read-only": "true"}, 1),
    ],
)
def test_which_objects_would_take_their_resource_along_in_ack(tmp_path, annotations, unretained):
    (source := tmp_path / "in.yaml").write_text(dump_yaml([annotated("Queue", annotations)]))
    assert convert_manifests([str(source)]).unretained == unretained
