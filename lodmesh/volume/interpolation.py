"""The piecewise-linear value of any tetrahedral mesh, at points or at the voxels of a grid.

Cells are scanned over a lattice, column by column. Its nodes are the voxels themselves, or the
centres of buckets into which the points are sorted. So no neighbour relation is needed, and a
mesh may have holes, or cells of either orientation.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lodmesh import threads
from lodmesh.arrays import Floats, Ints, Longs
from lodmesh.errors import InputError
from lodmesh.geometry.exact import Point
from lodmesh.geometry.vectors import dot
from lodmesh.goal import Errors
from lodmesh.jit import inline, kernel, routine
from lodmesh.mesh import Mesh
from lodmesh.samples import Grid, Samples
from lodmesh.volume.grouping import group
from lodmesh.volume.shapes import (
    Corners,
    Limits,
    Plane,
    Planes,
    blend,
    corners,
    soundness,
    weight_planes,
    weights_at,
    wide,
)

# A point this share of the mesh's size outside still counts, as float32 files need.
_SLACK = 2e-7
_FLAT = 1e-3  # a cell's least height, as a share of the slack
# As barycentric weights: what rounding can do, and how far a thin cell may be extrapolated.
_ROUNDING = 1e-11
_MOST_OUTSIDE = 1e-2
_POINTS_PER_BUCKET = 2
_POINTS_PER_TASK = 1 << 20
_LEAST_TASKS = 4


class _Targets(NamedTuple):
    """Where values are wanted, in the lattice's coordinates. Voxels have no `points`."""

    shape: tuple[int, int, int]
    points: Floats  # by bucket
    starts: Ints  # of each bucket
    slack: float
    values: Floats


def interpolate(mesh: Mesh, positions: ArrayLike) -> Floats:
    """The mesh's value at each (x, y, z); NaN outside."""
    positions = np.asarray(positions, float)
    if positions.shape[-1:] != (3,):
        raise InputError(f"a volume interpolates at (x, y, z) rows, not shape {positions.shape}")
    low, size = mesh.vertices.min(axis=0), np.ptp(mesh.vertices, axis=0)
    local = positions.reshape(-1, 3) - low
    near = np.flatnonzero((np.abs(local - size / 2) <= size * (0.5 + _SLACK)).all(axis=1))
    values = np.full(len(local), np.nan)
    if len(near) and size.all():
        side = max(1, int((max(len(near), len(mesh.cells)) / _POINTS_PER_BUCKET) ** (1 / 3)))
        local = local.take(near, axis=0) * (side / size) - 0.5
        buckets = np.clip(np.rint(local), 0, side - 1) @ [side * side, side, 1.0]
        starts, order = group(buckets.astype(np.int32), side**3)
        targets = _Targets(
            (side, side, side), local.take(order, axis=0), starts, _SLACK * side, values[near]
        )
        values[near[order]] = _scan(mesh, (mesh.vertices - low) * (side / size) - 0.5, targets)
    return values.reshape(positions.shape[:-1])


def residuals(mesh: Mesh, samples: Samples) -> Floats:
    """The mesh's value minus each sample's; NaN where no cell covers the sample."""
    if samples.grid is not None and samples.grid.data.ndim == 3:
        differences = _at_voxels(mesh, samples.grid)
        differences -= samples.grid.data
        valid = samples.grid.valid()
        return differences.reshape(-1) if valid.all() else differences[valid]
    if samples.values is None:
        raise InputError("these samples have no values to compare a volume with; try --value")
    return interpolate(mesh, samples.points) - samples.values


def errors_of(differences: Floats, weights: Floats | None) -> Errors:
    largest = float(max(differences.max(), -differences.min()))
    squares = differences / (largest or 1.0)
    squares *= squares
    return Errors(largest * math.sqrt(np.average(squares, weights=weights)), largest)


def _at_voxels(mesh: Mesh, grid: Grid) -> Floats:
    vertices = (mesh.vertices - grid.affine[:, 3]) @ np.linalg.inv(grid.affine[:, :3]).T
    shape = grid.data.shape
    values = np.full(grid.data.size, np.nan)
    targets = _Targets(shape, np.empty((0, 3)), np.empty(0, np.int32), _SLACK * max(shape), values)
    return _scan(mesh, vertices, targets).reshape(shape)


def _scan(mesh: Mesh, vertices: Floats, targets: _Targets) -> Floats:
    if mesh.values is None:
        raise InputError("this tetrahedral mesh has no values at its vertices")
    points = np.column_stack([vertices, mesh.values])
    cells = np.ascontiguousarray(mesh.cells, np.int64)
    tasks = max(_LEAST_TASKS, len(targets.values) // _POINTS_PER_TASK)
    cuts = np.linspace(0, targets.shape[0], tasks + 1).astype(int).tolist()
    threads.run_all(lambda k: _scan_slab(points, cells, targets, *cuts[k : k + 2]), range(tasks))
    return targets.values


@kernel
def _scan_slab(points: Floats, cells: Longs, targets: _Targets, first: int, last: int) -> None:
    """Fill in the nodes whose first index is in range(first, last)."""
    reach = targets.slack + (0.5 if len(targets.points) else 0.0)
    for index in range(len(cells)):
        cell = corners(points, cells, index)
        i_first, i_last = _nodes(cell, wide(0), reach, targets.shape[0])
        if i_first >= last or i_last <= first:
            continue
        # A flat cell's weights are rounding noise, and its neighbours cover it within the slack.
        if not abs(soundness(cell, Limits(_FLAT * targets.slack, 0.0))) >= 1:
            continue
        planes = weight_planes(cell)
        j_first, j_last = _nodes(cell, wide(1), reach, targets.shape[1])
        k_first, k_last = _nodes(cell, wide(2), reach, targets.shape[2])
        for i in range(max(i_first, first), min(i_last, last)):
            for j in range(j_first, j_last):
                low, high = float(k_first), k_last - 1.0
                for plane in planes:
                    low, high = _clip(plane, float(i), float(j), reach, low, high)
                if low <= high and math.ceil(low) <= high:
                    _fill(cell, planes, targets, (i, j, math.ceil(low)), math.floor(high) + 1)


@inline
def _nodes(cell: Corners, axis: int, reach: float, count: int) -> tuple[int, int]:
    a, b, c, d = cell[0][axis], cell[1][axis], cell[2][axis], cell[3][axis]
    low, high = min(a, b, c, d) - reach, max(a, b, c, d) + reach
    return math.ceil(min(max(low, 0.0), count)), math.floor(max(min(high, count - 1.0), -1.0)) + 1


@inline
def _clip(plane: Plane, x: float, y: float, reach: float, low: float, high: float) -> Point:
    """Narrow a column to the part that is within `reach` of the inner side of a face."""
    a, b, c, d = plane
    offset = a * x + b * y + d + reach * (abs(a) + abs(b) + abs(c))
    if c == 0:
        return low, high if offset >= 0 else -1.0
    return (max(low, -offset / c), high) if c > 0 else (low, min(high, -offset / c))


@inline
def _fill(
    cell: Corners, planes: Planes, targets: _Targets, node: tuple[int, int, int], k_last: int
) -> None:
    i, j, k_first = node
    column = (i * targets.shape[1] + j) * targets.shape[2]
    first, last, scattered = column + k_first, column + k_last, len(targets.points) > 0
    if scattered:
        first, last = targets.starts[first], targets.starts[last]
    for row in range(first, last):
        p = float(i), float(j), float(row - column)
        if scattered:
            p = targets.points[row, 0], targets.points[row, 1], targets.points[row, 2]
        weights = weights_at(planes, p)
        least = min(weights)
        # A cell that only nearly holds the point gives way to one that does.
        if least > -_ROUNDING or (
            least > -_MOST_OUTSIDE
            and math.isnan(targets.values[row])
            and _is_near(planes, weights, targets.slack)
        ):
            targets.values[row] = blend(cell, weights)


@routine
def _is_near(planes: Planes, weights: Plane, slack: float) -> bool:
    near = True
    for side in range(4):
        near &= weights[side] >= -slack * math.sqrt(dot(planes[side], planes[side]))
    return near
