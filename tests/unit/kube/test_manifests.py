"""Manifests as users write them, and their mistakes."""

import json
import re

import pytest

from trueup.documents import load_documents
from trueup.errors import InputError
from trueup.operations.plan.manifests import read_input

ENTRY = """\
apiVersion: aws.trueup.dev/v1alpha1
kind: AccessEntry
metadata:
  name: entry
  annotations:
    trueup.dev/deletion-policy: Retain
spec:
  clusterName: demo
  principalARN: arn:aws:iam::111122223333:role/deployer
  type: STANDARD
  username: null
  kubernetesGroups: [dev]
"""
DATA = load_documents(ENTRY, "entry")[0].data
ACK = "apiVersion: eks.services.k8s.aws/v1alpha1\nkind: AccessEntry\nspec: {other: 1}\n"


def read(tmp_path, content):
    (path := tmp_path / "in.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_input([str(path)])


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + ENTRY.replace("\n", "\r\n"),
        ENTRY.encode("utf-16"),
        f"---\n{ACK}---\n---\nreplicas: 3\n---\n{ENTRY}status: {{anything: 1}}\n",
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [DATA]}),
        json.dumps([DATA]),
    ],
)
def test_each_form_gives_the_same_object(tmp_path, content):
    assert [each.obj for each in read(tmp_path, content).found] == [read(tmp_path, ENTRY).found[0].obj]


@pytest.mark.parametrize(
    ("right", "wrong", "line", "says"),
    [
        ("principalARN", "principalArn", 9, "spec.principalArn: unknown field; did you mean principalARN?"),
        ("kind: AccessEntry", "kind: AccesEntry", 2, "did you mean AccessEntry?"),
        ("kind:", "Kind:", 2, "did you mean kind?"),
        ("aws.trueup.dev", "aws.truup.dev", 1, "did you mean aws.trueup.dev/v1alpha1?"),
        ("deletion-policy", "deletion-polcy", 6, "did you mean trueup.dev/deletion-policy?"),
        ("Retain", "retian", 6, "did you mean retain?"),
        ("Retain", "true", 6, "must be text, but is true or false; quote it"),
        ("trueup.dev/deletion", "aws.trueup.dev/deletion", 6, "did you mean trueup.dev/deletion-policy?"),
        ("annotations", "anotations", 5, "did you mean annotations?"),
        ("STANDARD", "STANDRD", 10, "did you mean STANDARD?"),
        ("[dev]", "dev", 12, "must be a list, but is text"),
        ("[dev]", "[null]", 12, "kubernetesGroups[0]: must be text, but is empty"),
        ("  clusterName: demo\n", "", 7, "spec.clusterName: is required"),
        ("name: entry", "name: Entry", 4, "metadata.name: must match"),
    ],
)
def test_a_mistake_gets_one_message_with_its_line(tmp_path, right, wrong, line, says):
    with pytest.raises(InputError) as caught:
        read(tmp_path, ENTRY.replace(right, wrong))
    assert str(caught.value).startswith(f"{tmp_path}/in.yaml:{line}: ")
    assert says in str(caught.value)


def test_every_mistake_in_a_directory_is_reported_at_once(tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "a.yaml").write_text("a: [")
    (tmp_path / "README.md").write_text("a: [")
    (tmp_path / "team/b.yml").write_text(
        ENTRY.replace("type", "typ").replace("username: null", "usr: secret")
    )
    with pytest.raises(InputError, match=r"(?s)^3 problems.*a.yaml:.*b.yml:10.*b.yml:11") as caught:
        read_input([str(tmp_path), str(tmp_path / "a.yaml")])
    assert "secret" not in str(caught.value)


def test_empty_input_is_not_taken_for_no_changes(tmp_path):
    with pytest.raises(InputError, match="no manifests"):
        read(tmp_path, "# nothing\n")


def of_kind(kind, spec, **metadata):
    head = {"apiVersion": "aws.trueup.dev/v1alpha1", "kind": kind, "metadata": {"name": "a"} | metadata}
    return json.dumps(head | {"spec": spec})


@pytest.mark.parametrize(
    ("kind", "spec", "place"),
    [
        ("AccessEntry", {"clusterRef": {}}, "spec.clusterRef"),
        ("Addon", {"podIdentityAssociations": [{"roleRef": {}}]}, "spec.podIdentityAssociations[0].roleRef"),
        ("Nodegroup", {"subnetRefs": [{}]}, "spec.subnetRefs"),
        ("Bucket", {"grantRead": "id=1"}, "spec.grantRead"),
        ("Bucket", {"createBucketConfiguration": {"location": {}}}, "createBucketConfiguration.location"),
        ("DBCluster", {}, "DBCluster is"),
    ],
)
def test_what_only_ack_has_is_not_taken_for_a_misspelling(tmp_path, kind, spec, place):
    with pytest.raises(InputError, match=rf"{re.escape(place)}:? not supported") as caught:
        read(tmp_path, of_kind(kind, spec))
    assert "did you mean" not in str(caught.value)
    assert ("trueup convert" in str(caught.value)) == (kind != "Bucket")


def test_an_unsupported_field_is_never_suggested_and_may_be_blank(tmp_path):
    with pytest.raises(InputError, match="unknown field") as caught:
        read(tmp_path, of_kind("Bucket", {"name": "abc", "grantReed": "x"}))
    assert "grantRead" not in str(caught.value)
    assert read(tmp_path, of_kind("Bucket", {"name": "abc", "acl": ""})).found


def test_acks_adoption_without_a_spec_says_what_to_do(tmp_path):
    with pytest.raises(InputError, match=r"not supported.*trueup adopt"):
        read(tmp_path, of_kind("Bucket", None, annotations={"services.k8s.aws/adoption-fields": "{}"}))
