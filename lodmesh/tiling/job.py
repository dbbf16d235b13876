"""What the user asked for, and what every task knows about the run."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Floats, Mask
from lodmesh.errors import InputError
from lodmesh.io.read.options import ReadOptions
from lodmesh.options import Options
from lodmesh.prepare.lidar import listed_classes
from lodmesh.terrain.strips import slack_within
from lodmesh.tiling.quadtree import Layout, Node
from lodmesh.tiling.space import Space
from lodmesh.tiling.store import Store

TILE_SAMPLES_RANGE = 100, 20_000_000


@dataclass(frozen=True)
class Request:
    """All that decides the output, beside the inputs and the code."""

    max_error: float
    local: bool
    height_offset: float
    tile_samples: int | None
    options: Options
    reading: ReadOptions

    def __post_init__(self) -> None:
        for name, value in (("max_error", self.max_error), ("max_gap", self.options.max_gap)):
            is_positive = isinstance(value, Real) and 0 < float(value) < math.inf
            if not is_positive and (value is not None or name == "max_error"):
                raise InputError(f"{name} must be a number above zero, not {value!r}")
        listed_classes(self.options.classes)
        if not (isinstance(self.height_offset, Real) and math.isfinite(self.height_offset)):
            raise InputError(f"height_offset must be a number, not {self.height_offset!r}")
        least, most = TILE_SAMPLES_RANGE
        count = self.tile_samples
        if count is not None and not (isinstance(count, Integral) and least <= count <= most):
            raise InputError(f"tile_samples must be from {least} to {most:,}, not {count!r}")


class Lattice(NamedTuple):
    """Cells in rows from south to north. Pairs are (x, y)."""

    first: tuple[float, float]  # the centre of the south-western cell
    steps: tuple[float, float]

    def index(self, position: Floats) -> tuple[int, int]:
        """The column and the row of the cell with that centre."""
        column, row = np.round((position - self.first) / self.steps).astype(int).tolist()
        return column, row


@dataclass(frozen=True)
class Job:
    request: Request
    store: Store
    layout: Layout
    space: Space
    raster: Lattice | None  # None if the samples are points
    spacing: float  # of the samples, were they spread evenly over their bounding box
    occupancy: Lattice  # on which gaps are found

    @property
    def sag(self) -> float:
        """The part of the tolerance that is set aside for the earth's curvature."""
        tolerance = self.request.max_error
        typical = self.space.bend((12 * self.spacing) ** 2) / self.space.metres[2]
        return float(np.clip(typical, 0.005 * tolerance, 0.3 * tolerance)) if typical else 0.0

    @property
    def on_seam(self) -> float:
        """A sample this close to a seam is the seam's to fit."""
        extent = np.abs(self.layout.origin).max() + max(self.layout.size)
        return 16 * slack_within(2 * extent)

    def reach(self, node: Node) -> Floats:
        """A box round every point that the node owns, whatever the rounding."""
        return np.asarray(self.layout.box(node) + np.array([[-self.on_seam], [self.on_seam]]))

    def bends_too_far(self, starts: Floats, ends: Floats) -> Mask:
        """Which edges would let a leaf's flat triangles leave the map's by more than `sag`."""
        bends = self.space.bend(1.0) * self.space.sweeps(starts, ends)
        return np.asarray(bends > self.sag * self.space.metres[2])
