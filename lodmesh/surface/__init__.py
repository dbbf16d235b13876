"""Scans and meshes as oriented manifold triangles, at every vertex count.

A scan is first meshed finely (`scan`); a mesh is welded (`weld`). From there both descend by edge
collapses, with sweeps that fit the mesh to the samples (`descent`), and the log of that descent,
reversed, is the record (`history`).

    growth      the goals; refine
    source      scan: centres, voronoi, front, holes, sides, grafts, untangle, thicken, strays
                mesh: weld, solids
    descent     costs, collapse, flip, fit; guard, crossings; history
    shared      shell, draft, tree, measure
"""

from lodmesh.surface.growth import grow, strays_of
from lodmesh.surface.measure import residuals, wander

__all__ = ["grow", "residuals", "strays_of", "wander"]
