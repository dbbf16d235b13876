"""From a point cloud to a fine, outward-wound manifold."""

import numpy as np

from lodmesh import progress
from lodmesh.arrays import Floats, Ints, Mask
from lodmesh.errors import InputError
from lodmesh.surface.centres import Planes
from lodmesh.surface.front import grow_front
from lodmesh.surface.holes import close_holes
from lodmesh.surface.shell import BORDER, NONE, Shell
from lodmesh.surface.tree import Tree, nearest_faces, nearest_points, triangle_tree
from lodmesh.surface.voronoi import restricted_cells
from lodmesh.surface.weld import Welded, components, weld

FEWEST_POINTS = 10
# A piece is clutter if it has fewer faces than this, or too small a share of sure ones.
FEWEST_FACES, SURE_SHARE = 24, 0.5
STRAY_DISTANCE = 1.5  # from the fine mesh, in reaches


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
    centres: Floats, planes: Planes, fill_holes: bool, guide: tuple[Tree, Floats] | None
) -> tuple[Welded, Floats]:
    """The mesh of the centres, and each vertex's reach.

    `guide` is the samples' tree and normals, which say which side of an open piece is its front.
    """
    cells = restricted_cells(centres, planes)
    progress.report("Reconstructing", 0.7)
    front = grow_front(cells)
    grown = int(front.size[0])
    close_holes(front, cells.reaches, fill_holes)
    faces, twins = front.corners[: front.size[0]].reshape(-1, 3), front.twins[: front.size[0]]
    inner = np.flatnonzero(twins > np.arange(len(twins)))
    pieces = components(len(faces), (inner // 3, twins[inner] // 3))
    sizes = np.bincount(pieces[: grown // 3], minlength=len(faces))
    sure = np.bincount(pieces, front.sure[: len(faces)], len(faces))
    kept = (sizes >= min(FEWEST_FACES, sizes.max(initial=0))) & (sure >= SURE_SHARE * sizes)
    if not kept[pieces].any():
        raise InputError("the points do not lie on a surface, or are too sparse to show one")
    is_open = np.bincount(pieces[np.flatnonzero(twins == NONE) // 3], minlength=len(faces)) > 0
    inward = _wound_inward(cells.points, faces, pieces, is_open, guide)
    faces = np.where(inward[:, None], faces[:, ::-1], faces)[kept[pieces]]
    welded = weld(cells.points, faces)
    np.minimum(welded.shell.holds, BORDER, out=welded.shell.holds)  # borders that touch may part
    return welded, cells.reaches[welded.sources]


def locate(shell: Shell, reaches: Floats, points: Floats) -> tuple[Ints, Mask]:
    """Each sample's nearest face, and whether it is a stray: far away, by the spacing there."""
    faces, distances = nearest_faces(triangle_tree(shell.points, shell.faces), points)
    return faces, distances > STRAY_DISTANCE * reaches[shell.faces[:, 0]][faces]


def _wound_inward(
    points: Floats, faces: Ints, pieces: Ints, is_open: Mask, guide: tuple[Tree, Floats] | None
) -> Mask:
    """For each face, whether its piece faces its own middle or, if open, against the normals."""
    a, b, c = points.take(faces.T, axis=0)
    areas, sizes = np.cross(b - a, c - a), np.bincount(pieces)[pieces]
    middles = np.column_stack([np.bincount(pieces, axis)[pieces] / sizes for axis in a.T])
    # A plane has no inside; it faces the positive end of an axis.
    offsets = a - middles + 1e-6 * np.ptp(a) * np.array([0.01, 0.1, 1])
    outward = np.bincount(pieces, np.einsum("ij,ij->i", areas, offsets))[pieces]
    if guide is not None and is_open.any():
        tree, normals = guide
        given = normals[tree.order[nearest_points(tree, a, 1)[0][:, 0]]]
        agreement = np.bincount(pieces, np.sign(np.einsum("ij,ij->i", areas, given)))[pieces]
        outward = np.where(is_open[pieces] & (abs(agreement) > sizes / 2), agreement, outward)
    return np.asarray(outward < 0)
