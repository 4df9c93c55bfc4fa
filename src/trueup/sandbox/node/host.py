"""What all the pods of the simulated node share."""

from dataclasses import dataclass
from pathlib import Path

from trueup.sandbox.processes import ProcessGroup

NODE_NAME = "sandbox-node"
NODE_LABELS = {
    "kubernetes.io/hostname": NODE_NAME,
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": "amd64",
    "eks.amazonaws.com/nodegroup": "workers",
}


@dataclass(frozen=True)
class Timing:
    """Seconds. A real node takes tens of seconds, or minutes, for each."""

    busy_check: float = 0.1
    idle_check: float = 0.5
    api_retry: float = 0.5
    first_restart: float = 0.5
    longest_restart: float = 4.0
    scaled_down: float = 0.5
    unready_grace: float = 10.0
    drain: float = 10.0
    start: float = 60.0


@dataclass(frozen=True)
class Host:
    directory: Path
    coredns: Path
    admin_kubeconfig: Path
    upstream: str
    processes: ProcessGroup
    timing: Timing
