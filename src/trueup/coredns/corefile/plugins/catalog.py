"""The plugins built into CoreDNS, and the versions that these rules describe."""

from trueup.coredns.versions import CoreDnsVersion

ALWAYS = CoreDnsVersion(0, 0)
OLDEST_KNOWN = CoreDnsVersion(1, 8, 0)

# The oldest version that EKS ships, and each later one that changed what is accepted.
EKS_VERSIONS = [
    CoreDnsVersion(1, minor, patch)
    for minor, patches in {10: [1], 11: [0, 1, 3, 4], 12: range(5), 13: [0, 2], 14: range(8)}.items()
    for patch in patches
]
NEWEST_KNOWN = EKS_VERSIONS[-1]

_ORIGINAL = """root metadata cancel reload nsid bufsize bind debug trace ready health pprof prometheus errors
    log dnstap dns64 any chaos loadbalance rewrite autopath acl cache dnssec tls template transfer hosts
    route53 azure clouddns k8s_external kubernetes file auto secondary etcd loop forward grpc erratic whoami
    on sign"""

FIRST_VERSION = dict.fromkeys(_ORIGINAL.split(), ALWAYS) | {
    "local": CoreDnsVersion(1, 8, 1),
    "minimal": CoreDnsVersion(1, 8, 4),
    "geoip": CoreDnsVersion(1, 8, 5),
    "header": CoreDnsVersion(1, 8, 5),
    "tsig": CoreDnsVersion(1, 9, 4),
    "view": CoreDnsVersion(1, 10, 0),
    "timeouts": CoreDnsVersion(1, 10, 1),
    "multisocket": CoreDnsVersion(1, 12, 0),
    "quic": CoreDnsVersion(1, 12, 2),
    "nomad": CoreDnsVersion(1, 13, 0),
    "grpc_server": CoreDnsVersion(1, 14, 0),
    "https": CoreDnsVersion(1, 14, 0),
    "https3": CoreDnsVersion(1, 14, 0),
    "proxyproto": CoreDnsVersion(1, 14, 3),
    "shed": CoreDnsVersion(1, 14, 7),
}

_ONCE = "cache dnssec errors grpc hosts kubernetes loop nsid pprof prometheus ready shed tsig view"
ONCE_PER_BLOCK = frozenset(_ONCE.split())

# Mistakes for which the nearest spelling would be the wrong advice.
ADVICE = {
    "proxy": "It was removed: use forward",
    "upstream": "It was removed in 1.7.0: delete the line",
    "resyncperiod": "It was removed in 1.7.0: delete the line",
    "federation": "It was removed in 1.7.0: delete it",
    "ndots": "ndots is a setting of each client: remove it here, and set it in the Pod's dnsConfig.options",
}

# Additions to the plugins that have no full rules, whose other properties are left to the rehearsal.
LATER_PROPERTIES = {
    "acl": {"drop": CoreDnsVersion(1, 10, 1)},
    "dns64": {"allow_ipv4": CoreDnsVersion(1, 8, 7)},
    "dnssec": {"aws_secretsmanager": CoreDnsVersion(1, 12, 2)},
    "dnstap": {
        "identity": CoreDnsVersion(1, 9, 4),
        "version": CoreDnsVersion(1, 9, 4),
        "skipverify": CoreDnsVersion(1, 11, 0),
        "extra": CoreDnsVersion(1, 11, 1),
        "tls": CoreDnsVersion(1, 14, 4),
    },
    "etcd": {"min-lease-ttl": CoreDnsVersion(1, 12, 4), "max-lease-ttl": CoreDnsVersion(1, 12, 4)},
    "file": {"fallthrough": CoreDnsVersion(1, 12, 2), "reload_by_mtime": CoreDnsVersion(1, 14, 4)},
    "geoip": {"edns-subnet": CoreDnsVersion(1, 9, 2)},
    "grpc": {"fallthrough": CoreDnsVersion(1, 12, 3)},
    "header": {"query": CoreDnsVersion(1, 9, 4), "response": CoreDnsVersion(1, 9, 4)},
    "k8s_external": {"headless": CoreDnsVersion(1, 9, 4), "fallthrough": CoreDnsVersion(1, 11, 0)},
    "local": {"localhost_prefix": CoreDnsVersion(1, 14, 5)},
    "nomad": {"filter": CoreDnsVersion(1, 13, 2)},
    "route53": {"aws_endpoint": CoreDnsVersion(1, 8, 7)},
    "secondary": {"fallthrough": CoreDnsVersion(1, 14, 4), "catalog": CoreDnsVersion(1, 14, 5)},
    "timeouts": {"maxtcpqueries": CoreDnsVersion(1, 14, 7)},
    "tls": {"keylog": CoreDnsVersion(1, 14, 3), "acme": CoreDnsVersion(1, 14, 7)},
    "trace": dict.fromkeys(
        ("zipkin_max_backlog_size", "zipkin_max_batch_size", "zipkin_max_batch_interval"),
        CoreDnsVersion(1, 9, 4),
    ),
    "transfer": {"source": CoreDnsVersion(1, 14, 5)},
    "tsig": {"require_opcode": CoreDnsVersion(1, 14, 3)},
}
