"""Converts a whole input. Each document is converted, passed through or named in a remark."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trueup.aws.ack import ACK, keeps_resource
from trueup.kube.schema.manifests import read_manifests
from trueup.kube.schema.validation import nearest
from trueup.operations.convert.kinds import BY_NAME
from trueup.operations.convert.links import report_dangling
from trueup.operations.convert.metadata import allow_referrers, passed_through
from trueup.operations.convert.objects import Converted, convert_object
from trueup.operations.convert.source import Id, InputManifest, Remark, mapping_at


@dataclass(frozen=True)
class Conversion:
    manifests: list[dict[str, Any]]
    remarks: list[Remark]
    converted: int
    passed: int
    # What `--aws-type` must name.
    aws_types: list[str]
    # How many of the converted objects do not tell ACK to keep their resource.
    unretained: int

    @property
    def losses(self) -> int:
        return sum(remark.is_loss for remark in self.remarks)


def convert_manifests(paths: Sequence[str], namespace: str | None = None) -> Conversion:
    """`namespace` is for ACK's manifests that name none."""
    read = read_manifests(paths, ())
    sources = [InputManifest(each) for each in read.others]
    index: dict[Id, InputManifest] = {}
    for source in (each for each in sources if each.id.service):
        source.default_namespace = namespace or ""
        if (first := index.setdefault(source.id, source)) is not source:
            first.give_up((), f"is declared again at {source.manifest.place}")
            source.give_up((), f"is already declared at {first.manifest.place}")
    attempts = {each: convert_object(each, kind, index) for each in sources if (kind := each.ack_kind)}
    made = {source: objects for source, objects in attempts.items() if not source.is_stuck}
    moved = {source.id: source for source in made}
    manifests = []
    for source in sources:
        if source in made:
            allow_referrers(source, made[source][0].manifest["metadata"])
            manifests += [each.manifest for each in made[source]]
        else:
            manifests += _unconverted(source, moved)
    placed = {each.place for each in read.others}
    strays = [Remark(p, "no Kubernetes object, so it is left out") for p in read.unrelated if p not in placed]
    objects: list[Converted] = [each for several in made.values() for each in several]
    return Conversion(
        manifests,
        [*(remark for source in sources for remark in source.remarks), *strays],
        converted=len(made),
        passed=len(manifests) - len(objects),
        aws_types=sorted({each.type_name for each in objects if each.type_name}),
        unretained=sum(
            not keeps_resource(mapping_at(source.data, "metadata.annotations")) for source in made
        ),
    )


def _unconverted(source: InputManifest, moved: dict[Id, InputManifest]) -> list[dict[str, Any]]:
    """It stays in the output, so that replacing the input with the output prunes nothing."""
    if (source.group, source.id.kind) == ("", "Secret"):
        source.note((), "is left out, so that its values are not printed. Keep its manifest")
        return []
    if source.group == "kustomize.config.k8s.io":
        source.note((), "is left out, and is not rendered. Convert what kustomize builds")
        return []
    if source.ack_kind:
        source.lose((), "is not converted, and stays with ACK. Fix the above, or use trueup adopt")
    elif source.group == ACK:
        source.lose((), "passes through, but has no effect on trueup's objects")
    elif near := nearest(source.id.kind, [k for service, k in BY_NAME if service == source.id.service], 0.85):
        source.lose((), f"is not converted; did you mean {near} in {source.group}/v1alpha1?")
    elif source.id.service:
        source.note((), "stays with ACK, because there is no conversion for this kind")
    if source.id.service:
        report_dangling(source, moved)
    return [passed_through(source)]
