import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.spatial import ConvexHull, cKDTree
from terrain_checks import areas, check_hierarchy, check_level, heights, hills, illegal_edges

import lodmesh
from lodmesh import terrain
from lodmesh.samples import Grid, Samples

METHODS = ["fit", "delaunay"]
UTM = np.array([512_345.0, 5_432_101.0, 800.0])


def build(source, **options):
    return lodmesh.build(source, kind="terrain", keep_outliers=True, **options)


def lattice(side, step=1.0):
    x, y = np.indices((side, side)).reshape(2, -1) * step
    return np.column_stack([x, y, 3 * np.sin(x / step / 4) * np.cos(y / step / 3)])


def raster(affine, shape=(40, 55)):
    row, column = np.indices(shape)
    data = (20 * np.sin(row / 7) * np.cos(column / 9) + column / 3).astype(np.float32)
    return Samples(grid=Grid(data, np.array(affine, float)))


def scan_lines():
    points = hills(1200)
    points[:, 1] = np.round(points[:, 1] / 4) * 4 + points[:, 0] * 0.013
    points = np.round(points + UTM, 2)
    return points[np.unique(points[:, :2], axis=0, return_index=True)[1]]


def circle():
    angle = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    return np.r_[np.column_stack([np.cos(angle), np.sin(angle), np.sin(3 * angle)]), [[0, 0, 2]]]


INPUTS = {
    "random": hills(2000),
    "tiny": hills(500) * 1e-9,
    "huge": hills(500) * 1e9,
    "utm": hills(2000) + UTM,
    "grid": lattice(40),
    "utm grid": lattice(30, 0.1) + UTM,
    "scan lines": scan_lines(),
    "repeated": np.r_[hills(700), hills(700)],
    "corridor": hills(1500) * [50, 0.05, 1],
    "clustered": hills(600) * np.linspace(0.01, 1, 600)[:, None] ** 3,
    "circle": circle(),
    "three": hills(3),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("goal", ["max_error", "rms_error"])
def test_tolerances_hold_and_levels_are_valid(name, method, goal):
    points = INPUTS[name]
    tolerance = np.ptp(points[:, 2]) / 100
    lod = build(points, method=method, outline="convex", **{goal: tolerance})
    residuals = check_level(lod.levels[0], points)
    assert lod.goal_met
    assert (
        abs(residuals).max() if goal == "max_error" else np.sqrt(np.mean(residuals**2))
    ) <= tolerance
    check_hierarchy(lod, points)


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("goal", [{"max_error": 0}, {"rms_error": 0}, {"vertices": 10**6}])
def test_a_goal_beyond_the_samples_gives_a_mesh_through_them(name, goal):
    points = INPUTS[name][:400]
    lod = build(points, outline="convex", **goal)
    assert lod.goal_met
    assert abs(check_level(lod.levels[0], points)).max() <= 1e-7 * np.ptp(points[:, 2])
    assert lod.max_vertices <= len(points)


@pytest.mark.parametrize("method", METHODS)
def test_every_vertex_count_has_a_valid_level(method):
    points = hills(600)
    lod = build(points, vertices=90, method=method)
    assert lod.max_vertices == 90
    for count in range(lod.min_vertices, 91):
        mesh = lod.at(vertices=count)
        assert len(mesh.vertices) == count
        check_level(mesh, points)
        assert method == "fit" or not illegal_edges(mesh)


@pytest.mark.parametrize(
    "affine",
    [
        [[0, 30, 5e5], [-30, 0, 4e6]],
        [[0, -2, 10], [5, 0, -7]],
        [[0.6, 0.8, 0], [-0.8, 0.6, 0]],
    ],
    ids=["north up", "mirrored, oblong", "rotated"],
)
def test_rasters(affine):
    samples = raster(affine)
    samples.grid.data[5:9, 20:30], samples.grid.data[30, 7] = np.nan, np.inf
    lod = build(samples, max_error=0.5)
    assert abs(check_level(lod.levels[0], samples.points)).max() <= 0.5
    check_hierarchy(lod, samples.points)
    ours = terrain.residuals(lod.levels[1], samples)
    assert np.allclose(ours, heights(lod.levels[1], samples.points) - samples.points[:, 2])


def test_a_raster_is_not_expanded_to_points():
    samples = raster([[0, 1, 0], [-1, 0, 0]])
    assert "points" not in vars(build(samples, rms_error=0.3).samples)


@pytest.mark.parametrize("outline", ["data", "convex", "box"])
def test_a_plane_needs_no_inner_vertex(outline):
    points = hills(3000)
    points[:, 2] = 3 * points[:, 0] - 2 * points[:, 1] + 5
    lod = build(points, max_error=1e-6, outline=outline)
    assert lod.goal_met
    assert lod.max_vertices == lod.min_vertices
    assert abs(check_level(lod.levels[0], points)).max() < 1e-6


def test_a_crease_is_found():
    points = hills(5000)
    points[:, 2] = abs(points[:, 0] - 0.4 * points[:, 1] - 27)
    assert build(points, rms_error=0.02, outline="box").max_vertices <= 25


def test_smoothing_sets_no_floor_under_the_error():
    points = hills(1000)
    points[:, 2] = 11 * np.tanh(0.09 * (points[:, 1] - points[:, 0]))
    coarse, fine = (build(points, vertices=count).levels[0].rms_error for count in (50, 250))
    assert fine < coarse / 3


def sea_with_rocks():
    """Flat but for single cells, which the means of neighbours all but hide."""
    data = np.zeros((200, 200), np.float32)
    rng = np.random.default_rng(2)
    data[tuple(rng.integers(5, 195, (2, 30)))] = rng.uniform(12, 20, 30)
    return Samples(grid=Grid(data, np.array([[0, 30.0, 0], [-30.0, 0, 0]])))


@pytest.mark.parametrize("on_samples", [False, True])
@pytest.mark.parametrize("goal", [{"max_error": 10}, {"rms_error": 0.05}, {"rms_error": 1e-3}])
def test_what_only_the_full_samples_show_is_fitted(goal, on_samples):
    samples = sea_with_rocks()
    lod = build(samples, on_samples=on_samples, **goal)
    errors = heights(lod.levels[0], samples.points) - samples.points[:, 2]
    found = {"max_error": np.abs(errors).max(), "rms_error": np.sqrt(np.mean(errors**2))}
    assert lod.goal_met and all(found[name] <= limit for name, limit in goal.items())
    assert lod.max_vertices < 0.04 * len(samples)


def test_a_tolerance_of_a_micrometre_holds_on_mountains():
    points = hills(1500) * [100, 100, 400] + UTM
    mesh = build(points, max_error=1e-6).levels[0]
    assert np.abs(heights(mesh, points) - points[:, 2]).max() <= 1e-6


def test_a_tolerance_near_the_noise_leaves_most_samples_out():
    points = hills(6000)
    points[:, 2] += np.random.default_rng(1).normal(0, 0.1, len(points))
    assert build(points, max_error=0.1).max_vertices < 0.3 * len(points)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("goal", [{"max_error": 1.0}, {"rms_error": 0.3}])
def test_no_face_is_far_steeper_than_the_data(seed, goal):
    data = np.random.default_rng(seed).normal(size=(60, 60))
    mesh = build(Samples(grid=Grid(data, np.array([[0, 1.0, 0], [-1.0, 0, 0]]))), **goal).levels[0]
    normals = mesh.to_trimesh().face_normals
    assert (np.hypot(*normals[:, :2].T) / normals[:, 2]).max() < 10 * np.ptp(data)


@pytest.mark.parametrize("seed", range(12))
def test_swaps_never_stall_a_tiny_mesh(seed):
    points = np.random.default_rng(seed).random((3000, 3))
    assert build(points, vertices=40).max_vertices == 40


def test_coarse_levels_of_a_large_raster_have_no_spikes_on_the_rim():
    noise = np.random.default_rng(0).normal(size=(511, 767))
    data = sum(gaussian_filter(noise, width) * width**2 for width in (4, 12, 36))
    samples = Samples(grid=Grid(data, np.array([[0, 30.0, 0], [-30, 0, 0]])))
    mesh = build(samples, vertices=500).levels[0]
    errors = abs(terrain.residuals(mesh, samples)).reshape(data.shape)
    assert errors.max() <= 2.5 * errors[16:-16, 16:-16].max()


def test_box_and_convex_outlines():
    points = hills(4000)
    points = points[np.hypot(*(points[:, :2] - 50).T) < 50]
    box = build(points, vertices=60, outline="box").levels[0]
    assert np.isclose(areas(box).sum(), np.ptp(points[:, :2], axis=0).prod())
    convex = build(points, vertices=60, outline="convex").levels[0]
    assert 1 <= areas(convex).sum() / ConvexHull(points[:, :2]).volume <= 1.011


@pytest.mark.parametrize("triangles", [2, 7, 100, 101])
def test_a_triangle_budget_is_filled_and_kept(triangles):
    points = hills(3000)
    lod = build(points[np.hypot(*(points[:, :2] - 50).T) < 50], triangles=triangles)
    assert lod.goal_met
    assert triangles - 1 <= len(lod.levels[0].faces) <= triangles


def test_the_first_goal_reached_stops_the_work():
    points = hills(3000)
    short = build(points, max_error=0.001, vertices=40)
    assert (short.max_vertices, short.goal_met) == (40, False)
    assert "budget" in short.notes[-1]
    early = build(points, max_error=0.001, rms_error=0.5)
    assert early.goal_met
    assert 0.3 < early.levels[0].rms_error <= 0.5


@pytest.mark.parametrize("method", METHODS)
def test_two_heights_at_one_position_relax_the_tolerance_only_there(method):
    points = hills(1000)
    near, far = points[:50] + np.array([0, 0, 0.19]), points[50:55] + np.array([0, 0, 4])
    everything = np.r_[points, near, far]
    lod = build(everything, max_error=0.1, method=method)
    residuals = abs(check_level(lod.levels[0], everything))
    conflicting = np.r_[50:55, 1050:1055]
    assert np.delete(residuals, conflicting).max() <= 0.1
    assert residuals[conflicting].max() <= 2.1
    assert not lod.goal_met
    assert any("5 positions" in note for note in lod.notes)


def test_an_rms_below_the_spread_at_shared_positions_is_reported():
    points = np.r_[hills(500), hills(500) + np.array([0, 0, 2])]
    lod = build(points, rms_error=0.1)
    assert not lod.goal_met
    assert 1 <= lod.levels[0].rms_error <= np.hypot(1, 0.1)


def test_weights_count():
    points = hills(6000)
    weights = np.where(points[:, 0] < 50, 100.0, 1.0)
    weighted = build(Samples(points, weights=weights), vertices=80).levels[0]
    west = abs(check_level(weighted, points, weights))[points[:, 0] < 50]
    plain = abs(check_level(build(points, vertices=80).levels[0], points))[points[:, 0] < 50]
    assert west.mean() < 0.8 * plain.mean()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("goal", [{"max_error": 0.2}, {"rms_error": 0.1}, {"max_error": 0}])
@pytest.mark.parametrize("name", ["random", "grid", "scan lines"])
def test_on_samples_puts_every_vertex_on_a_sample(name, method, goal):
    points = INPUTS[name][::2]
    lod = build(points, method=method, on_samples=True, **goal)
    assert lod.goal_met
    for mesh in [*lod.levels, lod.at(vertices=lod.max_vertices * 3 // 4)]:
        assert cKDTree(points).query(mesh.vertices)[0].max() == 0
        assert method == "fit" or not illegal_edges(mesh)
        check_level(mesh, points)


def test_an_enclosed_gap_is_bridged_without_spikes():
    points = hills(20_000)
    radius = np.hypot(*(points[:, :2] - 60).T)
    rim = points[(radius > 25) & (radius < 30), 2]
    for mesh in build(points[radius > 25], vertices=1500).levels[:2]:
        bridge = mesh.interpolate(points[radius < 25, :2])
        assert rim.min() - 1 < bridge.min() and bridge.max() < rim.max() + 1


def test_noise_is_not_overfitted():
    points = hills(4000)
    truth = hills(4000, seed=1)
    points[:, 2] += np.random.default_rng(5).normal(0, 0.5, len(points))
    errors = build(points, vertices=400).levels[0].interpolate(truth[:, :2]) - truth[:, 2]
    assert np.sqrt(np.nanmean(errors**2)) < 0.5
    assert np.nanmax(abs(errors)) < 3


def test_colours_reach_every_level():
    points = hills(5000)
    colors = np.column_stack([points[:, :2] * 2.5, np.full(5000, 7)]).astype(np.uint8)
    lod = build(Samples(points, colors=colors), vertices=300)
    for mesh, allowed in ((lod.levels[0], 12), (lod.at(vertices=41), 40)):
        assert abs(mesh.colors[:, :2] - mesh.vertices[:, :2] * 2.5).max() < allowed
        assert (mesh.colors[:, 2] == 7).all()


def test_the_result_does_not_depend_on_the_thread_count(monkeypatch):
    points, meshes = hills(60_000), []
    for threads in "125":
        monkeypatch.setenv("LODMESH_THREADS", threads)
        mesh = build(points, vertices=9000, effort="fast").levels[0]
        meshes.append((mesh.vertices.tobytes(), mesh.faces.tobytes(), mesh.errors))
    assert meshes[0] == meshes[1] == meshes[2]


def test_interpolation_agrees_with_brute_force_and_is_nan_outside():
    mesh = build(hills(2000), vertices=150).levels[0]
    queries = np.r_[hills(500, seed=3, side=130.0)[:, :2] - 15, mesh.vertices[:, :2], [[1e18, 5]]]
    assert np.allclose(mesh.interpolate(queries), heights(mesh, queries), equal_nan=True)
    assert np.isnan(mesh.interpolate([[np.nan, 1], [-50, 3]])).all()
    assert mesh.interpolate(mesh.vertices[7, :2]) == pytest.approx(mesh.vertices[7, 2])


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (np.outer(np.arange(50.0), [0.1, 0.3, 1]) + UTM, {}, "one line"),
        (np.outer(np.arange(5.0), [0, 0, 1]), {}, "same x and y"),
        (hills(2), {}, "line|three|3"),
        (np.empty((0, 3)), {}, "no "),
        (hills(50), {"max_error": -1}, "negative"),
        (hills(50), {"vertices": 2.5}, "whole number"),
        (hills(50), {"method": "best"}, "method"),
        (hills(50), {"max_eror": 1}, "max_eror"),
        (hills(50), {"max_gap": 0}, "max_gap"),
    ],
)
def test_bad_input_names_its_cause(points, options, cause):
    with pytest.raises(lodmesh.InputError, match=cause):
        build(points, **options)


@given(
    st.lists(st.tuples(*[st.integers(0, 5)] * 3), min_size=3, max_size=40),
    st.sampled_from(METHODS),
    st.sampled_from([{"max_error": 0.5}, {"rms_error": 0.2}, {"vertices": 9}, {"max_error": 0}]),
    st.booleans(),
    st.sampled_from([0.0, 1.0]),
)
def test_any_points_of_a_small_lattice(rows, method, goal, on_samples, offset):
    points = np.array(rows, float)
    assume(np.linalg.matrix_rank(points[:, :2] - points[0, :2]) == 2)
    points = points * [0.1, 0.1, 1] + offset * UTM
    lod = build(points, method=method, on_samples=on_samples, **goal)
    check_hierarchy(lod, points)
    if len(np.unique(points[:, :2], axis=0)) == len(points) and "vertices" not in goal:
        assert lod.goal_met
