"""What the kernels that improve a mesh share."""

from typing import NamedTuple

from lodmesh.arrays import Floats, Longs, Mask
from lodmesh.jit import inline, kernel
from lodmesh.terrain.planar import Triangle, Vector, slope, squared_distance, twice_area
from lodmesh.terrain.scan import Loss, scan
from lodmesh.terrain.strips import Strips
from lodmesh.terrain.tin import Tin, triangle_from

# No flip, move or collapse makes a triangle less round than this, unless it already was.
THINNEST = 0.05
# Vertices with more neighbours stay where they are.
MOST_SPOKES = 32


class Rules(NamedTuple):
    loss: Loss
    # The cost of a unit of membrane energy (the squared slope, integrated). It leaves planes
    # alone, holds poorly supported vertices to their neighbours, and bridges gaps without spikes.
    tension: float
    lowest: float  # the range of the samples' heights, which no vertex leaves
    highest: float
    least_gain: float  # changes that promise less are not tried
    optimism: float  # how much a flip may count on its corners moving afterwards
    delaunay: bool
    on_samples: bool


class Fitter(NamedTuple):
    tin: Tin
    strips: Strips
    rules: Rules
    fits: Floats  # a row for each triangle; see `scan`
    boldness: Floats  # for each vertex, the share of a full step that its next move tries
    awake: Mask  # vertices whose surroundings changed since they were last relaxed


@inline
def refit(fitter: Fitter, triangle: int) -> None:
    corners = triangle_from(fitter.tin, 3 * triangle)
    scan(fitter.strips, fitter.rules.loss, corners, fitter.fits[triangle])


@kernel
def refit_all(fitter: Fitter, triangles: Longs) -> None:
    for triangle in triangles:
        refit(fitter, triangle)


@inline
def stretch(triangle: Triangle, reference: Vector) -> float:
    """Membrane energy, measured from a reference slope."""
    along_x, along_y = slope(*triangle)
    tilt = (along_x - reference[0]) ** 2 + (along_y - reference[1]) ** 2
    return 0.5 * twice_area(*triangle) * tilt


@inline
def tautness(triangle: Triangle) -> float:
    """The membrane's stiffness against raising the first corner."""
    return 0.5 * squared_distance(triangle[1], triangle[2]) / twice_area(*triangle)


@inline
def clamp(rules: Rules, height: float) -> float:
    return min(max(height, rules.lowest), rules.highest)
