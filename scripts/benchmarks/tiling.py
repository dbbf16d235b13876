"""`lodmesh tile` on generated lidar and rasters: memory, scaling, workers and triangles.

An argument below 1 shrinks the inputs by that factor. At 1 they and the scratch files need 8 GB.
"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np
import psutil
import pyproj
import rasterio
from rasterio.windows import Window
from scipy.ndimage import map_coordinates
from terrain import CELL, mountains

import lodmesh

POINTS, CELLS = 100_000_000, 20_000**2
CRS, WEST, SOUTH = "EPSG:32632", 200_000, 5_000_000
# The ground repeats, so a larger input is more of the same terrain.
PERIOD = 2048
# The lidar has a point a square metre, on the raster's ground made this many times smaller.
SHRINKING, FILE_POINTS = 15, 2_500_000


class Result(NamedTuple):
    seconds: float
    memory: int  # the peak of all the processes' resident bytes, summed
    triangles: int


@cache
def ground() -> np.ndarray:
    return mountains(PERIOD)


def write_lidar(folder: Path, count: int) -> None:
    """A square survey, in files that are squares too, each flown in lines."""
    across = math.ceil(math.sqrt(count / FILE_POINTS))
    side = math.ceil(math.sqrt(count) / across)
    for place in np.ndindex(across, across):
        plan = np.indices((side, side)).reshape(2, -1) + side * np.array(place)[:, None]
        plan = plan + np.random.default_rng(place).random(plan.shape)
        heights = map_coordinates(ground(), plan * (SHRINKING / CELL), order=1, mode="grid-wrap")
        header = laspy.LasHeader(point_format=6, version="1.4")
        header.add_crs(pyproj.CRS(CRS))
        las = laspy.LasData(header)
        las.x, las.y, las.z = plan[0] + WEST, plan[1] + SOUTH, heights / SHRINKING
        las.classification[:] = 2
        las.write(folder / "{}_{}.laz".format(*place))


def write_raster(folder: Path, count: int) -> None:
    side = math.isqrt(count)
    corner = rasterio.Affine(CELL, 0, WEST, 0, -CELL, SOUTH + side * CELL)
    layout = side, side, 1, CRS, corner, "float32"
    with rasterio.open(folder / "heights.tif", "w", "GTiff", *layout, tiled=True) as raster:
        for row, column in np.ndindex(*[math.ceil(side / PERIOD)] * 2):
            block = ground()[: side - row * PERIOD, : side - column * PERIOD]
            raster.write(block, 1, Window(column * PERIOD, row * PERIOD, *block.shape[::-1]))


def tiled(folder: Path, tolerance: float, workers: int) -> Result:
    output = folder.with_name("tiles")
    options = f"tile --json --max-error {tolerance} --workers {workers}".split()
    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        [sys.executable, "-m", "lodmesh", *options, folder, "-o", output],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as command:
        while command.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.1)
        seconds, (text, errors) = time.perf_counter() - start, command.communicate()
    assert text and json.loads(text)["goal_met"], errors.decode()
    shutil.rmtree(output)
    return Result(seconds, peak, json.loads(text)["leaf_triangles"])


def measure(name: str, write: object, count: int, tolerance: float, scratch: Path) -> None:
    def run(samples: int, workers: int, is_shown: bool = True) -> Result:
        if not (folder := scratch / str(samples)).exists():
            folder.mkdir()
            write(folder, samples)
        result = tiled(folder, tolerance, workers)
        if is_shown:
            print(
                f"{samples:13,} {workers:7} {result.seconds:7.1f} {result.memory / 1e9:5.2f}"
                f" {result.triangles:11,} {samples / workers / result.seconds:17,.0f}",
                flush=True,
            )
        return result

    print(f"\n{name}, within {tolerance} m")
    print("      samples workers seconds    GB   triangles  a worker's second")
    run(200_000, 2, is_shown=False)  # compiles
    run(200_000, 2)
    small, large, alone = run(count // 10, 2), run(count, 2), run(count, 1)
    whole = lodmesh.build(sorted((scratch / str(count // 10)).iterdir()), max_error=tolerance)
    for label, value, target in [
        ("GB for all processes", large.memory / 1e9, "at most 4"),
        ("time for ten times the input", large.seconds / small.seconds, "at most 12"),
        ("memory for ten times the input", large.memory / small.memory, "at most 1.5"),
        ("speed of two workers over one", alone.seconds / large.seconds, "at least 1.7"),
        ("triangles over untiled", small.triangles / len(whole.levels[0].faces), "at most 1.15"),
    ]:
        print(f"{label:31} {value:6.2f}  ({target})", flush=True)


def main(scale: float = 1.0) -> None:
    for name, write, count, tolerance in [
        ("LAZ files", write_lidar, POINTS, 0.5),
        ("One GeoTIFF", write_raster, CELLS, 15),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            measure(name, write, round(count * scale), tolerance, Path(scratch))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
