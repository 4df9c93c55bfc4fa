"""The AWS operator's settings. This module must not import the SDK."""

from dataclasses import dataclass

from trueup.managed.settings import ManagedSettings
from trueup.runtime.settings import positive_duration, positive_integer, setting


@dataclass(frozen=True, kw_only=True)
class AwsSettings:
    cluster_name: str | None = setting(
        None, "The EKS cluster that the operator itself runs in.", metavar="NAME"
    )
    aws_timeout: float = setting(20.0, "How long one call to AWS may take.", positive_duration)
    aws_calls_per_second: int = setting(
        20,
        "The call budget for each account and service. Throttling lowers it.",
        positive_integer,
        metavar="N",
    )


SETTINGS_CLASSES: tuple[type, ...] = (ManagedSettings, AwsSettings)
