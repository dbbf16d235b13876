"""Meshes a leaf from its samples and a parent from its children, and bounds their errors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Floats, Ints
from lodmesh.goal import Goal
from lodmesh.mesh import Mesh
from lodmesh.samples import Samples
from lodmesh.terrain import residuals
from lodmesh.terrain.colors import colors_at
from lodmesh.terrain.patch import grow_patch
from lodmesh.tiling.job import Job
from lodmesh.tiling.leaves import samples_of
from lodmesh.tiling.overlay import edges_among, largest_gap
from lodmesh.tiling.quadtree import SIDES, Node, bounds
from lodmesh.tiling.seams import Borders, on_side, thinned
from lodmesh.tiling.store import Facts

FLOAT32_ROUNDING = 2.0**-24
# A parent has a quarter of its children's vertices. Above this many it has down to an eighth, so
# that the top of the tree is quick to make and to load.
HEAVY_PARENT, LIGHT_PARENT = 8_000, 64


class Parent(NamedTuple):
    node: Node
    children: list[Node]
    # For each side, whether a parent lies beyond it. A leaf there needs the seam as it is.
    may_thin: list[bool]
    error: float  # the largest of the children's


def mesh_leaf(job: Job, task: tuple[Node, list[Node]]) -> Facts:
    node, around = task

    def work() -> Facts:
        samples, borders = samples_of(job, node), Borders(job, node, around)
        goal = Goal(max_error=_leaf_tolerance(job, borders.box, samples))
        mesh = _grown(job, samples, borders.outline, borders.seams, goal)
        misses = np.abs(residuals(mesh, samples))
        assert np.isfinite(misses).all(), f"tile {node.name} does not cover its samples"
        mesh = _dressed(_subdivided(job, mesh), samples)
        facts = _put(job, node, mesh, borders.outline, borders.seams)
        facts["error"] += float(misses.max()) * job.space.metres[2]
        return facts | {"squares": float(np.square(misses).sum())}

    return dict(job.store.recall(f"mesh_{node.name}", work))


def _leaf_tolerance(job: Job, box: Floats, samples: Samples) -> float:
    """What is left once the curvature and the rounding to float32 have their parts."""
    heights = samples.points[:, 2] if samples.grid is None else samples.grid.values()
    size = np.r_[box[1] - box[0], float(heights.max()) - float(heights.min())] * job.space.metres
    rounding = FLOAT32_ROUNDING * float(np.linalg.norm(size)) / job.space.metres[2]
    return max(job.request.max_error - job.sag - rounding, job.request.max_error / 2)


def mesh_parent(job: Job, parent: Parent) -> Facts:
    def work() -> Facts:
        parts = [job.store.get(f"meshes/{child.name}") for child in parent.children]
        outline, below = (np.concatenate([p[key] for p in parts]) for key in ("outline", "seams"))
        box, tolerance, sides = job.layout.box(parent.node), job.request.max_error, []
        for side, may_thin in zip(SIDES, parent.may_thin, strict=True):
            edges = on_side(below, box, side)
            sides.append(thinned(edges, side[0], tolerance) if may_thin else edges)
        seams, fine = np.concatenate(sides), _joined(parts)
        given = len(outline) + len(seams)
        inner = len(fine.vertices) - len(outline)
        budget = max(min(inner // 4, max(inner // 8, HEAVY_PARENT)), LIGHT_PARENT, len(seams) * 2)
        goal = Goal(max_error=tolerance, vertices=max(budget + len(outline), given + 1))
        samples = _sampled(fine)
        mesh = _dressed(_grown(job, samples, outline, seams, goal), samples)
        facts = _put(job, parent.node, mesh, outline, seams)
        facts["error"] += parent.error + largest_gap(mesh, fine) * job.space.metres[2]
        return facts

    return dict(job.store.recall(f"mesh_{parent.node.name}", work))


def _joined(parts: list[Facts]) -> Mesh:
    starts = np.cumsum([0, *(len(part["vertices"]) for part in parts)], dtype=np.int32)
    return Mesh(
        "terrain",
        np.concatenate([part["vertices"] for part in parts]),
        np.concatenate([part["faces"] + start for part, start in zip(parts, starts, strict=False)]),
        colors=np.concatenate([p["colors"] for p in parts]) if "colors" in parts[0] else None,
    )


def _sampled(mesh: Mesh) -> Samples:
    """The vertices and the edges' middles."""
    a, b = np.r_[np.arange(len(mesh.vertices)).repeat(2).reshape(-1, 2), edges_among(mesh.faces)].T
    colors = None if mesh.colors is None else mesh.colors[a] // 2 + (mesh.colors[b] + 1.0) // 2
    points = (mesh.vertices[a] + mesh.vertices[b]) / 2
    return Samples(points, colors=None if colors is None else colors.astype(np.uint8))


def _grown(job: Job, samples: Samples, outline: Floats, seams: Floats, goal: Goal) -> Mesh:
    """Fitted to the samples that are not on a seam."""
    if samples.grid is None and len(seams):
        points, is_free = samples.points, np.ones(len(samples), bool)
        for axis in (0, 1):
            upright = seams[seams[:, 0, axis] == seams[:, 1, axis]]
            for line in np.unique(upright[:, 0, axis]):
                near = np.flatnonzero(np.abs(points[:, axis] - line) <= job.on_seam)
                starts, ends = np.sort(upright[upright[:, 0, axis] == line, :, 1 - axis], axis=0).T
                along = points[near, 1 - axis]
                begun = np.searchsorted(starts, along + job.on_seam, "right")
                is_free[near[begun > np.searchsorted(ends, along - job.on_seam)]] = False
        samples = samples.select(is_free, "on a seam")
    found = grow_patch(samples if len(samples) else None, outline, seams, goal, job.request.options)
    return Mesh("terrain", *found)


def _subdivided(job: Job, mesh: Mesh) -> Mesh:
    """The same surface on the map, in triangles small enough to follow the globe."""
    vertices, faces, done = mesh.vertices, mesh.faces, list[Ints]()
    while len(faces):
        starts, ends = vertices[faces.ravel()], vertices[np.roll(faces, -1, axis=1).ravel()]
        is_long = job.bends_too_far(starts, ends).reshape(-1, 3).any(axis=1)
        longest = job.space.sweeps(starts, ends).reshape(-1, 3)[is_long].argmax(axis=1)
        done.append(faces[~is_long])
        a, b, c = np.take_along_axis(faces[is_long], (longest[:, None] + np.arange(3)) % 3, 1).T
        middles = np.arange(len(a), dtype=np.int32) + len(vertices)
        vertices = np.r_[vertices, (vertices[a] + vertices[b]) / 2]
        faces = np.r_[np.column_stack([a, middles, c]), np.column_stack([middles, b, c])]
    if len(done) == 1:
        return mesh
    vertices, numbers = np.unique(vertices, axis=0, return_inverse=True)
    return Mesh("terrain", vertices, numbers.ravel()[np.concatenate(done)].astype(np.int32))


def _dressed(mesh: Mesh, samples: Samples) -> Mesh:
    return (
        mesh if samples.colors is None else replace(mesh, colors=colors_at(mesh.vertices, samples))
    )


def _put(job: Job, node: Node, mesh: Mesh, outline: Floats, seams: Floats) -> Facts:
    """The error in the facts is that of the file against the mesh on the map, in metres."""
    world = job.space.to_world(mesh.vertices)
    centre = np.round(bounds(world).mean(axis=0), 3) + 0.0
    rounding = np.linalg.norm((world - centre).astype(np.float32) - (world - centre), axis=1).max()
    a, b, c = mesh.vertices[mesh.faces.T]
    sweep = max(job.space.sweeps(*edge).max() for edge in ((a, b), (b, c), (c, a)))
    a, b, c = world[mesh.faces.T]
    corners = mesh.faces.ravel()
    facets = np.cross(b - a, c - a).repeat(3, axis=0)
    # Sums, which add up across a seam: the normals weighted by area, the colours, and their count.
    shading = np.column_stack([np.bincount(corners, column) for column in facets.T])
    if mesh.colors is not None:
        shading = np.column_stack([shading, mesh.colors, np.ones(len(world))])
    rim = np.flatnonzero((mesh.vertices[:, None, :2] == job.layout.box(node)).any(axis=(1, 2)))
    job.store.put(
        f"meshes/{node.name}",
        vertices=mesh.vertices,
        faces=mesh.faces,
        colors=mesh.colors,
        outline=outline,
        seams=seams,
        world=world,
        shading=shading,
        rim=mesh.vertices[rim],
        rim_shading=shading[rim],
    )
    return {
        "error": float(rounding + job.space.bend(sweep)),
        "centre": centre.tolist(),
        "vertices": len(world),
        "triangles": len(mesh.faces),
    }
