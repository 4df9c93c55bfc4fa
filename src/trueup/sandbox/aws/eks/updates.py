"""The records of asynchronous updates to add-ons and node groups."""

import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.eks.clusters import Clusters
from trueup.sandbox.aws.eks.replies import listing, not_found
from trueup.sandbox.aws.state import Clock, LaggingStore

Subject = tuple[str, str | None, str | None]
"""The names of the cluster, the add-on and the node group."""


@dataclass(frozen=True)
class Outcome:
    code: str | None = None
    message: str = ""
    applied: bool = True


class Updates:
    def __init__(self, clock: Clock, clusters: Clusters) -> None:
        self._clusters = clusters
        self._store: LaggingStore[tuple[Subject, str], Params] = LaggingStore(clock)

    def begin(self, subject: Subject, kind: str, changes: Params) -> Params:
        update: Params = {
            "id": str(uuid.uuid4()),
            "status": "InProgress",
            "type": kind,
            "params": [
                {"type": name, "value": value if isinstance(value, str) else json.dumps(value)}
                for name, value in changes.items()
                if value is not None
            ],
            "createdAt": datetime.now(UTC),
            "errors": [],
        }
        self._store.put((subject, update["id"]), update)
        return update

    def finish(self, subject: Subject, update: Params, outcome: Outcome) -> None:
        errors = [{"errorCode": outcome.code, "errorMessage": outcome.message}] if outcome.code else []
        ending = {"status": "Failed" if errors else "Successful", "errors": errors}
        self._store.put((subject, update["id"]), update | ending)

    def forget(self, subject: Subject) -> None:
        for key in self._store.all_latest():
            if key[0] == subject:
                self._store.delete(key)

    def describe_update(self, params: Params) -> Params:
        update = self._store.visible((self._subject(params), params["updateId"]))
        if update is None:
            raise not_found(f"No update found for ID: {params['updateId']}")
        return {"update": update}

    def list_updates(self, params: Params) -> Params:
        subject = self._subject(params)
        ids = {update_id: update_id for about, update_id in self._store.all_visible() if about == subject}
        return listing("updateIds", ids, params)

    def _subject(self, params: Params) -> Subject:
        return self._clusters.get(params["name"]).name, params.get("addonName"), params.get("nodegroupName")
