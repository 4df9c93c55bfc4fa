"""Finds the install that a command is about, and lays the command's flags over its published settings.

Whoever may write a ConfigMap can write a report, with any content. So nothing in a report makes it win over
one in another namespace: a forged report can only make a command ask, and the output names its source.
"""

import contextlib
import dataclasses
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trueup import ConfigMap, Settings, TrueupError
from trueup.ext import Client, InputError, Namespace
from trueup.kube.errors import Forbidden
from trueup.runtime.health.published import REPORT_LABEL, PublishedReport, read_report, report_name
from trueup.runtime.leadership.owner_id import install_name
from trueup.runtime.published_settings import as_arguments, flag_of, published_fields, read_settings

AWS_OPERATOR = "trueup"


@dataclass(frozen=True)
class Install:
    namespace: str
    # None if it is damaged, or from a version that this one cannot read.
    report: PublishedReport | None

    def serves(self, namespace: str) -> bool:
        return self.report is None or namespace == self.namespace or self.report.watches(namespace)

    def runs(self, controller: str) -> bool:
        scopes = self.report.health.children if self.report else ()
        return any((each.scope, each.name) == ("controller", controller) for each in scopes)

    def fact(self, name: str) -> str | None:
        return self.report.fact(name) if self.report else None


@dataclass(frozen=True)
class Effective:
    """The settings that a command works with."""

    settings: Mapping[type, Any]
    # Whose they are, as a sentence for the output.
    origin: str
    # It may have published no settings.
    install: Install | None = None
    is_published: bool = False
    # The flags of `trueup run` for what was taken from the install, less defaults.
    arguments: Sequence[str] = ()
    # Known to have no report, as opposed to one that could not be read.
    is_absent: bool = False


def flags_only(settings: Sequence[Any], cause: str, install: Install | None = None) -> Effective:
    origin = f"Settings: only flags and defaults, because {cause}."
    return Effective({type(each): each for each in settings}, origin, install)


async def effective_settings(
    client: Client,
    home: str,
    settings: Sequence[Any],
    given: Collection[str],
    *,
    about: str | None = None,
    operator: str = AWS_OPERATOR,
) -> Effective:
    """`settings` begins with the runtime's. `given` names the fields that a flag or a variable set.

    `about` is the namespace that the command concerns, if it has one.
    """
    runtime: Settings = settings[0]
    named = runtime.operator_namespace
    where = f"the namespace {named}" if named else "this cluster"
    try:
        stored, complete = await _reports(client, home, runtime, operator)
    except TrueupError as error:
        return flags_only(settings, f"the operator's report cannot be read ({error})")
    found = [Install(each.metadata.namespace, read_report(each)) for each in stored]
    found = [each for each in found if each.report is None or each.report.health.name == operator]
    if not found and not complete:
        cause = f"you may not list ConfigMaps in {where}"
        return flags_only(settings, cause + ("" if named else ". Pass --operator-namespace"))
    if not found:
        absent = flags_only(settings, f"no operator has published any in {where}")
        return dataclasses.replace(absent, is_absent=True)
    now = time.time()
    if (install := choose_install(found, about, runtime.owner_id, now)) is None:
        return flags_only(settings, "none of the operators that report publishes any")
    return overlay(install, settings, given, now)


async def _reports(
    client: Client, home: str, runtime: Settings, operator: str
) -> tuple[list[ConfigMap], bool]:
    """The reports, and whether they are all that there are."""
    place = runtime.operator_namespace or home
    with contextlib.suppress(Forbidden):
        return await client.list(ConfigMap, runtime.operator_namespace, labels=REPORT_LABEL), True
    if not runtime.operator_namespace:
        with contextlib.suppress(Forbidden):
            return await client.list(ConfigMap, place, labels=REPORT_LABEL), False
    # The operator's own account may get its report, but not list.
    with contextlib.suppress(Forbidden):
        system = None if runtime.owner_id else await client.get(Namespace, "kube-system")
        name = install_name(operator, runtime.owner_id or (system.metadata.uid if system else ""))
        if own := await client.get(ConfigMap, report_name(name), place):
            return [own], False
    return [], False


def choose_install(
    found: Sequence[Install], about: str | None, owner_id: str | None, now: float
) -> Install | None:
    """None if there are several and none has settings. Otherwise several are an error."""
    left = [each for each in found if about and each.serves(about)] or list(found)
    places = sorted({each.namespace for each in left})
    if len(places) == 1:
        # These have the same writers. A changed owner id leaves an old report behind.
        left = [each for each in left if each.report and each.report.owner_id == owner_id] or left
        left = [each for each in left if each.report and not each.report.is_stale(now)] or left
    if len(left) == 1:
        return left[0]
    if not any(each.report and each.report.settings for each in left):
        return None
    if len(places) > 1:
        raise InputError(
            f"operators report from the namespaces {', '.join(places)}. Anyone who may write a ConfigMap can "
            "publish a report, so none is preferred: name the operator's with --operator-namespace"
        )
    owners = ", ".join(sorted(repr(each.report.owner_id) for each in left if each.report))
    raise InputError(f"several operators report from {places[0]}. Choose with --owner-id, from {owners}")


def overlay(install: Install, settings: Sequence[Any], given: Collection[str], now: float) -> Effective:
    report, whose = install.report, f"the operator in {install.namespace}"
    is_named = bool(settings[0].operator_namespace)
    settings = [dataclasses.replace(settings[0], operator_namespace=install.namespace), *settings[1:]]
    if report is None:
        return flags_only(settings, f"the report of {whose} cannot be read", install)
    if report.settings is None:
        return flags_only(settings, f"{whose} is too old to publish any. Give its flags", install)
    merged, overridden, arguments = {}, list[str](), list[str]()
    for own in settings:
        try:
            theirs = read_settings(type(own), report.settings)
        except ValueError as error:
            return flags_only(settings, f"those of {whose} cannot be used ({error})", install)
        for field in (each for each in published_fields(type(own)) if each.name in theirs):
            if field.name not in given:
                value = theirs[field.name]
                arguments += as_arguments(field, value) if value != field.default else []
            elif theirs.pop(field.name) != getattr(own, field.name):
                overridden.append(flag_of(field))
        merged[type(own)] = dataclasses.replace(own, **theirs)
    origin = f"Settings: those of {whose}"
    if overridden:
        origin += f", but for your {', '.join(overridden)}"
    if report.is_stale(now):
        origin += f". It has not reported since {report.published_at}, so they may be out of date"
    if not is_named:
        origin += ". That namespace was searched for; pin it with --operator-namespace"
    return Effective(merged, f"{origin}.", install, True, arguments)
