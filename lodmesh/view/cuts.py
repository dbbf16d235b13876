"""Slices and isosurfaces of a volume, as loose triangles to draw."""

from itertools import combinations

import numpy as np

from lodmesh.arrays import Floats
from lodmesh.mesh import Mesh

# In this order of the edges, the first and last corners of a quadrilateral cut are opposite.
_STARTS, _STOPS = np.array(list(combinations(range(4), 2))).T


def cut(mesh: Mesh, offsets: Floats) -> Floats:
    """Triangles, (m, 3, 4) with x, y, z and value, where the vertices' offsets cross zero."""
    assert mesh.values is not None
    vertices = np.column_stack([mesh.vertices, mesh.values])
    above = np.bitwise_count((offsets > 0).take(mesh.cells).view(np.uint32)).ravel()
    triangles = []
    for chosen, corners in ((above & 1, [0, 1, 2]), (above == 2, [0, 1, 2, 1, 2, 3])):
        cells = mesh.cells.compress(chosen, axis=0)
        starts, stops = cells[:, _STARTS], cells[:, _STOPS]
        crossed = (offsets[starts] > 0) != (offsets[stops] > 0)
        starts, stops = starts[crossed], stops[crossed]
        along = (offsets[starts] / (offsets[starts] - offsets[stops]))[:, None]
        crossings = vertices[starts] + along * (vertices[stops] - vertices[starts])
        triangles.append(crossings.reshape(-1, max(corners) + 1, 4)[:, corners].reshape(-1, 3, 4))
    return np.concatenate(triangles)
