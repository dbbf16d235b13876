"""The installed program, in processes of its own. `.ci/run` also runs this on Python 3.15."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import stand_ins
import trimesh
from PIL import Image

PROGRAM = Path(sysconfig.get_path("scripts"), "lodmesh")
# Makes every Python as strict as one whose own libexpat is newer than the system's.
EXPAT_FIRST = """
import sys

class Guard:
    def find_spec(name, *_):
        if name == "rasterio" and "pyexpat" not in sys.modules:
            raise ImportError("rasterio came before pyexpat")

sys.meta_path.insert(0, Guard)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("guard").mkdir()
    Path("guard/sitecustomize.py").write_text(EXPAT_FIRST)
    settings = os.environ | {"PYTHONPATH": str(tmp_path / "guard")}

    def call(*words, status=0):
        done = subprocess.run(words, env=settings, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return call


@pytest.mark.parametrize("suffix", [".laz", ".tif", ".ply", ".glb"])
def test_build_leaves_a_chain_with_the_shape_of_its_input(run, suffix):
    stand_ins.write(Path(f"a{suffix}"))
    run(PROGRAM, "build", f"a{suffix}", "--triangles", "400,100")
    for number, most in enumerate((400, 100)):
        mesh = trimesh.load_mesh(f"a_lod/a_LOD{number}.glb")
        assert 0.9 * most <= len(mesh.faces) <= most
        if suffix in (".laz", ".tif"):
            assert np.allclose(mesh.extents, [200, 12, 200], rtol=0.1)
        else:
            assert np.allclose(np.linalg.norm(mesh.vertices, axis=1), 1, atol=0.1)
    assert np.ptp(Image.open("a_lod/a_preview.png").convert("L")) > 100


def test_tile_reads_a_raster_on_its_workers(run):
    stand_ins.write(Path("a.tif"))
    done = run(PROGRAM, "tile", "a.tif", "--max-error", "0.5", "-o", "tiles", "--json")
    assert json.loads(done.stdout)["samples"] == 40 * 40


@pytest.mark.skipif(sys.version_info.minor != 15, reason="Python 3.14 has every library")
@pytest.mark.parametrize(
    ("library", "files"), [("pye57", ["a.e57"]), ("usd-core", ["a.ply", "-o", "a.usdc"])]
)
def test_a_format_without_a_build_says_to_use_python_3_14(run, library, files):
    Path(files[0]).write_text("not reached")
    (line,) = run(PROGRAM, "build", *files, status=2).stderr.splitlines()
    assert line.endswith(f"{library}, which has no build for Python 3.15: use Python 3.14")


def test_importing_lodmesh_makes_rasterio_safe_to_import(run):
    assert "before pyexpat" in run(sys.executable, "-c", "import rasterio", status=1).stderr
    run(sys.executable, "-c", "import lodmesh, rasterio")
