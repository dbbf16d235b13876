"""Lowering the error of a fixed number of centres."""

import numpy as np

from lodmesh.arrays import Floats, Longs, Mask
from lodmesh.clustering.assign import ERROR, MOMENT, WEIGHT, Cells, assign
from lodmesh.clustering.blocks import Blocks
from lodmesh.clustering.recut import recut
from lodmesh.clustering.rule import Rule

_OVERSHOOT = 1.9
_MOMENTUM = 0.7
_SETTLED = 2e-5  # the share of the error that a step of Lloyd's method would surely save
_TRIAL_PASSES = 3
_PARTNERS = 4  # nearest centres that a cell may merge with


def lloyd_step(blocks: Blocks, cells: Cells, rule: Rule) -> Cells:
    """Move the centres to their centroids and reassign. An empty cell takes half of the worst."""
    cells = assign(blocks, cells.centers + cells.shifts())
    while len(empty := cells.empty()):
        refilled = assign(blocks, recut(blocks.cloud, cells, empty, rule).applied(cells.centers))
        if refilled.sse >= cells.sse:
            break
        cells = refilled
    return cells


def relax(blocks: Blocks, cells: Cells, passes: int, rule: Rule) -> Cells:
    """Lloyd's method, hastened by overshoot and momentum. The result is never worse."""
    best, before = cells, cells.centers
    for _ in range(passes - 1):
        shifts = cells.shifts()
        if (shifts * cells.tally[:, MOMENT:]).sum() <= _SETTLED * cells.sse:
            break
        step = _OVERSHOOT * shifts + _MOMENTUM * (cells.centers - before)
        moved = assign(blocks, cells.centers + step)
        before = cells.centers if moved.sse < cells.sse else moved.centers
        cells, best = moved, moved if moved.sse < best.sse else best
    return lloyd_step(blocks, best, rule)


def relocate(blocks: Blocks, cells: Cells, trials: int, daring: float, rule: Rule) -> Cells:
    """Merge cheap pairs of cells and cut the worst ones with the centres so freed, if that helps.

    A merge is tried if it costs less than `daring` times the error of the cell to be cut.
    """
    barred = np.zeros(len(cells.centers), bool)
    for _ in range(trials if len(barred) > 2 else 0):
        kept, freed, costs = _cheapest_pairs(cells, barred)
        worth = costs < daring * np.sort(cells.spreads())[::-1][: len(costs)]
        kept, freed = kept[worth], freed[worth]
        if not len(kept):
            break
        trial = assign(blocks, _merge_and_cut(blocks, cells, kept, freed, rule))
        trial = relax(blocks, trial, _TRIAL_PASSES, rule)
        if trial.sse < cells.sse:
            cells, barred[:] = trial, False
        else:
            barred[freed] = True
    return cells


def _cheapest_pairs(cells: Cells, barred: Mask) -> tuple[Longs, Longs, Floats]:
    """Cells that are each other's cheapest partner, and the error that merging them adds."""
    from scipy.spatial import cKDTree

    own, weights = np.arange(len(barred)), cells.tally[:, WEIGHT]
    gaps, near = cKDTree(cells.centers).query(cells.centers, min(len(own), _PARTNERS + 1))
    shares = weights[near] / np.maximum(weights[near] + weights[:, None], 1e-300)
    costs = np.square(gaps) * weights[:, None] * shares
    costs[np.take(barred, near) | barred[:, None] | (near == own[:, None])] = np.inf
    partners, costs = np.asarray(near)[own, costs.argmin(axis=1)], costs.min(axis=1)
    firsts = own[(partners[partners] == own) & (own < partners)]
    firsts = firsts[costs[firsts].argsort(kind="stable")]
    return firsts, partners[firsts], costs[firsts]


def _merge_and_cut(blocks: Blocks, cells: Cells, kept: Longs, freed: Longs, rule: Rule) -> Floats:
    centers, tally = cells.centers + cells.shifts(), cells.tally.copy()
    share = tally[freed, WEIGHT] / np.maximum(tally[freed, WEIGHT] + tally[kept, WEIGHT], 1e-300)
    centers[kept] += share[:, None] * (centers[freed] - centers[kept])
    tally[kept, ERROR] = tally[freed, ERROR] = 0  # so that neither is cut
    return recut(blocks.cloud, cells._replace(tally=tally), freed, rule).applied(centers)
