"""Generated scans and meshes, and a checker of surfaces that shares no code with lodmesh."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components


class Topology(NamedTuple):
    pieces: int
    borders: int
    genus: int


BALL, RING, DISC = Topology(1, 0, 0), Topology(1, 0, 1), Topology(1, 1, 0)


def count_connected(links):
    nodes, links = np.unique(np.array(links, int), return_inverse=True)
    if not len(nodes):
        return 0
    ends = tuple(links.reshape(-1, 2).T)
    graph = coo_matrix((np.ones(len(ends[0])), ends), shape=(len(nodes), len(nodes)))
    return connected_components(graph, directed=False)[0]


def topology(mesh, fold=-0.9):
    """Asserts an oriented manifold without flat faces, unused vertices or fold-overs."""
    faces = mesh.faces.tolist()
    assert np.array_equal(np.unique(faces), np.arange(len(mesh.vertices)))
    assert len({frozenset(face) for face in faces}) == len(faces)
    edges = {(f[i], f[(i + 1) % 3]): 3 * n + i for n, f in enumerate(faces) for i in range(3)}
    assert len(edges) == 3 * len(faces), "an edge is used twice in one direction"
    twins = np.array([(h, edges[b, a]) for (a, b), h in edges.items() if (b, a) in edges], int)
    this, other = twins.reshape(-1, 2).T
    corners = np.arange(len(edges))
    around = np.c_[np.r_[this, corners], np.r_[other - other % 3 + (other + 1) % 3, corners]]
    assert count_connected(around) == len(mesh.vertices), "two fans share a vertex"

    a, b, c = mesh.vertices[mesh.faces.T]
    normals = np.cross(b - a, c - a)
    sizes = np.linalg.norm(normals, axis=1, keepdims=True)
    assert sizes.min() > 0
    normals /= sizes
    assert (normals[this // 3] * normals[other // 3]).sum(axis=1).min(initial=1) > fold

    border = [edge for edge in edges if edge[::-1] not in edges]
    pieces, borders = count_connected(list(edges)), count_connected(border)
    euler = len(mesh.vertices) - (len(edges) + len(border)) // 2 + len(faces)
    return Topology(pieces, borders, (2 * pieces - borders - euler) // 2)


def crossings(mesh):
    """How many edges pass through a face that they share no vertex with."""
    edges = np.unique(np.sort(mesh.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    ends, corners = mesh.vertices[edges], mesh.vertices[mesh.faces]
    near = np.ones((len(edges), len(corners)), bool)
    for axis in range(3):
        near &= ends[..., axis].min(axis=1)[:, None] <= corners[..., axis].max(axis=1)
        near &= ends[..., axis].max(axis=1)[:, None] >= corners[..., axis].min(axis=1)
    edge, face = np.nonzero(near)
    apart = (edges[edge, :, None] != mesh.faces[face, None]).all(axis=(1, 2))
    (p, q), (a, b, c) = ends[edge[apart]].swapaxes(0, 1), corners[face[apart]].swapaxes(0, 1)
    systems = np.stack([b - a, c - a, p - q], axis=2)
    oblique = abs(np.linalg.det(systems)) > 1e-9 * np.linalg.norm(systems, axis=1).prod(axis=1)
    u, v, t = np.linalg.solve(systems[oblique], (p - a)[oblique, :, None])[..., 0].T
    return np.count_nonzero(np.min([u, v, 1 - u - v, t, 1 - t], axis=0) > 1e-9)


def volume(mesh):
    return np.linalg.det((mesh.vertices - mesh.vertices.mean(axis=0))[mesh.faces]).sum() / 6


def some_levels(lod, count=25):
    sizes = np.geomspace(lod.min_vertices, lod.max_vertices, count).round().astype(int)
    for size in np.unique(sizes).tolist():
        mesh = lod.at(vertices=size)
        assert len(mesh.vertices) == size
        yield mesh


def open_edges(mesh):
    """The edges, as pairs of positions, that only one face uses."""
    corners = [[tuple(corner) for corner in face] for face in mesh.vertices[mesh.faces]]
    uses = Counter(frozenset((f[i], f[i - 1])) for f in corners for i in range(3))
    return {edge for edge, count in uses.items() if count == 1}


def distances(points, mesh):
    """By brute force, with trimesh's closest point on a triangle."""
    corners = mesh.vertices[mesh.faces]
    scale = 1000 / np.ptp(corners.reshape(-1, 3), axis=0).max()  # trimesh's tolerances are absolute
    found = []
    for point in points:
        feet = trimesh.triangles.closest_point(
            (corners - point) * scale, np.zeros((len(corners), 3))
        )
        found.append(np.linalg.norm(feet, axis=1).min() / scale)
    return np.array(found)


def sphere(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def torus(count, contrast=1.0, seed=0):
    """Of radii 1 and 0.35; `contrast` times denser on one side than on the other."""
    u, v, chance = np.random.default_rng(seed).random((3, 8 * count)) * [
        [2 * np.pi],
        [2 * np.pi],
        [1],
    ]
    radius = 1 + 0.35 * np.cos(v)
    kept = chance < radius / 1.35 * contrast ** ((np.cos(u) - 1) / 2)
    return np.c_[radius * np.cos(u), radius * np.sin(u), 0.35 * np.sin(v)][kept][:count]


def bowl(count, inner=0.9):
    """The lower halves of two spheres, and the rim between them."""
    both = np.r_[sphere(count), inner * sphere(count, 1)]
    angles, radii = np.random.default_rng(2).random((2, int(count * (1 - inner) / 2)))
    rim = (inner + (1 - inner) * radii) * np.exp(2j * np.pi * angles)
    return np.r_[both[both[:, 2] < 0], np.c_[rim.real, rim.imag, 0 * radii]]


def box(count, extents=(1, 1, 1), seed=0):
    return np.array(
        trimesh.sample.sample_surface(trimesh.creation.box(extents), count, seed=seed)[0]
    )


def sheet(side, height=lambda x, y: 0.1 * np.sin(4 * x) * np.cos(3 * y)):
    """The vertices and faces of a grid over the unit square."""
    x, y = np.indices((side, side)).reshape(2, -1) / (side - 1)
    first = np.arange(side * side).reshape(side, side)[:-1, :-1].ravel()
    quads = np.c_[first, first + side, first + side + 1, first + 1]
    return np.c_[x, y, height(x, y)], np.r_[quads[:, :3], quads[:, [0, 2, 3]]].astype(np.int32)
