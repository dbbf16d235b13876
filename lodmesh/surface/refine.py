"""Puts samples into a scan's fine mesh where its centres are too few for a tolerance."""

import numpy as np

from lodmesh.arrays import Floats, Longs
from lodmesh.surface.shell import NONE, Shell
from lodmesh.surface.weld import Welded, manifold


def with_samples(shell: Shell, points: Floats, homes: Longs) -> Welded:
    """Split an edge of each point's home face at that point. Of two on one face, the first wins."""
    corners = shell.points[shell.faces[homes]] - points[:, None]
    lengths = np.linalg.norm(corners, axis=2)
    spans = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
    # The edge that the detour through the point lengthens least
    edges = 3 * homes + ((lengths + np.roll(lengths, -1, axis=1)) / spans).argmin(axis=1)
    twins = shell.twins[edges]
    others = np.where(twins == NONE, edges, twins) // 3
    ranks, owners = np.arange(len(points)), np.full(len(shell.facets), len(points))
    np.minimum.at(owners, np.r_[homes, others], np.r_[ranks, ranks])
    won = (owners[homes] == ranks) & (owners[others] == ranks)

    added = len(shell.points) + np.arange(np.count_nonzero(won))
    sides, added = np.r_[edges[won], twins[won]], np.r_[added, added]
    sides, added = sides[sides != NONE], added[sides != NONE]
    faces, halves = shell.faces.copy(), shell.faces[sides // 3]
    faces[sides // 3, sides % 3] = added
    halves[np.arange(len(sides)), (sides + 1) % 3] = added
    return manifold(np.r_[shell.points, points[won]], np.r_[faces, halves])
