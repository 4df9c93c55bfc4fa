"""Every reader of users' files, as a function from a path to what it read, with a sample for each."""

import asyncio
import json
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from support.paths import ROOT

from trueup.coredns.corefile.parser import parse
from trueup.documents import read_text
from trueup.errors import InputError
from trueup.kube.client.connection import load_connection
from trueup.kube.client.credentials import StoredCredentials
from trueup.operations.coredns.checker import read_contents
from trueup.operations.external_dns.flags import translate
from trueup.operations.plan.manifests import read_input
from trueup.runtime.loading import load_operator

_COREFILE = (ROOT / "tests/cases/corefiles/eks-style-default.Corefile").read_text()
_VALUES = "replicaCount: 2\ncorefile: |\n" + textwrap.indent(_COREFILE, "  ")
_CHANGE = {"after": {"addon_name": "coredns", "configuration_values": _VALUES}}
_PLAN = {"resource_changes": [{"address": "aws_eks_addon.dns", "type": "aws_eks_addon", "change": _CHANGE}]}
_KUBECONFIG = """\
kind: Config
current-context: test
clusters:
  - name: test
    cluster:
      server: https://cluster.invalid
users:
  - name: test
    user:
      token: abc
contexts:
  - name: test
    context:
      cluster: test
      user: test
      namespace: team
"""
_FLAGS = "--provider=aws\n--source=service\n--domain-filter=example.com\n--once\n"
_PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


class Reader(NamedTuple):
    file: str
    sample: str
    read: Callable[[Path], object]


def _manifests(path):
    return [manifest.obj for manifest in read_input([str(path)]).found]


def _words(text):
    return [[token.text for token in use.tokens] for block in parse(text).blocks for use in block.directives]


def _corefiles(path):
    candidates = read_contents(str(path)).candidates
    for candidate in candidates:
        if candidate.obstacle:
            raise InputError(str(candidate.obstacle))
    return [_words(candidate.text) for candidate in candidates]


def _kubeconfig(path):
    connection = load_connection(str(path))
    return connection.server, connection.namespace, asyncio.run(connection.credentials.current()).token


def _token(path):
    return asyncio.run(StoredCredentials(path).current()).token


def _certificate(path):
    return asyncio.run(StoredCredentials(pem=[path]).current()).certificate_and_key.split()


def _operator(path):
    with mock.patch.object(sys, "path", list(sys.path)), mock.patch.object(sys, "dont_write_bytecode", True):
        return load_operator(str(path)).manifests()


READERS = {
    "manifest": Reader("bucket.yaml", (ROOT / "examples/bucket.yaml").read_text(), _manifests),
    "corefile": Reader("Corefile", _COREFILE, _corefiles),
    "rollback": Reader("Corefile", _COREFILE, lambda path: _words(read_text(path))),
    "values": Reader("values.yaml", _VALUES, _corefiles),
    "plan": Reader("plan.json", json.dumps(_PLAN, indent=2) + "\n", _corefiles),
    "kubeconfig": Reader("config.yaml", _KUBECONFIG, _kubeconfig),
    "token": Reader("token", "header.payload.signature\n", _token),
    "certificate": Reader("client.pem", _PEM, _certificate),
    "flags": Reader("flags.txt", _FLAGS, lambda path: translate([f"@{path}"], {})),
    "operator": Reader("widget.py", (ROOT / "examples/widget.py").read_text(), _operator),
}
