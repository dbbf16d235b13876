"""scripts/run.py: which Python it takes, and what it does to .venv."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in Pythons are shell scripts")

SCRIPT = Path(__file__).parents[1] / "scripts/run.py"
MINOR = sys.version_info.minor
OTHER = "echo another installation"


def program(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


@pytest.fixture
def pinned_to(tmp_path, monkeypatch):
    """The script, in a project of its own, with only that project's bin/ on the path."""

    def load(minor):
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        (tmp_path / ".python-version").write_text(f"3.{minor}\n")
        (tmp_path / "scripts").mkdir()
        spec = importlib.util.spec_from_file_location(
            "run", shutil.copy(SCRIPT, tmp_path / "scripts")
        )
        spec.loader.exec_module(run := importlib.util.module_from_spec(spec))
        return run

    return load


@pytest.mark.parametrize("minor", [MINOR - 1, MINOR + 1])
def test_the_pinned_python_is_taken_over_a_newer_or_an_older_one(pinned_to, tmp_path, minor):
    program(tmp_path / f"bin/python3.{minor}", OTHER)
    assert pinned_to(minor).chosen_python() == [f"python3.{minor}"]


def test_a_newer_python_serves_where_the_pinned_one_does_not_run(pinned_to, tmp_path):
    program(tmp_path / f"bin/python3.{MINOR - 1}", "exit 127")  # as a pyenv shim may
    assert pinned_to(MINOR - 1).chosen_python() == [sys.executable]


def test_too_old_a_python_gets_one_line_and_no_environment(pinned_to, tmp_path):
    command = [sys.executable, pinned_to(MINOR + 1).__file__, "demo"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"Install Python 3.{MINOR + 1}: lodmesh cannot run on 3.{MINOR}.\n"
    assert not (tmp_path / ".venv").exists()


def test_an_environment_is_kept_until_it_is_another_pythons(pinned_to):
    run = pinned_to(MINOR)
    run.make_venv([sys.executable])
    (installed := run.VENV / "installed").touch()
    run.make_venv([sys.executable])
    assert installed.exists()

    program(Path(run.PYTHON), OTHER)
    run.make_venv([sys.executable])
    assert not installed.exists()
    asked = "import pip, sys; print(sys.version, end='')"
    assert subprocess.check_output([run.PYTHON, "-c", asked], text=True) == sys.version


def test_a_linked_environment_is_unlinked_and_not_emptied(pinned_to, tmp_path):
    run = pinned_to(MINOR)
    program(tmp_path / "elsewhere/bin/python", OTHER)
    run.VENV.symlink_to(tmp_path / "elsewhere")
    run.make_venv([sys.executable])
    assert OTHER in (tmp_path / "elsewhere/bin/python").read_text()
    assert (run.VENV / "pyvenv.cfg").exists() and not run.VENV.is_symlink()
