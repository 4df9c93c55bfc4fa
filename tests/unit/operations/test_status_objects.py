"""Which objects `trueup status` lists as drifting."""

import msgspec
import pytest

from trueup.aws.s3.spec import Bucket
from trueup.operations.status.objects import AnyKind, drifting_in

FAILED = {"failure": {"reason": "ServerDown", "message": "it is down"}}


@pytest.mark.parametrize(
    ("reason", "history", "is_listed"),
    [
        ("Verifying", None, False),
        ("Retrying", None, True),
        ("StillRunning", None, True),
        ("Failed", None, True),
        ("ServerDown", FAILED, True),
        ("Paused", FAILED, False),
        ("WaitingForCertificate", {}, False),
        ("Verifying", ["another author's history"], False),
        ("Verifying", {"failure": "another author's failure"}, False),
    ],
)
def test_an_object_whose_pass_or_write_fails_is_listed(reason, history, is_listed):
    conditions = [{"type": "Reconciling", "status": "True", "reason": reason}]
    plain = {"metadata": {"name": "logs"}, "status": {"conditions": conditions, "history": history}}
    obj = msgspec.json.decode(msgspec.json.encode(plain), type=AnyKind)
    assert bool(drifting_in([(Bucket.api, obj)])) == is_listed
