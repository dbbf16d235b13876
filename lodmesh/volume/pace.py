"""How many vertices a round adds, and how far along the work is."""

import math

from lodmesh import progress
from lodmesh.goal import Goal
from lodmesh.volume.field import Field
from lodmesh.volume.tetrahedra import CORNERS

# A smooth field's error falls as vertices ** -ORDER, and a rough one's more slowly.
_ORDER = 2 / 3
_LEAST_GROWTH = 0.015


def most_vertices(field: Field, goal: Goal) -> int:
    """The budget, or a vertex for every sample if that is less."""
    return min(goal.vertices or 2**62, len(field.rows) + CORNERS)


def next_round(count: int, most: int, excess: float, growth: float) -> int:
    """The vertices to add: fewer near a tolerance, so as not to overshoot it. Reports progress."""
    needed = count * min(excess, 1e9) ** (1 / _ORDER)
    progress.report("Meshing", count / max(min(most, needed), 1))
    wanted = min(max(needed - count, _LEAST_GROWTH * count), growth * count)
    return min(math.ceil(wanted), most - count)
