"""Changes on their way from PENDING to INSYNC."""

from datetime import UTC, datetime

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.errors import AwsError
from trueup.sandbox.aws.state import Clock


class Changes:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._submitted: dict[str, tuple[float, Params]] = {}

    def submit(self, comment: str | None = None) -> Params:
        id = f"C{len(self._submitted) + 1:020}"
        info = {"Id": f"/change/{id}", "SubmittedAt": datetime.now(UTC), "Comment": comment}
        self._submitted[id] = (self._clock.now(), info)
        return {"ChangeInfo": info | {"Status": "PENDING"}}

    def get_change(self, params: Params) -> Params:
        if params["Id"] not in self._submitted:
            raise AwsError("NoSuchChange", f"Could not find resource with ID: {params['Id']}")
        at, info = self._submitted[params["Id"]]
        is_done = self._clock.now() >= at + self._clock.transition_time
        return {"ChangeInfo": info | {"Status": "INSYNC" if is_done else "PENDING"}}
