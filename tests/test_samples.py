import numpy as np
import pytest

from lodmesh.samples import Grid, Samples


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shape", [(7, 9), (4, 5, 6)])
def test_a_grids_bounds_are_those_of_its_points(shape, seed):
    rng = np.random.default_rng(seed)
    data = np.where(rng.random(shape) < 0.2, rng.normal(size=shape), np.nan)
    samples = Samples(grid=Grid(data, rng.normal(size=(len(shape), len(shape) + 1))))
    bounds = samples.bounds()
    assert "points" not in vars(samples)
    assert np.allclose(bounds, [samples.points.min(axis=0), samples.points.max(axis=0)])
