"""A pass of edge collapses that keep the topology, the seams and the volume.

Costs are memoryless, after Lindstrom and Turk, "Fast and memory efficient polygonal
simplification" (1998): they come from the faces as they are now, so a fitting sweep between two
passes is taken into account. A vertex takes part in one collapse a pass.

          c                     c
         / \\                    |
     gone---kept      ->       kept
         \\ /                    |
          d                     d
"""

from typing import NamedTuple

import numpy as np

from lodmesh import threads
from lodmesh.arrays import Floats, Ints, Longs, Mask
from lodmesh.jit import inline, kernel, routine
from lodmesh.surface.groups import Groups, grouped, places
from lodmesh.surface.shell import (
    AREA,
    BORDER,
    FREE,
    LOCKED,
    NONE,
    Shell,
    after,
    before,
    gather_fan,
    is_seam,
    sharpest_bend,
    start_of,
    try_placing,
)
from lodmesh.surface.vectors import (
    TINY,
    Symmetric,
    Vector,
    add,
    along,
    cross,
    dot,
    inverse,
    onto_triangle,
    plus_identity,
    plus_outer,
    put,
    row,
    scaled,
    squared_distance,
    sub,
    times,
    trace,
    unit,
)

SEAM_WEIGHT = 4.0  # of the plane that holds a border or seam edge, over the edge's squared length
MIDPOINT_PULL = 1e-4  # settles the position where the faces leave it open
LENGTH_COST = 1e-8  # on a plane, short edges go first
COLOR_COST = 0.01  # black beside white costs as much as a bump of a tenth of the edge's length
SLIDE_COST = 0.05  # of the texture's squared slide along the surface, against a move across it


# A sort key is a cost with a move in its low bits. Costs within a quarter of each other compare
# equal, so their moves run in memory order.
MOVE_BITS = (1 << 50) - 1
CHUNK = 65_536  # half-edges priced in one kernel call


class Collapses(NamedTuple):
    """What a pass did, in order."""

    steps: Ints  # the vertex gone, the vertex kept, the faces left, the rows of `changes` so far
    changes: Ints  # a face's slot, and its three wedges before the change


class Paint(NamedTuple):
    """What a collapse can smear. A table that the mesh lacks has no rows."""

    colors: Floats  # for each vertex slot, from 0 to 1
    uv: Floats  # for each wedge: u, v, 0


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
    _sum_quadrics(shell, work.quadrics)
    edges = len(shell.corners)
    spans = [(start, min(start + CHUNK, edges)) for start in range(0, edges, CHUNK)]
    keys = np.concatenate(threads.run_all(lambda span: _keys(shell, work, paint, span), spans))
    keys.sort()
    log = Collapses(np.empty((count, 4), np.int32), np.empty((len(shell.corners), 4), np.int32))
    done = _collapse_in_order(shell, work, keys & MOVE_BITS, int(share * len(keys)) + 1, floor, log)
    return Collapses(log.steps[:done], log.changes[: log.steps[done - 1, 3] if done else 0])


def _keys(shell: Shell, work: _Pass, paint: Paint, span: tuple[int, int]) -> Longs:
    costs, moves = _price(shell, work.quadrics, paint, span, np.empty(len(shell.facets), np.int32))
    return costs.view(np.int64) & ~MOVE_BITS | moves


@inline
def _quadric(quadrics: Floats, vertex: int) -> Symmetric:
    return row(quadrics, 3 * vertex), row(quadrics, 3 * vertex + 1)


@inline
def _add_plane(quadrics: Floats, vertex: int, normal: Vector, weight: float) -> None:
    diagonal, rest = plus_outer(_quadric(quadrics, vertex), normal, weight)
    put(quadrics, 3 * vertex, diagonal)
    put(quadrics, 3 * vertex + 1, rest)


@kernel
def _sum_quadrics(shell: Shell, quadrics: Floats) -> None:
    for edge in range(len(shell.corners)):
        vertex = shell.corners[edge]
        normal, area = row(shell.facets, edge // 3), shell.facets[edge // 3, AREA]
        _add_plane(quadrics, vertex, normal, area)
        put(quadrics, 3 * vertex + 2, along(row(quadrics, 3 * vertex + 2), normal, area))
        if shell.holds[vertex] != FREE and is_seam(shell, edge):
            side = sub(start_of(shell, after(edge)), start_of(shell, edge))
            across, weight = unit(cross(side, normal)), SEAM_WEIGHT * dot(side, side)
            _add_plane(quadrics, vertex, across, weight)
            _add_plane(quadrics, shell.corners[after(edge)], across, weight)


@inline
def _ends(move: int) -> tuple[int, int]:
    """The corners of the gone and the kept vertex. Move 2 h + 1 runs against half-edge h."""
    edge = move >> 1
    return (after(edge), edge) if move & 1 else (edge, after(edge))


@inline
def _meet_halfway(shell: Shell, gone: int, kept: int) -> bool:
    return bool(shell.holds[gone] == shell.holds[kept] and shell.holds[kept] <= BORDER)


@routine
def _plan(shell: Shell, quadrics: Floats, move: int) -> tuple[float, Vector]:
    """The cost of a move, and the position of the merged vertex."""
    gone, kept = shell.corners[_ends(move)[0]], shell.corners[_ends(move)[1]]
    span = sub(row(shell.points, gone), row(shell.points, kept))
    at_gone, at_kept = _quadric(quadrics, gone), _quadric(quadrics, kept)
    both = add(at_gone[0], at_kept[0]), add(at_gone[1], at_kept[1])
    shift = 0.0, 0.0, 0.0
    if _meet_halfway(shell, gone, kept):
        pull = MIDPOINT_PULL * trace(both)
        solver = inverse(plus_identity(both, pull))
        shift = times(solver, along(times(at_gone, span), span, pull / 2))
        if shell.holds[kept] == FREE:
            # The volume changes by swell . shift - loss. The edge's own faces count once.
            swell = add(row(quadrics, 3 * gone + 2), row(quadrics, 3 * kept + 2))
            for face in ((move >> 1) // 3, shell.twins[move >> 1] // 3):
                swell = along(swell, row(shell.facets, face), -shell.facets[face, AREA])
            loss, way = dot(row(quadrics, 3 * gone + 2), span), times(solver, swell)
            softness = 1e-3 * trace(both)  # for a thin part, where the area vectors cancel
            shift = along(
                shift, way, (loss - dot(swell, shift)) / (dot(swell, way) + softness + TINY)
            )
    rest = sub(shift, span)
    cost = dot(shift, times(at_kept, shift)) + dot(rest, times(at_gone, rest))
    cost += LENGTH_COST * trace(both) * dot(span, span)
    return abs(cost), add(row(shell.points, kept), shift)


@routine
def _smear(shell: Shell, paint: Paint, move: int, fan: Ints) -> float:
    """The cost of blending two colours, and of the texture's slide over the gone vertex's faces."""
    gone, kept = _ends(move)
    start, span = start_of(shell, gone), sub(start_of(shell, kept), start_of(shell, gone))
    cost = 0.0
    if len(paint.colors):
        first, second = (
            shell.vertex_slots[shell.corners[gone]],
            shell.vertex_slots[shell.corners[kept]],
        )
        contrast = squared_distance(row(paint.colors, first), row(paint.colors, second))
        cost += COLOR_COST * contrast * dot(span, span) ** 2
    for spoke in fan[: gather_fan(shell.twins, gone, fan)[0] if len(paint.uv) else 0]:
        wedge, area = _wedge_after(shell, move, shell.wedges[spoke]), shell.facets[spoke // 3, AREA]
        uv = row(paint.uv, shell.wedges[spoke])
        to_b = sub(row(paint.uv, shell.wedges[after(spoke)]), uv)
        to_c = sub(row(paint.uv, shell.wedges[before(spoke)]), uv)
        uv_area = abs(cross(to_b, to_c)[2]) / 2
        if wedge != NONE and min(area, uv_area) > 0:
            turned = scaled(cross(span, row(shell.facets, spoke // 3)), 0.5 / area)
            uv = along(uv, to_b, -dot(turned, sub(start_of(shell, before(spoke)), start)))
            uv = along(uv, to_c, dot(turned, sub(start_of(shell, after(spoke)), start)))
            slide = squared_distance(uv, row(paint.uv, wedge)) * area / uv_area
            cost += SLIDE_COST * area * min(slide, dot(span, span))
    return cost


@kernel
def _price(
    shell: Shell, quadrics: Floats, paint: Paint, span: tuple[int, int], fan: Ints
) -> tuple[Floats, Longs]:
    costs, moves = np.empty(2 * (span[1] - span[0])), np.empty(2 * (span[1] - span[0]), np.int64)
    count = 0
    for edge in range(span[0], span[1]):
        if shell.twins[edge] > edge:
            continue
        for move in range(2 * edge, 2 * edge + 2):
            gone, kept = shell.corners[_ends(move)[0]], shell.corners[_ends(move)[1]]
            if shell.holds[gone] > min(shell.holds[kept], LOCKED - 1):
                continue
            costs[count], moves[count] = _plan(shell, quadrics, move)[0], move
            if len(paint.colors) or len(paint.uv):
                costs[count] += _smear(shell, paint, move, fan)
            count += 1
            if _meet_halfway(shell, gone, kept):
                break
    return costs[:count], moves[:count]


@routine
def _keeps_topology(shell: Shell, marks: Ints, edge: int, leaving: Ints, staying: Ints) -> bool:
    """The link condition: the ends have no neighbour in common but c and d."""
    twin, corners = shell.twins[edge], shell.corners
    for side in (np.int64(edge), np.int64(twin)):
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
def _wedge_after(shell: Shell, move: int, wedge: int) -> int:
    """The kept vertex's wedge on the same side as this one of the gone vertex, or NONE."""
    twin, found = shell.twins[move >> 1], NONE
    for side in (move, move if twin == NONE else 2 * twin + 1 - (move & 1)):
        gone, kept = _ends(side)
        if shell.wedges[gone] == wedge:
            if found != NONE and found != shell.wedges[kept]:
                return NONE  # a seam ends at the gone vertex
            found = shell.wedges[kept]
    return found


@inline
def _bypass(twins: Ints, edge: int, removed: bool) -> None:
    """Join the neighbours of `edge`'s face to each other, or back to that face."""
    if edge != NONE:
        left, right = twins[after(edge)], twins[before(edge)]
        if left != NONE:
            twins[left] = right if removed else after(edge)
        if right != NONE:
            twins[right] = left if removed else before(edge)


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
    twin, kept = shell.twins[edge], shell.corners[_ends(move)[1]]
    size, closed = gather_fan(shell.twins, _ends(move)[0], fan)
    total = size + gather_fan(shell.twins, _ends(move)[1], fan[size:])[0]
    if not closed and twin != NONE:
        return 0
    if not _keeps_topology(shell, work.marks, edge, fan[:size], fan[size:total]):
        return 0
    moved, count = 0, total  # the faces that live on are listed after both fans
    for index in range(total):
        spoke = fan[index]
        if index < size:
            if _wedge_after(shell, move, shell.wedges[spoke]) == NONE:
                return 0
            changes[index, 0] = shell.face_slots[spoke // 3]
            for corner in range(3):
                changes[index, 1 + corner] = shell.wedges[spoke - spoke % 3 + corner]
        if spoke // 3 != edge // 3 and spoke // 3 != twin // 3:
            fan[count] = spoke
            count += 1
            moved += index < size

    position, fenced = _plan(shell, work.quadrics, move)[1], len(work.fence.points) > 0
    if fenced and not _find_homes(shell, work, fan[:total], fan[total:count], position):
        return 0
    sharpest = sharpest_bend(shell, shell.facets, fan[:total])
    _bypass(shell.twins, edge, True)
    _bypass(shell.twins, twin, True)
    if not try_placing(shell, work.trial, fan[total:count], position, sharpest):
        _bypass(shell.twins, twin, False)
        _bypass(shell.twins, edge, False)
        return 0
    put(shell.points, kept, position)
    if fenced:
        _move_homes(work, fan[:total])
    for spoke in fan[total : total + moved]:
        shell.corners[spoke] = kept
        shell.wedges[spoke] = _wedge_after(shell, move, shell.wedges[spoke])
    for side in (np.int64(edge), np.int64(twin)):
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
        gone, kept = shell.corners[_ends(move)[0]], shell.corners[_ends(move)[1]]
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
