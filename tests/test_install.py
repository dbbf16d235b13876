"""What a user gets from the package, as opposed to the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from click.testing import CliRunner

import lodmesh
from lodmesh.cli import main
from lodmesh.extras import EXTRAS, missing_extra

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from ((getattr(node, "module", alias.name), alias.name) for alias in node.names)


def test_type_checkers_see_the_names_that_load_lazily():
    assert (ROOT / "lodmesh/py.typed").exists()
    static = {
        name: module
        for module, name in imports(ROOT / "lodmesh/__init__.py")
        if "lodmesh" in module
    }
    assert sorted(static) == sorted(lodmesh.__all__)
    for name, module in static.items():
        assert getattr(lodmesh, name) is getattr(sys.modules[module], name)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "lodmesh", "--help"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "lodmesh.cli" in loaded
    assert re.findall(r"\b(?:numpy|numba|dask)$", loaded, re.M) == []


def test_the_dependencies_are_those_that_are_imported():
    requirements = [*PROJECT["dependencies"], *(requirement for _, requirement in EXTRAS.values())]
    declared = {word for line in requirements for word in re.findall(r"[a-z][\w-]+", line)}
    modules = {m.split(".")[0] for path in ROOT.glob("lodmesh/**/*.py") for m, _ in imports(path)}
    homes = packages_distributions()
    outside = modules - sys.stdlib_module_names - {"lodmesh"}
    used = {homes.get(module, [module])[0].lower().replace("_", "-") for module in outside}
    assert used - {"llvmlite", "vtk"} <= declared  # numba and pyvista choose those two's versions
    assert declared - {"dask", "distributed", "lazrs"} <= used


@pytest.mark.parametrize("extra", EXTRAS)
def test_a_missing_extra_names_its_requirement(extra, monkeypatch):
    (requirement,) = PROJECT["optional-dependencies"][extra]
    monkeypatch.setitem(sys.modules, EXTRAS[extra][0], None)
    assert missing_extra(extra, "x") == f'x needs the {extra} extra: pip install "{requirement}"'


@pytest.mark.parametrize(
    ("extra", "command", "output"), [("usd", "build", "a.usdc"), ("tile", "tile", "tiles")]
)
def test_a_command_says_which_extra_it_lacks(extra, command, output, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, EXTRAS[extra][0], None)
    arguments = [str(ROOT / "datasets/hills.tif"), "--max-error", "1", "-o", str(tmp_path / output)]
    result = CliRunner().invoke(main, [command, *arguments])
    assert result.exit_code == 2
    assert f'pip install "{EXTRAS[extra][1]}"' in result.stderr
    assert list(tmp_path.iterdir()) == []


KERNEL = """
import numpy as np
from lodmesh.baking import images
print(*images.nearest_known(np.array([[False, True]]))[0], len(images._flood.stats.cache_hits))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache folder is set as on Linux")
@pytest.mark.parametrize("has_home", [True, False])
def test_a_read_only_install_caches_at_home_or_runs_without(has_home, tmp_path):
    """A file in a folder's place is what even root cannot write into."""
    package, home = tmp_path / "lodmesh", tmp_path / "home"
    shutil.copytree(ROOT / "lodmesh", package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "baking/__pycache__").touch()
    home.mkdir() if has_home else home.touch()
    settings = os.environ | {"XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-c", KERNEL]
    runs = [subprocess.check_output(command, cwd=tmp_path, env=settings, text=True) for _ in "12"]
    assert runs == ["1 1 0\n", f"1 1 {has_home:d}\n"]
