"""The public surface, as one line for each fact, and what counts as breaking it.

At a release, refresh the snapshot with:

    PYTHONPATH=tests .venv/bin/python -m support.surface > tests/cases/released/surface.txt
"""

import ast
import dataclasses
import enum
import functools
import importlib
import importlib.metadata
import inspect
import json
import pkgutil
import re
import sys
import textwrap
import typing
from pathlib import Path

import click
import yaml
from click.testing import CliRunner
from prometheus_client import REGISTRY
from prometheus_client.registry import Collector

import trueup
from trueup import ext, k8s, testing
from trueup.cli.main import trueup as root_command
from trueup.sandbox.aws import SimulatedAws
from trueup.sandbox.control_plane import ControlPlane

KEPT_PATHS = ("sandbox.control_plane", "sandbox.aws", "cli.main", "cli.external_dns", "binaries")
PACKAGE = Path(trueup.__file__).parent
CHART = PACKAGE.parents[1] / "charts" / "trueup"
PROTOCOLS = ("__call__", "__enter__", "__aenter__", "__iter__", "__len__", "__getitem__", "__init_subclass__")


def surface():
    """Each fact's subject, and the words that describe it."""
    parts = {"python": python, "command": commands, "metric": metrics, "chart": chart, "crd": crds}
    return {
        f"{area} {subject}": " ".join(filter(None, words))
        for area, part in parts.items()
        for subject, *words in part()
    }


def render(facts):
    return "".join(
        f"{subject}: {words}".removesuffix(": ") + "\n" for subject, words in sorted(facts.items())
    )


def parse(text):
    return dict(line.partition(": ")[::2] for line in text.splitlines())


def breaks(released, present):
    """What a user of `released` would find broken in `present`."""
    for subject, words in released.items():
        if subject not in present:
            yield f"{subject} is gone"
        elif not _is_compatible(words, present[subject]):
            yield f"{subject} was `{words}` and is `{present[subject]}`"
    for subject, words in present.items():
        parent = re.sub(r"[. ][^. ]+$", "", subject)
        if subject not in released and parent in released and _demands(words):
            yield f"{subject} is new and required"


def _demands(words):
    return {"required", "abstract"} & set(words.partition("(")[0].split())


def _is_compatible(old, new):
    """Words may be added, but a demand may only be dropped."""
    (old_words, _, old_call), (new_words, _, new_call) = old.partition("("), new.partition("(")
    return (
        set(old_words.split()) - _demands(old) <= set(new_words.split())
        and _demands(new) <= _demands(old)
        and ("async" in old_words.split()) == ("async" in new_words.split())
        and (" =" in old_words or " =" not in new_words)  # Any value was allowed, and now only some are.
        and (not old_call or (bool(new_call) and _accepts_same_calls(old_call, new_call)))
    )


def _accepts_same_calls(old_text, new_text):
    old, new = (
        inspect.signature(eval(f"lambda {text[:-1].replace('=', '=0')}: 0")).parameters
        for text in (old_text, new_text)
    )
    for position, was in enumerate(old.values()):
        now = new.get(was.name)
        widened = was.kind if was.kind.name.startswith("VAR_") else was.POSITIONAL_OR_KEYWORD
        if now is None or now.kind not in (was.kind, widened):
            return False
        if was.kind < was.VAR_POSITIONAL and list(new).index(was.name) != position:
            return False
    return _needed(new) <= _needed(old)


def _needed(parameters):
    return {
        p.name for p in parameters.values() if p.default is p.empty and not p.kind.name.startswith("VAR_")
    }


def python():
    for path in KEPT_PATHS:
        yield (importlib.import_module(f"trueup.{path}").__name__,)
    for entry in importlib.metadata.distribution("trueup").entry_points:
        yield f"entry-point {entry.name} in {entry.group}", entry.load() and entry.value
    for module in (trueup, k8s, ext):
        for name in module.__all__:
            yield from _export(f"{module.__name__}.{name}", getattr(module, name))
    for name, value in vars(testing).items():
        if type(value).__name__ == "FixtureFunctionDefinition":
            yield f"trueup.testing.{name}", "fixture"
    yield from _export("trueup.sandbox.control_plane.ControlPlane", ControlPlane)
    yield from _export("trueup.sandbox.aws.SimulatedAws", SimulatedAws)
    for name, method in {"running": trueup.Operator.running, "writes": SimulatedAws.writes}.items():
        (handed,) = typing.get_args(typing.get_type_hints(method)["return"])
        yield from _members(f"result-of-{name}", handed)


def _export(name, value):
    is_ours = getattr(value, "__module__", "").startswith("trueup")
    if not (is_ours and callable(value)) or typing.get_origin(value):
        yield (name,)
    elif isinstance(value, enum.EnumType):
        yield name, *(f"{member.name}={member.value}" for member in value)
    elif inspect.isclass(value):
        bases = [
            base.__name__ for base in value.__mro__[1:] if base.__name__ in (*trueup.__all__, "Exception")
        ]
        # Authors are handed these, and never construct them.
        is_handed = value.__name__ in ("Context", "ControllerContext", "Finder", "LoopContext", "Setup")
        yield name, *bases, "" if is_handed else _signature(value)
        yield from _members(name, value)
    else:
        yield name, _signature(value)


def _members(name, cls):
    names = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    for base in cls.__mro__:
        if base.__module__.startswith("trueup"):
            names |= {*vars(base), *inspect.get_annotations(base), *_assigned_attributes(base)}
    for member in names:
        if not member.startswith("_") or member in PROTOCOLS:
            value = inspect.getattr_static(cls, member, None)
            is_method = inspect.isfunction(value) or isinstance(value, classmethod | staticmethod)
            abstract = "abstract" * getattr(value, "__isabstractmethod__", False)
            yield f"{name}.{member}", abstract, _signature(getattr(cls, member)) if is_method else ""


@functools.cache
def _assigned_attributes(cls):
    methods = [value for value in vars(cls).values() if inspect.isfunction(value)]
    written = [method for method in methods if Path(method.__code__.co_filename).is_relative_to(PACKAGE)]
    return {
        node.attr
        for method in written
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(method))))
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if ast.unparse(node.value) == "self"
    }


def _signature(value):
    """Names, kinds and order. A parameter that has a default ends in `=`."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # An exception with no __init__ of its own.
        return ""
    plain = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else 0) for p in parameters
    ]
    return "async " * inspect.iscoroutinefunction(value) + str(inspect.Signature(plain)).replace("=0", "=")


def commands(group=root_command, path="trueup"):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        yield (f"{path} {name}",)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            # Parsing is what gives an operator's command its flags.
            yield from _parameters(f"{path} {name}", command.make_context(name, [], resilient_parsing=True))
    if group is root_command:
        help = _output("external-dns", "--help")
        for negated, flag, takes_value in re.findall(r"^  --(\[no-\])?([\w-]+)(=?)", help, re.MULTILINE):
            yield f"trueup external-dns --{flag}", negated and f"--no-{flag}", takes_value and "value"


def _parameters(command, context):
    position = 0
    for parameter in context.command.params:
        words = [
            "required" * parameter.required,
            "repeatable" * (parameter.multiple or parameter.nargs == -1),
            parameter.envvar and f"${parameter.envvar}",
            *(f"={choice}" for choice in getattr(parameter.type, "choices", ())),
        ]
        if isinstance(parameter, click.Argument):
            position += 1
            yield f"{command} argument-{position}", *words
        else:
            for flag in parameter.opts:
                yield (
                    f"{command} {flag}",
                    "switch" if parameter.is_flag else "value",
                    *parameter.secondary_opts,
                    *words,
                )


def _output(*arguments):
    return CliRunner().invoke(root_command, arguments, catch_exceptions=False).stdout


def metrics():
    for module in pkgutil.walk_packages(trueup.__path__, "trueup."):
        if not module.name.startswith(("trueup.__main__", "trueup.sandbox")):
            importlib.import_module(module.name)
    custom = [cls() for cls in Collector.__subclasses__() if cls.__module__.startswith("trueup")]
    for collector in custom:
        collector.safety = "safe"  # CoreDNS's metrics are absent until there is a verdict.
    # The registry has no public way to list labels that have no series yet.
    for collector in [*REGISTRY._collector_to_names, *custom]:
        for family in collector.collect():
            if family.name.startswith(("trueup_", "external_dns_")):
                # One word, since another label would split the series that an alert compares.
                labels = ",".join(sorted(getattr(collector, "_labelnames", ())))
                yield family.name + "_total" * (family.type == "counter"), family.type, f"{{{labels}}}"


def chart():
    facts = {path: [] for path in _keys(yaml.safe_load((CHART / "values.yaml").read_text()), "values")}
    schema = json.loads((CHART / "values.schema.json").read_text())
    facts |= {path: words for path, *words in _fields(schema, "values")}
    return [(path, *words) for path, words in facts.items()]


def _keys(values, path):
    yield path
    for key, value in values.items() if isinstance(values, dict) else ():
        yield from _keys(value, f"{path}.{key}")


def crds():
    for manifest in yaml.load_all(_output("crds"), yaml.CSafeLoader):
        if manifest["kind"] == "CustomResourceDefinition":
            spec, names = manifest["spec"], manifest["spec"]["names"]
            for version in (version for version in spec["versions"] if version["served"]):
                kind = f"{spec['group']}/{version['name']} {names['kind']}"
                yield from _fields(version["schema"]["openAPIV3Schema"], kind)
                aliases = [names["plural"], *names.get("shortNames", ()), *names.get("categories", ())]
                yield kind, spec["scope"], *aliases, *(f"/{name}" for name in version.get("subresources", ()))


def _fields(schema, path, *, required=False):
    types = schema.get("type", [])
    choices = [f"={choice}" for choice in schema.get("enum", ())]
    yield path, *([types] if isinstance(types, str) else types), "required" * required, *choices
    for name, field in schema.get("properties", {}).items():
        yield from _fields(field, f"{path}.{name}", required=name in schema.get("required", ()))
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            yield from _fields(schema[keyword], f"{path}[]")


if __name__ == "__main__":
    sys.stdout.write(render(surface()))
