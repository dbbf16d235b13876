"""Scans and meshes as oriented manifold triangles, at every vertex count.

A scan is first meshed finely (`scan`); a mesh is welded (`weld`). From there both descend by edge
collapses, with sweeps that fit the mesh to the samples (`descent`), and the log of that descent,
reversed, is the record (`history`).
"""

from lodmesh.surface.growth import grow
from lodmesh.surface.measure import residuals, wander

__all__ = ["grow", "residuals", "wander"]
