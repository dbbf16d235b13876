"""Evaluates any triangle mesh at samples, each sample once."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from lodmesh.arrays import Floats, Ints
from lodmesh.errors import InputError
from lodmesh.goal import Errors
from lodmesh.jit import inline, kernel
from lodmesh.mesh import Mesh
from lodmesh.samples import Samples
from lodmesh.terrain import strips as layout
from lodmesh.terrain.cover import columns_of, cover_of, rows_of, sample_at, shares
from lodmesh.terrain.planar import Point, twice_area
from lodmesh.terrain.strips import Strips
from lodmesh.threads import run_all

Result = TypeVar("Result")

SAMPLES_PER_BAND = 200_000
MOST_BANDS = 64


def errors_of(strips: Strips, vertices: Floats, faces: Ints) -> Errors:
    def sums(start: int, heights: Floats) -> tuple[float, float, float]:
        end = start + len(heights)
        return _sums(heights, strips.z[start:end], strips.weight[start:end])

    squares, mass, peaks = zip(*_by_band(strips, vertices, faces, sums), strict=True)
    return Errors((sum(squares) / sum(mass)) ** 0.5, max(peaks))


def interpolate(mesh: Mesh, positions: ArrayLike) -> Floats:
    xy = np.asarray(positions, float)
    if xy.ndim == 0 or xy.shape[-1] != 2:
        raise InputError(f"positions need two columns, x and y, not the shape {xy.shape}")
    return evaluate(mesh.vertices, mesh.faces, xy.reshape(-1, 2)).reshape(xy.shape[:-1])


def residuals(mesh: Mesh, samples: Samples) -> Floats:
    """The mesh's height above each sample; NaN where it has none."""
    if samples.grid is None or not layout.is_upright(samples.grid):
        return evaluate(mesh.vertices, mesh.faces, samples.points) - samples.points[:, 2]
    strips = layout.of_raster(samples.grid)
    above = strips._replace(z=heights_at(strips, mesh.vertices, mesh.faces) - strips.z)
    return layout.oriented(samples.grid, layout.heights(above))[samples.grid.valid()]


def evaluate(vertices: Floats, faces: Ints, points: Floats) -> Floats:
    """The mesh's height over each point; NaN outside."""
    result = np.full(len(points), np.nan)
    known = np.flatnonzero(np.isfinite(points[:, 0] + points[:, 1]))
    if len(known) and len(faces):
        x, y = points[known, 0], points[known, 1]
        strips, order = layout.of_points(x, y, x, None)
        # Far-away queries must not widen what counts as the mesh's edge.
        strips = strips._replace(slack=layout.slack_within(np.abs(vertices[:, :2]).max()))
        result[known[order[order >= 0]]] = heights_at(strips, vertices, faces)[order >= 0]
    return result


def heights_at(strips: Strips, vertices: Floats, faces: Ints) -> Floats:
    """The mesh's height at each slot of the strips."""
    return np.concatenate(_by_band(strips, vertices, faces, lambda _, heights: heights))


def _by_band(
    strips: Strips, vertices: Floats, faces: Ints, use: Callable[[int, Floats], Result]
) -> list[Result]:
    """`use` of the first index and the mesh's heights, for each of some bands of strips."""
    vertices, faces = (
        np.require(vertices, float, ["C", "W"]),
        np.require(faces, np.int32, ["C", "W"]),
    )
    rows = len(strips.tops)
    count = min(1 + len(strips.z) // SAMPLES_PER_BAND, MOST_BANDS, rows)

    def paint(band: int) -> Result:
        first, last = band * rows // count, (band + 1) * rows // count
        heights = np.full((last - first) * strips.width, np.nan)
        _paint(strips, vertices, faces, first, heights)
        return use(first * strips.width, heights)

    return run_all(paint, range(count))


@kernel
def _paint(strips: Strips, vertices: Floats, faces: Ints, start: int, heights: Floats) -> None:
    """Fill in `heights`, which has a slot for each sample of some strips from `start` on."""
    end = start + len(heights) // strips.width
    bottom, top = strips.bottoms[start] - strips.slack, strips.tops[end - 1] + strips.slack
    for face in range(len(faces)):
        a, b, c = (
            _point(vertices, faces[face, 0]),
            _point(vertices, faces[face, 1]),
            _point(vertices, faces[face, 2]),
        )
        if max(a[1], b[1], c[1]) < bottom or min(a[1], b[1], c[1]) > top:
            continue
        if twice_area(a, b, c) < 0:
            b, c = c, b
        if not twice_area(a, b, c) > 0:
            continue
        cover = cover_of(a, b, c, strips.slack)
        first_row, last_row = rows_of(strips, cover)
        for row in range(max(first_row, start), min(last_row, end)):
            first, last = columns_of(strips, cover, row)
            line = heights[(row - start) * strips.width :]
            for column in range(first, last):
                of_a, of_b, of_c = shares(cover, sample_at(strips, row, column))
                depth = min(of_a, of_b, of_c)
                if depth >= 0 or (depth >= -cover.margin and np.isnan(line[column])):
                    line[column] = a[2] + of_b * (b[2] - a[2]) + of_c * (c[2] - a[2])


@inline
def _point(vertices: Floats, index: int) -> Point:
    return vertices[index, 0], vertices[index, 1], vertices[index, 2]


@kernel
def _sums(heights: Floats, z: Floats, weight: Floats) -> tuple[float, float, float]:
    """The weighted squares, the weights, and the peak; an uncovered sample is infinitely wrong."""
    squares = mass = peak = 0.0
    for index in range(len(z)):
        if np.isfinite(z[index]):
            error = np.inf if np.isnan(heights[index]) else abs(heights[index] - z[index])
            share = weight[index] if len(weight) else 1.0
            squares, mass, peak = squares + share * error * error, mass + share, max(peak, error)
    return squares, mass, peak
