"""The viewer's slider step (target: 100 ms at 100,000 vertices), the preview and baking."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import trimesh
from _timing import seconds

import lodmesh
from lodmesh.baking.maps import textured
from lodmesh.view import preview
from lodmesh.view.scene import Scene
from lodmesh.view.settings import Settings


def milliseconds(work: Callable[[], object]) -> float:
    return 1000 * seconds(work, 1)


def source(kind: str, vertices: int) -> object:
    rng = np.random.default_rng(0)
    if kind == "surface":
        side = int(np.sqrt(2 * vertices))
        ring = trimesh.creation.torus(1, 0.4, side, side)
        ring.vertices += 0.03 * np.sin(9 * ring.vertices[:, [1, 2, 0]])
        return ring
    positions = rng.random((10 * vertices, 2 if kind == "terrain" else 3))
    waves = rng.normal(size=(12, positions.shape[1])) * np.geomspace(2, 80, 12)[:, None]
    return np.column_stack([positions, np.sin(positions @ waves.T) @ np.geomspace(0.1, 0.002, 12)])


def report(kind: str, vertices: int) -> None:
    lod = lodmesh.build(source(kind, vertices), kind=kind, vertices=vertices, effort="fast")
    preview(lod.levels)
    scene, settings = Scene(lod, off_screen=True), Settings.of(lod)
    scene.draw(settings)
    steps = [replace(settings, vertices=lod.max_vertices - step) for step in range(1, 12)]
    figures = {
        name: np.median([milliseconds(partial(scene.draw, step, moving=moving)) for step in steps])
        for name, moving in (("slider step", True), ("release, with measuring", False))
    }
    figures["preview"] = milliseconds(lambda: preview(lod.levels))
    if kind != "volume":
        textured(lod.levels[-1:], lod.samples, size=256)
        figures["baking 1024"] = milliseconds(lambda: textured(lod.levels, lod.samples, size=1024))
    scene.plotter.close()
    print(f"{kind}, {lod.max_vertices:,} vertices, {lod.sample_count:,} samples")
    for name, figure in figures.items():
        print(f"  {name:<24}{figure:9.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vertices", type=int, default=100_000)
    parser.add_argument("--kinds", nargs="+", default=["terrain", "surface", "volume"])
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        report(kind, arguments.vertices)


if __name__ == "__main__":
    main()
