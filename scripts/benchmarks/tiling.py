"""`lodmesh tile` on generated lidar and rasters: memory, scaling, workers and triangles.

An argument below 1 shrinks the inputs by that factor. At 1 they and the scratch files need 8 GB.
"""

import json
import math
import os
import pyexpat  # noqa: F401 (before rasterio: see lodmesh/__init__.py)
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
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

SMALL_JOB = 200_000
CRS, WEST, SOUTH = "EPSG:32632", 200_000, 5_000_000
# The ground repeats, so a larger input is more of the same terrain.
PERIOD = 2048
# The lidar has a point a square metre, on the raster's ground made this many times smaller.
SHRINKING, FILE_POINTS = 15, 2_500_000


class Case(NamedTuple):
    name: str
    write: Callable[[Path, int], None]
    count: int
    tolerance: float
    runs_alone: bool  # on one worker too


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
            time.sleep(0.2)
        seconds, (text, errors) = time.perf_counter() - start, command.communicate()
    assert text and json.loads(text)["goal_met"], errors.decode()
    shutil.rmtree(output)
    return Result(seconds, peak, json.loads(text)["leaf_triangles"])


def measure(case: Case, count: int, scratch: Path) -> None:
    def run(samples: int, workers: int) -> Result:
        if not (folder := scratch / str(samples)).exists():
            folder.mkdir()
            case.write(folder, samples)
            os.sync()  # so that writing the input takes none of a run's time
        return tiled(folder, case.tolerance, workers)

    def shown(samples: int, workers: int) -> Result:
        seconds, memory, triangles = result = run(samples, workers)
        figures = f"{seconds:7.1f} {memory / 1e9:5.2f} {triangles:11,}"
        print(
            f"{samples:11,} {workers:7} {figures} {samples / workers / seconds:10,.0f}", flush=True
        )
        return result

    print(f"\n{case.name}, within {case.tolerance} m; T is samples a worker a second")
    print("    samples workers seconds    GB   triangles          T")
    run(SMALL_JOB, 1)  # compiles
    shown(SMALL_JOB, 2)
    small, large = shown(count // 10, 2), shown(count, 2)
    whole = lodmesh.build(sorted((scratch / str(count // 10)).iterdir()), max_error=case.tolerance)
    targets = [
        ("GB for all processes", large.memory / 1e9, "at most 4"),
        ("time for ten times the input", large.seconds / small.seconds, "at most 12"),
        ("memory for ten times the input", large.memory / small.memory, "at most 1.5"),
        ("triangles over untiled", small.triangles / len(whole.levels[0].faces), "at most 1.15"),
    ]
    if case.runs_alone:
        speed = shown(count, 1).seconds / large.seconds
        targets.append(("speed of two workers over one", speed, "at least 1.7"))
    for label, value, target in targets:
        print(f"{label:31} {value:6.2f}  ({target})", flush=True)


def main(scale: float = 1.0) -> None:
    for case in [
        Case("LAZ files", write_lidar, 100_000_000, 1.5, runs_alone=True),
        Case("One GeoTIFF", write_raster, 20_000**2, 60, runs_alone=False),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            measure(case, round(case.count * scale), Path(scratch))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
