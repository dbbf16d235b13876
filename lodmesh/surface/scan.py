"""From a point cloud to a fine, outward-wound manifold."""

import numpy as np

from lodmesh import progress
from lodmesh.arrays import Floats, Ints, Mask
from lodmesh.errors import InputError
from lodmesh.geometry.vectors import TINY
from lodmesh.surface.centres import Planes
from lodmesh.surface.front import grow_front
from lodmesh.surface.holes import close_holes
from lodmesh.surface.shell import FREE, NONE, Shell, describe_faces, ends_of
from lodmesh.surface.sides import wound_inward
from lodmesh.surface.tree import nearest_faces
from lodmesh.surface.voronoi import restricted_cells
from lodmesh.surface.weld import Welded, components, manifold

FEWEST_POINTS = 10
# A piece is clutter if it has fewer faces than this, or too small a share of sure ones.
FEWEST_FACES, SURE_SHARE = 24, 0.5
LONGEST_PLUG = 10  # edges
SAMPLES_PER_ANCHOR = 8
STRAY_DISTANCE = 1.5  # from the fine mesh, in reaches
FOLDED, IRONINGS = -0.85, 20  # the cosine of a fold's bend, and the rounds spent on folds


def check_spread(points: Floats) -> None:
    """Refuse distinct points that cannot sample a surface."""
    if len(points) < FEWEST_POINTS:
        raise InputError(
            f"too few points for a surface: {len(points)} distinct, and it takes {FEWEST_POINTS}"
        )
    some = points[:: len(points) // 1000 + 1]
    for tried in (some, points):
        sizes = np.linalg.svd(tried - tried.mean(axis=0), compute_uv=False)
        if sizes[1] > 1e-7 * sizes[0]:
            return
    raise InputError("the points are collinear, so they sample no surface")


def reconstruct(
    centres: Floats, planes: Planes, fill_holes: bool, guide: Floats | None
) -> tuple[Welded, Floats]:
    """The mesh of the centres, and each vertex's reach.

    `guide` has a direction for each centre; it says which side of an open piece is the front.
    """
    cells, order = restricted_cells(centres, planes)
    progress.report("Reconstructing", 0.7)
    front = grow_front(cells)
    grown = int(front.size[0]) // 3
    close_holes(front, cells.reaches, fill_holes)
    faces, twins = front.corners[: front.size[0]].reshape(-1, 3), front.twins[: front.size[0]]
    inner = np.flatnonzero(twins > np.arange(len(twins)))
    pieces = components(len(faces), (inner // 3, twins[inner] // 3))
    sizes = np.bincount(pieces[:grown], minlength=len(faces))
    sure = np.bincount(pieces, front.sure[: len(faces)], len(faces))
    kept = ((sizes >= min(FEWEST_FACES, sizes.max(initial=0))) & (sure >= SURE_SHARE * sizes))[
        pieces
    ]
    if not kept.any():
        raise InputError("the points do not lie on a surface, or are too sparse to show one")
    on_border = (twins == NONE).reshape(-1, 3)
    inward = wound_inward(cells, faces, pieces, on_border, None if guide is None else guide[order])
    welded = manifold(cells.points, np.where(inward[:, None], faces[:, ::-1], faces)[kept])
    welded, reaches = _plugged(welded, cells.reaches[welded.sources], fill_holes)
    shell = welded.shell
    if (folded := _iron(shell)).any() and shell.holds.any() and not folded.all():
        welded = manifold(shell.points, shell.faces[~folded])  # the scan is open anyway
        reaches = reaches[welded.sources]
    return welded, reaches


def locate(shell: Shell, reaches: Floats, points: Floats) -> tuple[Ints, Mask]:
    """A face near each sample, and whether it is a stray: far away, by the spacing there.

    Most samples are shown to be near by their distance to an anchor among the last few.
    """
    limits = STRAY_DISTANCE * reaches.take(shell.faces.T).min(axis=0)
    anchors = points[::SAMPLES_PER_ANCHOR].copy()
    homes, away = nearest_faces(shell.points, shell.faces, anchors)
    slack, doubtful = np.maximum(limits[homes] - away, 0), np.empty(len(points), bool)
    for first in range(SAMPLES_PER_ANCHOR):
        some = points[first::SAMPLES_PER_ANCHOR]
        offsets = some - anchors[: len(some)]
        squares = np.einsum("ij,ij->i", offsets, offsets)
        doubtful[first::SAMPLES_PER_ANCHOR] = squares >= slack[: len(some)] ** 2
    homes = homes.repeat(SAMPLES_PER_ANCHOR)[: len(points)]
    homes[doubtful], away = nearest_faces(shell.points, shell.faces, points[doubtful])
    doubtful[doubtful] = away > limits[homes[doubtful]]
    return homes, doubtful


def _plugged(welded: Welded, reaches: Floats, fill_holes: bool) -> tuple[Welded, Floats]:
    """Close the small holes that are too tangled for ears, with a fan around a new vertex."""
    shell = welded.shell
    edges = np.flatnonzero(shell.twins == NONE)
    starts, ends = shell.corners[edges], ends_of(shell, edges)
    loops = components(len(shell.points), (starts, ends))[starts]
    longest = min(LONGEST_PLUG * (4 if fill_holes else 1), len(shell.facets) // 10)
    small = np.bincount(loops)[loops] <= longest
    if not small.any():
        return welded, reaches
    starts, ends = starts[small], ends[small]
    _, plugs, sizes = np.unique(loops[small], return_inverse=True, return_counts=True)
    table, hubs = np.column_stack([shell.points, reaches]), np.zeros((len(sizes), 4))
    np.add.at(hubs, plugs, table[starts] / sizes[plugs, None])
    table = np.r_[table, hubs]
    fans = np.column_stack([ends, starts, len(shell.points) + plugs])
    welded = manifold(table[:, :3], np.r_[shell.faces, fans])
    return welded, table[welded.sources, 3]


def unit_rows(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + TINY))


def folded_edges(shell: Shell) -> Mask:
    normals = np.ascontiguousarray(shell.facets[:, :3])
    beyond = normals.take(shell.twins // 3, axis=0).reshape(-1, 3, 3)
    folds = (np.einsum("ij,ikj->ik", normals, beyond).ravel() < FOLDED) & (shell.twins != NONE)
    return np.asarray(folds)


def folded_faces(shell: Shell) -> Mask:
    folds = folded_edges(shell)
    return np.asarray(folds[::3] | folds[1::3] | folds[2::3])


def _iron(shell: Shell) -> Mask:
    """Smooth out the folds that closing a ragged hole can leave; returns the faces that resist."""
    for attempt in range(IRONINGS):
        if not (folded := folded_faces(shell)).any():
            return folded
        loose = np.zeros(len(shell.points), bool)
        loose[shell.faces[folded]] = True
        if attempt > IRONINGS // 2:
            loose[shell.faces[loose[shell.faces].any(axis=1)]] = True
        corners = np.flatnonzero((loose & (shell.holds == FREE))[shell.corners])
        hubs, middles = shell.corners[corners], shell.points[shell.faces[corners // 3]].mean(axis=1)
        shares = 1 / np.bincount(hubs)[hubs, None]
        np.add.at(shell.points, hubs, shares * (middles - shell.points[hubs]))
        describe_faces(shell)
    return folded_faces(shell)
