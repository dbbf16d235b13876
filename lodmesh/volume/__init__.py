"""Volume samples become tetrahedra with a value at each vertex."""

from lodmesh.volume.contour import crossings, isosurface
from lodmesh.volume.growth import grow
from lodmesh.volume.interpolation import interpolate, residuals

__all__ = ["crossings", "grow", "interpolate", "isosurface", "residuals"]
