"""The centres that can be the nearest for some point of a leaf (Kanungo and others, 2002).

They are filtered down the points' tree: a node drops those that another beats on its whole box.
"""

from collections.abc import Iterator

import numpy as np

from lodmesh.arrays import Floats, Longs
from lodmesh.clustering.blocks import Blocks
from lodmesh.clustering.cut import Rows
from lodmesh.geometry.vectors import add, dot, row, scaled, squared_distance, sub, wide
from lodmesh.jit import kernel, routine

# One record after another: the start and stop of some points, a count, and that many centres
Shortlists = Rows
HEAD = 3

# A list is filtered further if it is longer than _SHORT, or for a mere _LEAF of points than _LONG.
_LEAF, _SHORT, _LONG = 96, 4, 32
_LEAST_LEAF = 10
_NEARLY_HALF = 0.5 - 1e-9  # so that rounding drops no centre that ties


def leaves_for(points: int, centers: int) -> int:
    """How many leaves are worth sorting the points into, for many passes."""
    return min(3 * centers, max(2 * points // _LEAF, min(centers, points) // _LEAST_LEAF))


def shortlists_of(blocks: Blocks, centers: Floats, start: int, stop: int) -> Iterator[Shortlists]:
    """For those points: in one piece, unless the centres filter badly, as in many dimensions."""
    while start < stop:
        piece, start = _descend(blocks.spans, blocks.boxes, centers, start, stop)
        yield piece


@kernel
def _descend(
    spans: Longs, boxes: Floats, centers: Floats, first: int, last: int
) -> tuple[Shortlists, int]:
    """For the points from `first`, up to `last` or as far as there is room. Returns how far."""
    levels = int(np.log2(len(spans))) + 2
    path, lengths = np.empty((levels, len(centers)), np.uint32), np.empty(levels, np.int64)
    lengths[0] = len(centers)
    for center in range(len(centers)):
        path[0, center] = center
    records, size = np.empty(2 * (last - first) + HEAD + len(centers), np.uint32), 0
    node, level = 1, 1
    while level:
        start, stop = max(spans[node, 0], first), min(spans[node, 1], last)
        if start < stop:
            inherited = path[level - 1, : lengths[level - 1]]
            if centers.shape[1] == 3:
                count = _filter_3d(centers, boxes[node], inherited, path[level])
            else:
                count = _filter(centers, boxes[node], inherited, path[level])
            lengths[level] = count
            is_dear = count > (_SHORT if stop - start > _LEAF else _LONG)
            if is_dear and 2 * node < len(spans):
                node, level = 2 * node, level + 1
                continue
            if size + HEAD + count > len(records):
                return records[:size], start
            records[size], records[size + 1], records[size + 2] = start, stop, count
            for index in range(count):
                records[size + HEAD + index] = path[level, index]
            size += HEAD + count
        while node & 1:
            node, level = node >> 1, level - 1
        node += 1
    return records[:size].copy(), last


@routine
def _filter(centers: Floats, box: Floats, inherited: Rows, kept: Rows) -> int:
    """Keep the centres that the one nearest to the box's middle does not beat everywhere."""
    leader, least, dimensions = inherited[0], np.inf, centers.shape[1]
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
def _filter_3d(centers: Floats, box: Floats, inherited: Rows, kept: Rows) -> int:
    """`_filter` in registers: the compiler neither unrolls its loops nor hoists their loads."""
    corners = row(box, wide(0)), row(box, wide(1))
    leader, least, middle = inherited[0], np.inf, scaled(add(corners[0], corners[1]), 0.5)
    for center in inherited:
        distance = squared_distance(row(centers, center), middle)
        leader, least = center if distance < least else leader, min(distance, least)
    count, other = np.uint64(0), row(centers, leader)
    low, high = sub(corners[0], other), sub(corners[1], other)
    for center in inherited:
        x, y, z = gap = sub(row(centers, center), other)
        toward = max(x * low[0], x * high[0]) + max(y * low[1], y * high[1])
        kept[count] = center
        count += np.uint64(dot(gap, gap) * _NEARLY_HALF <= toward + max(z * low[2], z * high[2]))
    return int(np.int64(count))
