"""Manifests for resources that exist in AWS, and letting go of an object while its resource is kept.

Neither needs a running operator.
"""

import contextlib
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from trueup import Observation, TrueupError
from trueup.aws.ack import ACK_KINDS
from trueup.aws.cloudcontrol.generate import generated_kind_named
from trueup.aws.cloudcontrol.rules import why_not_allowed
from trueup.aws.kind import AwsKind, KindClass
from trueup.aws.registry import KINDS
from trueup.aws.settings import AwsSettings
from trueup.aws.setup import KindSetup
from trueup.ext import ADOPTION_POLICY, DELETION_POLICY, InputError
from trueup.guards.policy import DELETION_PROTECTION
from trueup.guards.settings import how_to_allow_adoption, how_to_trust
from trueup.kube.client.client import Client, path_to
from trueup.kube.errors import KubeError, NotFound, retry_on_conflict
from trueup.kube.model.decoding import decode_metadata, decode_object, readable
from trueup.kube.model.objects import Api, Key, Metadata, Model, to_manifest
from trueup.kube.schema.validation import suggestion
from trueup.managed.ownership.tags import OWNER_TAGS, TAG_PREFIX, Owner
from trueup.managed.planning.diff import identity_parts
from trueup.managed.status import FINALIZER
from trueup.operations.connection.session import Session

_GITOPS_PREFIXES = {
    "Argo CD": ("argocd.argoproj.io/",),
    "Flux": ("kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/"),
}
# Argo CD before 3.0 tracks by this label, which Helm charts also set.
_INSTANCE_LABEL = "app.kubernetes.io/instance"


@dataclass
class Exported:
    manifests: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def kind_named(word: str) -> KindClass:
    for kind in KINDS:
        if kind.resource.api.is_named(word):
            return kind
    if kind_of_type := generated_kind_named(word):
        return kind_of_type
    for name, advice in ACK_KINDS.items():
        if word.lower() in (name.lower(), f"{name.lower()}s"):
            raise InputError(f"{name} is not supported: {advice}")
    advice = suggestion(word, [kind.resource.api.kind for kind in KINDS])
    raise InputError(f"unknown kind {word!r}; {advice} Name a generated kind as AWS::SQS::Queue or queue.sqs")


def object_name(spec: Model, name: str | None = None) -> str:
    """The resource's own name if that is valid. Otherwise a digest keeps similar names apart."""
    parts = (name,) if name else identity_parts(spec)
    slug = re.sub(r"[^a-z0-9]+", "-", re.split("[/:]", parts[-1])[-1].lower())[:54].strip("-")
    if re.fullmatch(r"[a-z0-9]+((-+|\.)[a-z0-9]+)*", parts[-1]) and len(parts[-1]) <= 63:
        return parts[-1]
    return f"{slug}-{hashlib.sha256('/'.join(parts).encode()).hexdigest()[:8]}".lstrip("-")


async def export_manifests(
    session: Session, kind: KindClass, name: str | None, namespace: str | None
) -> Exported:
    """The manifest of the named resource, or of each that has no owner if `name` is None."""
    settings = session.use(AwsSettings)
    # An Account is chosen by namespace, so the manifest must stay in that one.
    namespace = namespace or (session.home if settings.accounts else "")
    aws, result = await session.caller(kind, namespace), Exported(notes=[session.settings_origin])
    if refusal := await _refusal(session, kind, namespace or session.home):
        result.notes.append(
            f"warning: the operator would refuse to adopt in {namespace or session.home}. {refusal}"
        )

    objects: Sequence[object] = ()
    if kind.is_generated and isinstance(session.cluster, Client):
        try:
            objects = await session.cluster.list_with_unreadable(kind.resource)
        except NotFound:
            pass  # The kind is not installed.
        except KubeError as error:
            result.notes.append(f"warning: a resource without tags may already be an object's ({error})")

    async def discover() -> list[Any]:
        return [spec async for spec in kind.discover(aws, settings.cluster_name, name)]

    for spec in await session.retrying(discover):
        annotations = {ADOPTION_POLICY: "adopt", DELETION_POLICY: "retain"}
        metadata = Metadata(namespace=namespace, annotations=annotations)
        subject = kind(kind.resource(metadata=metadata, spec=spec))  # type: ignore[call-arg]
        what = f"{kind.resource.api.kind} {kind.identity_of(subject.obj)}"
        try:
            await session.connect(subject, KindSetup(use=session.use, objects=objects))
            observed = await session.retrying(subject.observe)
            why_not = _why_not_adopted(observed, aws.region, is_named=name is not None)
            if observed and not why_not:
                await _export(session, subject, observed, result)
        except TrueupError as error:
            result.failures.append(f"{what} could not be read: {error}")
            continue
        if why_not and name is not None:
            raise TrueupError(f"{what} {why_not}")
        result.notes += [f"skipped: {what} {why_not}"] if why_not else []
    if not (result.manifests or result.failures):
        result.notes.append(f"no {kind.resource.api.kind} to adopt in {aws.region}")
    return result


def _why_not_adopted(observed: Observation[Any] | None, region: str | None, *, is_named: bool) -> str | None:
    if observed is None:
        return f"does not exist in {region}"
    if observed.phase == "deleting":
        return "is being deleted"
    return f"already belongs to {observed.owner}" if observed.owner and not is_named else None


async def _export(
    session: Session, subject: AwsKind[Any, Any], observed: Observation[Any], result: Exported
) -> None:
    obj, what = subject.obj, f"{subject.obj.api.kind} {subject.identity_of(subject.obj)}"
    obj.spec, left_out = await session.retrying(lambda: subject.export(observed))
    if observed.owner:
        result.notes.append(f"{what} belongs to {observed.owner}; another object needs approval to take it")
    result.notes += [f"{what}: {note}" for note in left_out]
    obj.metadata.name = object_name(obj.spec, subject.identity_of(obj) if subject.is_generated else None)
    result.manifests.append({k: v for k, v in to_manifest(obj).items() if k != "status"})


async def _refusal(session: Session, kind: KindClass, namespace: str) -> str | None:
    """What the operator would advise. None also where its settings are unknown."""
    if session.operator_namespace is None or (setup := await session.setup(kind, namespace)).is_trusted:
        return None
    if kind.privileged:
        return how_to_trust(namespace)
    if kind.is_generated and (refusal := why_not_allowed(kind.account_name, setup)):
        return refusal
    return None if setup.may_adopt else how_to_allow_adoption(namespace)


@dataclass(frozen=True)
class Unadopted:
    done: list[str]
    warnings: list[str]


async def unadopt_object(session: Session, kind: KindClass, name: str, namespace: str | None) -> Unadopted:
    client, api, key = session.client(), kind.resource.api, Key(namespace or session.home, name)
    try:
        raw = await client.transport.request("GET", path_to(api, *key))
    except NotFound:
        raise TrueupError(f"there is no {api.kind} {key}; name its namespace with -n") from None
    metadata, decoded = decode_metadata(raw), decode_object(kind.resource, raw)
    # A terminating namespace goes with its last object, and its labels may select the Account.
    if session.use(AwsSettings).accounts:
        with contextlib.suppress(TrueupError):
            await session.labels_of(key.namespace)
    holding = await _release(client, api, key, metadata.uid)
    result = Unadopted([f"Released {api.kind} {key}. Its resource is kept."], _gitops_warnings(metadata))
    if holding:
        result.warnings.append(f"the object stays until these finalizers are removed: {', '.join(holding)}")
    try:
        result.done.append(await _disown(kind(readable(decoded)), session))
    except TrueupError as error:
        result.warnings.append(
            f"the ownership tags remain: {error}. Remove the {TAG_PREFIX}* tags by hand, or approve a "
            "take-over when the resource is next adopted"
        )
    return result


async def _disown(subject: AwsKind[Any, Any], session: Session) -> str:
    obj = subject.obj
    what = f"{obj.api.kind} {subject.identity_of(obj)}"
    await session.connect(subject)
    if not subject.has_tags:
        return f"{what} has no ownership tags."
    observed = await session.retrying(subject.observe)
    if observed is None:
        return f"{what} was not found in {subject.aws.region}, so no tags were removed."
    subject.show(observed)
    # A generated resource that has not been tagged yet has its owner only in the object.
    if observed.owner is None or (subject.is_generated and observed.details and obj.status.claim):
        return f"{what} has no ownership tags."
    # An object whose first status was never saved is known by its UID.
    owner_id = obj.status.owner_id or (observed.owner.id if observed.owner.uid == obj.metadata.uid else "")
    if not Owner.of(obj, owner_id).is_same(observed.owner):
        return f"{what} belongs to {observed.owner}, so its tags are left alone."
    await session.retrying(lambda: subject.retag(observed.details, dict.fromkeys(OWNER_TAGS)))
    return f"Removed the ownership tags from {what}."


def _gitops_warnings(metadata: Metadata) -> list[str]:
    """What would put the object back."""
    advice = "put it back, and with an adoption policy it is adopted again. Remove its manifest from Git"
    keys = (*metadata.labels, *metadata.annotations)
    warnings = [
        f"{tool} manages this object ({key}) and would {advice}"
        for tool, prefixes in _GITOPS_PREFIXES.items()
        if (key := next((k for k in keys if k.startswith(prefixes)), None))
    ]
    if not warnings and _INSTANCE_LABEL in metadata.labels:
        return [f"Argo CD or Helm may manage this object ({_INSTANCE_LABEL}) and would {advice}"]
    return warnings


async def _release(client: Client, api: Api, key: Key, uid: str) -> list[str]:
    """Returns others' finalizers that still hold the object. It works on one that does not fit its type."""
    path, send = path_to(api, *key), client.transport.json
    # `retain` comes first and in one write, so that no later failure lets an operator delete the resource.
    annotations = {DELETION_POLICY: "retain", DELETION_PROTECTION: None}

    async def remove_finalizer() -> list[str]:
        if (now := decode_metadata(await client.transport.request("GET", path))).uid != uid:
            return []
        if (others := [name for name in now.finalizers if name != FINALIZER]) != now.finalizers:
            await send(
                "PATCH", path, {"metadata": {"resourceVersion": now.resource_version, "finalizers": others}}
            )
        return others

    try:
        await send("PATCH", path, {"metadata": {"uid": uid, "annotations": annotations}})
        await send("DELETE", path, {"preconditions": {"uid": uid}})
        return await retry_on_conflict(remove_finalizer)
    except NotFound:
        return []  # A running operator released it first.
