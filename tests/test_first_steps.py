"""The manual's commands work as they are written, from the checkout and once installed."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from app.settings import Settings
from docs import reference
from tests.samples import ROOT, real_file
from tests.server import FITSERVE, Server, environment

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


def test_the_tutorial_runs_as_it_is_written(tmp_path):
    shutil.copy(real_file("titanic_train.csv"), tmp_path)
    script = "".join(
        re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    )
    with Server(tmp_path / "data") as server:
        variables = environment(url=server.base_url) | {
            "PATH": f"{FITSERVE.parent}:{os.environ['PATH']}"
        }
        script = script.replace(":8000", f":{server.port}")
        output = run("bash", "-ec", script, cwd=tmp_path, env=variables, stderr=subprocess.STDOUT)
    assert output.endswith(script.splitlines()[-1].removeprefix("# "))
    assert re.search("Warning.*PassengerId.* id", output)
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 892


def test_the_librarys_example_runs(tmp_path):
    (script, *_) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL
    )
    assert run(sys.executable, "-c", script, cwd=tmp_path).endswith("['high']\n")


def test_the_docs_hold_the_reference_and_every_setting_and_their_links_lead_somewhere():
    assert (ROOT / "docs/reference.md").read_text() == reference.page(), "run `make generated`"
    for name in Settings.model_fields:
        assert f"`{name.upper()}`" in (ROOT / "docs/running.md").read_text()
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            heads = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            assert anchor in [
                "",
                *(re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in heads),
            ], (page, anchor)


def test_it_works_once_installed_without_scikit_learn(tmp_path):
    if not IN_CI:
        pytest.skip("it installs every dependency afresh; set CI=true to run it")
    run(sys.executable, "-m", "venv", tmp_path / "environment")
    pip, program = (tmp_path / "environment/bin" / name for name in ("pip", "fitserve"))

    def installed_files(package):
        run(pip, "uninstall", "--yes", "fitserve")
        run(pip, "install", "--constraint", ROOT / "constraints.txt", package)
        return set(
            re.findall(r"^  ((?:app|core)/.*(?<!pyc))$", run(pip, "show", "-f", "fitserve"), re.M)
        )

    run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    from_git = installed_files(f"git+{ROOT.as_uri()}")
    assert "core/__init__.py" in from_git == installed_files(*tmp_path.glob("*.whl"))
    assert "scikit-learn" not in run(pip, "list")
    with Server(tmp_path / "data", program=program) as server:
        assert all(server.get(f"/console/{own}").is_success for own in ("main.js", "plotly.min.js"))
        follow_the_readme(server)
