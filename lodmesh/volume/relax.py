"""Moves each vertex, in position and value, by a damped Gauss-Newton step.

Moving a vertex by (dx, dv) changes the value at a sample by b (dv - slope . dx), where b is the
vertex's barycentric weight there. So a survey's sums give the loss of any small move, and a sweep
reads no samples. A barrier, minus the logarithm of each cell's volume, keeps cells from closing.
"""

from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Floats, Ints, Longs
from lodmesh.geometry.vectors import dot
from lodmesh.jit import inline, kernel, routine
from lodmesh.volume.grouping import group
from lodmesh.volume.shapes import Limits, Plane, corners, point, soundness, weight_plane, wide
from lodmesh.volume.survey import HIGHEST, LOSS, LOWEST, Survey
from lodmesh.volume.tetrahedra import (
    ALL_WALLS,
    CELLS,
    CORNERS,
    SLOTS,
    VERTICES,
    Tetrahedra,
    face_of,
    walls,
)

_DAMPING = 0.3  # the price of a move across a whole cell, as a share of the cell's loss
_BARRIER = 0.1  # as a share of the mean loss of a cell
_OVERSHOOT = 1.2
_MOST_SHRINKAGE = 0.6  # of a cell's volume in one move
_VALUE_MARGIN = 0.25  # how far a value may leave the range of the samples around it
_OVERALL_MARGIN = 0.05  # and, inside the box, the range of them all
_VALUE_DAMPING = 0.005
_VERTICES_PER_CALL = 1 << 15


class _Sweep(NamedTuple):
    points: Floats
    cells: Longs
    starts: Ints  # of each vertex's star in `stars`
    stars: Ints  # 4 * cell + corner
    limits: Limits
    barrier: float
    movable: bool


def relax(mesh: Tetrahedra, survey: Survey, limits: Limits, *, movable: bool) -> None:
    """One sweep over the vertices. Unless they are `movable`, only their values change."""
    count = int(mesh.counts[VERTICES])
    stars = group(mesh.cells[: mesh.counts[SLOTS]].astype(np.int32).ravel(), count)
    barrier = _BARRIER * survey.sums[:, LOSS].sum() / mesh.counts[CELLS]
    sweep = _Sweep(mesh.points, mesh.cells, *stars, limits, barrier, movable)
    for first in range(0, count, _VERTICES_PER_CALL):
        _sweep(sweep, survey, np.empty((4, 5)), first, min(first + _VERTICES_PER_CALL, count))


@kernel
def _sweep(sweep: _Sweep, survey: Survey, system: Floats, first: int, last: int) -> None:
    for vertex in range(first, last):
        star = sweep.stars[sweep.starts[vertex] : sweep.starts[vertex + 1]]
        lowest, highest = _assemble(sweep, survey, star, system)
        if not system[3, 3] > 0:
            continue
        old = point(sweep.points, vertex)
        on_walls = walls(sweep.points, old)
        _solve(system, on_walls if sweep.movable else ALL_WALLS)
        step = system[0, 4], system[1, 4], system[2, 4]
        share = _move(sweep, star, vertex, step) if sweep.movable else 0.0
        # The best value for the move that was made
        moved = share * dot(point(system, wide(3)), step)
        value = old[3] + (_OVERSHOOT * system[3, 4] - moved) / system[3, 3]
        margin = _VALUE_MARGIN * (highest - lowest)
        lowest, highest = lowest - margin, highest + margin
        if not on_walls:
            lowest, highest = max(lowest, -_OVERALL_MARGIN), min(highest, 1 + _OVERALL_MARGIN)
        elif vertex < CORNERS:  # these may lie far from any sample
            lowest, highest = min(lowest, old[3]), max(highest, old[3])
        sweep.points[vertex, 3] = min(max(value, lowest), highest)
        _update_pulls(survey, star, old, point(sweep.points, vertex))


@inline
def _own_weight(sweep: _Sweep, cell: int, corner: int) -> Plane:
    points = sweep.points
    a, b, c = face_of(sweep.cells, cell, corner)
    apex = point(points, sweep.cells[cell, corner])
    return weight_plane(apex, point(points, a), point(points, b), point(points, c))


@routine
def _assemble(sweep: _Sweep, survey: Survey, star: Ints, system: Floats) -> tuple[float, float]:
    """Fill in the normal equations for (dx, dy, dz, dv). Returns the range of the samples."""
    for i in range(4):
        for j in range(5):
            system[i, j] = 0
    lowest, highest = np.inf, -np.inf
    for entry in star:
        cell, corner = entry >> 2, entry & 3
        curvature, pull = survey.curvatures[cell, corner, corner], survey.pulls[cell, corner]
        effect = -survey.slopes[cell, 0], -survey.slopes[cell, 1], -survey.slopes[cell, 2], 1.0
        x, y, z, _ = _own_weight(sweep, cell, corner)
        swelling = x, y, z, 0.0
        stiffness = sweep.barrier + _DAMPING * survey.sums[cell, LOSS]
        for i in range(4):
            for j in range(4):
                system[i, j] += curvature * effect[i] * effect[j]
                system[i, j] += stiffness * swelling[i] * swelling[j]
            system[i, 4] += sweep.barrier * swelling[i] - pull * effect[i]
        if survey.starts[cell] < survey.starts[cell + 1]:
            lowest = min(lowest, survey.sums[cell, LOWEST])
            highest = max(highest, survey.sums[cell, HIGHEST])
    # A vertex that its samples barely reach must not chase them.
    if highest > lowest:
        system[3, 3] += _VALUE_DAMPING * sweep.barrier * len(star) / (highest - lowest) ** 2
    return lowest, highest


@routine
def _solve(system: Floats, on_walls: int) -> None:
    """Leave the step in space in the last column. The value's equation stays as it is."""
    for pivot in range(3, -1, -1):
        if pivot < 3 and (on_walls >> 2 * pivot & 3 or not system[pivot, pivot] > 0):
            for column in range(5):
                system[pivot, column] = column == pivot
        for row in range(3):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(5):
                    system[row, column] -= factor * system[pivot, column]
    for axis in range(3):
        system[axis, 4] /= system[axis, axis]


@routine
def _move(sweep: _Sweep, star: Ints, vertex: int, step: tuple[float, float, float]) -> float:
    """Take as much of the step as keeps the cells sound, and return that share."""
    points, old = sweep.points, point(sweep.points, vertex)
    share = _OVERSHOOT
    for entry in star:
        shrinkage = -dot(_own_weight(sweep, entry >> 2, entry & 3), step)
        if share * shrinkage > _MOST_SHRINKAGE:
            share = _MOST_SHRINKAGE / shrinkage
    bar = 1.0
    for _ in range(3):
        for axis in range(3):
            points[vertex, axis] = old[axis] + share * step[axis]
        if _worst(sweep, star) >= bar:
            return share
        for axis in range(3):
            points[vertex, axis] = old[axis]
        # A star that is too thin already need only get no worse.
        bar = min(bar, _worst(sweep, star))
        share /= 2
    return 0.0


@routine
def _worst(sweep: _Sweep, star: Ints) -> float:
    worst = np.inf
    for entry in star:
        found = soundness(corners(sweep.points, sweep.cells, entry >> 2), sweep.limits)
        worst = min(worst, found) if found > 0 else -1.0
    return worst


@inline
def _update_pulls(survey: Survey, star: Ints, old: Plane, new: Plane) -> None:
    for entry in star:
        cell, corner = entry >> 2, entry & 3
        change = new[3] - old[3]
        for axis in range(3):
            change -= survey.slopes[cell, axis] * (new[axis] - old[axis])
        for other in range(4):
            survey.pulls[cell, other] += change * survey.curvatures[cell, corner, other]
