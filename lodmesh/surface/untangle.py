"""Takes the folds and crossings out of a scan's fine mesh, by the mildest means that works.

Smoothing undoes most. What resists it has its edges collapsed, which keeps the topology. What
resists that too is cut out and plugged.
"""

import itertools

import numpy as np

from lodmesh.arrays import Mask
from lodmesh.geometry.halfedges import NONE
from lodmesh.surface.collapse import Rules, collapse_edges, without_collapsed
from lodmesh.surface.costs import NO_PAINT, ranked_moves
from lodmesh.surface.crossings import crossing_faces
from lodmesh.surface.draft import Draft, rim_of
from lodmesh.surface.lids import plugged
from lodmesh.surface.shell import (
    FATNESS,
    FREE,
    LOCKED,
    Shell,
    describe_faces,
    faces_at,
    touching,
    towards_neighbours,
)

FOLDED = -0.85  # the cosine of a fold's bend
FLAT = 1e-7  # the height of a face with no normal to speak of, over its length
# The rounds from which each means is used, and the last that tries to part crossing faces
COLLAPSE, CUT, LEAVE_OPEN, LAST_PARTING = 4, 40, 60, 16


def folded_edges(shell: Shell) -> Mask:
    normals = np.ascontiguousarray(shell.facets[:, :3])
    beyond = normals.take(shell.twins // 3, axis=0).reshape(-1, 3, 3)
    bends = np.einsum("ij,ikj->ik", normals, beyond).ravel()
    return np.asarray((bends < FOLDED) & (shell.twins != NONE))


def untangled(draft: Draft, doubtful: Mask) -> Draft:
    """Crossings are looked for around the `doubtful` centres, and around what gets moved."""
    doubtful = doubtful.copy()
    for turn in itertools.count():
        shell, folds = draft.shell, folded_edges(draft.shell)
        bad = folds[::3] | folds[1::3] | folds[2::3] | (shell.facets[:, FATNESS] < FLAT)
        doubtful[draft.centres[shell.faces[bad]]] = True
        if turn <= LAST_PARTING:
            near = touching(shell, faces_at(shell, doubtful[draft.centres]))
            bad[near] |= crossing_faces(shell.points, shell.faces[near])
        if not bad.any():
            break
        if turn >= LEAVE_OPEN:
            draft = draft.with_faces(shell.faces[~bad])
        elif turn >= CUT and not turn % 4:
            draft = _cut_and_plugged(draft, touching(shell, bad))
        elif turn >= COLLAPSE and turn % 2:
            draft = _collapsed(draft, bad)
        else:
            _smooth(shell, bad)
    return draft


def _smooth(shell: Shell, faces: Mask) -> None:
    loose = np.zeros(len(shell.points), bool)
    loose[shell.faces[faces]] = True
    corners = np.flatnonzero((loose & (shell.holds == FREE))[shell.corners])
    for _ in range(2):
        shell.points[:] += towards_neighbours(shell, corners)
    describe_faces(shell)


def _collapsed(draft: Draft, faces: Mask) -> Draft:
    shell, holds = draft.shell, np.full(len(draft.centres), LOCKED, np.uint8)
    holds[shell.faces[faces]] = LOCKED - 1
    held = shell._replace(holds=holds)
    after, log = collapse_edges(held, ranked_moves(held, NO_PAINT, 0.5), Rules((0, 0), forced=True))
    after = without_collapsed(held, after, log)[0]
    centres = np.delete(draft.centres, log.steps[:, 0])
    return Draft(after, centres).with_faces(after.faces)


def _cut_and_plugged(draft: Draft, faces: Mask) -> Draft:
    was_open = draft.centres[rim_of(draft.shell)[0]]
    draft = draft.with_faces(draft.shell.faces[~faces])
    starts, _, loops = rim_of(draft.shell)
    return plugged(draft, ~np.isin(loops, loops[np.isin(draft.centres[starts], was_open)]))
