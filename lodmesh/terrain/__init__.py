"""Triangles over the plane, fitted to heights."""

from lodmesh.terrain.growth import grow
from lodmesh.terrain.measure import interpolate, residuals

__all__ = ["grow", "interpolate", "residuals"]
