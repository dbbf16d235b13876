"""The way down from the finest manifold: passes of collapses, with fitting sweeps between."""

import copy
import math
from typing import NamedTuple

import numpy as np

from lodmesh import progress
from lodmesh.arrays import Floats
from lodmesh.goal import Goal
from lodmesh.surface.collapse import NO_FENCE, Fence, collapse_edges
from lodmesh.surface.fit import Targets, move_vertices, project
from lodmesh.surface.flip import flip_edges
from lodmesh.surface.history import History
from lodmesh.surface.shell import NONE, compacted, copied
from lodmesh.surface.source import Source
from lodmesh.surface.tree import nearest_faces, triangle_tree


class Schedule(NamedTuple):
    """What an effort stands for."""

    share: float  # of the edges, tried in one pass
    run_up: tuple[float, ...]  # the multiples of the goal's size that get a sweep on the way
    sweeps: int  # at the goal
    samples_per_vertex: int  # in a sweep at the goal
    ratio: float  # of the sizes that get a sweep below the goal


SCHEDULES = {
    "fast": Schedule(0.4, (), 1, 12, 0.25),
    "normal": Schedule(0.2, (2.5, 1.7, 1.3, 1.1), 6, 30, 0.6),
    "best": Schedule(0.08, (4, 3, 2.4, 2, 1.7, 1.5, 1.3, 1.2, 1.1, 1.05), 30, 80, 0.8),
}
NO_FITTING = Schedule(0.2, (), 0, 0, 0.0)

DAMPING, STRIDE, FORGIVEN = 0.005, 1.5, 0.5
FEWEST_TARGETS = 2000


class Descent:
    """A shell on its way down, and the samples that follow it."""

    def __init__(self, source: Source, schedule: Schedule) -> None:
        self.source, self.schedule = source, schedule
        self.shell = copied(source.welded.shell)
        self.history: History | None = None
        self._colors = source.traits.get("colors", np.empty((0, 3)))[:, :3] / 255
        weights = np.ones(len(source.points)) if source.weights is None else source.weights
        self._targets = Targets(source.points, weights, source.homes.copy(), np.empty((0, 3)))

    @property
    def size(self) -> int:
        return len(self.shell.points)

    def fork(self) -> "Descent":
        other = copy.copy(self)
        other.shell = copied(self.shell)
        other._targets = self._targets._replace(homes=self._targets.homes.copy())
        return other

    def distances(self) -> Floats:
        return self.source.gauge.distances(self.shell.points, self.shell.faces)

    def reach(self, goal: Goal) -> None:
        """Come down to the goal's budgets, fitting on the way and most at the end."""
        vertices, faces = goal.vertices or 2**31, goal.triangles or 2**31
        self.keep_targets_for(min(vertices, faces // 2, self.size))
        for multiple in self.schedule.run_up:
            if self.collapse_to(int(multiple * vertices), int(multiple * faces)):
                self.sweep(1)
        self.collapse_to(vertices, faces)

    def finish(self) -> None:
        """Go on down to the coarsest mesh."""
        while self.collapse_to(int(self.size * self.schedule.ratio), 2**31):
            self.keep_targets_for(self.size // 2)
            self.sweep(min(self.schedule.sweeps, 1))

    def collapse_to(self, vertices: int, faces: int) -> bool:
        """Collapse edges until both counts are met or none can go; whether any did."""
        start = self.size
        while self.size > vertices or len(self.shell.facets) > faces:
            if not self._collapse((vertices, faces), NO_FENCE):
                break
        return self.size < start

    def collapse_within(self, limit: float) -> None:
        """Collapse every edge that can go without leaving a sample further than `limit` away."""
        points = self.source.gauge.points
        homes = nearest_faces(triangle_tree(self.shell.points, self.shell.faces), points)[0]
        fence = Fence(points, homes, limit * (1 - 1e-9))
        while self._collapse((0, 0), fence):
            pass

    def sweep(self, count: int) -> None:
        """Flip edges and move vertices towards the samples, `count` times."""
        if not count:
            return
        before, shell = copied(self.shell), self.shell
        points, weights, homes, _ = self._targets
        targets = Targets(points, weights / weights.mean(), homes, np.empty_like(points))
        for remaining in reversed(range(count)):
            project(shell, targets)
            if remaining or count == 1:
                flip_edges(shell, targets, FORGIVEN)
                project(shell, targets)
            move_vertices(shell, targets, DAMPING, STRIDE if remaining else 1.0)
            self._report()
        if self.history:
            self.history.add_sweep(before, shell)

    def keep_targets_for(self, vertices: int) -> None:
        """Thin the samples to what a mesh of that size needs."""
        wanted = max(vertices * self.schedule.samples_per_vertex, FEWEST_TARGETS)
        if len(self._targets.points) > 1.2 * wanted:
            kept = np.linspace(0, len(self._targets.points) - 1, wanted).astype(int)
            columns = (column.take(kept, axis=0) for column in self._targets[:3])
            self._targets = Targets(*columns, self._targets.feet)  # type: ignore[call-arg,arg-type]

    def _collapse(self, floor: tuple[int, int], fence: Fence) -> bool:
        shell = self.shell
        before = copied(shell) if self.history else shell
        first_corners = shell.corners[::3].copy()
        log = collapse_edges(shell, self._colors, self.schedule.share, floor, fence)
        if not len(log.steps):
            return False
        if self.history:
            self.history.add_collapses(before, log)
        heirs = np.arange(self.size)
        heirs[log.steps[:, 0]] = log.steps[:, 1]
        kept = heirs == np.arange(self.size)
        self.shell, new_faces = compacted(shell, kept)
        # A removed face's samples go to a face around its first corner.
        removed = np.flatnonzero(shell.corners[::3] == NONE)
        face_at = np.empty(len(kept) + 1, np.int32)
        face_at[shell.corners] = new_faces.repeat(3)
        new_faces[removed] = face_at[heirs[first_corners[removed]]]
        for homes in (self._targets.homes, fence.homes):
            homes[:] = new_faces.take(homes)
        self._report()
        return True

    def _report(self) -> None:
        finest = len(self.source.welded.shell.points)
        progress.report("Simplifying", 1 - math.log(self.size) / math.log(finest + 1))
