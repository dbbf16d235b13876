"""Awkward generated inputs of any size, in memory and as files in the working directory."""

import math
import pyexpat  # noqa: F401 (before rasterio: see lodmesh/__init__.py)
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import laspy
import nrrd
import numpy as np
import polars
import rasterio
import trimesh
from PIL import Image
from scipy.ndimage import map_coordinates
from surface import knobbly
from terrain import CELL, mountains, raster
from volume import phantom

_SIDE = 2048  # of the ground that scattered points sample


@cache
def _ground(side: int) -> np.ndarray:
    return mountains(max(side, 256))[:side, :side].copy()


def _on_ground(unit: np.ndarray) -> np.ndarray:
    """Points in map coordinates, from (2, n) places in the unit square."""
    cells = unit * (_SIDE - 1)
    heights = map_coordinates(_ground(_SIDE), cells, float, order=1)
    return np.column_stack([cells[0] * CELL + 400_000, cells[1] * CELL + 5_000_000, heights])


def _random(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape)


def points(count: int) -> np.ndarray:
    return _on_ground(_random(2, count))


def tracks(count: int) -> np.ndarray:
    """Forty straight legs of a ship, sounded densely."""
    legs = np.linspace(0, 40, count)
    return _on_ground(np.array([np.interp(legs, range(41), turns) for turns in _random(2, 41)]))


def uneven(count: int) -> np.ndarray:
    """Half of the points lie on a ten-thousandth of the area."""
    radius, turn = _random(2, count)
    return _on_ground(0.5 + radius**6.6 / 2 * np.cos(2 * np.pi * turn - [[0], [np.pi / 2]]))


def ordered(count: int) -> np.ndarray:
    """Sorted along x, and rounded to centimetres."""
    x, y = _random(2, count)
    return _on_ground(np.array([np.sort(x), y])).round(2)


def heights(count: int) -> object:
    return raster(_ground(math.isqrt(count)))


def sea(count: int) -> object:
    """A twentieth is land, and the rest is exactly flat."""
    ground = _ground(math.isqrt(count))
    return raster(np.maximum(ground - np.quantile(ground[::3, ::3], 0.95), 0, dtype=np.float32))


def scan(count: int, bias: float = 0.0) -> np.ndarray:
    directions = np.random.default_rng(0).normal((0, 0, bias), size=(count, 3))
    return knobbly(directions / np.linalg.norm(directions, axis=1, keepdims=True))


def lopsided_scan(count: int) -> np.ndarray:
    """Hundreds of times denser on top than below."""
    return scan(count, bias=2.0)


def ring(count: int) -> trimesh.Trimesh:
    side = math.isqrt(count)
    around, across = np.indices((side, side)).reshape(2, -1) * (2 * np.pi / side)
    radius = 1 + 0.4 * np.cos(across)
    corners = np.column_stack([radius * np.cos(around), radius * np.sin(around), np.sin(across)])
    a = np.arange(side**2).reshape(side, side)
    b, c, d = (np.roll(a, shift, (0, 1)) for shift in ((-1, 0), (-1, -1), (0, -1)))
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    return trimesh.Trimesh(corners + 0.03 * np.sin(9 * corners[:, [1, 2, 0]]), faces, process=False)


def voxels(count: int) -> np.ndarray:
    return phantom(round(count ** (1 / 3)))


def boreholes(count: int) -> np.ndarray:
    """Values along 200 vertical lines."""
    places = np.column_stack([_random(200, 2)[np.arange(count) % 200], _random(count)])
    return np.column_stack([places, np.tanh(8 * np.sin(places @ [5, 3, 7])) + places[:, 0] ** 2])


def photo(count: int) -> np.ndarray:
    ground = _ground(math.isqrt(count))
    channels = np.dstack([ground, ground.T, ground[::-1]]) + 30 * _random(*ground.shape, 3)
    return ((channels - channels.min()) * (255 / np.ptp(channels))).astype(np.uint8)


@lru_cache(maxsize=4)
def made(maker: Callable[[int], object], count: int) -> object:
    return maker(count)


def file(suffix: str, count: int) -> Path:
    path = Path(f"input{count}{suffix}")
    if not path.exists():
        _write(draft := Path(f"draft{suffix}"), count)
        draft.replace(path)
    return path


def _write(path: Path, count: int) -> None:
    match path.suffix:
        case ".laz":
            las = laspy.create(point_format=6, file_version="1.4")
            las.x, las.y, las.z = made(points, count).T
            las.write(path)
        case ".csv":
            table = polars.DataFrame(made(points, count), ["x", "y", "z"], orient="row")
            table.write_csv(path, float_precision=2)
        case ".tif":
            data = made(heights, count).grid.data
            corner = rasterio.Affine(CELL, 0, 400_000, 0, -CELL, 5_100_000)
            with rasterio.open(
                path, "w", "GTiff", *data.shape, 1, "EPSG:32632", corner, "float32"
            ) as to:
                to.write(data, 1)
        case ".npy":
            np.save(path, made(scan, count))
        case ".ply" | ".obj":
            made(ring, count).export(path)
        case ".nrrd":
            nrrd.write(str(path), made(voxels, count), {"encoding": "raw"})
        case ".png":
            Image.fromarray(made(photo, count)).save(path, compress_level=1)
