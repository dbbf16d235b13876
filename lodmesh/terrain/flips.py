"""Flip an edge when the other diagonal fits the samples better."""

from lodmesh.arrays import Floats
from lodmesh.jit import inline, routine
from lodmesh.terrain.fitter import THINNEST, Fitter, stretch
from lodmesh.terrain.planar import height_at, roundness, slope, twice_area
from lodmesh.terrain.scan import COST, FIT_COLUMNS, PULL, STIFFNESS, scan
from lodmesh.terrain.tin import apex, corner, flip, following, preceding, triangle_from, twin

# A flip is not tried if its change of the surface alone costs this many times the present cost.
LARGEST_LIFT = 4.0


@routine
def try_flip(fitter: Fitter, edge: int, trial: Floats) -> bool:
    """Names follow the drawing at `tin.flip`. `trial` is scratch space for fits."""
    tin, rules, fits = fitter.tin, fitter.rules, fitter.fits
    back = twin(tin, edge)
    (a, b, c), d = triangle_from(tin, edge), apex(tin, back)
    thinnest = min(roundness(d, c, a), roundness(c, d, b))
    if thinnest < THINNEST and thinnest <= min(roundness(a, b, c), roundness(b, a, d)):
        return False

    cost = fits[edge // 3, COST] + fits[back // 3, COST]
    # How far the flip moves the surface where the diagonals cross.
    lift = (height_at(a, b, c, d) - d[2]) * twice_area(a, b, c)
    lift /= twice_area(a, b, c) + twice_area(b, a, d)
    stiffness = _term(fits, STIFFNESS, edge) + _term(fits, STIFFNESS, back)
    reference = slope(a, b, c)
    eased = stretch((b, a, d), reference) - stretch((d, c, a), reference)
    eased = rules.tension * (eased - stretch((c, d, b), reference))
    least_squares = rules.loss.squarings == 0
    too_steep = least_squares and lift * lift * stiffness > LARGEST_LIFT * (cost + max(eased, 0.0))
    if too_steep or cost + eased <= rules.least_gain:
        return False

    scan(fitter.strips, rules.loss, (d, c, a), trial[0])
    scan(fitter.strips, rules.loss, (c, d, b), trial[1])
    gain = cost + eased - trial[0, COST] - trial[1, COST]
    if least_squares and not rules.on_samples:
        gain += rules.optimism * _gain_of_settling(fits, edge, back, trial)
    if not gain > 0.1 * rules.least_gain:
        return False

    flip(tin, edge)
    for side, diagonal in enumerate((edge, back)):
        keep_fit(fits, diagonal, trial[side])
        fitter.awake[corner(tin, diagonal)] = fitter.awake[corner(tin, preceding(diagonal))] = True
    return True


@inline
def _gain_of_settling(fits: Floats, edge: int, back: int, trial: Floats) -> float:
    """About what the four corners will win back by moving, once the flip has unbalanced them."""
    gain = 0.0
    for side, (own, other) in enumerate(((edge, back), (back, edge))):
        # The start of `own` is left with one triangle, and its apex gets two.
        mine, theirs = trial[side], trial[1 - side]
        pull = mine[PULL + 2] - _term(fits, PULL, own) - _term(fits, PULL, following(other))
        held = _term(fits, STIFFNESS, own) + _term(fits, STIFFNESS, following(other))
        gain += pull * pull / (mine[STIFFNESS + 2] + 2 * held + 1e-300)
        pull = mine[PULL + 1] + theirs[PULL] - _term(fits, PULL, preceding(own))
        held = mine[STIFFNESS + 1] + theirs[STIFFNESS]
        gain += pull * pull / (held + 5 * _term(fits, STIFFNESS, preceding(own)) + 1e-300)
    return gain


@inline
def _term(fits: Floats, column: int, edge: int) -> float:
    """The pull or stiffness at the edge's start, within the edge's triangle."""
    return float(fits[edge // 3, column + edge % 3])


@inline
def keep_fit(fits: Floats, edge: int, fit: Floats) -> None:
    """Store a fit that was scanned with the edge's start as its first corner."""
    for column in range(PULL):
        fits[edge // 3, column] = fit[column]
    for column in range(PULL, FIT_COLUMNS, 3):
        for turn, slot in enumerate((edge, following(edge), preceding(edge))):
            fits[edge // 3, column + slot % 3] = fit[column + turn]
