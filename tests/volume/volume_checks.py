"""Oracles for tetrahedral meshes that share no code with lodmesh."""

import numpy as np
from scipy.spatial import ConvexHull, KDTree


def wave(points):
    return np.sin(3 * points[:, 0]) * np.cos(2 * points[:, 1]) + points[:, 2] ** 2


def scattered(count, seed=0):
    points = np.random.default_rng(seed).random((count, 3))
    return np.column_stack([points, wave(points)])


def lattice(side):
    points = np.indices((side,) * 3).reshape(3, -1).T.astype(float)
    return np.column_stack([points, wave(points / side)])


def edges_of(mesh):
    return mesh.vertices[mesh.cells[:, 1:]] - mesh.vertices[mesh.cells[:, :1]]


def assert_valid(mesh):
    """Positive, face-matched cells that fill their hull and use every vertex."""
    vertices = mesh.vertices - mesh.vertices.min(axis=0)
    volumes, hull = np.linalg.det(edges_of(mesh)) / 6, ConvexHull(vertices / vertices.max())
    assert volumes.min() > 0
    assert np.isclose(volumes.sum() / vertices.max() ** 3, hull.volume, rtol=1e-7)
    assert len(np.unique(mesh.cells)) == len(np.unique(vertices, axis=0)) == len(vertices)
    faces = np.concatenate([np.delete(mesh.cells, corner, axis=1) for corner in range(4)])
    faces, uses = np.unique(np.sort(faces), axis=0, return_counts=True)
    assert uses.max() <= 2
    rim = vertices[faces[uses == 1]].mean(axis=1) / vertices.max()
    assert (rim @ hull.equations[:, :3].T + hull.equations[:, 3]).max(axis=1).min() > -1e-9


def assert_delaunay(mesh):
    edges = edges_of(mesh)
    offsets = np.linalg.solve(edges, np.square(edges).sum(axis=2, keepdims=True) / 2)[..., 0]
    nearest = KDTree(mesh.vertices).query(mesh.vertices[mesh.cells[:, 0]] + offsets)[0]
    assert (nearest >= np.linalg.norm(offsets, axis=1) * (1 - 1e-7)).all()


def brute_values(mesh, points):
    """The value in the cell that each point is deepest in; NaN if it is in none."""
    inverses, anchors = np.linalg.inv(edges_of(mesh)), mesh.vertices[mesh.cells[:, 0]]
    values = []
    for point in points:
        weights = np.einsum("ci,cij->cj", point - anchors, inverses)
        weights = np.column_stack([1 - weights.sum(axis=1), weights])
        cell = weights.min(axis=1).argmax()
        inside = weights[cell].min() > -1e-6
        values.append(weights[cell] @ mesh.values[mesh.cells[cell]] if inside else np.nan)
    return np.array(values)
