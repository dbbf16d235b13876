"""Adaptive clustering in rounds: cut many cells, then move all centres.

With a number of clusters as the only goal, the rounds run on samples that grow with the count,
and only the last few passes see every point.
"""

import math

import numpy as np

from lodmesh import progress
from lodmesh.arrays import Floats
from lodmesh.clustering.assign import REACH, SIZE, Cells, assign
from lodmesh.clustering.blocks import Blocks, thinned
from lodmesh.clustering.recut import recut
from lodmesh.clustering.relax import relax, relocate
from lodmesh.clustering.rule import BY_ERROR, Rule
from lodmesh.clustering.trace import Trace, join, snapshot

_GROWTH_SAMPLES = 24  # points a centre
_SEARCH_SAMPLES = 48
_LEAST_SAMPLES = 4000
_ROUND_PASSES = 4
_FINAL_PASSES = 12


def grow(blocks: Blocks, rule: Rule) -> tuple[Cells, Trace]:
    """The finest clustering, and the trace of every count up to it."""
    steps: list[Trace] = []
    if rule.has_tolerance or rule.principal:  # a sample would depend on the frame
        cells = _grow_on_all(blocks, rule, steps)
        if not _shortfall(cells, rule):
            return cells, _last_of_each_count([*steps, snapshot(cells.centers)])
    else:
        cells = _grow_on_samples(blocks, rule, steps)
    progress.report("Clustering", 0.5)
    cells = relax(blocks, cells, _FINAL_PASSES, rule)
    if rule.priority == BY_ERROR:  # far points that the samples missed get their centres here
        cells = relocate(blocks, cells, 10, 0.25, rule)
    return cells, _last_of_each_count([*steps, snapshot(cells.centers)])


def _grow_on_all(blocks: Blocks, rule: Rule, steps: list[Trace]) -> Cells:
    cells = assign(blocks, _mean(blocks))
    while (count := len(cells.centers)) < rule.count and (wanted := _shortfall(cells, rule)):
        more = min(max(wanted, count // 100), count, rule.count - count)
        progress.report("Clustering", count / min(count + wanted, rule.count) / 2)
        cuts = recut(blocks.cloud, cells, np.arange(count, count + more), rule)
        if not len(cuts.ends):
            break
        steps += [snapshot(cells.centers), cuts]
        cells = relax(blocks, assign(blocks, cuts.applied(cells.centers)), _ROUND_PASSES, rule)
    return cells


def _shortfall(cells: Cells, rule: Rule) -> int:
    """A low estimate of the cuts that the nearest tolerance needs; 0 once one is met."""
    tally, needs = cells.tally[cells.spreads() > 0], [float(rule.count)]
    if rule.error > 0:
        needs.append(len(cells.centers) * (math.sqrt(cells.sse / rule.error) - 1))
    for column, limit in ((REACH, rule.reach), (SIZE, rule.size)):
        if limit >= 0:
            needs.append(np.count_nonzero(tally[:, column] > limit) / 2)
    return max(math.ceil(min(needs)), 0) if len(tally) else 0


def _grow_on_samples(blocks: Blocks, rule: Rule, steps: list[Trace]) -> Cells:
    sample = _sample(blocks, max(_SEARCH_SAMPLES * rule.count, _LEAST_SAMPLES))
    centers = _mean(blocks)
    for halvings in reversed(range((rule.count - 1).bit_length())):
        count, goal = len(centers), math.ceil(rule.count / 2**halvings)
        progress.report("Clustering", count / rule.count / 2)
        few = _sample(sample, max(_GROWTH_SAMPLES * goal, _LEAST_SAMPLES // 4))
        for points in (few, blocks):  # a sample can run out of distinct points
            cells = assign(points, centers)
            free = np.concatenate([cells.empty(), np.arange(count, goal)])
            cuts = recut(points.cloud, cells, free, rule)
            if len(cuts.ends) == len(free):
                break
        if count > 1:  # the first centre stays the mean of all points
            centers = cells.centers + cells.shifts()
        steps += [snapshot(centers), cuts]
        centers = cuts.applied(centers)
        if len(centers) < goal:
            return assign(blocks, centers)
    cells = relax(sample, assign(sample, centers), _ROUND_PASSES, rule)
    if rule.priority == BY_ERROR:
        trials = min(2 + len(blocks.cloud.weights) // len(sample.cloud.weights) // 2, 12)
        cells = relocate(sample, cells, trials, 0.8, rule)
    return cells if sample is blocks else assign(blocks, cells.centers)


def _mean(blocks: Blocks) -> Floats:
    cells = assign(blocks, blocks.cloud.points[:1])
    return cells.centers + cells.shifts()


def _sample(blocks: Blocks, size: int) -> Blocks:
    stride = len(blocks.cloud.weights) // size
    return thinned(blocks, stride) if stride > 1 else blocks


def _last_of_each_count(steps: list[Trace]) -> Trace:
    trace = join(steps)
    counts = np.maximum.accumulate(trace.slots)[trace.ends - 1]
    return trace._replace(ends=trace.ends[np.append(np.diff(counts) > 0, True)])
