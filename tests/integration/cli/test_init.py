import subprocess
import sys

import pytest

from trueup.errors import InputError
from trueup.scaffold import write_operator


def test_a_new_operator_passes_its_own_test_and_its_deployment_is_valid(
    tmp_path, control_plane, namespace, start_operator, monkeypatch
):
    subprocess.run([sys.executable, "-m", "trueup", "init", "web-cache"], cwd=tmp_path, check=True)
    folder = tmp_path / "web-cache"
    monkeypatch.syspath_prepend(folder)
    generated = {"__file__": str(folder / "test_web_cache_operator.py")}
    exec((folder / "test_web_cache_operator.py").read_text(), generated)
    generated["test_a_pass_applies_the_greeting"]()
    generated["test_it_writes_the_greeting"](control_plane, namespace, start_operator)
    control_plane.kubectl("apply", "-n", namespace, "--dry-run=server", "-f", str(folder / "deployment.yaml"))


@pytest.mark.parametrize("name", ["../up", "Web", "none", "taken"])
def test_a_bad_name_writes_nothing(tmp_path, name):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "README.md").write_text("mine")
    with pytest.raises(InputError):
        write_operator(name, "example.com", tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]
