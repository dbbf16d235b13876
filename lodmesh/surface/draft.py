"""A scan's mesh while it is being repaired."""

from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Array, Floats, Ints, Longs
from lodmesh.geometry.halfedges import NONE
from lodmesh.surface.shell import Shell, ends_of
from lodmesh.surface.weld import components, manifold


class Draft(NamedTuple):
    shell: Shell
    centres: Ints  # for each vertex, the centre that it is or lies beside

    def with_faces(self, faces: Array) -> "Draft":
        return draft_of(self.shell.points, faces, self.centres)

    def with_added(self, points: Floats, beside: Array, faces: Array) -> "Draft":
        """`points` are numbered after the vertices, and each lies `beside` one of those."""
        shell, centres = self
        return draft_of(
            np.r_[shell.points, points], np.r_[shell.faces, faces], np.r_[centres, centres[beside]]
        )


def draft_of(points: Floats, faces: Array, centres: Ints) -> Draft:
    welded = manifold(points, faces)
    return Draft(welded.shell, centres[welded.sources])


def rim_of(shell: Shell) -> tuple[Ints, Ints, Ints]:
    """The start and the end of each border edge, and the lowest vertex of its loop."""
    edges = np.flatnonzero(shell.twins == NONE)
    starts, ends = shell.corners[edges], ends_of(shell, edges)
    return starts, ends, components(len(shell.points), (starts, ends))[starts]


def pieces_of(twins: Ints, edges: Longs | None = None) -> Ints:
    """For each face, the lowest face that inner half-edges (those of `edges`) connect it to."""
    inner = np.flatnonzero(twins > np.arange(len(twins))) if edges is None else edges
    return components(len(twins) // 3, (inner // 3, twins[inner] // 3))


def genus_of(shell: Shell) -> int:
    starts, _, loops = rim_of(shell)
    euler = len(shell.points) - (len(shell.corners) + len(starts)) // 2 + len(shell.facets)
    return len(np.unique(pieces_of(shell.twins))) - (len(np.unique(loops)) + euler) // 2
