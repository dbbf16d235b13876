"""`fit` and `delaunay`: rounds of splitting and relaxing, until the goal is reached.

Rounds work on a draw of the samples; only a pass over all of them can end the work. When few
samples are left beyond a tolerance, or few are left to fit a vertex to, vertices are put on the
worst samples and nothing moves any more. That always ends, at worst with a vertex on each.
"""

from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Floats, Longs
from lodmesh.goal import Errors, Goal
from lodmesh.options import Options
from lodmesh.volume.field import Field
from lodmesh.volume.fitting import Fitting
from lodmesh.volume.interpolation import errors_of, residuals
from lodmesh.volume.pace import Pace
from lodmesh.volume.tetrahedra import CELLS, CORNERS


class Effort(NamedTuple):
    growth: float  # of the vertex count in a round
    picks: float  # samples drawn for each cell
    sweeps: int  # of flips and moves in a round
    last_rounds: int  # without growth, once a budget is spent


_EFFORTS = {
    "fast": Effort(0.35, 6, 1, 0),
    "normal": Effort(0.2, 10.0, 1, 2),
    "best": Effort(0.08, 24, 3, 4),
}
# All samples are read whenever the mesh has grown by this factor, to find what draws have missed,
_READING_RATIO = 8
# and in every round once the draw's errors are within these multiples of a tolerance, or it has
# few strays.
_NEAR = Errors(rms=1.01, max=1.5)
_SAMPLES_PER_FITTED_VERTEX = 3
# Pinning takes over when there is one sample beyond `max_error` for this many vertices.
_VERTICES_PER_STRAY = 2.0
_CANDIDATES_PER_PIN = 64
_PIN_GROWTH = 0.25
# The Delaunay mesh of points on skew lines is quadratic, unless other vertices stand between them.
_SWOLLEN = 9  # cells for each vertex
_VERTICES_PER_SPACER = 24
# The loss turns steep at these shares of `max_error` or of the largest residual, if that is more.
_SOFT_TOLERANCE, _SOFT_PEAK = 0.8, 0.55


class Reading(NamedTuple):
    """A pass over all samples."""

    errors: Errors
    misses: Floats  # the size of each residual; zero where no mesh could do better


def refine(field: Field, goal: Goal, options: Options) -> tuple[Fitting, Errors | None]:
    """The finished mesh, and its errors if they were measured."""
    is_limited = (goal.vertices or np.inf) < field.places + CORNERS
    if goal.has_tolerance or is_limited:
        fitting = Fitting(field, delaunay=options.method == "delaunay")
        reading = _fit(fitting, goal, _EFFORTS[options.effort])
        if reading is None:
            return fitting, None
        reading = _pin(fitting, goal, reading)
        if _is_done(reading, goal, field) or (is_limited and fitting.count == goal.vertices):
            return fitting, reading.errors
    # Nearly every sample needs a vertex, so fitted ones would only be in the way.
    fitting = Fitting(field, delaunay=True)
    reading = _pin(fitting, goal, _read(fitting, goal))
    return fitting, reading.errors


def _fit(fitting: Fitting, goal: Goal, effort: Effort) -> Reading | None:
    """Returns None if the budget is spent, and otherwise a reading to go on from."""
    field, pace, read_at = fitting.field, Pace(fitting.field, goal, effort.growth), CORNERS
    fitted = field.places // _SAMPLES_PER_FITTED_VERTEX if goal.has_tolerance else np.inf
    while fitting.count < pace.most:
        fitting.redraw(effort.picks)
        errors = fitting.estimate()
        is_near = _is_near(fitting, goal, errors)
        is_blind = errors.max <= field.noise
        if is_near or is_blind or fitting.count >= min(fitted, _READING_RATIO * read_at):
            reading, read_at = _read(fitting, goal), fitting.count
            strays = np.inf if goal.max_error is None else np.count_nonzero(reading.misses)
            pin_from = min(fitted, _VERTICES_PER_STRAY * float(strays))
            if _is_done(reading, goal, field) or fitting.count >= pin_from:
                return reading
            fitting.watch(_worst(reading.misses, fitting.count))
            if is_blind:
                fitting.redraw(effort.picks)
            errors = reading.errors
        if not fitting.split(pace.next_round(fitting.count, goal.excess(errors))):
            return _read(fitting, goal)
        if goal.max_error is not None and goal.rms_error is None:
            knee = max(_SOFT_TOLERANCE * goal.max_error, _SOFT_PEAK * errors.max, field.noise)
            fitting.sharpness = field.span / knee
        _relax(fitting, effort)
    for _ in range(effort.last_rounds):
        fitting.redraw(2 * effort.picks)
        _relax(fitting, effort)
    return None if pace.most == goal.vertices else _read(fitting, goal)


def _is_near(fitting: Fitting, goal: Goal, estimate: Errors) -> bool:
    if goal.tolerates(Errors(estimate.rms / _NEAR.rms, estimate.max / _NEAR.max)):
        return True
    # Every sweep leaves a few new peaks, so the largest error may never come near.
    strays = np.inf if goal.max_error is None else fitting.cells_beyond(goal.max_error)
    return _VERTICES_PER_STRAY * strays <= fitting.count


def _relax(fitting: Fitting, effort: Effort) -> None:
    fitting.move()
    for _ in range(effort.sweeps):
        fitting.flip()
        fitting.move(values_only=fitting.delaunay)


def _pin(fitting: Fitting, goal: Goal, reading: Reading) -> Reading:
    field, pace = fitting.field, Pace(fitting.field, goal, _PIN_GROWTH)
    pinned = np.zeros(len(field.rows), bool)
    while not _is_done(reading, goal, field):
        if fitting.delaunay and fitting.mesh.counts[CELLS] > _SWOLLEN * fitting.count:
            fitting.add_spacers(pace.allow(fitting.count, fitting.count // _VERTICES_PER_SPACER))
            reading = _read(fitting, goal)
        count = pace.next_round(fitting.count, goal.excess(reading.errors))
        reading.misses[pinned] = 0
        worst = _worst(reading.misses, _CANDIDATES_PER_PIN * max(count, 1))
        done = fitting.pin(worst, count) if len(worst) else worst
        if not len(done):
            break
        pinned[done] = True
        reading = _read(fitting, goal)
    return reading


def _read(fitting: Fitting, goal: Goal) -> Reading:
    field, samples = fitting.field, fitting.field.samples
    differences = residuals(fitting.level(), samples)
    errors = errors_of(differences, samples.weights)
    if samples.values is not None and samples.values is not field.values:
        differences[np.abs(differences + samples.values - field.values) <= field.noise] = 0
    misses = np.abs(differences, out=differences)
    misses[misses <= max(goal.max_error or 0, field.noise)] = 0
    return Reading(errors, misses)


def _is_done(reading: Reading, goal: Goal, field: Field) -> bool:
    return goal.tolerates(reading.errors, field.noise) or not reading.misses.any()


def _worst(misses: Floats, count: int) -> Longs:
    """The samples with the largest misses, worst first."""
    bar = np.partition(misses, -count)[-count] if count < len(misses) else 0.0
    above = np.flatnonzero(misses > bar)
    level = np.flatnonzero(misses == bar) if bar else above[:0]
    room = max(count - len(above), 1)
    return np.concatenate(
        [above[np.argsort(-misses[above], kind="stable")], level[:: len(level) // room + 1]]
    )
