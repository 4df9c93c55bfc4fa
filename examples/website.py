"""An operator that owns a Deployment and a Service, and restarts the pods when their ConfigMap changes.

Webhooks check and complete each Website, and keep an older version of the kind working.
"""

import hashlib
import json
from typing import Annotated

import trueup
from trueup import k8s


class WebsiteSpec(trueup.Model):
    image: Annotated[str, "The web server's image."]
    replicas: Annotated[int, trueup.Schema("How many pods serve it.", minimum=0)] = 1
    config_map: Annotated[str | None, "A ConfigMap whose entries become environment variables."] = None


class WebsiteStatus(trueup.Status):
    address: str | None = None
    replicas: int | None = None


class Website(
    trueup.Resource,
    group="example.com",
    version="v1",
    columns=[trueup.Column("Image", ".spec.image")],
    scale=trueup.Scale(),
):
    spec: WebsiteSpec
    status: WebsiteStatus = trueup.field(default_factory=WebsiteStatus)


class OldWebsiteSpec(trueup.Model):
    image: str
    size: Annotated[int, trueup.Schema("v1 calls it replicas.", minimum=0)] = 1
    config_map: str | None = None


class OldWebsite(trueup.Resource, kind="Website", group="example.com", version="v1alpha1"):
    spec: OldWebsiteSpec
    status: WebsiteStatus = trueup.field(default_factory=WebsiteStatus)


def upgrade(old: OldWebsite) -> Website:
    spec = WebsiteSpec(image=old.spec.image, replicas=old.spec.size, config_map=old.spec.config_map)
    return Website(metadata=old.metadata, spec=spec, status=old.status)


def downgrade(site: Website) -> OldWebsite:
    spec = OldWebsiteSpec(image=site.spec.image, size=site.spec.replicas, config_map=site.spec.config_map)
    return OldWebsite(metadata=site.metadata, spec=spec, status=site.status)


def config_used(site: Website) -> list[str]:
    return [site.spec.config_map] if site.spec.config_map else []


def sites_using(config: trueup.ConfigMap, sites: trueup.Finder) -> list[trueup.Key]:
    return sites.lookup("config", config.metadata.name, config.metadata.namespace)


def deployment(site: Website, config: dict[str, str]) -> k8s.Deployment:
    labels = {"website": site.metadata.name}
    digest = hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()
    sources = [
        k8s.core.EnvFromSource(configMapRef=k8s.core.ConfigMapEnvSource(name=n)) for n in config_used(site)
    ]
    pod = k8s.core.PodTemplateSpec(
        metadata=k8s.meta.ObjectMeta(labels=labels, annotations={"example.com/config": digest}),
        spec=k8s.core.PodSpec(
            containers=[k8s.core.Container(name="web", image=site.spec.image, envFrom=sources)]
        ),
    )
    selector = k8s.meta.LabelSelector(matchLabels=labels)
    return k8s.Deployment(
        metadata=trueup.Metadata(name=site.metadata.name),
        spec=k8s.apps.DeploymentSpec(replicas=site.spec.replicas, selector=selector, template=pod),
    )


def service(site: Website) -> k8s.Service:
    spec = k8s.core.ServiceSpec(
        selector={"website": site.metadata.name}, ports=[k8s.core.ServicePort(port=80)]
    )
    return k8s.Service(metadata=trueup.Metadata(name=site.metadata.name), spec=spec)


operator = trueup.Operator("website")


@operator.controller(
    Website,
    indexes={"config": config_used},
    owns=[k8s.Deployment, k8s.Service],
    watches=[trueup.Watch(trueup.ConfigMap, sites_using)],
)
async def reconcile(site: Website, ctx: trueup.Context) -> None:
    config = ctx.get(trueup.ConfigMap, site.spec.config_map) if site.spec.config_map else None
    if site.spec.config_map and config is None:
        raise trueup.PermanentError(f"create the ConfigMap {site.spec.config_map}", reason="ConfigMissing")
    pods = await ctx.apply(deployment(site, config.data if config else {}))
    site.status.address = (await ctx.apply(service(site))).spec.clusterIP
    current = pods.status is not None and pods.status.observedGeneration == pods.metadata.generation
    ready = (pods.status.readyReplicas or 0) if pods.status else 0
    site.status.replicas = ready
    if not current or ready < site.spec.replicas:
        ctx.reconciling("RollingOut", f"{ready} of {site.spec.replicas} pods are ready")


@operator.mutate(Website)
async def add_team_label(site: Website, ctx: trueup.AdmissionContext[Website]) -> None:
    site.metadata.labels.setdefault("example.com/team", site.metadata.namespace)


@operator.validate(Website)
async def check_site(site: Website, ctx: trueup.AdmissionContext[Website]) -> None:
    if site.spec.image.endswith(":latest"):
        ctx.warn("spec.image: with the tag latest, each new pod may run another version")
    if ctx.old and ctx.old.spec.config_map and not site.spec.config_map:
        raise trueup.Refused("spec.configMap cannot be removed; name an empty ConfigMap instead")


operator.add_version(OldWebsite, hub=Website, to_hub=upgrade, from_hub=downgrade, deprecated=True)
