"""Error against triangles beside the peers, on generated inputs, scored without lodmesh's code."""

import argparse
from collections.abc import Callable
from functools import partial

import igl
import numpy as np
import trimesh
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from surface import SIMPLIFIERS, Arrays, knobbly, meshlab, ours, poisson
from terrain import CELL, delatin, finest, mountains, raster

type Curves = dict[str, list[tuple[int, float]]]  # (triangles, error) for each tool

TRIANGLES = (500, 1500, 5000, 15_000)
COLORS = {"lodmesh": "#b22c26", "Delatin": "#2f6b9a", "MeshLab": "#3d7a68", "meshopt": "#c98a1b"}


def misses(heights: np.ndarray, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The vertical error at each covered cell; under a fold, that of the nearer face."""
    ground, found = heights[::-1].T, np.full(heights.T.shape, np.inf)
    for corners in vertices[faces] / [CELL, CELL, 1]:
        plan = np.column_stack([corners[:, :2], np.ones(3)])
        if abs(np.linalg.det(plan)) < 1e-9:
            continue
        low, high = np.floor(plan.min(axis=0)).clip(0), np.ceil(plan.max(axis=0)) + 1
        box = tuple(slice(int(low[i]), min(int(high[i]), ground.shape[i])) for i in (0, 1))
        x, y = np.mgrid[box]
        weights = np.dstack([x, y, np.ones(x.shape)]) @ np.linalg.inv(plan)
        away = np.abs(weights @ corners[:, 2] - ground[box])
        found[box] = np.minimum(found[box], np.where((weights > -1e-6).all(axis=2), away, np.inf))
    return found[np.isfinite(found)]


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def two_sided(truth: Arrays, vertices: np.ndarray, faces: np.ndarray) -> float:
    meshes = [trimesh.Trimesh(*mesh, process=False) for mesh in (truth, (vertices, faces))]
    squares = [
        igl.point_mesh_squared_distance(
            np.array(trimesh.sample.sample_surface(here, 30_000, seed=1)[0]),
            np.array(there.vertices),
            np.array(there.faces, np.int64),
        )[0]
        for here, there in (meshes, meshes[::-1])
    ]
    return float(np.sqrt(np.mean(squares)))


def curves(meshes: dict[str, list[Arrays]], score: Callable[..., float]) -> Curves:
    return {name: [(len(m[1]), score(*m)) for m in levels] for name, levels in meshes.items()}


def simplified(mesh: Arrays) -> dict[str, list[Arrays]]:
    return {
        name: [simplify(*mesh, count) for count in TRIANGLES]
        for name, simplify in SIMPLIFIERS.items()
    }


def terrain_panels(side: int) -> dict[str, Curves]:
    heights = mountains(side)
    samples, a = raster(heights), np.arange(side**2).reshape(side, side)[:-1, :-1]
    faces = np.stack([a, a + side, a + 1, a + 1, a + side, a + side + 1], axis=-1).reshape(-1, 3)
    peers = {"Delatin": [delatin(samples, count) for count in TRIANGLES]}
    peers |= simplified((samples.points, faces.astype(np.int32)))

    def built(**goal: float) -> Arrays:
        mesh = finest(samples, **goal)
        return mesh.vertices, mesh.faces

    def largest(*mesh: np.ndarray) -> float:
        return float(misses(heights, *mesh).max())

    by_count = [built(triangles=count) for count in TRIANGLES]
    by_tolerance = [built(max_error=largest(*mesh)) for mesh in peers["Delatin"]]
    return {
        "Terrain: RMS error (m)": curves(
            {"lodmesh": by_count} | peers, lambda *mesh: rms(misses(heights, *mesh))
        ),
        "Terrain: maximum error (m)": curves({"lodmesh": by_tolerance} | peers, largest),
    }


def surface_panels(points: int) -> dict[str, Curves]:
    ball = trimesh.creation.icosphere(6)
    truth = knobbly(np.array(ball.vertices)), np.array(ball.faces, np.int32)
    solid = trimesh.Trimesh(*truth)
    cloud = np.array(trimesh.sample.sample_surface(solid, points, seed=0)[0])
    rebuilt = poisson(cloud, lambda vertices, faces, _: (vertices, faces), 0)
    panels = {
        "Scan: two-sided RMS": (
            cloud,
            {"Poisson, then MeshLab": [meshlab(*rebuilt, n) for n in TRIANGLES]},
        ),
        "Mesh: two-sided RMS": (solid, simplified(truth)),
    }
    return {
        title: curves(
            {"lodmesh": [ours(source, triangles=count) for count in TRIANGLES]} | peers,
            partial(two_sided, truth),
        )
        for title, (source, peers) in panels.items()
    }


def draw(panels: dict[str, Curves], path: str) -> None:
    figure = Figure((9, 6.4), layout="constrained")
    for axes, (title, tools) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        for name, curve in tools.items():
            color = next(color for tool, color in COLORS.items() if tool in name)
            axes.loglog(*np.transpose(curve), "o-", color=color, label=name, markersize=4)
        for axis, marks in ((axes.xaxis, (1, 3)), (axes.yaxis, (1, 2, 5))):
            axis.set(major_locator=LogLocator(subs=marks), minor_formatter=NullFormatter())
            axis.set_major_formatter("{x:,g}")
        axes.set(title=title, xlabel="triangles")
        axes.grid(color="0.9")
        axes.legend(frameon=False, loc="lower left")
    figure.savefig(path, dpi=90, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", help="a PNG file to draw the plots in")
    picture = parser.parse_args().picture
    panels = terrain_panels(400) | surface_panels(100_000)
    for title, tools in panels.items():
        print(title)
        for name, curve in tools.items():
            print(f"  {name:24}" + "".join(f"{count:9,}: {error:<9.3g}" for count, error in curve))
    if picture:
        draw(panels, picture)


if __name__ == "__main__":
    main()
