"""The runtime's metrics. No label grows with the number of objects."""

from collections.abc import Callable, Sequence

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

RECONCILES = Counter("trueup_reconciles", "Passes over an object, by result.", ["controller", "result"])
RECONCILE_SECONDS = Histogram(
    "trueup_reconcile_seconds",
    "How long a pass takes.",
    ["controller"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
QUEUE_DEPTH = Gauge("trueup_queue_depth", "Objects waiting for a worker.", ["controller"])
OBJECTS = Gauge("trueup_objects", "Objects that a controller is responsible for.", ["controller"])
STALLED = Gauge("trueup_stalled_objects", "Objects that need a person, by reason.", ["controller", "reason"])
EVENTS = Counter("trueup_events", "Events raised, counting repeats.", ["type", "reason"])
EVENTS_LOST = Counter("trueup_events_lost", "Events that could not be written.")
WATCH_FAILURES = Counter("trueup_watch_failures", "Failed tries of a watch.", ["kind", "cause"])
TASK_CRASHES = Counter("trueup_task_crashes", "Background tasks that crashed and were restarted.", ["task"])
LEADER = Gauge("trueup_leader", "1 while this process acts, as the leader or for some shards.")
SHARDS = Gauge("trueup_shards", "The value of --shards.")
SHARDS_HELD = Gauge("trueup_shards_held", "Shards that this process acts for.")
READY = Gauge("trueup_ready", "1 while /readyz answers 200.")
CONTROLLER_STATE = Gauge(
    "trueup_controller_state", "1 for a controller's present state.", ["controller", "state"]
)
UNHEALTHY = Gauge(
    "trueup_scope_unhealthy",
    "1 for each namespace, account, zone or watch that is not healthy.",
    ["controller", "scope", "name", "state"],
)
WEBHOOK_REQUESTS = Counter(
    "trueup_webhook_requests", "Requests that an operator's own webhooks answered.", ["webhook", "result"]
)
WEBHOOK_SECONDS = Histogram(
    "trueup_webhook_seconds",
    "How long an admission webhook takes.",
    ["webhook"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10),
)
WEBHOOK_CERTIFICATE_EXPIRY = Gauge(
    "trueup_webhook_certificate_expiry_timestamp_seconds",
    "When the certificate that this replica serves expires. It is 0 without webhooks.",
)

_RESETS: list[Callable[[], None]] = []


def leaders_gauge(name: str, help: str, labels: Sequence[str] = ()) -> Gauge:
    """A gauge that only the leader keeps current. Left as it was, it would keep an alert firing."""
    gauge = Gauge(name, help, labels)
    _RESETS.append(gauge.clear if labels else lambda: gauge.set(0))
    return gauge


def stand_down() -> None:
    LEADER.set(0)
    SHARDS_HELD.set(0)
    for reset in _RESETS:
        reset()
