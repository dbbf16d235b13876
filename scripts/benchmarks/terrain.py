"""Terrain beside Delatin and Triangle with meshoptimizer; then memory and start-up."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import meshoptimizer
import numpy as np
import pydelatin
import triangle
from _timing import timed
from matplotlib.cbook import get_sample_data

import lodmesh
from lodmesh.samples import Grid, Samples

CELL = 30.0
MEMORY_PROBE = """
import sys, numpy as np, lodmesh
from lodmesh.samples import Grid, Samples
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
def build(array, **goal):
    grid = Samples(grid=Grid(array, np.array([[0, 30.0, 0], [30.0, 0, 0]])))
    return lodmesh.build(array if array.shape[1] == 3 else grid, kind="terrain", **goal).levels[0]
build(np.random.default_rng(0).random((500, 3)), vertices=50).max_error
before = peak()
build(np.load(sys.argv[1]), vertices=50_000).max_error
print(peak() - before)
"""


def mountains(side: int) -> np.ndarray:
    """Ridged noise: sharp crests and smooth valleys."""
    wavenumber = np.hypot(*np.meshgrid(np.fft.rfftfreq(side), np.fft.fftfreq(side))) * side + 5
    phases = np.exp(2j * np.pi * np.random.default_rng(7).random(wavenumber.shape))
    noise = np.fft.irfft2(phases * wavenumber**-2.4, (side, side))
    return (1500 - 400 * np.abs(noise / noise.std())).astype(np.float32)


def raster(heights: np.ndarray) -> Samples:
    top = (len(heights) - 1) * CELL
    return Samples(grid=Grid(heights, np.array([[0, CELL, 0], [-CELL, 0, top]])))


def scattered(heights: np.ndarray, count: int) -> np.ndarray:
    from scipy.ndimage import map_coordinates

    cells = np.random.default_rng(1).random((2, count)) * (len(heights) - 1)
    return np.column_stack([*cells * CELL, map_coordinates(heights, cells, float, order=1)])


def delatin(samples: Samples, triangles: int) -> tuple[np.ndarray, np.ndarray]:
    tin = pydelatin.Delatin(samples.grid.data, max_error=0, max_triangles=triangles)
    return tin.vertices * [CELL, CELL, 1.0], tin.triangles


def simplified_delaunay(points: np.ndarray, triangles: int) -> tuple[np.ndarray, np.ndarray]:
    faces = triangle.delaunay(points[:, :2]).ravel()
    kept = np.empty(len(faces), np.uint32)
    count = meshoptimizer.simplify(
        kept, faces, points, target_index_count=3 * triangles, target_error=1.0
    )
    return points, kept[:count].reshape(-1, 3)


def finest(source: object, **options: object) -> lodmesh.Mesh:
    mesh = lodmesh.build(source, kind="terrain", outline="convex", **options).levels[0]
    assert mesh.errors
    return mesh


def race(name: str, source: object, peer: Callable, triangles: int) -> None:
    theirs, their_time = timed(partial(peer, source, triangles))
    errors = lodmesh.compare(theirs, source, kind="terrain")
    print(f"{name}: {peer.__name__} makes {len(theirs[1]):,} triangles in {their_time:.3f} s")
    goals = [("rms_error", errors.rms_error, effort) for effort in ("fast", "normal", "best")]
    if peer is delatin:
        goals.append(("max_error", errors.max_error, "normal"))
    for goal, value, effort in goals:
        work = partial(finest, source, effort=effort, **{goal: value})
        mesh, seconds = timed(work, 1 if effort == "best" else 3)
        share = len(mesh.faces) / len(theirs[1])
        shares = f"{share:.2f} of the triangles, {seconds / their_time:.2f} of the time"
        print(f"  equal {goal}, effort {effort:<7}{shares}", flush=True)


def extraction(source: object) -> None:
    lod, building = timed(partial(lodmesh.build, source, vertices=50_000), 1)
    seconds = timed(partial(lod.at, vertices=49_000))[1]
    print(f"a level of 49,000 vertices: {seconds * 1000:.0f} ms; building it: {building:.2f} s")


def memory(name: str, array: np.ndarray, count: int, folder: Path) -> None:
    np.save(folder / "input.npy", array)
    used = int(subprocess.check_output([sys.executable, "-c", MEMORY_PROBE, folder / "input.npy"]))
    print(f"peak memory, {count:,} {name}s, input included: {used / count:.1f} bytes a {name}")


def start_up(folder: Path) -> None:
    np.savetxt(folder / "small.xyz", scattered(mountains(1024)[:64, :64], 1000))
    settings = os.environ | {
        "NUMBA_CACHE_DIR": str(folder / "cache"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    command = [sys.executable, "-m", "lodmesh", "build", "small.xyz"]
    run = partial(
        subprocess.run, command, cwd=folder, env=settings, check=True, capture_output=True
    )
    print(
        f"lodmesh build, 1,000 points: first {timed(run, 1)[1]:.1f} s, then {timed(run)[1]:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=3200, help="of the largest raster")
    large = mountains(parser.parse_args().side)
    model = get_sample_data("jacksboro_fault_dem.npz")["elevation"].astype(np.float32)
    race("Jacksboro raster", raster(model), delatin, 20_000)
    race(f"raster of {large.size:,}", raster(large), delatin, 100_000)
    for heights, count in ((mountains(512), 100_000), (large, large.size // 5)):
        race(f"{count:,} points", scattered(heights, count), simplified_delaunay, count // 15)
    extraction(raster(large))
    with tempfile.TemporaryDirectory() as folder:
        memory("cell", large, large.size, Path(folder))
        memory("point", scattered(large, large.size), large.size, Path(folder))
        start_up(Path(folder))


if __name__ == "__main__":
    main()
