"""Weighted points sorted into the leaves of a k-d tree.

Node 1 is the root, and node i has the children 2i and 2i + 1. The points of a node are contiguous.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Floats, Ints, Longs
from lodmesh.clustering.cut import Cloud, Rows
from lodmesh.jit import kernel, routine
from lodmesh.threads import run_all

LEAF = 96  # below this many points, pruning centres costs more than trying them
_PROBES = 24  # points that choose a node's plane


class Blocks(NamedTuple):
    cloud: Cloud
    spans: Longs  # (nodes, 2): start and stop
    boxes: Floats  # (nodes, 2, d)


def sort_into_blocks(points: Floats, weights: Floats | None, leaves: int) -> tuple[Blocks, Ints]:
    """A copy of the points in about so many leaves, and the row that each came from."""
    count = len(points)
    depth = max(min(leaves, 2 * count // LEAF), 1).bit_length() - 1
    points, order = np.array(points, float, order="C"), np.arange(count, dtype=np.int32)
    spans = np.zeros((2 << depth, 2), np.int64)
    spans[1, 1] = count
    for level in range(depth):
        run_all(partial(_halve, points, order, spans), shares(count, 1 << level, 2 << level))
    boxes = np.empty((len(spans), 2, points.shape[1]))
    run_all(partial(_bound, points, spans, boxes), shares(count, 1 << depth, 2 << depth))
    for level in reversed(range(depth)):
        parents, children = boxes[1 << level : 2 << level], boxes[2 << level : 4 << level]
        np.minimum(children[::2, 0], children[1::2, 0], out=parents[:, 0])
        np.maximum(children[::2, 1], children[1::2, 1], out=parents[:, 1])
    weights = np.ones(count) if weights is None else weights.take(order)
    return Blocks(Cloud(points, weights), spans, boxes), order


def shares(work: int, start: int, stop: int) -> list[tuple[int, int]]:
    """A range cut into tasks: more, and longer, the more points there are to `work` on."""
    parts = min(1 << (max(work // 12_000, 1).bit_length() - 1) // 2, stop - start)
    step = (stop - start) / parts
    return [(start + round(i * step), start + round((i + 1) * step)) for i in range(parts)]


def thinned(blocks: Blocks, stride: int) -> Blocks:
    """A stratified sample: of every `stride` points one, which carries the weight of them all."""
    rows, weights = _draw(blocks.cloud.weights, stride)
    cloud = Cloud(blocks.cloud.points.take(rows, axis=0), weights)
    return Blocks(cloud, rows.searchsorted(blocks.spans), blocks.boxes)


@kernel
def _draw(weights: Floats, stride: int) -> tuple[Longs, Floats]:
    count = -(-len(weights) // stride)
    rows, totals = np.empty(count, np.int64), np.empty(count)
    for run in range(count):
        row, stop = run * stride, min((run + 1) * stride, len(weights))
        total = 0.0
        for weight in weights[row:stop]:
            total += weight
        left = total * ((run * 2654435769) % 2**32 / 2**32)  # the golden ratio has no period
        for weight in weights[row : stop - 1]:
            left -= weight
            row += left > 0
        rows[run], totals[run] = row, total
    return rows, totals


@kernel
def _halve(points: Floats, order: Ints, spans: Longs, nodes: tuple[int, int]) -> None:
    longest = 0
    for node in range(nodes[0], nodes[1]):
        longest = max(longest, spans[node, 1] - spans[node, 0])
    low, high = np.empty(longest + 1, np.uint32), np.empty(longest + 1, np.uint32)
    for node in range(nodes[0], nodes[1]):
        start, stop = spans[node, 0], spans[node, 1]
        middle = start + _partition(points[start:stop], order[start:stop], low, high)
        spans[2 * node, 0], spans[2 * node, 1] = start, middle
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop


@routine
def _partition(points: Floats, order: Ints, low: Rows, high: Rows) -> int:
    """List the rows on each side without branching, then swap only the misplaced ones."""
    axis, plane = _plane(points)
    lows = np.uint64(0)
    for row in range(np.uint64(len(points))):
        low[lows] = high[row - lows] = row
        lows += np.uint64(points[row, axis] <= plane)
    for swap in range(min(np.int64(lows), len(points) - np.int64(lows))):
        this, that = high[swap], low[lows - np.uint64(swap + 1)]
        if this > that:
            break
        order[this], order[that] = order[that], order[this]
        for column in range(points.shape[1]):
            points[this, column], points[that, column] = points[that, column], points[this, column]
    return int(np.int64(lows))


@routine
def _plane(points: Floats) -> tuple[int, float]:
    """The axis of largest variance and the mean along it, of a few of the points."""
    probes = min(len(points), _PROBES)
    widest, plane, largest = 0, 0.0, -1.0
    for axis in range(points.shape[1] if probes else 0):
        total = squares = 0.0
        for probe in range(probes):
            offset = points[probe * len(points) // probes, axis] - points[0, axis]
            total += offset
            squares += offset * offset
        if squares - total * total / probes > largest:
            widest, largest = axis, squares - total * total / probes
            plane = points[0, axis] + total / probes
    return widest, plane


@kernel
def _bound(points: Floats, spans: Longs, boxes: Floats, nodes: tuple[int, int]) -> None:
    for node in range(nodes[0], nodes[1]):
        inside = points[spans[node, 0] : spans[node, 1]]
        for axis in range(points.shape[1]):
            low, high = np.inf, -np.inf
            for row in range(len(inside)):
                low, high = min(low, inside[row, axis]), max(high, inside[row, axis])
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
