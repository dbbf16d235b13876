import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from lodmesh.baking.images import blurred, nearest_known, warped

shapes, seeds = st.tuples(st.integers(1, 9), st.integers(1, 9)), st.integers(0, 10**6)


@given(shapes, seeds)
def test_warping_and_blurring_agree_with_scipy(shape, seed):
    rng = np.random.default_rng(seed)
    image, affine = rng.random(shape), rng.normal(size=(2, 3))
    expected = ndimage.affine_transform(image, affine, 0, (7, 7), order=1, mode="nearest")
    assert np.allclose(warped(image, affine, 7), expected, atol=1e-6)
    weights = np.outer([1, 2, 1], [1, 2, 1]) / 16
    assert np.allclose(blurred(image), ndimage.convolve(image, weights, mode="nearest"))


@given(shapes, seeds)
def test_each_pixel_finds_a_nearest_known_one(shape, seed):
    noise = np.random.default_rng(seed).random(shape)
    known = noise <= max(noise.min(), 0.15)
    found = np.unravel_index(nearest_known(known), shape)
    assert known[found].all()
    steps = np.abs(np.indices(shape) - found).sum(axis=0)
    assert np.array_equal(steps, ndimage.distance_transform_cdt(~known, "taxicab"))
