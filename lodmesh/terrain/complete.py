"""The mesh with a vertex on every sample, which ends any build that gets that far."""

import numpy as np

from lodmesh.terrain.journal import new_log
from lodmesh.terrain.lines import add_points
from lodmesh.terrain.strips import points_at
from lodmesh.terrain.targets import Targets
from lodmesh.terrain.tin import NONE, PINNED, Tin, reserve

POINTS_PER_CALL = 100_000


def through_every_sample(start: Tin, targets: Targets) -> Tin:
    """`start`, which is changed, with all the samples inserted and pinned."""
    strips = targets.finest
    points = points_at(strips, np.arange(len(strips.z)))
    # Random subsets of doubling size, each in strip order, keep both flips and walks short.
    subsets = np.random.default_rng(0).geometric(0.5, len(points))
    points = points[np.argsort(-subsets, kind="stable")]
    tin = reserve(start, len(points))
    for chunk in np.array_split(points, len(points) // POINTS_PER_CALL + 1):
        log = new_log(len(chunk), tin, rows_each=40)
        vertices = add_points(tin, chunk[:, :2].copy(), log, strips.slack)
        added = vertices != NONE
        tin.points[vertices[added], 2], tin.freedom[vertices[added]] = chunk[added, 2], PINNED
    return tin
