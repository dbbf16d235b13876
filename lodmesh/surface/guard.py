"""The faults that no local test sees: faces that cross, and faces that leave the finest mesh."""

from functools import cached_property

import numpy as np

from lodmesh.arrays import Floats, Ints, Mask
from lodmesh.geometry.halfedges import NONE
from lodmesh.surface.crossings import crossing_faces
from lodmesh.surface.measure import probes
from lodmesh.surface.shell import Shell, touching
from lodmesh.surface.tree import FaceFinder


class Tether:
    """Measures from a level back to the finest mesh, to which a level's errors are blind."""

    def __init__(self, finest: Shell, spacings: Floats | None) -> None:
        """`spacings`, of a scan's vertices, say how well that mesh is known."""
        self._finest, self._spacings = finest, spacings

    @cached_property
    def _finder(self) -> FaceFinder:
        return FaceFinder(self._finest.points, self._finest.faces)

    def overshoots(self, points: Floats, faces: Ints) -> Floats:
        """For each face, how far it gets from the finest mesh, less the spacing there."""
        homes, away = self._finder.nearest(probes(points, faces).reshape(-1, 3))
        if self._spacings is not None:
            away -= self._spacings[self._finest.faces[homes, 0]]
        return np.asarray(away.reshape(len(faces), -1).max(axis=1))


class Guard:
    """Judges attempts at one step from `before`, whose faces keep their numbers."""

    def __init__(self, before: Shell, tether: Tether, limit: float | None) -> None:
        self._before, self._tether, self._limit = before, tether, limit

    @cached_property
    def _tangled(self) -> Mask:
        """The faces beside a crossing that was there already, as between a model's parts."""
        before = self._before
        return touching(before, crossing_faces(before.points, before.faces))

    def spoiled(self, after: Shell) -> Mask:
        """The faces that the step changed, and left at fault."""
        alive = after.corners[::3] != NONE
        changed = alive & (after.facets != self._before.facets).any(axis=1)
        spoiled = np.zeros(len(alive), bool)
        if not changed.any():
            return spoiled
        spoiled[alive] = crossing_faces(after.points, after.faces[alive])
        if spoiled.any() and self._tangled.any():
            spoiled &= ~self._tangled
            if spoiled.any():  # a face that crosses only tangled ones is forgiven too
                spoiled[spoiled] = crossing_faces(after.points, after.faces[spoiled])
        if self._limit is not None:
            far = self._tether.overshoots(after.points, after.faces[changed]) > self._limit
            spoiled[changed] |= far
        return np.asarray(spoiled & changed)
