"""Every level of detail of one input."""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, override

import numpy as np

from lodmesh.arrays import Mask
from lodmesh.errors import InputError
from lodmesh.frame import Frame
from lodmesh.goal import Errors, Goal
from lodmesh.mesh import Mesh
from lodmesh.options import Growth
from lodmesh.parts import Part
from lodmesh.record import Record
from lodmesh.samples import Kind, Samples

# Each level of a chain has this many times fewer cells than the one before.
CHAIN_RATIO = 4
DEFAULT_LEVELS = 4
# A surface loses its shape and smears its texture near its least vertex count. So its default
# chain stays above this multiple of that count, and above this many vertices.
USEFUL_MULTIPLE, FEWEST_USEFUL = 2.5, 20
# A saved hierarchy has measured errors at vertex counts this far apart.
LADDER_RATIO = 1.25


@dataclass(eq=False, repr=False)
class Hierarchy:
    """A mesh for every vertex count from `min_vertices` to `max_vertices`."""

    kind: Kind
    method: str
    record: Record
    frame: Frame = field(default_factory=Frame)
    parts: tuple[Part, ...] = ()
    chain: tuple[int, ...] = ()  # the vertex counts of `levels`
    known_errors: dict[int, Errors] = field(default_factory=dict)  # by vertex count
    goal_met: bool = True
    notes: tuple[str, ...] = ()
    sample_count: int = 0  # of the used samples
    left_out: dict[str, int] = field(default_factory=dict)  # counts by reason
    # Not in a loaded hierarchy:
    used: Mask | None = None  # over the input's points
    samples: Samples | None = None  # the used ones, in the mesh's frame
    growth: Growth | None = None
    sources: tuple[Path, ...] = ()  # the files it was made from, which no output may replace

    @property
    def min_vertices(self) -> int:
        return self.record.min_vertices

    @property
    def max_vertices(self) -> int:
        return self.record.max_vertices

    @property
    def crs(self) -> str | None:
        return self.frame.crs

    @cached_property
    def levels(self) -> list[Mesh]:
        """The LOD chain, finest first."""
        return [self._level(count) for count in self.chain]

    def at(
        self,
        *,
        vertices: int | None = None,
        triangles: int | None = None,
        max_error: float | None = None,
        rms_error: float | None = None,
    ) -> Mesh:
        """The finest level within a budget, or a coarser one that meets a tolerance."""
        goal = Goal(max_error, rms_error, vertices, triangles)
        count = self.count_for(goal)
        if count == self.max_vertices and goal.has_tolerance and not self.meets(goal, count):
            errors = self.errors_at(count)
            reached = f" (RMS {errors.rms:.4g}, maximum {errors.max:.4g})" if errors else ""
            raise InputError(f"the finest level{reached} misses that tolerance; build a finer one")
        return self._level(count)

    def count_for(self, goal: Goal) -> int:
        """The vertex count at which `goal` stops, or the finest level's if it never does."""
        count = self._within_budget(goal)
        if not goal.has_tolerance:
            return count
        if self.growth is None:
            stored = sorted(known for known in self.known_errors if known < count)
            return next((known for known in stored if self.meets(goal, known)), count)
        if not self.meets(goal, count):
            return count
        # Errors fall with the count, but not at every step: this finds a level that meets the
        # goal next to one that does not.
        failing = self.min_vertices - 1
        while count - failing > 1:
            middle = max(failing + 1, math.isqrt(failing * count))
            failing, count = (failing, middle) if self.meets(goal, middle) else (middle, count)
        return count

    def meets(self, goal: Goal, vertices: int) -> bool:
        """Whether that level is known to be within one of the goal's tolerances."""
        errors = self.errors_at(vertices)
        return errors is not None and goal.tolerates(
            errors, self.growth.noise if self.growth else 0
        )

    def errors_at(self, vertices: int) -> Errors | None:
        return self.known_errors.get(vertices) or self._level(vertices).errors

    def chain_for(self, goals: list[Goal], levels: int | None = None) -> tuple[int, ...]:
        """The vertex counts of a level for each goal, continued by the fixed ratio to `levels`."""
        if levels is not None and levels < max(len(goals), 1):
            raise InputError(f"levels must be at least {max(len(goals), 1)}, not {levels}")
        counts = {self.count_for(goal) for goal in goals} or {self.max_vertices}
        wanted = levels or (len(goals) if len(goals) > 1 else DEFAULT_LEVELS)
        useful = 0.0
        if self.kind == "surface" and levels is None and len(goals) <= 1:
            useful = max(USEFUL_MULTIPLE * self.min_vertices, FEWEST_USEFUL)
        while len(counts) < wanted and min(counts) > self.min_vertices:
            cells = self.record.cell_counts[min(counts) - self.min_vertices] // CHAIN_RATIO
            coarser = self.record.cell_counts[: min(counts) - self.min_vertices] <= cells
            count = self.min_vertices + int(np.flatnonzero(coarser).max(initial=0))
            if count < useful:
                break
            counts.add(count)
        return tuple(sorted(counts, reverse=True))

    def ladder(self) -> list[int]:
        """The vertex counts whose errors a saved hierarchy holds."""
        steps = math.ceil(math.log(self.max_vertices / self.min_vertices, LADDER_RATIO))
        rungs = np.geomspace(self.min_vertices, self.max_vertices, steps + 1).round()
        return sorted({*self.chain, *map(int, rungs)})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole hierarchy as a `.lodm` file."""
        from lodmesh.io.lodm import save

        save(self, path)

    def show(self, **options: Any) -> Any:
        """Open the viewer."""
        from lodmesh.view import show

        return show(self, **options)

    def _repr_html_(self) -> str:
        from lodmesh.view import levels_html

        return levels_html(self)

    @override
    def __repr__(self) -> str:
        span = f"{self.min_vertices:,} to {self.max_vertices:,} vertices"
        return f"<Hierarchy: {self.kind}, {self.method}, {span}>"

    def _within_budget(self, goal: Goal) -> int:
        if goal.triangles is not None and self.kind == "volume":
            raise InputError("a volume has no triangles; give vertices or an error")
        counts = self.record.cell_counts[: max(0, (goal.vertices or 2**62) - self.min_vertices + 1)]
        fitting = np.flatnonzero(counts <= (goal.triangles or math.inf))
        if not len(fitting):
            coarsest = f"{self.min_vertices:,} vertices and {self.record.cell_counts[0]:,} cells"
            raise InputError(f"no level is that small: the coarsest has {coarsest}")
        return self.min_vertices + int(fitting[-1])

    def _level(self, vertices: int) -> Mesh:
        columns = self.record.replay(vertices)
        return Mesh(
            self.kind,
            frame=self.frame,
            parts=self.parts,
            sources=self.sources,
            measure=self._measure,
            **columns,
        )

    def _measure(self, level: Mesh) -> Errors | None:
        count = len(level.vertices)
        if count not in self.known_errors and self.growth is not None:
            self.known_errors[count] = self.growth.measure(level)
        return self.known_errors.get(count)
