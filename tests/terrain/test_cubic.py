import numpy as np
import pytest
from scipy.interpolate import CloughTocher2DInterpolator
from scipy.spatial import Delaunay

import lodmesh
from lodmesh.terrain.cubic import interpolate_cubic


def mesh_of(height, stretch=1):
    """Stretched, the triangles are not Delaunay."""
    xy = np.random.default_rng(0).random((40, 2))
    faces = Delaunay(xy * [stretch, 1]).simplices
    return lodmesh.Mesh("terrain", np.column_stack([xy, height(*xy.T)]), faces)


def waves(x, y):
    return np.sin(4 * x) * np.cos(3 * y)


def test_it_agrees_with_scipy_on_delaunay_triangles():
    mesh, xy = mesh_of(waves), np.random.default_rng(1).random((30, 20, 2))
    oracle = CloughTocher2DInterpolator(mesh.vertices[:, :2], mesh.vertices[:, 2], tol=1e-13)
    assert np.isnan(oracle(xy)).any()
    np.testing.assert_allclose(interpolate_cubic(mesh, xy), oracle(xy), atol=1e-9)


def test_it_is_smooth_across_the_edges_of_any_triangles():
    mesh = mesh_of(waves, stretch=5)
    a, b, _ = mesh.vertices[mesh.faces.T, :2]
    on_edge, step = 0.3 * a + 0.7 * b, 1e-8 * (b - a)[:, ::-1] * [1, -1]
    left, middle, right = (interpolate_cubic(mesh, on_edge + side * step) for side in (-1, 0, 1))
    assert np.nanmax(np.abs(left - 2 * middle + right)) / 1e-8 < 1e-3
    np.testing.assert_allclose(interpolate_cubic(mesh, mesh.vertices[:, :2]), mesh.vertices[:, 2])


def test_it_reproduces_a_plane_far_from_the_origin():
    mesh = mesh_of(lambda x, y: 2 * x - 3 * y, stretch=5)
    mesh.vertices[:, :2] += [5e5, 5e6]
    assert interpolate_cubic(mesh, [5e5 + 0.5, 5e6 + 0.25]) == pytest.approx(0.25, abs=1e-7)


def test_only_a_terrain_has_one():
    mesh = mesh_of(waves)
    with pytest.raises(lodmesh.InputError, match="only a terrain"):
        interpolate_cubic(lodmesh.Mesh("surface", mesh.vertices, mesh.faces), [0, 0])
