"""Grants and revokes real Roles for a service account."""

import asyncio

from support.cluster import eventually

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete")


class ServiceAccount:
    """Starts with no rights. Each kind has its own Role, so that one can be revoked alone.

    Kinds are Resource classes, and the namespace None means the whole cluster.
    `grant` and `revoke` return once the API server enforces the change.
    """

    def __init__(self, cluster, name, kubeconfig):
        self._cluster, self.name, self.kubeconfig = cluster, name, str(kubeconfig)
        self.user = f"system:serviceaccount:{cluster.namespace}:{name}"

    @classmethod
    async def create(cls, control_plane, cluster, name="operator"):
        path = await asyncio.to_thread(control_plane.service_account_kubeconfig, cluster.namespace, name)
        return cls(cluster, name, path)

    async def grant(self, namespace, *kinds, verbs=_VERBS):
        for kind in kinds:
            roles, metadata = self._roles(namespace), {"name": self._role_name(kind)}
            resources = [kind.api.plural, f"{kind.api.plural}/status"]
            rule = {"apiGroups": [kind.api.group], "resources": resources, "verbs": list(verbs)}
            await self._cluster.send("POST", f"{roles}s", {"metadata": metadata, "rules": [rule]})
            binding = {
                "metadata": metadata,
                "roleRef": {"kind": "Role" if namespace else "ClusterRole", **metadata},
                "subjects": [{"kind": "User", "name": self.user}],
            }
            await self._cluster.send("POST", f"{roles}bindings", binding)
            await self._until(namespace, kind, verbs[0], allowed=True)

    async def revoke(self, namespace, *kinds):
        for kind in kinds:
            roles, name = self._roles(namespace), self._role_name(kind)
            role = await self._cluster.send("GET", f"{roles}s/{name}")
            await self._cluster.send("DELETE", f"{roles}bindings/{name}")
            await self._cluster.send("DELETE", f"{roles}s/{name}")
            await self._until(namespace, kind, role["rules"][0]["verbs"][0], allowed=False)

    def _roles(self, namespace):
        return f"{_RBAC}/namespaces/{namespace}/role" if namespace else f"{_RBAC}/clusterrole"

    def _role_name(self, kind):
        return f"{self._cluster.namespace}-{self.name}-{kind.api.qualified}"

    async def _until(self, namespace, kind, verb, *, allowed):
        asked = {"namespace": namespace, "group": kind.api.group, "resource": kind.api.plural, "verb": verb}
        review = {"spec": {"user": self.user, "resourceAttributes": asked}}

        async def enforced():
            path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
            return (await self._cluster.send("POST", path, review))["status"]["allowed"] == allowed

        await eventually(enforced)
