"""Time to an RMS beside greedy insertion with SciPy, and the time and memory of a large grid."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import ndimage
from scipy.spatial import Delaunay

import lodmesh
from lodmesh.samples import Grid


def main(side: int = 80, vertices: int = 10_000, large: tuple[int, int] = (256, 100_000)) -> None:
    lodmesh.build(as_table(phantom(16)), vertices=100).levels[0].interpolate([1, 1, 1])  # compiles
    # First, because a child process inherits the peak memory of its parent.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds, peak, rms = pool.submit(large_grid, *large).result()
    print(f"{large[0]}-cubed grid to {large[1]:,} vertices: {seconds:.1f} s, RMS {rms:.3g}")
    print(f"peak memory of the process {peak / 1e9:.2f} GB (target 2)\n")

    table = as_table(phantom(side))
    start = time.perf_counter()
    rms = greedy(table, vertices)
    theirs = time.perf_counter() - start
    print(
        f"{len(table):,} samples to RMS {rms:.3g}\n{'':16} vertices  seconds  speed-up (target 10)"
    )
    print(f"{'greedy SciPy':16} {vertices:8,} {theirs:8.2f}")
    for effort in ("fast", "normal", "best"):
        start = time.perf_counter()
        lod = lodmesh.build(table, rms_error=rms, effort=effort)
        ours = time.perf_counter() - start
        print(f"lodmesh {effort:8} {lod.max_vertices:8,} {ours:8.2f} {theirs / ours:9.1f}")


def phantom(side: int) -> np.ndarray:
    """Like a scan: a ball of winding tissues with soft borders, and noise."""
    rng = np.random.default_rng(0)
    blobs = ndimage.zoom(rng.normal(size=(9, 9, 9)).astype(np.float32), side / 9)
    x, y, z = np.ix_(*[np.linspace(-1, 1, side, dtype=np.float32)] * 3)
    body = 1 + np.tanh(30 * (0.8 - x * x - y * y - z * z))
    return body * (300 + 150 * np.tanh(5 * blobs)) + 8 * rng.standard_normal(body.shape, np.float32)


def as_table(grid: np.ndarray) -> np.ndarray:
    return np.column_stack([np.indices(grid.shape).reshape(3, -1).T, grid.ravel()])


def greedy(table: np.ndarray, vertices: int) -> float:
    """The RMS after inserting each cell's worst sample, in batches of a tenth.

    Residuals come from lodmesh, which is quicker than SciPy's search and so favours the peer.
    """
    points, values = table[:, :3], table[:, 3]
    chosen = np.flatnonzero(((points == 0) | (points == points.max(axis=0))).all(axis=1))
    while True:
        mesh = Delaunay(points[chosen])
        level = lodmesh.Mesh("volume", mesh.points, mesh.simplices, values=values[chosen])
        misses = np.abs(level.interpolate(points) - values)
        if len(chosen) >= vertices:
            return float(np.sqrt(np.mean(misses**2)))
        batch = min(vertices - len(chosen), len(chosen) // 10 + 1)
        worst = np.argsort(-misses)[: 30 * batch]
        firsts = np.sort(np.unique(mesh.find_simplex(points[worst]), return_index=True)[1])
        chosen = np.r_[chosen, worst[firsts[:batch]]]


def large_grid(side: int, vertices: int) -> tuple[float, int, float]:
    samples = lodmesh.Samples(grid=Grid(phantom(side), np.eye(3, 4)), kind="volume")
    start = time.perf_counter()
    rms = lodmesh.build(samples, vertices=vertices).levels[0].rms_error
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak * (1 if sys.platform == "darwin" else 1024), rms


if __name__ == "__main__":
    main()
