"""Writing a million faces beside trimesh, and saving and loading a hierarchy.

Both sides start from the same arrays, so the GLB rows include computing normals unless they are
given. lodmesh also splits creases and orders faces for the vertex cache, and its PLY is double.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from _timing import seconds
from scipy.spatial import Delaunay

import lodmesh

# Suffix, whether normals are given, and the most of trimesh's time to take.
CASES = [(".ply", False, 1.0), (".glb", False, 1.0), (".glb", True, 1.0), (".obj", False, 0.5)]


def main(faces: int = 1_000_000) -> None:
    xy = np.random.default_rng(0).random((faces // 2, 2)) * 1000
    points = np.column_stack([xy, 40 * np.sin(xy[:, 0] / 70) * np.cos(xy[:, 1] / 110)])
    with tempfile.TemporaryDirectory() as folder:
        writers(points, Path(folder))
        hierarchy(points, Path(folder))


def writers(points: np.ndarray, folder: Path) -> None:
    faces = Delaunay(points[:, :2]).simplices
    normals = np.array(trimesh.Trimesh(points, faces, process=False).vertex_normals)
    print(f"{len(faces):,} faces         lodmesh   trimesh  ratio  target")
    for suffix, has_normals, target in CASES:
        given = normals if has_normals else None
        mesh = lodmesh.Mesh("terrain", points, faces, normals=given)
        ours = seconds(partial(mesh.save, folder / f"ours{suffix}"))
        theirs = seconds(partial(by_trimesh, mesh, folder / f"theirs{suffix}"))
        name = suffix + ", normals given" * has_normals
        print(f"{name:20} {ours:7.3f} s {theirs:7.3f} s {ours / theirs:6.2f} {target:7.2f}")


def by_trimesh(mesh: lodmesh.Mesh, path: Path) -> None:
    options = {"include_normals": True} if path.suffix == ".glb" else {}
    peer = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_normals=mesh.normals, process=False)
    peer.export(path, **options)


def hierarchy(points: np.ndarray, folder: Path) -> None:
    lod = lodmesh.build(points, kind="terrain", vertices=len(points) // 10)
    path, finest = folder / "a.lodm", folder / "a.ply"
    lod.levels[0].save(finest)
    first = seconds(partial(lod.save, path), 1)
    print(f"\n.lodm of {lod.max_vertices:,} vertices")
    print(f"save, measuring its ladder {first:7.3f} s")
    print(f"save again                 {seconds(partial(lod.save, path)):7.3f} s")
    print(f"load                       {seconds(partial(lodmesh.load, path)):7.3f} s")
    ratio = path.stat().st_size / finest.stat().st_size
    print(f"size / finest PLY          {ratio:7.1f} (at most 15)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
