#!/bin/sh
# Usage: create-venv.sh PYTHON DIR. Leaves a virtual environment with pip in DIR. Needs no root.
set -eu
python=$1
venv=$2

fail() {
    echo "error: $*" >&2
    exit 1
}

# Debian and Ubuntu ship python3 without ensurepip. Their own pip wheel, verified by apt, takes its place.
pip_from_apt() {
    command -v apt-get >/dev/null || return 1
    echo "$python has no ensurepip; taking pip from the python3-pip-whl package, without installing it"
    scratch=$(mktemp -d) || return 1
    trap 'rm -rf "$scratch"' EXIT
    mkdir -p "$scratch/lists/partial"
    set -- -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o "APT::Sandbox::User=$(id -un)"
    # The download decides: update also fails for an unrelated source, or for a hook that needs root.
    apt-get "$@" update >/dev/null 2>&1 || true
    (cd "$scratch" && apt-get "$@" download python3-pip-whl && dpkg-deb -x ./*.deb .) || return 1
    wheel=$(echo "$scratch"/usr/share/python-wheels/pip-*.whl)
    "$venv/bin/python" "$wheel/pip" install --quiet --no-index "$wheel"
}

if "$venv/bin/python" -c 'import pip' 2>/dev/null; then
    exit 0
fi
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    fail "trueup needs Python 3.11 or newer, which $python is not. Choose one with: make PYTHON=python3.12"
"$python" -m venv --without-pip "$venv"
"$venv/bin/python" -m ensurepip --default-pip >/dev/null 2>&1 || pip_from_apt ||
    fail "$python has no ensurepip. Install your system's package for it (python3-venv on Debian and Ubuntu)."
