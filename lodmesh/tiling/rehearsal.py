"""A tiny tile, made by one worker, so that the others find the kernels compiled."""

import numpy as np

from lodmesh.goal import Goal
from lodmesh.io.write.gpu import Corners
from lodmesh.mesh import Mesh
from lodmesh.options import Options
from lodmesh.samples import Grid, Samples
from lodmesh.terrain.outline import edges_of
from lodmesh.terrain.patch import Border, grow_patch
from lodmesh.tiling.overlay import largest_gap
from lodmesh.tiling.seams import thinned


def rehearse() -> None:
    heights = np.sin(np.arange(80) / 9) * np.cos(np.arange(80) / 11)[:, None]
    samples = Samples(grid=Grid(heights, np.array([[0.0, 1, 0], [1, 0, 0]])))
    outline = edges_of(np.array([[-1.0, -1], [80, -1], [80, 80], [-1, 80]]))
    found = grow_patch(
        samples, Border(outline, np.empty((0, 2, 3)), 0.0), Goal(max_error=0.05), Options()
    )
    mesh = Mesh("terrain", *found)
    largest_gap(mesh, mesh)
    thinned(np.array([[[0.0, 0, 0], [0, 1, 0]]]), 0, 1.0)
    list(Corners(mesh, 180).batches())
