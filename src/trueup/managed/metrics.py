"""Metrics of managed kinds."""

from prometheus_client import Counter

WRITES = Counter("trueup_writes", "Plans applied to external resources.", ["kind", "action", "result"])
HOLDS_RAISED = Counter("trueup_holds_raised", "Holds created.", ["reason"])
