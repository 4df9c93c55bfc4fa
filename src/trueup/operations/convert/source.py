"""An object of the input, and what there is to say about it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trueup.aws.ack import ACK
from trueup.documents import excerpt
from trueup.kube.schema.manifests import OtherManifest
from trueup.kube.schema.validation import Path, Violation
from trueup.operations.convert.kinds import BY_NAME, AckKind


class Remark(NamedTuple):
    """A loss is something that did not carry over."""

    place: str
    text: str
    is_loss: bool = False

    def __str__(self) -> str:
        return f"{self.place}: {'' if self.is_loss else 'note: '}{self.text}"


class Id(NamedTuple):
    """`service` is empty for an object that is not ACK's."""

    service: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return excerpt(f"{self.kind} {self.namespace}{'/' * bool(self.namespace)}{self.name}".strip())


def at(data: Any, dotted: str) -> Any:
    for step in dotted.split("."):
        data = data.get(step) if isinstance(data, dict) else None
    return data


def text_at(data: Any, dotted: str) -> str:
    return found if isinstance(found := at(data, dotted), str) else ""


def mapping_at(data: Any, dotted: str) -> dict[str, Any]:
    return found if isinstance(found := at(data, dotted), dict) else {}


@dataclass(eq=False)
class InputManifest:
    manifest: OtherManifest
    # For a manifest that names none.
    default_namespace: str = ""
    remarks: list[Remark] = field(default_factory=list)
    # Nothing that would take the right resource can be made of it, so it stays with ACK.
    is_stuck: bool = False
    # The other namespaces that refer to it.
    referring: set[str] = field(default_factory=set)

    @property
    def data(self) -> dict[str, Any]:
        return dict(self.manifest.data)

    @property
    def group(self) -> str:
        return str(self.data["apiVersion"]).rpartition("/")[0]

    @property
    def id(self) -> Id:
        service = self.group.removesuffix(f".{ACK}") if self.group.endswith(ACK) else ""
        namespace = text_at(self.data, "metadata.namespace") or self.default_namespace
        return Id(service, str(self.data["kind"]), namespace, text_at(self.data, "metadata.name"))

    @property
    def ack_kind(self) -> AckKind | None:
        found = BY_NAME.get(self.id[:2])
        return found if found and found.api_version == self.data["apiVersion"] else None

    def note(self, path: Path, text: str, *, is_loss: bool = False) -> None:
        remark = Remark(self.manifest.place_of(path), f"{self.id}: {Violation(path, text)}", is_loss)
        self.remarks += [remark] * (remark not in self.remarks)

    def lose(self, path: Path, text: str) -> None:
        self.note(path, text, is_loss=True)

    def give_up(self, path: Path, text: str) -> None:
        self.is_stuck = True
        self.lose(path, text)
