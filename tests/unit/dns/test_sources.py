import contextlib
import time

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trueup.dns.model.declarations import Declaration
from trueup.dns.model.records import RECORD_TYPES, is_valid_length
from trueup.dns.sources import build_sources, parsing
from trueup.dns.sources.dns_endpoint import DNSEndpoint
from trueup.dns.sources.gateway import (
    Gateway,
    GRPCRoute,
    HTTPRoute,
    ListenerSet,
    TCPRoute,
    TLSRoute,
    UDPRoute,
)
from trueup.dns.sources.istio import IstioGateway, VirtualService
from trueup.dns.sources.kinds import EndpointSlice, Ingress, Node, Pod, Service
from trueup.dns.sources.settings import SOURCE_NAMES, SourceSettings
from trueup.kube.model.builtin import Namespace

OLD, NEW = "external-dns.alpha.kubernetes.io/", "external-dns.kubernetes.io/"
HOST, IP, OTHER_IP = "shop.example.com", "192.0.2.1", "192.0.2.2"


def make(kind, asks=None, meta=None, **body):
    annotations = {key if "/" in key else OLD + key: value for key, value in (asks or {}).items()}
    metadata = {"name": "web", "namespace": "shop" * kind.api.namespaced, "annotations": annotations}
    return msgspec.convert({"metadata": metadata | (meta or {}), **body}, kind)


class Cluster:
    def __init__(self, objects, watches):
        self.objects, self.watched = objects, {watch.kind for watch in watches}

    def all(self, kind, namespace=None):
        assert kind in self.watched
        return [o for o in self.objects if type(o) is kind and namespace in (None, o.metadata.namespace)]

    def of_service(self, kind, service, namespace):
        found = self.all(kind, namespace)
        return [o for o in found if o.metadata.labels.get("kubernetes.io/service-name") == service]

    def get(self, kind, name, namespace=""):
        return next((o for o in self.all(kind, namespace) if o.metadata.name == name), None)


def source_of(obj, **flags):
    sources = build_sources(SourceSettings(sources=SOURCE_NAMES, **flags))
    return next(source for source in sources if source.watch.kind is type(obj))


def declare(obj, *others, **flags):
    """With no other objects, any lookup fails."""
    source = source_of(obj, **flags)
    return source.declare(obj, Cluster(others, source.lookups) if others else None)


def records(declared):
    return {(e.name, e.type, *e.targets) for e in declared.endpoints}


def reasons(declared):
    return [event.reason for event in declared.events]


def balancer(asks, addresses=({"ip": IP},), meta=None, **spec):
    spec = {"type": "LoadBalancer", "clusterIP": "10.0.0.9", **spec}
    return make(Service, asks, meta, spec=spec, status={"loadBalancer": {"ingress": addresses}})


@pytest.mark.parametrize(
    ("asks", "spec", "expected"),
    [
        ({"hostname": " Shop.example.com. ,"}, {}, {(HOST, "A", IP)}),
        ({"hostname": "*._x.Bücher.example"}, {}, {("*._x.xn--bcher-kva.example", "A", IP)}),
        ({NEW + "hostname": HOST, "hostname": "old.example.com"}, {}, {(HOST, "A", IP)}),
        ({"hostname": HOST}, {"externalIPs": [OTHER_IP]}, {(HOST, "A", OTHER_IP)}),
        ({"internal-hostname": HOST}, {}, {(HOST, "A", "10.0.0.9")}),
        (
            {"hostname": HOST, "target": f"{IP},2001:DB8::1"},
            {},
            {(HOST, "A", IP), (HOST, "AAAA", "2001:db8::1")},
        ),
        (
            {"hostname": HOST, "target": f"{IP},a.example"},
            {},
            {(HOST, "A", IP), (HOST, "CNAME", "a.example")},
        ),
        (
            {"hostname": HOST},
            {"type": "ExternalName", "externalName": "a.example."},
            {(HOST, "CNAME", "a.example")},
        ),
    ],
)
def test_service_records(asks, spec, expected):
    assert records(declare(balancer(asks, **spec))) == expected


@pytest.mark.parametrize(
    ("asks", "flags"),
    [
        ({"ttl": "bad"}, {}),
        ({"hostname": HOST, "controller": "another"}, {}),
        ({"hostname": HOST}, {"annotation_prefix": NEW}),
        ({"hostname": HOST}, {"label_filter": "team=a"}),
        ({"hostname": HOST}, {"annotation_filter": "team=a"}),
        ({"hostname": HOST}, {"service_types": ("LoadBalancer",)}),
        ({"hostname": HOST}, {"ignore_hostname_annotation": True}),
    ],
)
def test_asking_for_nothing_looks_nothing_up(asks, flags):
    assert declare(balancer(asks, type="NodePort"), **flags) == Declaration()


def test_a_bad_name_fails_alone_and_deletes_nothing():
    declared = declare(balancer({"hostname": f"{HOST},a..example.com"}))
    assert (records(declared), declared.keeps_all) == ({(HOST, "A", IP)}, True)
    assert "a..example.com" in declared.events[0].message


@pytest.mark.parametrize(
    ("service", "reason"),
    [
        (balancer({"hostname": HOST}, addresses=()), "NoAddress"),
        (balancer({"hostname": HOST}, type="ClusterIP"), "NoAddress"),
        (balancer({"hostname": HOST, "target": f"{IP},192.0.2.256"}), "InvalidTarget"),
    ],
)
def test_a_name_without_a_usable_target_is_kept(service, reason):
    declared = declare(service)
    assert (records(declared), declared.kept, reasons(declared)) == (set(), {HOST}, [reason])


def test_flags_that_supply_a_target():
    internal = declare(balancer({"hostname": HOST}, type="ClusterIP"), publish_internal_services=True)
    assert records(internal) == {(HOST, "A", "10.0.0.9")}
    for addresses, expected in (((), OTHER_IP), ([{"ip": IP}], IP)):
        declared = declare(balancer({"hostname": HOST}, addresses), default_targets=(OTHER_IP,))
        assert records(declared) == {(HOST, "A", expected)}


def test_an_object_being_deleted_still_declares():
    assert declare(balancer({"hostname": HOST}, meta={"deletionTimestamp": "2026-01-01T00:00:00Z"})).endpoints


@pytest.mark.parametrize(("text", "ttl"), [("5", 5), ("1h30m", 5400), ("1.5s", 1), ("1d", 60), ("0", 60)])
def test_ttl(text, ttl):
    declared = declare(balancer({"hostname": HOST, "ttl": text}), min_ttl=60)
    assert declared.endpoints[0].ttl == ttl
    assert [(n.reason, n.blocking) for n in declared.events] == [("InvalidTtl", False)] * (ttl == 60)


@pytest.mark.parametrize(("alias", "expected"), [("true", {"alias": "true"}), ("True", {}), ("false", {})])
def test_properties(alias, expected):
    asks = {"hostname": HOST, "alias": alias, "aws-weight": "5", "set-identifier": "a", "record-type": "ptr"}
    declared = declare(balancer(asks, [{"hostname": "lb.example"}]))
    (endpoint,) = declared.endpoints
    assert (endpoint.set_id, endpoint.properties) == ("a", {"aws/weight": "5", **expected})
    assert reasons(declared) == ["UnsupportedAnnotation"]


def node(name, internal, external):
    addresses = [{"type": "InternalIP", "address": internal}, {"type": "ExternalIP", "address": external}]
    return make(Node, meta={"name": name}, status={"addresses": addresses})


NODES = node("n1", "10.1.0.1", IP), node("n2", "10.1.0.2", OTHER_IP)
POD = make(
    Pod,
    meta={"name": "web-0", "labels": {"app": "web"}},
    spec={"hostname": "web-0", "nodeName": "n2"},
    status={"phase": "Running", "hostIP": "10.1.0.2"},
)


@pytest.mark.parametrize(
    ("asks", "policy", "targets"),
    [
        ({}, "", (IP, OTHER_IP)),
        ({"access": "private"}, "", ("10.1.0.1", "10.1.0.2")),
        ({}, "Local", (OTHER_IP,)),
    ],
)
def test_node_port(asks, policy, targets):
    spec = {"externalTrafficPolicy": policy, "selector": {"app": "web"}, "ports": [{"nodePort": 30080}]}
    declared = declare(balancer({"hostname": HOST, **asks}, type="NodePort", **spec), *NODES, POD)
    assert records(declared) == {(HOST, "A", *targets), (f"_web._tcp.{HOST}", "SRV", f"0 50 30080 {HOST}.")}


@pytest.mark.parametrize(
    ("kind", "ready", "unready_too", "target"),
    [
        ("", True, False, "10.2.0.1"),
        ("HostIP", True, False, "10.1.0.2"),
        ("NodeExternalIP", True, False, OTHER_IP),
        ("", False, True, "10.2.0.1"),
        ("", False, False, None),
    ],
)
def test_headless(kind, ready, unready_too, target):
    member = {
        "addresses": ["10.2.0.1"],
        "conditions": {"ready": ready},
        "targetRef": {"kind": "Pod", "name": "web-0"},
    }
    ours = make(EndpointSlice, meta={"labels": {"kubernetes.io/service-name": "web"}}, endpoints=[member])
    theirs = make(EndpointSlice, endpoints=[{"addresses": ["10.9.9.9"]}])
    service = make(Service, {"hostname": HOST, "endpoints-type": kind}, spec={"clusterIP": "None"})
    declared = declare(service, ours, theirs, POD, *NODES, always_publish_not_ready_addresses=unready_too)
    names = {HOST, f"web-0.{HOST}"}
    assert records(declared) == {(name, "A", target) for name in names if target}
    assert declared.kept == (set() if target else names)


@pytest.mark.parametrize(
    ("choice", "flags", "names"),
    [
        ("", {"ingress_classes": ("alb",)}, "rule tls note"),
        ("", {"ingress_classes": ("nginx",)}, ""),
        ("Annotation-Only", {}, "note"),
        ("defined-hosts-only", {"ignore_ingress_tls_spec": True}, "rule"),
        ("", {"ignore_ingress_rules_spec": True}, "tls note"),
        ("typo", {}, ""),
    ],
)
def test_ingress(choice, flags, names):
    ingress = make(
        Ingress,
        {"hostname": "note.example", "ingress-hostname-source": choice, "kubernetes.io/ingress.class": "alb"},
        spec={"rules": [{"host": "rule.example"}, {}], "tls": [{"hosts": ["tls.example"]}]},
        status={"loadBalancer": {"ingress": [{"ip": IP}]}},
    )
    declared = declare(ingress, **flags)
    assert records(declared) == {(f"{name}.example", "A", IP) for name in names.split()}
    assert declared.keeps_all == (choice == "typo")


def entry(type, *targets, name=HOST, **more):
    return {"dnsName": name, "recordType": type, "targets": targets, **more}


@pytest.mark.parametrize(
    "good",
    [
        entry("MX", "10 mail.example."),
        entry("SRV", "0 5 443 a.example."),
        entry("CAA", '0 issue "amazon.com"'),
        entry("TXT", "v=spf1 -all"),
        entry("NS", "ns1.example"),
        entry("A", "lb.example", providerSpecific=[{"name": "alias", "value": "true"}]),
    ],
)
def test_dns_endpoint(good):
    declared = declare(make(DNSEndpoint, spec={"endpoints": [good]}))
    assert records(declared) == {(HOST, good["recordType"], *good["targets"])}


@pytest.mark.parametrize(
    "bad",
    [
        entry("A", "lb.example"),
        entry("AAAA", IP),
        entry("CNAME", IP),
        entry("MX", "mail.example"),
        entry("SRV", "0 5 70000 a.example"),
        entry("CAA", "issue"),
        entry("PTR", "a.example"),
        entry("A"),
        entry("A", IP, labels={"owner": "x"}),
        entry("A", IP, labels={"team": "a,b"}),
        entry("A", IP, providerSpecific=[{"name": "alias", "value": "yes"}]),
    ],
)
def test_a_bad_entry_fails_alone(bad):
    declared = declare(make(DNSEndpoint, spec={"endpoints": [bad, entry("A", IP, name="ok.example")]}))
    assert (records(declared), declared.kept) == ({("ok.example", "A", IP)}, {HOST})
    assert "spec.endpoints[0]" in declared.events[0].message


@pytest.mark.parametrize(("seen", "patch"), [(1, {"status": {"observedGeneration": 2}}), (2, None)])
def test_observed_generation(seen, patch):
    obj = make(DNSEndpoint, meta={"generation": 2}, status={"observedGeneration": seen})
    assert source_of(obj).status_patch(obj) == patch


def gateway(asks=None, **listener):
    listeners = [{"name": "https", "port": 443, "protocol": "HTTPS", **listener}]
    spec, status = {"listeners": listeners}, {"addresses": [{"value": IP}]}
    return make(Gateway, asks, {"namespace": "shop"}, spec=spec, status=status)


def route(*hostnames, kind=HTTPRoute, accepted="True", **ref):
    ref = {"name": "web", **ref}
    parents = [{"parentRef": ref, "conditions": [{"type": "Accepted", "status": accepted}]}]
    return make(kind, spec={"parentRefs": [ref], "hostnames": hostnames}, status={"parents": parents})


def for_team(team):
    return {"namespaces": {"from": "Selector", "selector": {"matchLabels": {"team": team}}}}


HOME = make(Namespace, meta={"name": "shop", "labels": {"team": "a"}})


@pytest.mark.parametrize(
    ("obj", "parent"),
    [
        (route(HOST), gateway()),
        (route(HOST, "else.example", kind=GRPCRoute), gateway(hostname="*.example.com")),
        (route("*.example.com"), gateway(hostname=HOST)),
        (route(), gateway(hostname=HOST)),
        (route(HOST, kind=TLSRoute), gateway(protocol="TLS")),
        (route(HOST), gateway(allowedRoutes=for_team("a"))),
    ],
)
def test_route(obj, parent):
    assert records(declare(obj, parent, HOME)) == {(HOST, "A", IP)}


@pytest.mark.parametrize(
    ("obj", "parent"),
    [
        (route(HOST, accepted="False"), gateway()),
        (route(accepted="False"), gateway(hostname=HOST)),
        (route(HOST, name="gone"), gateway()),
        (route(HOST, sectionName="other"), gateway()),
        (route(HOST, port=80), gateway()),
        (route(HOST, kind=TLSRoute), gateway()),
        (route(HOST), gateway(allowedRoutes=for_team("b"))),
        (route(HOST), gateway(allowedRoutes={"kinds": [{"kind": "GRPCRoute"}]})),
    ],
)
def test_a_route_that_is_not_served_keeps_its_names(obj, parent):
    declared = declare(obj, parent, HOME)
    assert (records(declared), declared.kept, reasons(declared)) == (set(), {HOST}, ["NoAddress"])


@pytest.mark.parametrize("ref", [{"name": "gone"}, {"sectionName": "other"}, {"group": "example.com"}])
def test_a_nameless_route_keeps_everything_when_its_listeners_are_unknown(ref):
    assert declare(route(**ref), gateway()).keeps_all


def listener_set(accepted="True", **parent):
    listeners = [{"name": "own", "port": 443, "protocol": "HTTPS", "hostname": HOST}]
    spec = {"parentRef": {"name": "web", "namespace": "infra"} | parent, "listeners": listeners}
    return make(ListenerSet, spec=spec, status={"conditions": [{"type": "Accepted", "status": accepted}]})


@pytest.mark.parametrize(
    ("ref", "extension", "reason"),
    [
        ({}, listener_set(), None),
        ({"sectionName": "own"}, listener_set(), None),
        ({"sectionName": "https"}, listener_set(), "NoAddress"),
        ({"name": "gone"}, listener_set(), "NoAddress"),
        ({}, listener_set("False"), "NoAddress"),
        ({}, listener_set(name="gone"), "NoAddress"),
        ({}, listener_set(kind="Mesh"), "UnknownParent"),
        ({"group": "gateway.networking.x-k8s.io"}, listener_set(), "UnknownParent"),
    ],
)
def test_a_listener_set_leads_to_its_gateway_and_any_other_parent_keeps_the_name(ref, extension, reason):
    shared = gateway(hostname="else.example")
    ref = {"kind": "ListenerSet", "name": "web"} | ref
    parents = [{"parentRef": ref, "conditions": [{"type": "Accepted", "status": "True"}]}]
    obj = make(HTTPRoute, spec={"parentRefs": [ref], "hostnames": [HOST]}, status={"parents": parents})
    shared.metadata.namespace = "infra"
    declared = declare(obj, extension, shared)
    expected = (set(), {HOST}, [reason]) if reason else ({(HOST, "A", IP)}, set(), [])
    assert (records(declared), declared.kept, reasons(declared)) == expected


def test_the_target_annotation_is_the_gateways():
    assert records(declare(route(HOST), gateway({"target": OTHER_IP}))) == {(HOST, "A", OTHER_IP)}


@pytest.mark.parametrize("flag", ["gateway_name", "gateway_namespace", "gateway_label_filter"])
def test_gateway_filters(flag):
    assert declare(route(HOST), gateway(), **{flag: "other"}) == Declaration()


TEXT = st.text(max_size=30) | st.text("ab1.,*_-:% ü。ßhms", max_size=30)
KEYS = st.sampled_from(["internal-hostname", "target", "ttl", "alias", "aws-weight", "set-identifier"])


@settings(derandomize=True, max_examples=120, deadline=None)
@given(TEXT, st.dictionaries(KEYS, TEXT, max_size=3))
def test_no_annotation_crashes_a_source(hostname, asks):
    declared = declare(balancer({"hostname": f"{HOST},{hostname}", **asks}))
    names = {endpoint.name for endpoint in declared.endpoints} | declared.kept
    assert HOST in names
    assert all(is_valid_length(name) and parsing.dns_name(name) == name for name in names)


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.sampled_from(RECORD_TYPES), TEXT)
def test_a_value_is_refused_or_stable(type, text):
    value = None
    with contextlib.suppress(ValueError):
        value = parsing.record_value(type, text)
    assert value is None or parsing.record_value(type, value) == value


def test_a_route_that_asks_for_nothing_looks_nothing_up():
    obj = make(
        HTTPRoute, {"gateway-hostname-source": "annotation-only"}, spec={"parentRefs": [{"name": "web"}]}
    )
    assert declare(obj) == Declaration()


@pytest.mark.parametrize("gap", [" ", "\n"])
def test_a_missing_comma_does_not_join_two_names_into_a_third(gap):
    declared = declare(balancer({"hostname": f"{HOST}{gap}b.example.com"}))
    assert (records(declared), reasons(declared), declared.keeps_all) == (set(), ["InvalidName"], True)
    assert records(declare(balancer({"hostname": f"{HOST},{gap}"}))) == {(HOST, "A", IP)}


@pytest.mark.parametrize(
    ("kind", "protocol", "served"),
    [
        (TCPRoute, "TCP", 1),
        (TCPRoute, "TLS", 1),
        (TCPRoute, "UDP", 0),
        (UDPRoute, "UDP", 1),
        (UDPRoute, "TCP", 0),
    ],
)
def test_tcp_and_udp_routes_take_their_names_from_the_annotation(kind, protocol, served):
    obj = route(kind=kind)
    obj.metadata.annotations[NEW + "hostname"] = HOST
    declared = declare(obj, gateway(protocol=protocol))
    assert (records(declared), declared.kept) == (({(HOST, "A", IP)}, set()) if served else (set(), {HOST}))


def test_markers_name_each_kind_as_external_dns_does():
    kinds = (TCPRoute, UDPRoute, IstioGateway, VirtualService)
    assert [source_of(make(kind)).marker_kind for kind in kinds] == [
        "tcproute",
        "udproute",
        "gateway",
        "virtualservice",
    ]


EDGE = {"istio": "edge"}
PROXY = balancer(
    {}, [{"ip": IP, "hostname": "lb.example"}], {"namespace": "istio"}, selector=EDGE | {"app": "x"}
)
BYSTANDER = balancer({}, [{"ip": "192.0.2.99"}], selector={"app": "x"})
FRONT = make(Ingress, status={"loadBalancer": {"ingress": [{"ip": OTHER_IP}]}})


def istio_gateway(*hosts, asks=None, selector=EDGE, namespace="shop"):
    return make(
        IstioGateway,
        asks,
        {"namespace": namespace},
        spec={"selector": selector, "servers": [{"hosts": hosts}]},
    )


def virtual_service(*hosts, asks=None, gateways=("web",), **spec):
    return make(VirtualService, asks, spec={"hosts": hosts, "gateways": gateways, **spec})


@pytest.mark.parametrize(
    ("obj", "target"),
    [
        (istio_gateway(HOST, "*"), IP),
        (istio_gateway(f"shop/{HOST}", "./*"), IP),
        (istio_gateway("*", asks={"hostname": HOST}), IP),
        (istio_gateway(HOST, asks={"target": "192.0.2.3", "ingress": "web"}), "192.0.2.3"),
        (istio_gateway(HOST, asks={"ingress": "shop/web"}), OTHER_IP),
        (istio_gateway(HOST, asks={"ingress": "gone"}), None),
        (istio_gateway(HOST, selector={"istio": "other"}), None),
        (istio_gateway(HOST, selector={}), None),
    ],
)
def test_istio_gateway(obj, target):
    declared = declare(obj, PROXY, BYSTANDER, FRONT)
    assert (records(declared), declared.kept) == (
        ({(HOST, "A", target)}, set()) if target else (set(), {HOST})
    )


@pytest.mark.parametrize(
    ("obj", "parent", "target"),
    [
        (virtual_service(HOST), istio_gateway("*"), IP),
        (virtual_service(HOST, gateways=["mesh", "web"]), istio_gateway("./*.example.com"), IP),
        (virtual_service("*", asks={"hostname": HOST}), istio_gateway(HOST), IP),
        (virtual_service(HOST, gateways=["istio/web"]), istio_gateway("shop/*", namespace="istio"), IP),
        (virtual_service(HOST, exportTo=["."]), istio_gateway("*", asks={"ingress": "web"}), OTHER_IP),
        (virtual_service(HOST, gateways=[], asks={"target": OTHER_IP}), istio_gateway("*"), OTHER_IP),
        (virtual_service(HOST, gateways=["gone"]), istio_gateway("*"), None),
        (virtual_service(HOST), istio_gateway("*.example.org"), None),
        (virtual_service(HOST), istio_gateway("other/*"), None),
        (virtual_service(HOST), istio_gateway("*", selector={"istio": "other"}), None),
        (virtual_service(HOST, gateways=["istio/web"]), istio_gateway("./*", namespace="istio"), None),
        (
            virtual_service(HOST, gateways=["istio/web"], exportTo=["."]),
            istio_gateway("*", namespace="istio"),
            None,
        ),
    ],
)
def test_virtual_service(obj, parent, target):
    declared = declare(obj, parent, PROXY, BYSTANDER, FRONT)
    assert (records(declared), declared.kept) == (
        ({(HOST, "A", target)}, set()) if target else (set(), {HOST})
    )
    assert [event.blocking for event in declared.events] == ([] if target else [True])


def test_many_hosts_on_both_sides_do_not_stall_the_controller():
    hosts, started = [f"h{n}.example.com" for n in range(5000)], time.process_time()
    declared = declare(virtual_service(*hosts), istio_gateway(*hosts), PROXY, *[BYSTANDER] * 5000)
    assert len(declared.endpoints) == 5000
    assert time.process_time() - started < 3  # Comparing each with each takes over 15 s.


def test_one_listing_of_the_services_is_searched_once():
    class Listing(list):
        searches = 0

        def __iter__(self):
            self.searches += 1
            return super().__iter__()

    obj = istio_gateway(HOST)
    source, lookup = source_of(obj), Cluster([], [])
    for listing, expected in ((Listing([PROXY]), {(HOST, "A", IP)}), (Listing([BYSTANDER]), set())):
        lookup.all = lambda _, listing=listing: listing
        assert [records(source.declare(obj, lookup)) for _ in range(3)] == [expected] * 3
        assert listing.searches == 1


def test_names_inside_the_mesh_are_no_fault():
    assert declare(virtual_service("reviews", gateways=["mesh"])) == Declaration()
    declared = declare(virtual_service("reviews", HOST), istio_gateway(HOST), PROXY)
    assert records(declared) == {(HOST, "A", IP)} and not any(event.blocking for event in declared.events)


BY_NAME = {"fqdn_templates": ("{{.Name}}.{{.Namespace}}.example.com",)}
MADE = "web.shop.example.com"


@pytest.mark.parametrize(
    ("unnamed", "named", "others"),
    [
        (balancer({}), balancer({"hostname": HOST}), ()),
        (make(Ingress, {"target": IP}), make(Ingress, {"target": IP}, spec={"rules": [{"host": HOST}]}), ()),
        (route(), route(HOST), (gateway(),)),
        (istio_gateway("*"), istio_gateway(HOST), (PROXY,)),
        (virtual_service("*"), virtual_service(HOST), (istio_gateway("*"), PROXY)),
    ],
)
def test_a_template_names_what_has_no_name_unless_it_is_combined(unnamed, named, others):
    assert records(declare(unnamed, *others, **BY_NAME)) == {(MADE, "A", IP)}
    assert records(declare(named, *others, **BY_NAME)) == {(HOST, "A", IP)}
    both = declare(named, *others, **BY_NAME, combine_fqdn_annotation=True)
    assert records(both) == {(HOST, "A", IP), (MADE, "A", IP)}


def test_a_template_passes_over_a_service_that_is_not_published():
    private = balancer({}, type="ClusterIP")
    assert declare(private, **BY_NAME) == Declaration()
    assert records(declare(private, **BY_NAME, publish_internal_services=True)) == {(MADE, "A", "10.0.0.9")}


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{{.Labels.env}}.example.com", "InvalidName"),
        ('{{index .Labels "env"}}.example.com', "InvalidName"),
        ("{{toLower .Labels.env}}.example.com", "TemplateFailed"),
        ("{{.Spec.IngressClassName}}.example.com", "TemplateFailed"),
        ("{{range fromJson .Name}}{{.}}{{end}}", "TemplateFailed"),
        ("{{range .Name}}{{.}}{{end}}", "TemplateFailed"),
        ("{{.Labels}}", "TemplateFailed"),
    ],
)
def test_a_template_that_fails_keeps_the_records_and_fails_alone(template, reason):
    declared = declare(balancer({}), fqdn_templates=(template, *BY_NAME["fqdn_templates"]))
    assert (records(declared), declared.keeps_all, reasons(declared)) == ({(MADE, "A", IP)}, True, [reason])
