"""The kinds of object that ask for DNS records. Begin with `base.py`; `ingress.py` is the shortest."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from trueup.dns.sources.settings import SourceSettings

if TYPE_CHECKING:
    from trueup.dns.model.declarations import Source


def build_sources(settings: SourceSettings) -> "list[Source]":
    # Imported late, because `trueup --help` reads the settings and must not load the runtime.
    from trueup.dns.sources import dns_endpoint, gateway, ingress, istio, service

    classes = (
        service.ServiceSource,
        ingress.IngressSource,
        dns_endpoint.DnsEndpointSource,
        gateway.HttpRouteSource,
        gateway.GrpcRouteSource,
        gateway.TlsRouteSource,
        gateway.TcpRouteSource,
        gateway.UdpRouteSource,
        istio.IstioGatewaySource,
        istio.VirtualServiceSource,
    )
    by_name: dict[str, Callable[[SourceSettings], Source]] = {each.name: each for each in classes}
    return [by_name[name](settings) for name in dict.fromkeys(settings.sources)]
