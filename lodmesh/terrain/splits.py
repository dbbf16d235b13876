"""Choose where new vertices go, and insert them one level at a time."""

from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Floats, Longs
from lodmesh.jit import kernel, routine
from lodmesh.terrain.cover import columns_of, cover_of, rows_of, sample_at, shares
from lodmesh.terrain.delaunay import corner_near, insert, legalize_around
from lodmesh.terrain.fitter import Fitter, clamp, refit, tautness
from lodmesh.terrain.journal import Log, is_full, log_star
from lodmesh.terrain.planar import Point, between, height_at, roundness
from lodmesh.terrain.scan import COST, FIT_COLUMNS, PULL, STIFFNESS, scan
from lodmesh.terrain.tin import (
    NONE,
    PINNED,
    corner,
    first_spoke,
    following,
    next_spoke,
    place,
    position,
    preceding,
    triangle_from,
    twin,
)

# The share of two triangles' cost that a new vertex between them wins later, by moving.
LATER_GAIN = 0.1
# A split that makes a triangle less round than this counts for less.
THIN = 0.15


class Plans(NamedTuple):
    """Possible insertions."""

    triangles: Longs
    points: Floats
    gains: Floats  # 0 where there is nothing to insert


@kernel
def plan_midpoints(fitter: Fitter, plans: Plans, which: Longs) -> None:
    """For each triangle, the edge whose midpoint gains most when raised or lowered."""
    tin, fit = fitter.tin, np.empty(FIT_COLUMNS)
    for plan in which:
        triangle = plans.triangles[plan]
        for edge in range(3 * triangle, 3 * triangle + 3):
            back = twin(tin, edge)
            if back != NONE and fitter.fits[back // 3, COST] > fitter.fits[triangle, COST]:
                continue  # the costlier neighbour plans this edge
            point, gain = _midpoint(fitter, edge, fit)
            if gain > plans.gains[plan]:
                plans.gains[plan] = gain
                plans.points[plan, 0], plans.points[plan, 1], plans.points[plan, 2] = point


@routine
def _midpoint(fitter: Fitter, edge: int, fit: Floats) -> tuple[Point, float]:
    tin, rules = fitter.tin, fitter.rules
    start, end, _ = triangle_from(tin, edge)
    middle = between(start, end, 0.5)
    pull = stiffness = cost = 0.0
    thinnest = 1.0
    for side in (edge, twin(tin, edge)):
        if side != NONE:
            a, b, c = triangle_from(tin, side)
            cost += fitter.fits[side // 3, COST]
            for half in ((middle, b, c), (middle, c, a)):
                thinnest = min(thinnest, roundness(*half))
                scan(fitter.strips, rules.loss, half, fit)
                pull += fit[PULL]
                stiffness += fit[STIFFNESS] + rules.tension * tautness(half)
    gain = (pull * pull / stiffness + LATER_GAIN * cost) * min(1.0, thinnest / THIN)
    return (middle[0], middle[1], clamp(rules, middle[2] - pull / stiffness)), gain


@kernel
def plan_worst_samples(fitter: Fitter, plans: Plans, which: Longs) -> None:
    """For each triangle, its costliest sample."""
    strips = fitter.strips
    for plan in which:
        triangle, worst = plans.triangles[plan], 0.0
        a, b, c = triangle_from(fitter.tin, 3 * triangle)
        cover = cover_of(a, b, c, strips.slack)
        first_row, last_row = rows_of(strips, cover)
        for row in range(first_row, last_row):
            first, last = columns_of(strips, cover, row)
            for column in range(first, last):
                sample = sample_at(strips, row, column)
                weight = strips.weight[row * strips.width + column] if len(strips.weight) else 1.0
                cost = weight * (height_at(a, b, c, sample) - sample[2]) ** 2
                if cost > worst and min(shares(cover, sample)) >= -cover.margin:
                    worst, plans.gains[plan] = cost, fitter.fits[triangle, COST]
                    plans.points[plan, 0], plans.points[plan, 1], plans.points[plan, 2] = sample


@kernel
def split(fitter: Fitter, plans: Plans, order: Longs, log: Log, pin: bool) -> int:
    """Carry out plans until the log is full, skipping triangles that have changed meanwhile.

    With `pin`, the new vertices never move. Returns how many plans were carried out.
    """
    tin, slack = fitter.tin, fitter.strips.slack
    changed, done = np.zeros(len(fitter.fits), np.bool_), 0
    for plan in order:
        triangle = plans.triangles[plan]
        if is_full(log, tin):
            break
        point = plans.points[plan, 0], plans.points[plan, 1], plans.points[plan, 2]
        if changed[triangle] or not _holds(fitter, triangle, point):
            continue
        vertex = corner_near(tin, triangle, point, 2 * slack)
        if vertex == NONE:
            vertex = insert(tin, triangle, point, slack)
        elif pin and tin.freedom[vertex] != PINNED:
            place(tin, vertex, (*position(tin, vertex)[:2], point[2]))
        else:
            continue
        if vertex == NONE:
            continue
        if fitter.rules.delaunay:
            legalize_around(tin, vertex)
        if pin:
            tin.freedom[vertex] = PINNED
        log_star(log, tin, vertex)
        fitter.boldness[vertex], fitter.awake[vertex] = 1.0, True
        done += 1
        edge = first = first_spoke(tin, vertex)
        while edge != NONE:
            refit(fitter, edge // 3)
            changed[edge // 3] = True
            fitter.awake[corner(tin, following(edge))] = True
            fitter.awake[corner(tin, preceding(edge))] = True
            edge = next_spoke(tin, edge, first)
    return done


@routine
def _holds(fitter: Fitter, triangle: int, point: Point) -> bool:
    """Pruning may have removed or reshaped a triangle since its plan was made."""
    if fitter.tin.corners[3 * triangle] == NONE:
        return False
    a, b, c = triangle_from(fitter.tin, 3 * triangle)
    cover = cover_of(a, b, c, fitter.strips.slack)
    return min(shares(cover, point)) >= -cover.margin
