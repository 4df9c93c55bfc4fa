"""Objects, versions and delete markers: enough to make a bucket not empty."""

import uuid

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.errors import AwsError
from trueup.sandbox.aws.s3.buckets import Buckets, Version
from trueup.sandbox.aws.state import page

_PAGE = 1000


class Objects:
    def __init__(self, buckets: Buckets) -> None:
        self._buckets = buckets

    def _keys(self, params: Params) -> dict[str, list[Version]]:
        return self._buckets.registry.objects.setdefault(self._buckets.latest(params).name, {})

    def _matching(self, params: Params) -> dict[str, list[Version]]:
        prefix = params.get("Prefix", "")
        return {
            key: versions for key, versions in sorted(self._keys(params).items()) if key.startswith(prefix)
        }

    def _remove(self, params: Params, version_id: str) -> None:
        keys, key = self._keys(params), params["Key"]
        if rest := [version for version in keys.pop(key, []) if version.id != version_id]:
            keys[key] = rest

    def _add(self, params: Params, body: bytes | None) -> str | None:
        """Unless versioning is enabled, it replaces the key's `null` version."""
        versioning = self._buckets.latest(params).versioning
        version = Version(uuid.uuid4().hex if versioning == "Enabled" else "null", body)
        self._remove(params, version.id)
        self._keys(params).setdefault(params["Key"], []).append(version)
        return version.id if versioning else None

    def put_object(self, params: Params) -> Params:
        return {"VersionId": self._add(params, params.get("Body", b""))}

    def get_object(self, params: Params) -> Params:
        versions = self._keys(params).get(params["Key"], [])
        bodies = [version.body for version in versions if params.get("VersionId") in (None, version.id)]
        if not bodies or bodies[-1] is None:
            raise AwsError("NoSuchKey", "The specified key does not exist.")
        return {"Body": bodies[-1]}

    def delete_object(self, params: Params) -> Params:
        if "VersionId" not in params and self._buckets.latest(params).versioning:
            return {"DeleteMarker": True, "VersionId": self._add(params, None)}
        self._remove(params, params.get("VersionId", "null"))
        return {"VersionId": params.get("VersionId")}

    def list_objects_v2(self, params: Params) -> Params:
        current = {
            key: {"Key": key, "Size": len(body), "LastModified": versions[-1].modified}
            for key, versions in self._matching(params).items()
            if (body := versions[-1].body) is not None
        }
        size = max(1, min(params.get("MaxKeys", _PAGE), _PAGE))
        found, token = page(current, params.get("ContinuationToken"), size, "InvalidArgument")
        return {
            "Name": params["Bucket"],
            "Contents": found,
            "KeyCount": len(found),
            "IsTruncated": token is not None,
            "NextContinuationToken": token,
        }

    def list_object_versions(self, params: Params) -> Params:
        reply: Params = {"Name": params["Bucket"], "IsTruncated": False, "Versions": [], "DeleteMarkers": []}
        for key, versions in self._matching(params).items():
            for version in reversed(versions):
                entry = {"Key": key, "VersionId": version.id, "IsLatest": version is versions[-1]}
                reply["DeleteMarkers" if version.body is None else "Versions"].append(entry)
        return reply
