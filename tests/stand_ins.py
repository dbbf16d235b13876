"""Small files that take the place of those that the manual's commands name."""

import laspy
import nrrd
import numpy as np
import polars
import pyproj
import rasterio
import trimesh
from PIL import Image

import lodmesh

CORNER = (500_000, 5_200_000)


def height(x, y):
    return 300 + 6 * np.sin(x / 60) * np.cos(y / 45)


def ground():
    x, y = np.random.default_rng(0).random((2, 3000)) * 200
    return np.column_stack([x + CORNER[0], y + CORNER[1], height(x, y)])


def write(path):
    path.parent.mkdir(exist_ok=True)
    ball = trimesh.creation.icosphere(3)
    match path.suffix:
        case ".las" | ".laz":
            las = laspy.create(point_format=6, file_version="1.4")
            las.header.add_crs(pyproj.CRS("EPSG:32632"))
            las.x, las.y, las.z = ground().T
            las.write(path)
        case ".tif":
            corner = rasterio.Affine(5, 0, CORNER[0], 0, -5, CORNER[1])
            with rasterio.open(
                path, "w", "GTiff", 40, 40, 1, "EPSG:32632", corner, "float32"
            ) as to:
                to.write(height(*np.mgrid[:200:5, :200:5]), 1)
        case ".csv":
            table = polars.DataFrame(ground()[:300], ["x", "y", "z"], orient="row")
            if path.stem != "checkpoints":
                table = table.with_columns(copper=polars.col.z / 100, sales=polars.col.z)
            table.write_csv(path)
        case ".ply" | ".glb" | ".obj" | ".stl":
            ball.export(path)
        case ".xyz":
            np.savetxt(path, ball.vertices)
        case ".nrrd":
            nrrd.write(str(path), 2000 - 20 * np.square(np.indices((12,) * 3) - 5.5).sum(axis=0))
        case ".jpg" | ".png":
            Image.radial_gradient("L").save(path)
        case ".lodm":
            lodmesh.build(ground()).save(path)
