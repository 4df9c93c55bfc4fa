"""For each kind: the manifest of a life, and what AWS should hold and does hold for it."""

import json

from support import dns, generated

from trueup.aws.eks.access_entry import AccessEntry
from trueup.aws.eks.addon.spec import Addon
from trueup.aws.eks.nodegroup.spec import Nodegroup
from trueup.aws.fields.tags import visible_tags
from trueup.aws.rds.spec import DBInstance
from trueup.aws.s3.spec import Bucket
from trueup.dns.sources.gateway import Gateway, HTTPRoute
from trueup.sandbox.aws.errors import AwsError

OTHER_OWNER = {"trueup.dev/owner": "another-install", "trueup.dev/object": "theirs/theirs"}
_POLICY = "arn:aws:eks::aws:cluster-access-policy/AmazonEKS{}Policy"


def _tags(life):
    """One tag changes with each revision, and one is replaced by another."""
    return {"revision": str(life.revision), f"step-{life.revision}": "yes"}


def _tag_list(tags, key="key", value="value"):
    return [{key: name, value: text} for name, text in tags.items()]


class Managed:
    """`actual` is None for a resource that is absent or being deleted.

    `plant` makes one of someone else, and gives its identifier if AWS assigns that.
    `tamper` edits one behind the operator's back.
    """

    status = None

    def __init__(self, aws):
        self.aws = aws.service(self.service)

    def prepare(self, life):
        pass

    def body(self, life):
        return {"spec": self.spec(life)}


class AccessEntries(Managed):
    resource, service = AccessEntry, "eks"

    def _key(self, life):
        return "demo", f"arn:aws:iam::111122223333:role/{life.name}"

    def _grants(self, life):
        """Every variant grants the same access, by one of two policies or by a group."""
        return [([_POLICY.format("Edit")], []), ([_POLICY.format("Admin")], []), ([], ["shop"])][life.variant]

    def spec(self, life):
        (cluster, principal), (policies, groups) = self._key(life), self._grants(life)
        return {
            "clusterName": cluster,
            "principalARN": principal,
            "type": "EC2" if life.awaits_approval else None,
            "accessPolicies": [{"policyARN": policy} for policy in policies],
            "kubernetesGroups": groups,
            "tags": _tags(life),
        }

    def wanted(self, life):
        return _tags(life), *self._grants(life)

    def actual(self, life):
        entry = self.aws.access_entries.store.latest(self._key(life))
        return entry and (visible_tags(self.aws.tags.latest(entry.arn)), sorted(entry.policies), entry.groups)

    def grants_access(self, life):
        return any((self.actual(life) or ())[1:])

    def plant(self, life, tags):
        cluster, principal = self._key(life)
        params = {"clusterName": cluster, "principalArn": principal, "tags": tags}
        self.aws.access_entries.create_access_entry(params)

    def tamper(self, life):
        arn = self.aws.access_entries.store.latest(self._key(life)).arn
        self.aws.tags.store.seed(arn, self.aws.tags.latest(arn) | {"revision": "by-hand"})

    def hand_over(self, life):
        self.aws.tags.store.seed(self.aws.access_entries.store.latest(self._key(life)).arn, OTHER_OWNER)


class Addons(Managed):
    """A cluster has one add-on of a name, so each life has a cluster."""

    resource, service = Addon, "eks"

    def prepare(self, life):
        self.aws.clusters.add(life.name)

    def _values(self, life):
        return {"env": {"WARM_IP_TARGET": str(life.variant)}}

    def spec(self, life):
        values = json.dumps(self._values(life))
        return {
            "clusterName": life.name,
            "name": "vpc-cni",
            "configurationValues": values,
            "tags": _tags(life),
        }

    def wanted(self, life):
        return _tags(life), self._values(life)

    def actual(self, life):
        addon = self.aws.addons.get(life.name, "vpc-cni")
        if addon and addon["status"] != "DELETING":
            return visible_tags(addon["tags"]), json.loads(addon.get("configurationValues", "{}"))
        return None

    def plant(self, life, tags):
        self.aws.addons.arrange(life.name, "vpc-cni", tags=tags)

    def tamper(self, life):
        self.aws.addons.arrange(life.name, "vpc-cni", configurationValues='{"env": {"WARM_IP_TARGET": "9"}}')


class Nodegroups(Managed):
    resource, service = Nodegroup, "eks"

    def _settings(self, life):
        return {"labels": {"variant": str(life.variant)}, "instanceTypes": [f"m6i.{life.shape + 2}xlarge"]}

    def spec(self, life):
        return self._settings(life) | {
            "clusterName": "demo",
            "name": life.name,
            "nodeRole": "arn:aws:iam::111122223333:role/eks-node",
            "subnets": ["subnet-0a"],
            "tags": _tags(life),
        }

    def wanted(self, life):
        return _tags(life), self._settings(life)

    def actual(self, life):
        group = self.aws.nodegroups.get("demo", life.name)
        if group and group["status"] != "DELETING":
            return visible_tags(group["tags"]), {name: group.get(name) for name in self._settings(life)}
        return None

    def plant(self, life, tags):
        self.aws.nodegroups.arrange("demo", life.name, tags=tags)

    def tamper(self, life):
        self.aws.nodegroups.arrange("demo", life.name, labels={"variant": "by-hand"})


class Buckets(Managed):
    resource, service = Bucket, "s3"

    def spec(self, life):
        tags, versioning = self.wanted(life)
        return {
            "name": life.name,
            "versioning": {"status": versioning},
            "tagging": {"tagSet": _tag_list(tags)},
        }

    def wanted(self, life):
        return _tags(life), "Enabled" if life.variant else "Suspended"

    def actual(self, life):
        bucket = self.aws.buckets.store.latest(life.name)
        return bucket and (visible_tags(bucket.tags), bucket.versioning or "Suspended")

    def plant(self, life, tags):
        self.aws.buckets.add(life.name, tags=tags)

    def tamper(self, life):
        bucket = self.aws.buckets.store.latest(life.name)
        bucket.versioning = "Suspended" if life.variant else "Enabled"
        self.aws.buckets.store.seed(life.name, bucket)


class Databases(Managed):
    resource, service = DBInstance, "rds"

    def spec(self, life):
        tags, size = self.wanted(life)
        return {
            "dbInstanceIdentifier": life.name,
            "dbInstanceClass": size,
            "engine": "postgres",
            "allocatedStorage": 20,
            "masterUsername": "app",
            "manageMasterUserPassword": True,
            "applyImmediately": True,
            "tags": _tag_list(tags),
        }

    def wanted(self, life):
        return _tags(life), f"db.t4g.{('small', 'medium', 'large')[life.variant]}"

    def actual(self, life):
        try:
            instance = self.aws.instance(life.name)
        except AwsError:
            return None
        if instance.status == "deleting":
            return None
        return visible_tags(instance.tags), instance.settings["DBInstanceClass"]

    def plant(self, life, tags):
        names = {"DBInstanceIdentifier": life.name, "DBInstanceClass": "db.t4g.micro", "Engine": "postgres"}
        login = {"MasterUsername": "theirs", "ManageMasterUserPassword": True}
        self.aws.create_db_instance(
            names | login | {"AllocatedStorage": 20, "Tags": _tag_list(tags, "Key", "Value")}
        )

    def tamper(self, life):
        self.aws.arrange(life.name, DBInstanceClass="db.t4g.micro")


class Generated(Managed):
    service = "cloudcontrol"

    def __init__(self, aws):
        super().__init__(aws)
        self.type_name = generated.type_of(self.resource)
        # Asking the service instead would carry out other requests while the ledger judges one.
        self._resources = self.aws.resources(self.type_name)

    def spec(self, life):
        return {"properties": self._properties(life)}

    def _find(self, life):
        return next(
            (each for each in self._resources.all().values() if life.name in str(each.properties)), None
        )


class Vpcs(Generated):
    """AWS assigns the identifier, and nothing keeps a second create from making a second one."""

    resource = generated.kind_of("EC2::VPC")

    def _properties(self, life):
        tags, has_dns = self.wanted(life)
        return {
            "CidrBlock": "10.0.0.0/16",
            "EnableDnsSupport": has_dns,
            "Tags": _tag_list(tags, "Key", "Value"),
        }

    def spec(self, life):
        """Someone else's can be meant only by its identifier."""
        return super().spec(life) | ({"identifier": self._find(life).identifier} if life.foreign else {})

    def wanted(self, life):
        return _tags(life) | {"life": life.name}, bool(life.variant)

    def actual(self, life):
        if not (found := self._find(life)):
            return None
        tags = {tag["Key"]: tag["Value"] for tag in found.properties["Tags"]}
        return visible_tags(tags), found.properties.get("EnableDnsSupport")

    def plant(self, life, tags):
        tags = _tag_list(tags | {"life": life.name}, "Key", "Value")
        return self.aws.put(self.type_name, {"CidrBlock": "10.0.0.0/16", "Tags": tags})

    def tamper(self, life):
        self.aws.edit(self.type_name, self._find(life).identifier, EnableDnsSupport=not life.variant)


class QueuePolicies(Generated):
    """It has no tags, so only a claim in the status says whose it is."""

    resource = generated.kind_of("SQS::QueueInlinePolicy")

    def _properties(self, life, sid=None):
        statement = {"Sid": sid or self.wanted(life), "Effect": "Deny", "Principal": "*", "Action": "sqs:*"}
        return {"Queue": life.name, "PolicyDocument": {"Statement": [statement]}}

    def wanted(self, life):
        return f"revision{life.revision}"

    def actual(self, life):
        found = self._find(life)
        return found and found.properties["PolicyDocument"]["Statement"][0]["Sid"]

    def plant(self, life, tags):
        self.aws.put(self.type_name, self._properties(life, "theirs"))

    def tamper(self, life):
        self.aws.edit(self.type_name, life.name, **self._properties(life, "byHand"))


class Records:
    """One address record, declared by one kind of source."""

    service, status = "route53", None

    def __init__(self, aws):
        self.aws = aws.service(self.service)

    def prepare(self, life):
        pass

    def _host(self, life):
        return f"{life.name}.example.com"

    def _address(self, life):
        return f"192.0.2.{life.revision % 200 + 1}"

    def _annotated(self, life, spec):
        wishes = dns.annotations(hostname=self._host(life), target=self._address(life))
        return {"metadata": {"annotations": wishes}, "spec": spec}

    def wanted(self, life):
        return [self._address(life)], [f"{self.marker_kind}/{life.namespace}/{life.name}"]

    def actual(self, life):
        """The addresses, and the sources that the markers name."""
        found = {"A": [], "TXT": []}
        for record in self.aws.records():
            if life.name in record["Name"]:
                found[record["Type"]] += [entry["Value"] for entry in record["ResourceRecords"]]
        holders = [text.strip('"').partition("resource=")[2] for text in found["TXT"]]
        return (found["A"], holders) if found["A"] or holders else None

    def plant(self, life, tags):
        host, source = self._host(life), f"{self.marker_kind}/{life.namespace}/{life.name}"
        markers = [dns.marker(f"a-{host}", source, owner="another-install")] if tags else []
        self.aws.put(dns.record(host, "A", "198.51.100.1"), *markers)

    def tamper(self, life):
        self.aws.put(dns.record(self._host(life), "A", "198.51.100.2"))


class Services(Records):
    resource, marker_kind = dns.Service, "service"

    def body(self, life):
        return self._annotated(life, {"type": "ExternalName", "externalName": "unused.example.net"})


class Ingresses(Records):
    resource, marker_kind = dns.Ingress, "ingress"

    def body(self, life):
        return self._annotated(life, {"rules": [{"host": self._host(life)}]})


class Endpoints(Records):
    resource, marker_kind = dns.DNSEndpoint, "crd"

    def body(self, life):
        return {"spec": {"endpoints": [dns.endpoint(self._host(life), "A", self._address(life))]}}


class Routes(Records):
    """Each namespace has a Gateway for each variant, and an edit attaches the route to another."""

    resource, marker_kind = HTTPRoute, "httproute"
    _GATEWAYS = tuple((f"gateway-{variant}", f"203.0.113.{variant + 1}") for variant in range(3))
    status = {
        "parents": [
            {"parentRef": {"name": name}, "conditions": [{"type": "Accepted", "status": "True"}]}
            for name, _ in _GATEWAYS
        ]
    }

    @classmethod
    def gateways(cls, namespace):
        for name, address in cls._GATEWAYS:
            metadata = {"name": name, "namespace": namespace, "annotations": dns.annotations(target=address)}
            spec = {"listeners": [{"name": "web", "port": 80, "protocol": "HTTP"}]}
            yield {
                "apiVersion": Gateway.api.api_version,
                "kind": "Gateway",
                "metadata": metadata,
                "spec": spec,
            }

    def _address(self, life):
        return self._GATEWAYS[life.variant][1]

    def body(self, life):
        parent = {"name": self._GATEWAYS[life.variant][0]}
        return {"spec": {"hostnames": [self._host(life)], "parentRefs": [parent]}}


_GENERATED = (Vpcs, QueuePolicies)
AWS_TYPES = tuple(generated.type_of(kind.resource) for kind in _GENERATED)
_SOURCES = (Services, Ingresses, Endpoints, Routes)
KINDS = (AccessEntries, Addons, Nodegroups, Buckets, Databases, *_GENERATED, *_SOURCES)
