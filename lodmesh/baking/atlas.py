"""A scan's texture coordinates, and what its samples look like near a point of a level."""

import numpy as np
import xatlas
from scipy.spatial import KDTree

from lodmesh.arrays import Array, Bytes, Floats, Ints, Longs
from lodmesh.baking.layout import Layout
from lodmesh.baking.tangents import unit, vertex_normals
from lodmesh.errors import InputError
from lodmesh.mesh import Mesh
from lodmesh.samples import Samples
from lodmesh.threads import run_all

# xatlas takes more than linear time for a mesh, so it gets blocks of at most this many faces.
_BLOCK_FACES = 4000
_BLENDED_SAMPLES = 6
_PLANE_SAMPLES = 12
_CHUNK = 1 << 15


def unwrap(level: Mesh, size: int) -> Layout:
    """The level's faces, in their order, on charts that do not overlap."""
    points = level.vertices - level.vertices.mean(axis=0)
    # xatlas drops faces below an absolute area.
    points *= 10 / np.linalg.norm(np.diff(points[level.cells], axis=1), axis=2).mean()
    blocks = _blocks(points[level.cells].mean(axis=1), np.arange(len(level.cells)))
    atlas, block_vertices = xatlas.Atlas(), []
    for block in blocks:
        used, corners = np.unique(level.cells[block], return_inverse=True)
        atlas.add_mesh(points[used].astype(np.float32), corners.reshape(-1, 3).astype(np.uint32))
        block_vertices.append(used)
    packing = xatlas.PackOptions()
    packing.resolution, packing.padding = size, max(2, size // 256)  # room for the first mipmaps
    atlas.generate(pack_options=packing)
    # The atlas comes out near the size asked for; shrinking it must leave a gap between charts.
    if max(atlas.width, atlas.height) > 3 * size:
        raise InputError(f"{len(level.cells):,} triangles do not fit a texture of {size} pixels")

    faces, sources, uv, count = np.empty(level.cells.shape, np.int32), [], [], 0
    for number, (block, used) in enumerate(zip(blocks, block_vertices, strict=True)):
        split_from, block_faces, block_uv = atlas[number]
        faces[block] = block_faces + count
        count += len(split_from)
        sources.append(used[split_from])
        uv.append(block_uv)
    source = np.concatenate(sources)
    normals = vertex_normals(level.vertices, level.cells)[source]
    return Layout(level.vertices[source], normals, np.concatenate(uv, dtype=float), faces, size)


def _blocks(centres: Floats, faces: Array) -> list[Array]:
    if len(faces) <= _BLOCK_FACES:
        return [faces]
    along = centres[faces, np.ptp(centres[faces], axis=0).argmax()]
    halves = np.array_split(faces[along.argsort(kind="stable")], 2)
    return [block for half in halves for block in _blocks(centres, np.sort(half))]


class Scan:
    """The colours and outward normals of the samples, blended between them."""

    def __init__(self, samples: Samples, finest: Mesh, size: int) -> None:
        points, normals = samples.points, samples.normals
        self.colors = None if samples.colors is None else samples.colors[:, :3]
        if samples.faces is not None:
            points, normals = self._scatter(points, samples.faces, min(size**2 // 4, 1 << 20))
        self._tree = KDTree(points, balanced_tree=False)
        if normals is None:
            chunks = np.array_split(points, len(points) // _CHUNK + 1)
            normals = np.concatenate(run_all(self._plane_normals, chunks))
        outward = vertex_normals(finest.vertices, finest.cells)
        outward = outward[KDTree(finest.vertices).query(points)[1]]
        normals = unit(normals, outward)
        if samples.faces is None:
            normals *= np.copysign(1, np.einsum("ij,ij->i", normals, outward))[:, None]
        self._normals = normals

    def bake(self, layout: Layout, texels: Longs) -> tuple[Bytes, Bytes | None]:
        """These texels of the normal map and of the colour map."""
        points, facing = (layout.interpolate(v, texels) for v in (layout.points, layout.normals))
        normals, colors = self._near(points, facing)
        return layout.encode(normals, texels), colors

    def _near(self, points: Floats, facing: Floats) -> tuple[Floats, Bytes | None]:
        """The normal and the colour at each point of a level whose own normals are `facing`."""
        distances, nearest = self._nearest(points, _BLENDED_SAMPLES + 1)
        # Weights that reach zero where a sample leaves the set make the blend continuous.
        closeness = distances[:, :-1] / (distances[:, -1:] + 1e-300)
        weights = ((1.000001 - closeness) / (closeness + 0.2)) ** 2
        nearest = nearest[:, :-1]
        normals = self._normals.take(nearest, axis=0)
        # Samples from the other side of a thin wall count only if there are no others.
        weights[np.einsum("ijk,ik->ij", normals, facing) < -0.2] *= 1e-9
        weights = (weights / weights.sum(axis=1, keepdims=True))[:, None]
        normal = (weights @ normals)[:, 0]
        normal = np.where(np.einsum("ij,ij->i", normal, facing)[:, None] > 0, normal, facing)
        if self.colors is None:
            return normal, None
        return normal, (weights @ self.colors.take(nearest, axis=0))[:, 0].round().astype(np.uint8)

    def _nearest(self, points: Floats, count: int) -> tuple[Array, Array]:
        distances, nearest = self._tree.query(points, min(count, self._tree.n))
        return np.asarray(distances), np.asarray(nearest)

    def _plane_normals(self, points: Floats) -> Floats:
        around = self._tree.data[self._nearest(points, _PLANE_SAMPLES)[1]]
        around -= around.mean(axis=1, keepdims=True)
        return np.asarray(np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][..., 0])

    def _scatter(self, points: Floats, faces: Ints, count: int) -> tuple[Floats, Floats]:
        """Points all over a mesh, whose vertices alone would leave its large faces bare."""
        a, b, c = points[faces.T]
        areas = np.cumsum(np.linalg.norm(np.cross(b - a, c - a), axis=1))
        chosen = faces[np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1])]
        weights = np.random.default_rng(0).dirichlet((1, 1, 1), count)[:, None]
        if self.colors is not None:
            self.colors = (weights @ self.colors[chosen])[:, 0].round().astype(np.uint8)
        normals = vertex_normals(points, faces)
        return (weights @ points[chosen])[:, 0], (weights @ normals[chosen])[:, 0]
