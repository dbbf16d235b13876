"""The one inner loop: how well a triangle fits its samples."""

from typing import Any, NamedTuple

from lodmesh.arrays import Floats
from lodmesh.jit import inline, routine
from lodmesh.terrain.cover import columns_of, cover_of, rows_of, shares
from lodmesh.terrain.lanes import WIDTH, greatest, highest, least, load, spread, total, zero_unless
from lodmesh.terrain.planar import Triangle
from lodmesh.terrain.strips import Strips

# The columns of a fit. Raising corner k by d changes the cost by about
#     2 * fit[PULL + k] * d + fit[STIFFNESS + k] * d**2.
COST, PEAK, PULL, STIFFNESS, FIT_COLUMNS = 0, 1, 2, 5, 8


class Loss(NamedTuple):
    """A sample costs weight * (residual / scale)**2, squared 0, 1 or 2 more times.

    No squaring gives least squares; each one moves the optimum towards the least maximum.
    A fit's PEAK is the largest cost of a sample before the squarings.
    """

    per_scale_squared: float
    squarings: int


@routine
def scan(strips: Strips, loss: Loss, triangle: Triangle, fit: Floats) -> None:
    """Fill in `fit`."""
    a, b, c = triangle
    cover = cover_of(a, b, c, strips.slack)
    cost = peak = pull_a = pull_b = pull_c = stiff_a = stiff_b = stiff_c = spread(0.0)
    first_row, last_row = rows_of(strips, cover)
    for row in range(first_row, last_row):
        column, last_column = columns_of(strips, cover, row)
        while column < last_column:
            x, y, z, weight = _samples_from(strips, row, column)
            of_a, of_b, of_c = shares(cover, (x, y, z))
            inside = (least(least(of_a, of_b), of_c) >= -cover.margin) & (z >= z)
            residual = zero_unless(inside, of_b * (b[2] - a[2]) + of_c * (c[2] - a[2]) + (a[2] - z))
            weight = zero_unless(inside, weight * loss.per_scale_squared)
            square = weight * residual * residual
            peak = greatest(peak, square)
            if loss.squarings:
                weight *= square if loss.squarings == 1 else square * square * square
                square = weight * residual * residual
            cost += square
            on_a, on_b, on_c = weight * of_a, weight * of_b, weight * of_c
            pull_a, stiff_a = pull_a + on_a * residual, stiff_a + on_a * of_a
            pull_b, stiff_b = pull_b + on_b * residual, stiff_b + on_b * of_b
            pull_c, stiff_c = pull_c + on_c * residual, stiff_c + on_c * of_c
            column += WIDTH

    half_power = float(1 << loss.squarings)
    fit[COST], fit[PEAK] = total(cost), highest(peak)
    for corner, pull in enumerate((total(pull_a), total(pull_b), total(pull_c))):
        fit[PULL + corner] = half_power * pull
    for corner, stiffness in enumerate((total(stiff_a), total(stiff_b), total(stiff_c))):
        fit[STIFFNESS + corner] = half_power * (2 * half_power - 1) * stiffness


@inline
def _samples_from(strips: Strips, row: int, column: int) -> tuple[Any, Any, Any, Any]:
    """Lanes of x, y, z and weight."""
    index = row * strips.width + column
    weight = load(strips.weight, index) if len(strips.weight) else spread(1.0)
    if strips.per_row:
        return load(strips.x, column), spread(strips.bottoms[row]), load(strips.z, index), weight
    return load(strips.x, index), load(strips.y, index), load(strips.z, index), weight
