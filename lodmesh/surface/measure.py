"""Distances from a scan's samples, or from a mesh's whole surface, to a mesh."""

from typing import NamedTuple

import numpy as np

from lodmesh.arrays import Floats, Ints
from lodmesh.geometry.vectors import along, put, row, sub
from lodmesh.goal import Errors
from lodmesh.jit import kernel
from lodmesh.mesh import Mesh
from lodmesh.samples import Samples
from lodmesh.surface.tree import nearest_faces, point_tree

FEWEST_POINTS = 30_000  # at which a mesh's surface is measured; a larger mesh gets one a face


class Gauge(NamedTuple):
    """The points at which errors are measured."""

    points: Floats
    weights: Floats | None  # in the RMS

    def distances(self, vertices: Floats, faces: Ints) -> Floats:
        return nearest_faces(vertices, faces, self.points)[1]

    def summary(self, distances: Floats) -> Errors:
        rms = np.sqrt(np.average(np.square(distances), weights=self.weights))
        return Errors(float(rms), float(distances.max()))

    def errors(self, mesh: Mesh) -> Errors:
        return self.summary(self.distances(np.asarray(mesh.vertices, float), mesh.faces))


def residuals(mesh: Mesh, samples: Samples) -> Floats:
    """The distance from each sample to the mesh."""
    tree = point_tree(samples.points)
    distances = np.empty(len(tree.order))
    distances[tree.order] = Gauge(tree.items, None).distances(
        np.asarray(mesh.vertices, float), mesh.faces
    )
    return distances


def mesh_gauge(vertices: Floats, faces: Ints) -> Gauge:
    """Points spread evenly over the faces, and the vertices, which count in the maximum only."""
    spread = spread_over(vertices, faces, max(len(faces), FEWEST_POINTS))[0]
    used = vertices[np.bincount(faces.ravel(), minlength=len(vertices)) > 0]
    return Gauge(np.r_[spread, used], np.r_[np.ones(len(spread)), np.zeros(len(used))])


def spread_over(vertices: Floats, faces: Ints, count: int) -> tuple[Floats, Ints]:
    """Points that each stand for an equal area, and the face of each."""
    a, b, c = vertices.take(faces.T, axis=0)
    areas = np.cumsum(np.linalg.norm(np.cross(b - a, c - a), axis=1))
    ends = (areas * (count / areas[-1]) + 0.5).astype(np.int64)
    homes = np.arange(len(faces), dtype=np.int32).repeat(np.diff(ends, prepend=0))
    points = np.empty((len(homes), 3))
    _scatter(a, b, c, homes, points)
    return points, homes


@kernel
def _scatter(a: Floats, b: Floats, c: Floats, homes: Ints, points: Floats) -> None:
    """Place each point in its face by the R2 sequence, any run of which is evenly spread."""
    u = v = 0.5
    for index, face in enumerate(homes):
        u, v = u + 0.7548776662466927, v + 0.5698402909980532
        u, v = u - (u >= 1), v - (v >= 1)
        s, t = (1 - u, 1 - v) if u + v > 1 else (u, v)
        start = row(a, face)
        ab, ac = sub(row(b, face), start), sub(row(c, face), start)
        put(points, index, along(along(start, ab, s), ac, t))
