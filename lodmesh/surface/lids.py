"""Closes the loops that clipping ears cannot."""

import numpy as np

from lodmesh.arrays import Floats, Mask
from lodmesh.geometry.halfedges import NONE
from lodmesh.surface.draft import Draft, pieces_of, rim_of
from lodmesh.surface.shell import towards_neighbours, vertex_normals

THICKNESS = 1.5  # of a sheet made solid, in reaches
SMOOTHINGS = 8


def plugged(draft: Draft, chosen: Mask) -> Draft:
    """With a fan around a new vertex in each loop of the `chosen` border edges."""
    if not chosen.any():
        return draft
    points = draft.shell.points
    starts, ends, loops = (column[chosen] for column in rim_of(draft.shell))
    beside, plugs, sizes = np.unique(loops, return_inverse=True, return_counts=True)
    hubs = np.zeros((len(sizes), 3))
    np.add.at(hubs, plugs, points[starts] / sizes[plugs, None])
    return draft.with_added(hubs, beside, np.column_stack([ends, starts, len(points) + plugs]))


def thickened(draft: Draft, reaches: Floats) -> Draft:
    """Each open piece gets a smoothed copy behind it, and a wall that joins their borders."""
    shell, count = draft.shell, len(draft.centres)
    pieces = pieces_of(shell.twins)
    is_open = np.isin(pieces, pieces[np.flatnonzero(shell.twins == NONE) // 3])
    if not is_open.any():
        return draft
    offsets = -THICKNESS * reaches[draft.centres, None] * vertex_normals(shell)
    for _ in range(SMOOTHINGS):
        offsets += towards_neighbours(shell._replace(points=offsets), np.arange(len(shell.corners)))
    a, b, _ = rim_of(shell)
    walls = np.r_[np.c_[b, a, a + count], np.c_[b, a + count, b + count]]
    backs = shell.faces[is_open, ::-1] + count
    return draft.with_added(shell.points + offsets, np.arange(count), np.r_[backs, walls])
