"""The README's commands work as they are written, from the checkout and once installed."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.samples import ROOT
from tests.server import Server

IN_CI = bool(os.environ.get("CI"))


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def follow_the_readme(server):
    if not IN_CI and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    script = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    output = run("bash", "-ec", script.replace(":8000", f":{server.port}"), cwd=ROOT)
    assert output.endswith(script.splitlines()[-1].removeprefix("# "))


def test_the_readme_leads_to_a_prediction(tmp_path):
    with Server(tmp_path) as server:
        follow_the_readme(server)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The programs' folder of an empty environment outside the checkout."""
    if not IN_CI:
        pytest.skip("it installs every dependency afresh; set CI=true to run it")
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_once_installed_without_scikit_learn(clean, source, tmp_path):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(clean / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(clean / "pip", "uninstall", "--yes", "fitserve")
    run(clean / "pip", "install", "--constraint", ROOT / "constraints.txt", package)
    assert "scikit-learn" not in run(clean / "pip", "list")
    with Server(tmp_path / "data", program=clean / "fitserve") as server:
        follow_the_readme(server)
