"""What the doctor's checks are given, and what they return."""

import shlex
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from trueup import Model, Settings, TrueupError
from trueup.ext import Client
from trueup.kube.errors import Forbidden
from trueup.operations.connection.install import Install


@dataclass(frozen=True)
class Target:
    """The install that is checked. `client` is None if the cluster cannot be reached."""

    client: Client | None
    home: str
    controllers: Sequence[str]
    settings: Mapping[type, Any]
    install: Install | None = None
    # `home` comes only from a report, which a tenant may have written.
    is_home_hearsay: bool = False
    # Every report could be read, and none is an operator's.
    has_no_operator: bool = False

    @property
    def kubectl(self) -> str:
        return shlex.join(["kubectl", *self.cluster_arguments])

    @property
    def cluster_arguments(self) -> list[str]:
        settings = self.settings[Settings]
        chosen = (("--kubeconfig", settings.kubeconfig), ("--context", settings.context))
        return [word for flag, value in chosen if value for word in (flag, value)]

    def needs_grant(self, name: str, detail: str, fix: str, command: str) -> "DoctorCheck":
        """A problem whose command gives rights to a service account in `home`."""
        if self.is_home_hearsay:
            fix = f"The fix grants rights in {self.home}. To see it, confirm that with --operator-namespace."
            return problem(name, detail, fix)
        return problem(
            name, detail, f"{fix} Whoever can run a pod in {self.home} gains these rights:", command
        )


class DoctorCheck(Model):
    name: str
    # Unchecked: whoever asks may not look. That is no fault of the install.
    result: Literal["ok", "problem", "unchecked"]
    detail: str
    fix: str | None = None
    command: str | None = None
    # Unchecked because it does not apply, or because nobody could check it.
    optional: bool = False

    @property
    def leaves_doubt(self) -> bool:
        return self.result == "unchecked" and not self.optional


def passed(name: str, detail: str) -> DoctorCheck:
    return DoctorCheck(name=name, result="ok", detail=detail)


def problem(name: str, detail: str, fix: str, command: str | None = None) -> DoctorCheck:
    return DoctorCheck(name=name, result="problem", detail=detail, fix=fix, command=command)


def unchecked(name: str, detail: str, fix: str, *, optional: bool = False) -> DoctorCheck:
    return DoctorCheck(name=name, result="unchecked", detail=detail, fix=fix, optional=optional)


async def contained(name: str, checks: Awaitable[Sequence[DoctorCheck]]) -> Sequence[DoctorCheck]:
    """Turns a failure to look into a result, so that it hides no other check."""
    try:
        return await checks
    except Forbidden:
        return [unchecked(name, "you may not read this", "Run trueup doctor as a cluster administrator.")]
    except TrueupError as error:
        return [problem(name, str(error), "Deal with that error, then run trueup doctor again.")]
