"""A pass of edge collapses that keep the topology, the seams and the volume.

A vertex takes part in one collapse a pass.

          c                     c
         / \\                    |
     gone---kept      ->       kept
         \\ /                    |
          d                     d
"""

from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Floats, Ints, Longs, Mask
from lodmesh.geometry.vectors import (
    Vector,
    onto_triangle,
    put,
    row,
    wide,
)
from lodmesh.jit import inline, kernel, routine
from lodmesh.surface.costs import Paint, move_ends, plan, ranked_moves, wedge_after
from lodmesh.surface.groups import Groups, grouped, places
from lodmesh.surface.shell import (
    NONE,
    Shell,
    after,
    before,
    gather_fan,
    is_seam,
    join,
    sharpest_bend,
    start_of,
    try_placing,
)


class Collapses(NamedTuple):
    """What a pass did, in order."""

    steps: Ints  # the vertex gone, the vertex kept, the faces left, the rows of `changes` so far
    changes: Ints  # a face's slot, and its three wedges before the change


class Fence(NamedTuple):
    """Samples that no collapse may leave further than `limit` from the surface."""

    points: Floats
    homes: Ints  # for each, a face within the limit
    limit: float


NO_FENCE = Fence(np.empty((0, 3)), np.empty(0, np.int32), 0.0)


class _Pass(NamedTuple):
    quadrics: Floats  # three rows a vertex: a Symmetric, and the sum of its faces' area vectors
    busy: Mask
    marks: Ints
    fan: Ints
    trial: Floats
    fence: Fence
    fenced: Groups  # the fence's samples by face, at the start of the pass
    new_homes: Ints
    reshaped: Mask  # faces whose group is out of date


def collapse_edges(
    shell: Shell, paint: Paint, share: float, floor: tuple[int, int], fence: Fence
) -> Collapses:
    """Try the cheapest `share` of the edges, stopping at `floor` = (vertices, faces)."""
    count = len(shell.points)
    work = _Pass(
        np.zeros((3 * count, 3)),
        np.zeros(count, bool),
        np.full(count, NONE, np.int32),
        np.empty(2 * len(shell.corners), np.int32),
        shell.facets.copy(),
        fence,
        grouped(fence.homes, len(shell.facets)),
        np.empty_like(fence.homes),
        np.zeros(len(shell.facets), bool),
    )
    moves, tries = ranked_moves(shell, paint, work.quadrics, share)
    log = Collapses(np.empty((count, 4), np.int32), np.empty((len(shell.corners), 4), np.int32))
    done = _collapse_in_order(shell, work, moves, tries, floor, log)
    return Collapses(log.steps[:done], log.changes[: log.steps[done - 1, 3] if done else 0])


@routine
def _keeps_topology(shell: Shell, marks: Ints, edge: int, leaving: Ints, staying: Ints) -> bool:
    """The link condition: the ends have no neighbour in common but c and d."""
    twin, corners = wide(shell.twins[edge]), shell.corners
    for side in (edge, twin):
        if side != NONE and is_seam(shell, after(side)) and is_seam(shell, before(side)):
            return False
    c, d = corners[before(edge)], corners[before(edge if twin == NONE else twin)]
    if twin != NONE and c == d:
        return False
    for spoke in staying:
        marks[corners[after(spoke)]] = marks[corners[before(spoke)]] = edge
    marks[c] = marks[d] = marks[corners[leaving[0]]] = marks[corners[staying[0]]] = NONE
    shared = False
    for spoke in leaving:
        shared |= marks[corners[after(spoke)]] == edge or marks[corners[before(spoke)]] == edge
    for spoke in staying:
        marks[corners[after(spoke)]] = marks[corners[before(spoke)]] = NONE
    is_tetrahedron = (
        twin != NONE and shell.twins[before(edge)] != NONE and (len(leaving) == len(staying) == 3)
    )
    return not (shared or is_tetrahedron)


@inline
def _bypass(twins: Ints, edge: int) -> None:
    """Join the neighbours of `edge`'s face to each other."""
    if edge != NONE:
        join(twins, twins[after(edge)], twins[before(edge)])


@inline
def _rejoin(twins: Ints, edge: int) -> None:
    if edge != NONE:
        join(twins, twins[after(edge)], after(edge))
        join(twins, twins[before(edge)], before(edge))


@routine
def _find_homes(shell: Shell, work: _Pass, old: Ints, new: Ints, hub: Vector) -> bool:
    """Whether each fenced sample of the old fans has a face within the limit in the new fan."""
    for spoke in old:
        if work.reshaped[spoke // 3]:
            return False
    host = 0
    for spoke in old:
        for place in places(work.fenced, spoke // 3):
            p, misses = row(work.fence.points, work.fenced.members[place]), 0
            while misses < len(new):
                b, c = start_of(shell, after(new[host])), start_of(shell, before(new[host]))
                if onto_triangle(p, hub, b, c)[0] <= work.fence.limit**2:
                    break
                host, misses = (host + 1) % len(new), misses + 1
            if misses == len(new):
                return False
            work.new_homes[place] = new[host] // 3
    return True


@inline
def _move_homes(work: _Pass, old: Ints) -> None:
    for spoke in old:
        work.reshaped[spoke // 3] = True
        for place in places(work.fenced, spoke // 3):
            work.fence.homes[work.fenced.members[place]] = work.new_homes[place]


@routine
def _try_collapse(shell: Shell, work: _Pass, move: int, changes: Ints) -> int:
    """The number of faces changed, which are logged in `changes`; 0 if the move is refused."""
    edge, fan = move >> 1, work.fan
    twin, kept = wide(shell.twins[edge]), shell.corners[move_ends(move)[1]]
    size, closed = gather_fan(shell.twins, move_ends(move)[0], fan)
    total = size + gather_fan(shell.twins, move_ends(move)[1], fan[size:])[0]
    if not closed and twin != NONE:
        return 0
    if not _keeps_topology(shell, work.marks, edge, fan[:size], fan[size:total]):
        return 0
    moved, count = 0, total  # the faces that live on are listed after both fans
    for index in range(total):
        spoke = fan[index]
        if index < size:
            if wedge_after(shell, move, shell.wedges[spoke]) == NONE:
                return 0
            changes[index, 0] = shell.face_slots[spoke // 3]
            for corner in range(3):
                changes[index, 1 + corner] = shell.wedges[spoke - spoke % 3 + corner]
        if spoke // 3 != edge // 3 and spoke // 3 != twin // 3:
            fan[count] = spoke
            count += 1
            moved += index < size

    position, fenced = plan(shell, work.quadrics, move)[1], len(work.fence.points) > 0
    if fenced and not _find_homes(shell, work, fan[:total], fan[total:count], position):
        return 0
    sharpest = sharpest_bend(shell, shell.facets, fan[:total])
    _bypass(shell.twins, edge)
    _bypass(shell.twins, twin)
    if not try_placing(shell, work.trial, fan[total:count], position, sharpest):
        _rejoin(shell.twins, twin)
        _rejoin(shell.twins, edge)
        return 0
    put(shell.points, kept, position)
    if fenced:
        _move_homes(work, fan[:total])
    for spoke in fan[total : total + moved]:
        shell.corners[spoke] = kept
        shell.wedges[spoke] = wedge_after(shell, move, shell.wedges[spoke])
    for side in (edge, twin):
        if side != NONE:
            shell.corners[side] = shell.corners[after(side)] = shell.corners[before(side)] = NONE
    return size


@kernel
def _collapse_in_order(
    shell: Shell, work: _Pass, moves: Longs, tries: int, floor: tuple[int, int], log: Collapses
) -> int:
    done, logged, faces = 0, 0, len(shell.facets)
    for move in moves:
        if not tries or (len(shell.points) - done <= floor[0] and faces <= floor[1]):
            break
        gone, kept = shell.corners[move_ends(move)[0]], shell.corners[move_ends(move)[1]]
        if gone == NONE or work.busy[gone] or work.busy[kept]:
            tries -= 1
            continue
        changed = _try_collapse(shell, work, move, log.changes[logged:])
        if changed:
            work.busy[gone] = work.busy[kept] = True
            faces -= 1 if shell.twins[move >> 1] == NONE else 2
            logged += changed
            log.steps[done, 0], log.steps[done, 1] = gone, kept
            log.steps[done, 2], log.steps[done, 3] = faces, logged
            done += 1
            tries -= 1
    return done
