"""Turns files, arrays and other libraries' objects into `Samples`."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lodmesh.arrays import Array
from lodmesh.frame import Frame
from lodmesh.samples import Grid, Samples


class Table(NamedTuple):
    names: list[str]
    columns: list[Array]


def read_table(path: Any) -> Table:
    import polars

    table = polars.read_csv(path, infer_schema_length=None)
    columns = [c.to_numpy().astype(float if c.dtype.is_numeric() else str) for c in table]
    return Table(table.columns, columns)


def read(source: Any, **options: Any) -> Samples:
    path = Path(source[0] if isinstance(source, list | tuple) else source)
    suffix = path.suffix.lower()
    if suffix in (".las", ".laz"):
        import laspy

        las = laspy.read(path)
        return Samples(las.xyz, classes=np.array(las.classification), kind="terrain")
    if suffix in (".tif", ".asc", ".hgt"):
        import rasterio

        with rasterio.open(path) as raster:
            data = raster.read(1, masked=True).astype(np.float32).filled(np.nan)
            t = raster.transform @ rasterio.Affine.translation(0.5, 0.5)
            grid = Grid(data, np.array([[t.b, t.a, t.c], [t.e, t.d, t.f]]))
            frame = Frame(raster.crs.to_string() if raster.crs else None, up="z")
        return Samples(grid=grid, frame=frame, kind="terrain")
    if suffix in (".ply", ".obj", ".stl", ".off", ".glb"):
        import trimesh

        return as_samples(trimesh.load_scene(path, process=False).to_geometry())
    if suffix == ".npy":
        return as_samples(np.load(path))
    if suffix == ".csv":
        return as_samples(np.column_stack(read_table(path).columns[:3]))
    return as_samples(np.loadtxt(path, skiprows=suffix == ".pts")[:, :3])


def as_samples(source: Any) -> Samples:
    if isinstance(source, Samples):
        return source
    if isinstance(source, str | os.PathLike) or (
        isinstance(source, list | tuple) and isinstance(source[0], str | os.PathLike)
    ):
        return read(source)
    if hasattr(source, "vertices"):
        faces = np.array(source.faces, np.int32) if hasattr(source, "faces") else None
        return Samples(np.array(source.vertices), faces=faces, kind="surface")
    array = np.asarray(source, float)
    if array.ndim == 3:
        return Samples(grid=Grid(array, np.eye(3, 4)), kind="volume")
    values = array[:, 3].copy() if array.shape[1] == 4 else None
    return Samples(np.ascontiguousarray(array[:, :3]), values=values)
