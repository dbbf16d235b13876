"""Finds the cell of every drawn sample, and sums what the other steps need to know of each cell.

The loss of a residual r is r ** 2 + (sharpness * r) ** 6 * r ** 2: plain least squares at
sharpness 0, and close to the maximum norm for residuals beyond 1 / sharpness.
"""

from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Floats, Ints, Longs
from lodmesh.jit import inline, kernel
from lodmesh.volume.draw import Draw
from lodmesh.volume.grouping import group, in_ranges
from lodmesh.volume.shapes import blend, corners, evaluate, point, weight_planes, weights_at, wide
from lodmesh.volume.tetrahedra import NONE, SLOTS, Tetrahedra

CELLS_PER_TASK = 1 << 14
_SAMPLES_PER_TASK = 1 << 18
_INSIDE = -1e-9  # the least barycentric weight
# Heading for the worst face can go round in circles, so longer walks choose among the faces.
_DIRECT_STEPS = 12
_LONGEST_WALK = 100_000
# Columns of `Survey.sums`
LOSS, SQUARES, PEAK, LOWEST, HIGHEST = range(5)


class Survey(NamedTuple):
    """By cell slot. With barycentric weights b, and the loss's derivatives halved:"""

    starts: Ints  # of the cell's samples in `members`
    members: Ints
    curvatures: Floats  # (4, 4): the sum of loss'' b b
    pulls: Floats  # (4,): the sum of loss' b
    slopes: Floats  # (3,): the gradient of the value
    sums: Floats  # also the largest residual, and the range of the samples' values
    sharpness: float


@inline
def loss_of(residual: float, sharpness: float) -> float:
    return residual * residual * (1 + steepness(residual, sharpness))


@inline
def steepness(residual: float, sharpness: float) -> float:
    square = (sharpness * residual) * (sharpness * residual)
    return square * square * square


def locate(mesh: Tetrahedra, points: Floats, owners: Ints) -> None:
    """Correct `owners` to the cells that hold the points. NONE starts from the point before."""
    slots = int(mesh.counts[SLOTS])
    planes = np.empty((4 * slots, 4))
    in_ranges(lambda *span: _planes(mesh.points, mesh.cells, planes, *span), slots, CELLS_PER_TASK)
    in_ranges(
        lambda first, last: _walk(mesh, planes, points[first:last], owners[first:last]),
        len(points),
        _SAMPLES_PER_TASK,
    )


def survey_of(mesh: Tetrahedra, draw: Draw, sharpness: float) -> Survey:
    locate(mesh, draw.points, draw.owners)
    slots = int(mesh.counts[SLOTS])
    curvatures, pulls, slopes, sums = (
        np.zeros((slots, *row)) for row in [(4, 4), (4,), (3,), (5,)]
    )
    survey = Survey(*group(draw.owners, slots), curvatures, pulls, slopes, sums, sharpness)
    in_ranges(lambda *span: _sum(mesh, draw, survey, *span), slots, CELLS_PER_TASK)
    return survey


@kernel
def _planes(points: Floats, cells: Longs, planes: Floats, first: int, last: int) -> None:
    for cell in range(first, last):
        if cells[cell, 0] != NONE:
            for side, plane in enumerate(weight_planes(corners(points, cells, cell))):
                for column in range(4):
                    planes[4 * cell + side, column] = plane[column]


@kernel
def _walk(mesh: Tetrahedra, planes: Floats, points: Floats, owners: Ints) -> None:
    cell, chance = mesh.homes[0], 1
    for row in range(len(points)):
        if owners[row] != NONE and mesh.cells[owners[row], 0] != NONE:
            cell = owners[row]
        p, way_back = point(points, row), NONE
        for step in range(_LONGEST_WALK):
            least, way_out = _INSIDE, NONE
            for side in range(4):
                weight = evaluate(point(planes, 4 * cell + side), p)
                if step > _DIRECT_STEPS and weight < _INSIDE:
                    chance = chance * 48271 % 2147483647
                    weight = -float(chance)
                if weight < least:
                    least, way_out = weight, side
            # Only rounding can lead back, or out of the box.
            if way_out in (NONE, way_back) or mesh.twins[cell, way_out] == NONE:
                break
            cell, way_back = mesh.twins[cell, way_out] >> 2, mesh.twins[cell, way_out] & 3
        owners[row] = cell


@kernel
def _sum(mesh: Tetrahedra, draw: Draw, survey: Survey, first: int, last: int) -> None:
    for slot in range(first, last):
        if survey.starts[slot] == survey.starts[slot + 1]:
            continue
        cell = corners(mesh.points, mesh.cells, slot)
        planes = weight_planes(cell)
        loss, squares, peak, lowest, highest = 0.0, 0.0, 0.0, np.inf, -np.inf
        for row in survey.members[survey.starts[slot] : survey.starts[slot + 1]]:
            p, weight = point(draw.points, wide(row)), draw.weights[row]
            shares = weights_at(planes, p)
            residual = blend(cell, shares) - p[3]
            steep = steepness(residual, survey.sharpness)
            for i in range(4):
                survey.pulls[slot, i] += weight * residual * (1 + 4 * steep) * shares[i]
                curvature = weight * (1 + 28 * steep) * shares[i]
                for j in range(4):
                    survey.curvatures[slot, i, j] += curvature * shares[j]
            loss += weight * loss_of(residual, survey.sharpness)
            squares += weight * residual * residual
            peak, lowest, highest = max(peak, abs(residual)), min(lowest, p[3]), max(highest, p[3])
        for column, total in enumerate((loss, squares, peak, lowest, highest)):
            survey.sums[slot, column] = total
        for axis in range(3):
            for i in range(1, 4):
                survey.slopes[slot, axis] += planes[i][axis] * (cell[i][3] - cell[0][3])
