"""The package works outside the checkout, from what a user would install."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT, require
from support.installs import dependencies, link_into


def test_the_default_install_has_no_torch_or_cloud_sdk_and_is_pinned():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pinned = {canonicalize_name(Requirement(line).name) for line in lines if line and not line.startswith("#")}
    assert {"torch", "sentence-transformers", "prance", "scipy", "matplotlib"}.isdisjoint(dependencies("specseek"))
    assert not [name for name in dependencies("specseek") if name.startswith(("boto", "aws", "azure", "google"))]
    assert dependencies("specseek").keys() <= pinned


def test_the_default_install_is_under_450_mb():
    """With what a new environment has already. specseek itself is counted from its sources."""
    installed = [*dependencies("specseek", "pip", "setuptools").values()]
    files = [file.locate() for distribution in installed for file in distribution.files]
    files += ROOT.glob("*/specseek/**/*")
    assert sum(file.stat().st_size for file in files if file.is_file()) < 450e6


def test_the_run_script_reinstalls_after_a_return_to_earlier_pins(tmp_path, monkeypatch):
    set_up, installs = runpy.run_path(str(ROOT / "scripts" / "run.py"))["set_up"], []
    set_up.__globals__.update(ROOT=tmp_path, VENV=tmp_path, run=lambda *command: installs.append(command[-1]))
    monkeypatch.setattr(venv, "create", lambda *_, **__: None)
    (tmp_path / "pyproject.toml").touch()

    def installs_for(pins, extras=""):
        (tmp_path / "constraints.txt").write_text(pins)
        installs.clear()
        set_up(extras)
        return list(installs)

    assert [installs_for("a==1"), installs_for("a==1", "dev"), installs_for("a==1")] == [["."], [".[dev]"], []]
    assert [installs_for("a==2"), installs_for("a==1"), installs_for("a==1")] == [["."], ["."], []]


@pytest.mark.skipif(os.name == "nt", reason="it links the dependencies in, which Windows allows only to some users")
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_runs_the_main_job_when_installed(tmp_path, origin):
    require(origin == "wheel" or (shutil.which("git") and (ROOT / ".git").exists()), "needs git and a checkout")
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv" / "bin" / "python"
    site = sysconfig.get_path("purelib", "venv", {"base": tmp_path / "venv"})
    link_into(site, dependencies("specseek"))  # only the declared ones are there

    pip = [sys.executable, "-m", "pip", "-q"]
    source = ROOT if origin == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    subprocess.run([*pip, "--python", python, "install", "--no-deps", *tmp_path.glob("*.whl")], check=True)
    done = subprocess.run(
        [python.with_name("specseek"), "demo", "--json"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["run"]["status"] == "ok"
    assert "/applications/{id}/scale" in done.stdout
