"""Lowering the error of a fixed number of centres."""

import numpy as np

from lodmesh.arrays import Floats, Longs, Mask
from lodmesh.clustering.assign import ERROR, MOMENT, WEIGHT, Cells, assign
from lodmesh.clustering.blocks import Blocks
from lodmesh.clustering.recut import recut
from lodmesh.clustering.rule import BY_ERROR, Rule

_OVERSHOOT = 1.9
_MOMENTUM = 0.7
_SETTLED = 2e-5  # the share of the error that a step of Lloyd's method would surely save
_TRIAL_PASSES = 4
_SURE, _DARING = 0.25, 0.8  # what a merge may cost, as a share of the error of the cell to be cut
_PARTNERS = 4  # nearest centres that a cell may merge with


def lloyd_step(blocks: Blocks, cells: Cells, rule: Rule) -> Cells:
    """Move the centres to their centroids and reassign. An empty cell takes half of the worst."""
    cells = assign(blocks, cells.centroids())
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


def relocate(blocks: Blocks, cells: Cells, trials: int, rule: Rule, *, daring: bool) -> Cells:
    """Merge cheap pairs of cells and cut the worst ones with the centres so freed, if that helps.

    A daring search also tries moves that can pay only once the neighbours have given way.
    """
    unmerged, uncut = np.zeros((2, len(cells.centers)), bool)  # cells of moves that failed
    for _ in range(trials if len(uncut) > 2 and rule.priority == BY_ERROR else 0):
        spreads = np.where(uncut, 0.0, cells.spreads())
        barred = unmerged | (np.arange(len(spreads)) == spreads.argmax())
        kept, freed, costs = _cheapest_pairs(cells, barred)
        worst = np.sort(spreads)[::-1][: len(costs)]
        moves = max(np.count_nonzero(costs < (_DARING if daring else _SURE) * worst), daring)
        if not moves or not len(costs):
            break
        centers, tally = _merged(cells, kept[:moves], freed[:moves])
        tally[uncut, ERROR] = 0
        cuts = recut(blocks.cloud, cells._replace(tally=tally), freed[:moves], rule)
        trial = relax(blocks, assign(blocks, cuts.applied(centers)), _TRIAL_PASSES, rule)
        if trial.sse < cells.sse:
            cells, unmerged[:], uncut[:] = trial, False, False
        else:
            unmerged[freed[:moves]] = uncut[cuts.slots[:1]] = True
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
    firsts = own[(partners[partners] == own) & (own < partners) & (costs < np.inf)]
    firsts = firsts[costs[firsts].argsort(kind="stable")]
    return firsts, partners[firsts], costs[firsts]


def _merged(cells: Cells, kept: Longs, freed: Longs) -> tuple[Floats, Floats]:
    """The centroids, and a tally in which the pairs have no error and so are not cut."""
    centers, tally = cells.centroids(), cells.tally.copy()
    share = tally[freed, WEIGHT] / np.maximum(tally[freed, WEIGHT] + tally[kept, WEIGHT], 1e-300)
    centers[kept] += share[:, None] * (centers[freed] - centers[kept])
    tally[kept, ERROR] = tally[freed, ERROR] = 0
    return centers, tally
