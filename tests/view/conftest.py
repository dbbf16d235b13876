import numpy as np
import pytest
import trimesh

import lodmesh
from lodmesh.view.graphics import graphics


@pytest.fixture
def opengl(need):
    need(graphics(), "OpenGL")


@pytest.fixture(scope="session")
def hill():
    """A hill in the east of a plain, in map coordinates."""
    xy = np.random.default_rng(0).random((6000, 2))
    z = 0.25 * np.exp(-np.square((xy - (0.75, 0.5)) / 0.15).sum(axis=1))
    return np.column_stack([xy, z]) * 1000 + (500_000, 4_100_000, 0)


@pytest.fixture(scope="session")
def terrain(hill):
    return lodmesh.build(hill, kind="terrain", units="m", vertices=300, levels=3)


@pytest.fixture(scope="session")
def surface():
    return lodmesh.build(trimesh.creation.torus(1, 0.4), vertices=300, levels=3)


@pytest.fixture(scope="session")
def volume():
    points = np.random.default_rng(0).random((4000, 3))
    distances = np.linalg.norm(points - 0.5, axis=1)
    return lodmesh.build(np.column_stack([points, distances]), vertices=200, levels=2)
