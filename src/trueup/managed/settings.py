"""Settings that every managed kind shares."""

from dataclasses import dataclass

from trueup.runtime.settings import namespace_name, positive_duration, setting


@dataclass(frozen=True, kw_only=True)
class ManagedSettings:
    trusted_namespaces: tuple[str, ...] = setting(
        (),
        "Where, besides the operator's namespace, privileged kinds such as EKS's are acted on.",
        namespace_name,
        metavar="NS",
        flag="trusted-namespace",
    )
    settle_time: float = setting(
        10.0, "How long a write may take to show in reads before it counts as ineffective.", positive_duration
    )
    poll_interval: float = setting(
        5.0, "How often a resource is read while it is being changed.", positive_duration
    )
