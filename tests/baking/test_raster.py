import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay

from lodmesh.baking.raster import EMPTY, visible_faces


@given(st.integers(0, 10**6))
def test_each_pixel_gets_the_face_around_its_centre(seed):
    points = np.random.default_rng(seed).uniform(-10, 50, (30, 3))
    mesh = Delaunay(points[:, :2])
    centres = np.indices((30, 40))[::-1].transpose(1, 2, 0) + 0.5
    assert np.array_equal(
        visible_faces(points, mesh.simplices, (30, 40)), mesh.find_simplex(centres)
    )


@given(st.sets(st.tuples(st.integers(0, 6), st.integers(0, 6))))
def test_edges_through_pixel_centres_open_no_cracks(inner):
    xy = np.array(sorted(inner | {(0, 0), (0, 6), (6, 0), (6, 6)})) + 0.5
    points = np.column_stack([xy, np.zeros(len(xy))])
    assert (visible_faces(points, Delaunay(xy).simplices, (7, 7)) != EMPTY).all()


def test_crossing_faces_each_show_their_nearer_half():
    xy = np.array([[-50.0, -50], [150, -50], [-50, 150]])
    points = np.vstack([np.column_stack([xy, sign * (xy[:, 0] - 5)]) for sign in (-1, 1)])
    owners = visible_faces(points, np.array([[0, 1, 2], [5, 4, 3]]), (4, 10))
    assert (owners == [0] * 5 + [1] * 5).all()
