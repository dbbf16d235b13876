"""The way down from the finest manifold: passes of collapses, with fitting sweeps between."""

import copy
import math
from typing import NamedTuple

import numpy as np

from lodmesh import progress
from lodmesh.arrays import Floats
from lodmesh.goal import Goal
from lodmesh.surface.collapse import NO_FENCE, Fence, collapse_edges
from lodmesh.surface.costs import Paint
from lodmesh.surface.fit import Targets, choose_samples, locate, move_vertices, project
from lodmesh.surface.flip import flip_edges
from lodmesh.surface.history import History
from lodmesh.surface.shell import NONE, PINNED, compacted, copied
from lodmesh.surface.source import Pool, Source
from lodmesh.surface.tree import nearest_faces


class Schedule(NamedTuple):
    """What an effort stands for."""

    share: float  # of the edges, tried in one pass
    run_up: tuple[float, ...]  # the multiples of the goal's size that get a sweep on the way
    sweeps: int  # at the goal
    samples_per_face: int  # on average, in a sweep
    ratio: float  # of the sizes that get a sweep below the goal


SCHEDULES = {
    "fast": Schedule(0.6, (), 1, 5, 0.2),
    "normal": Schedule(0.3, (2, 1.2), 3, 16, 0.5),
    "best": Schedule(0.1, (20, 8, 4, 2.5, 2, 1.6, 1.3, 1.15, 1.05), 12, 48, 0.75),
}
NO_FITTING = Schedule(0.2, (), 0, 0, 0.0)

DAMPING, STRIDE, FORGIVEN = 0.005, 1.5, 0.5
POLISH = 8  # a scan's pool, over what a sweep uses
POLISHED_FACES = 64_000  # past this size, no spare samples are kept
FEWEST_TARGETS = 1000


class Descent:
    """A shell on its way down, and the samples that follow it."""

    def __init__(self, source: Source, schedule: Schedule) -> None:
        self.source, self.schedule = source, schedule
        self.shell = copied(source.welded.shell)
        self.history: History | None = None
        uv = np.empty((0, 2)) if source.welded.wedge_uv is None else source.welded.wedge_uv
        colors = source.traits.get("colors", np.empty((0, 3)))[:, :3] / 255
        self._paint = Paint(np.ascontiguousarray(colors), np.pad(uv, ((0, 0), (0, 1))))
        self._pool = source.pool._replace(homes=source.pool.homes.copy())

    @property
    def size(self) -> int:
        return len(self.shell.points)

    def fork(self) -> "Descent":
        other = copy.copy(self)
        other.shell = copied(self.shell)
        other._pool = self._pool._replace(homes=self._pool.homes.copy())
        return other

    def distances(self) -> Floats:
        return self.source.gauge.distances(self.shell.points, self.shell.faces)

    def reach(self, goal: Goal) -> None:
        """Come down to the goal's budgets, fitting on the way and most at the end."""
        vertices, faces = goal.vertices or 2**31, goal.triangles or 2**31
        final = min(2 * vertices, faces, len(self.shell.facets))
        self._thin_pool(max(final, min(POLISH * final, POLISHED_FACES)))
        for multiple in self.schedule.run_up:
            if self.collapse_to(int(multiple * vertices), int(multiple * faces)):
                self.sweep(1)
        self.collapse_to(vertices, faces)

    def finish(self) -> None:
        """Go on down to the coarsest mesh."""
        while self.collapse_to(int(self.size * self.schedule.ratio), 2**31):
            self._thin_pool(len(self.shell.facets) // 2)
            self.sweep(min(self.schedule.sweeps, 1))

    def collapse_to(self, vertices: int, faces: int) -> bool:
        """Collapse edges until both counts are met or none can go; whether any did."""
        start = self.size
        while self.size > vertices or len(self.shell.facets) > faces:
            if not (
                self._collapse((vertices, faces)) or self._collapse_onto_ends((vertices, faces))
            ):
                break
        return self.size < start

    def collapse_within(self, limit: float) -> None:
        """Collapse every edge that can go without leaving a sample further than `limit` away.

        The face of a sample that is further already changes only to bring it within the limit.
        """
        points = self.source.gauge.points
        homes = nearest_faces(self.shell.points, self.shell.faces, points)[0]
        fence = Fence(points, homes, limit * (1 - 1e-9))
        while self._collapse((0, 0), fence):
            pass

    def sweep(self, count: int, polish: bool = False) -> None:
        """Flip edges and move vertices towards the samples, `count` times.

        `polish` makes the last step a plain one on the whole pool, which averages its noise.
        """
        if not count:
            return
        before, shell = copied(self.shell), self.shell
        pool = Targets(*self._pool, np.empty_like(self._pool.points))
        locate(shell, pool)
        chosen, targets = choose_samples(
            pool, len(shell.facets), 2 * self.schedule.samples_per_face
        )
        for step in range(count - polish):
            if step:
                project(shell, targets)
            project(shell, targets, flip_edges(shell, targets, FORGIVEN))
            move_vertices(shell, targets, DAMPING, STRIDE)
            self._report()
        pool.homes[chosen] = targets.homes
        if polish:
            project(shell, pool)
            move_vertices(shell, pool, DAMPING, 1.0)
        if self.history:
            self.history.add_sweep(before, shell)

    def _thin_pool(self, faces: int) -> None:
        """Keep the samples that a mesh of that size can use."""
        wanted, count = (
            max(faces * self.schedule.samples_per_face, FEWEST_TARGETS),
            len(self._pool.points),
        )
        if count > 1.5 * wanted:
            kept = np.linspace(0, count - 1, wanted).astype(int)
            points, weights, homes = self._pool
            self._pool = Pool(points.take(kept, axis=0), weights[kept], homes[kept])

    def _collapse_onto_ends(self, floor: tuple[int, int]) -> bool:
        """The last resort, when every best position would spoil a face."""
        holds, slots = self.shell.holds.copy(), self.shell.vertex_slots
        np.maximum(holds, PINNED, out=self.shell.holds)
        collapsed = self._collapse(floor)
        self.shell.holds[:] = holds[np.searchsorted(slots, self.shell.vertex_slots)]
        return collapsed

    def _collapse(self, floor: tuple[int, int], fence: Fence = NO_FENCE) -> bool:
        shell = self.shell
        before = copied(shell) if self.history else shell
        first_corners = shell.corners[::3].copy()
        log = collapse_edges(shell, self._paint, self.schedule.share, floor, fence)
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
        for homes in (self._pool.homes, fence.homes):
            homes[:] = new_faces.take(homes)
        self._report()
        return True

    def _report(self) -> None:
        finest = len(self.source.welded.shell.points)
        progress.report("Simplifying", 1 - math.log(self.size) / math.log(finest + 1))
