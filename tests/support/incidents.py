"""Cases drawn from public bug reports. Each names its source."""

import json
from pathlib import Path

_CASES = Path(__file__).parents[1] / "cases" / "incidents.json"


def incident(case_id):
    """A fresh copy of the case: `given`, `aws_returns`, `expect` and `source_url`."""
    return {case["id"]: case for case in json.loads(_CASES.read_text())}[case_id]
