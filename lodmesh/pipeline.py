"""`build`: from any input to a hierarchy."""

from collections.abc import Sequence
from dataclasses import fields, replace
from importlib import import_module
from typing import Any

import numpy as np

from lodmesh.errors import InputError
from lodmesh.goal import Goal
from lodmesh.hierarchy import Hierarchy
from lodmesh.io.read import as_samples
from lodmesh.io.read.geojson import read_lines, read_polygons
from lodmesh.io.read.options import ReadOptions
from lodmesh.options import OUTLINES, Growth, Options
from lodmesh.prepare import prepare
from lodmesh.samples import Kind, Samples

type Limit = float | Sequence[float] | None

SAMPLES_PER_DEFAULT_VERTEX = 10
DEFAULT_VERTEX_RANGE = (500, 50_000)


def build(
    source: Any,
    *,
    max_error: Limit = None,
    rms_error: Limit = None,
    vertices: Limit = None,
    triangles: Limit = None,
    levels: int | None = None,
    **options: Any,
) -> Hierarchy:
    """Mesh `source`: samples, one path or several, an array, or a trimesh or pyvista object.

    The first goal reached stops the work. A goal may be a list, with one value for each level.
    `options` are the fields of `lodmesh.options.Options` and the keywords of `read`.
    """
    goals = goals_of(
        max_error=max_error, rms_error=rms_error, vertices=vertices, triangles=triangles
    )
    reading = {field.name: options.pop(field.name, None) for field in fields(ReadOptions)}
    if unknown := options.keys() - {field.name for field in fields(Options)}:
        raise InputError(f"build has no option {min(unknown)!r}")
    chosen = Options(**options)
    kind, samples, used = prepare(as_samples(source, **reading), chosen)
    if kind == "volume" and triangles is not None:
        raise InputError("a volume has no triangles; give vertices or an error")
    chosen = _with_shapes_read(chosen, samples)
    goal = goals[0] if goals else _default_goal(kind, samples)
    growth: Growth = import_module(f"lodmesh.{kind}").grow(samples, goal, chosen)

    kept = np.ones(np.count_nonzero(used), bool)
    for reason, left_out in growth.left_out.items():
        samples = samples.select(~left_out[kept], reason)
        kept &= ~left_out
    if growth.left_out:
        used[used] = kept
    lod = Hierarchy(
        kind,
        chosen.method,
        growth.record,
        samples.frame,
        samples.parts,
        notes=samples.notes + growth.notes,
        sample_count=int(np.count_nonzero(kept)),
        left_out=samples.left_out,
        used=used,
        samples=samples,
        growth=growth,
        sources=samples.sources,
    )
    if not goals:
        lod.notes += (
            f"No goal given: at most {goal.vertices:,} vertices (--vertices changes it).",
        )
    if growth.errors is not None:
        lod.known_errors[lod.max_vertices] = growth.errors
    _settle_chain(lod, goal, goals[1:], levels)
    return lod


def goals_of(**limits: Limit) -> list[Goal]:
    """A goal for each level, finest first. A single value beside a list holds for the finest."""
    columns = {
        name: list(limit) if isinstance(limit, Sequence | np.ndarray) else [limit]
        for name, limit in limits.items()
        if limit is not None
    }
    for name, values in columns.items():
        if not values:
            raise InputError(f"{name} is an empty list")
        for value in values:
            Goal(**{name: value})  # type: ignore[arg-type]
        values.sort(reverse=name in ("vertices", "triangles"))
    count = max(map(len, columns.values()), default=0)
    rows: list[dict[str, Any]] = [
        {name: values[level] for name, values in columns.items() if level < len(values)}
        for level in range(count)
    ]
    return [Goal(**row) for row in rows]


def _with_shapes_read(options: Options, samples: Samples) -> Options:
    if options.outline not in OUTLINES:
        options = replace(options, outline=read_polygons(options.outline, samples.frame))
    if options.breaklines is not None:
        options = replace(options, breaklines=read_lines(options.breaklines, samples.frame))
    return options


def _default_goal(kind: Kind, samples: Samples) -> Goal:
    if kind == "surface" and samples.faces is not None:
        return Goal(vertices=max(len(samples) // 2, DEFAULT_VERTEX_RANGE[0]))
    vertices = np.clip(len(samples) // SAMPLES_PER_DEFAULT_VERTEX, *DEFAULT_VERTEX_RANGE)
    return Goal(vertices=int(vertices))


def _settle_chain(lod: Hierarchy, goal: Goal, coarser: list[Goal], levels: int | None) -> None:
    """Pick the chain, and say so if its first level misses the goal."""
    finest, cells = lod.max_vertices, int(lod.record.cell_counts[-1])
    if goal.room(lod.min_vertices, int(lod.record.cell_counts[0])) < 0:
        lod.goal_met, finest = False, lod.min_vertices
        lod.notes += (f"Over budget: no valid mesh of this input has under {finest:,} vertices.",)
    elif goal.room(finest, cells) < 0:
        finest = lod.count_for(Goal(vertices=goal.vertices, triangles=goal.triangles))
    lod.chain = lod.chain_for([Goal(vertices=finest), *coarser], levels)
    if goal.has_tolerance and not lod.meets(goal, lod.chain[0]):
        lod.goal_met = False
        cause = (
            "the budget was reached first"
            if goal.room(finest, cells) < 1
            else "no finer level helps"
        )
        lod.notes += (f"The tolerance is not met: {cause}.",)
