"""The nearest centre of every point, and the sums that Lloyd's method needs, in one pass.

The centres are filtered down the points' tree: a node drops those that another beats on its
whole box (Kanungo and others, 2002). The few left at a leaf are tried on all its points at once.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Array, Floats, Ints, Longs
from lodmesh.clustering.blocks import LEAF, Blocks, shares
from lodmesh.clustering.cut import Cloud, Rows
from lodmesh.jit import inline, kernel, routine
from lodmesh.threads import run_all

WEIGHT, ERROR, SIZE, REACH, MOMENT = range(5)  # the columns of a tally; MOMENT has one an axis
_NEARLY_HALF = 0.5 - 1e-9  # so that rounding drops no centre that ties
_CHUNK = 256  # points tried together
_Center = tuple[float, float, float, np.uint64]  # with its index


class Cells(NamedTuple):
    """Voronoi cells. Of equally near centres a point takes the first."""

    centers: Floats
    labels: Ints  # in the order of the blocks
    tally: Floats  # one row for each cell; distances are squared, and taken from its centre
    sse: float

    def shifts(self) -> Floats:
        """From each centre to its centroid."""
        return self.tally[:, MOMENT:] / np.maximum(self.tally[:, WEIGHT, None], 1e-300)

    def centroids(self) -> Floats:
        return self.centers + self.shifts()

    def spreads(self) -> Floats:
        """Each cell's error about its centroid; exactly 0 if its points are all equal."""
        errors = self.tally[:, ERROR]
        spreads = errors - np.einsum("ij,ij->i", self.shifts(), self.tally[:, MOMENT:])
        return np.where(spreads > 1e-9 * errors, spreads, 0.0)

    def empty(self) -> Longs:
        return np.flatnonzero(self.tally[:, SIZE] == 0)


class _Pass(NamedTuple):
    centers: Floats
    labels: Ints
    tally: Floats
    columns: Floats  # (d, _CHUNK): the points being tried, and zeros up to three dimensions
    distances: Floats
    winners: Array  # as wide as the distances, so that one comparison selects both
    trial: Floats


def assign(blocks: Blocks, centers: Floats) -> Cells:
    count = len(blocks.cloud.weights)
    labels = np.empty(count, np.int32)
    tally, *others = run_all(partial(_assign, blocks, centers, labels), shares(count, 0, count))
    for other in others:
        _combine(tally, other)
    return Cells(centers, labels, tally, float(tally[:, ERROR].sum()))


@kernel
def _combine(tally: Floats, other: Floats) -> None:
    for cell in range(len(tally)):
        if other[cell, SIZE]:
            reach = max(tally[cell, REACH], other[cell, REACH])
            for column in range(tally.shape[1]):
                tally[cell, column] += other[cell, column]
            tally[cell, REACH] = reach


@kernel
def _assign(blocks: Blocks, centers: Floats, labels: Ints, rows: tuple[int, int]) -> Floats:
    count, dimensions = centers.shape
    tally = np.zeros((count, MOMENT + dimensions))
    columns = np.zeros((max(dimensions, 3), _CHUNK))
    winners = np.empty(_CHUNK, np.uint64)
    work = _Pass(centers, labels, tally, columns, np.empty(_CHUNK), winners, np.empty(_CHUNK))
    levels = int(np.log2(len(blocks.spans))) + 2
    shortlists, lengths = np.empty((levels, count), np.uint32), np.empty(levels, np.int64)
    lengths[0] = count
    for center in range(count):
        shortlists[0, center] = center
    node, level = 1, 1
    while level:
        start, stop = max(blocks.spans[node, 0], rows[0]), min(blocks.spans[node, 1], rows[1])
        if start < stop:
            inherited, kept = shortlists[level - 1, : lengths[level - 1]], shortlists[level]
            lengths[level] = _filter(centers, blocks.boxes[node], inherited, kept)
            if 2 * node < len(blocks.spans) and stop - start > LEAF and lengths[level] > 4:
                node, level = 2 * node, level + 1
                continue
            for first in range(start, stop, _CHUNK):
                _settle(blocks, work, kept[: lengths[level]], first, min(first + _CHUNK, stop))
        while node & 1:
            node, level = node >> 1, level - 1
        node += 1
    return tally


@routine
def _filter(centers: Floats, box: Floats, inherited: Rows, kept: Rows) -> int:
    if centers.shape[1] == 3:  # a constant lets the compiler unroll the commonest case
        return _filter_in(3, centers, box, inherited, kept)
    return _filter_in(centers.shape[1], centers, box, inherited, kept)


@inline
def _filter_in(dimensions: int, centers: Floats, box: Floats, inherited: Rows, kept: Rows) -> int:
    leader, least = inherited[0], np.inf
    for center in inherited:
        distance = 0.0
        for axis in range(dimensions):
            distance += (centers[center, axis] - (box[0, axis] + box[1, axis]) / 2) ** 2
        leader, least = center if distance < least else leader, min(distance, least)
    count = np.uint64(0)
    for center in inherited:
        lead = 0.0  # half the leader's, in the corner where it is least
        for axis in range(dimensions):
            own, other = centers[center, axis], centers[leader, axis]
            low, high = box[0, axis] - other, box[1, axis] - other
            gap = own - other
            lead += gap * gap * _NEARLY_HALF - max(gap * low, gap * high)
        kept[count] = center
        count += np.uint64(lead <= 0)
    return int(np.int64(count))


@routine
def _settle(blocks: Blocks, work: _Pass, shortlist: Rows, start: int, stop: int) -> None:
    points, weights = blocks.cloud.points[start:stop], blocks.cloud.weights[start:stop]
    if points.shape[1] == 3:
        _settle_in(3, Cloud(points, weights), work, shortlist, work.labels[start:stop])
    else:
        dimensions = points.shape[1]
        _settle_in(dimensions, Cloud(points, weights), work, shortlist, work.labels[start:stop])


@inline
def _settle_in(dimensions: int, cloud: Cloud, work: _Pass, shortlist: Rows, labels: Ints) -> None:
    padded = (len(labels) + 7) // 8 * 8  # stale entries are cheaper than a scalar remainder
    for row in range(len(labels)):
        for axis in range(dimensions):
            work.columns[axis, row] = cloud.points[row, axis]
    for row in range(padded):
        work.distances[row] = np.inf
    if dimensions <= 3:
        for first in range(0, len(shortlist), 4):
            _try_four(work, shortlist[first:], padded)
    else:
        for center in shortlist:
            _try_one(work, center, padded)
    for row in range(len(labels)):
        cell, weight, distance = work.winners[row], cloud.weights[row], work.distances[row]
        labels[row] = cell
        sums = work.tally[cell]
        sums[WEIGHT] += weight
        sums[ERROR] += weight * distance
        sums[SIZE] += 1
        sums[REACH] = max(sums[REACH], distance)
        for axis in range(dimensions):
            sums[MOMENT + axis] += weight * (cloud.points[row, axis] - work.centers[cell, axis])


@routine
def _try_four(work: _Pass, shortlist: Rows, count: int) -> None:
    """Four centres to a sweep, so that each point is loaded and stored a quarter as often."""
    last = len(shortlist) - 1
    a, b = _center(work, shortlist[0]), _center(work, shortlist[min(1, last)])
    c, d = _center(work, shortlist[min(2, last)]), _center(work, shortlist[min(3, last)])
    xs, ys, zs = work.columns[0], work.columns[1], work.columns[2]
    for row in range(count):
        point = xs[row], ys[row], zs[row]
        best = _nearer(point, a, (work.distances[row], work.winners[row]))
        best = _nearer(point, d, _nearer(point, c, _nearer(point, b, best)))
        work.distances[row], work.winners[row] = best


@inline
def _center(work: _Pass, index: int) -> _Center:
    at = work.centers[index]
    return at[0], at[1] if len(at) > 1 else 0.0, at[2] if len(at) > 2 else 0.0, np.uint64(index)


@inline
def _nearer(
    point: tuple[float, ...], center: _Center, best: tuple[float, np.uint64]
) -> tuple[float, np.uint64]:
    x, y, z = point[0] - center[0], point[1] - center[1], point[2] - center[2]
    distance = x * x + y * y + z * z
    return (distance, center[3]) if distance < best[0] else best


@routine
def _try_one(work: _Pass, center: int, count: int) -> None:
    for row in range(count):
        work.trial[row] = 0.0
    for axis in range(work.centers.shape[1]):
        at, column = work.centers[center, axis], work.columns[axis]
        for row in range(count):
            work.trial[row] += (column[row] - at) ** 2
    for row in range(count):
        if work.trial[row] < work.distances[row]:
            work.distances[row], work.winners[row] = work.trial[row], center
