"""Meshes one piece of a larger terrain, inside an outline and seams that are given."""

import numpy as np

from lodmesh.arrays import Floats, Ints
from lodmesh.goal import Goal
from lodmesh.options import Options
from lodmesh.samples import Samples
from lodmesh.terrain.fit import fit
from lodmesh.terrain.grower import Grower
from lodmesh.terrain.outline import boundary_of, cut_away, divided, encloses
from lodmesh.terrain.splits import Plans
from lodmesh.terrain.targets import Targets
from lodmesh.terrain.tin import NONE, PINNED, Tin, faces_of, live_vertices


def grow_patch(
    samples: Samples | None, outline: Floats, seams: Floats, goal: Goal, options: Options
) -> tuple[Floats, Ints]:
    """The vertices and faces of the finest level.

    The edges of `outline` (n, 2, 2) and `seams` (m, 2, 3) enclose the patch together. The outline
    gets its heights and further vertices from the samples. The seams become edges just as they
    are, so no sample may lie on one.
    """
    edges = np.concatenate([outline, seams[..., :2]])
    tin, outside = divided(list(edges), lambda point: encloses(edges, point))
    cut_away(tin, outside)
    fixed = seams.reshape(-1, 3)
    if samples is None:
        _take_heights(tin, fixed, fixed)
    else:
        targets = Targets(samples, goal, False)
        targets.lowest = float(fixed[:, 2].min(initial=targets.lowest))
        targets.highest = float(fixed[:, 2].max(initial=targets.highest))
        _take_heights(tin, fixed, np.concatenate([fixed, targets.some_points()]))
        grower = _SeamKeeper(tin, targets, options)
        fit(grower, targets, goal, None)
        tin = grower.tin
    used, faces = np.unique(faces_of(tin), return_inverse=True)
    return tin.points[used], faces.reshape(-1, 3).astype(np.int32)


def _take_heights(tin: Tin, fixed: Floats, known: Floats) -> None:
    """Lift each vertex to the nearest of `known`, and pin those among `fixed`."""
    from scipy.spatial import KDTree

    live = live_vertices(tin)
    tin.points[live, 2] = known[KDTree(known[:, :2]).query(tin.points[live, :2])[1], 2]
    pinned = live[KDTree(tin.points[live, :2]).query(fixed[:, :2])[1]]
    tin.points[pinned], tin.freedom[pinned] = fixed, PINNED
    # Where two pieces touch at a vertex, a move would see the triangles of one piece only.
    tin.freedom[np.bincount(boundary_of(tin)[:, 0], minlength=len(tin.points)) > 1] = PINNED


class _SeamKeeper(Grower):
    """Splits a triangle where it would have split a boundary edge between pinned vertices."""

    def plan(self, count: int, least_peak: float, at_samples: bool) -> Plans:
        plans, tin = super().plan(count, least_peak, at_samples), self.tin
        if at_samples:
            return plans
        for k in range(3):
            which = np.flatnonzero(tin.twins[3 * plans.triangles + k] == NONE)
            corners = np.roll(tin.corners.reshape(-1, 3)[plans.triangles[which]], -k, axis=1)
            a, b, c = tin.points[corners.T]
            base, aside = (b - a)[:, :2], (c - a)[:, :2]
            length = np.hypot(*base.T)
            on_edge = np.hypot(*(plans.points[which] - (a + b) / 2)[:, :2].T) < 1e-3 * length
            on_edge &= (tin.freedom[corners[:, :2]] == PINNED).all(axis=1)
            height = (base[:, 0] * aside[:, 1] - base[:, 1] * aside[:, 0]) / length
            inward = np.minimum(0.5, 0.6 * length / height)[:, None] * (c - (a + b) / 2)
            plans.points[which[on_edge]] = ((a + b) / 2 + inward)[on_edge]
        return plans
