"""The DNS controller's metrics."""

from prometheus_client import Counter, Gauge

LAST_SYNC = Gauge(
    "trueup_dns_last_sync_timestamp_seconds",
    "When the zone that is furthest behind was last known to be in step.",
)
WRITES = Counter("trueup_dns_writes", "Changes to one name, by result.", ["action", "result"])
ERRORS = Counter("trueup_dns_errors", "Failed listings and rounds of writes.", ["reason"])
OWNED = Gauge("trueup_dns_owned_records", "Record sets that this install owns.")
FAILING = Gauge("trueup_dns_failing_names", "Wanted names that are refused or rejected.")
HELD = Gauge("trueup_dns_held_deletions", "Deletions that wait for approval.")
ALL_DENIED = Gauge("trueup_dns_zones_denying_all_writes", "Zones in which every write is denied.")
