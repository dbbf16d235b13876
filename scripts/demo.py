"""Builds levels of detail of real terrain, and leaves them with a picture in demo_lod/.

The terrain is the USGS elevation model of the Jacksboro fault, Tennessee, that matplotlib ships.
Its preview is the README's picture: cp demo_lod/jacksboro_preview.png docs/images/lods.png
"""

import pyexpat  # noqa: F401 (before rasterio: see lodmesh/__init__.py)
import sys
import tempfile
from pathlib import Path

import rasterio
from matplotlib.cbook import get_sample_data

from lodmesh.cli import main as lodmesh


def write_terrain(path: Path) -> None:
    """As a GeoTIFF in degrees, which lodmesh projects to metres."""
    model = get_sample_data("jacksboro_fault_dem.npz")
    heights = model["elevation"]
    west, north = float(model["xmin"]), float(max(model["ymin"], model["ymax"]))
    corner = rasterio.Affine(float(model["dx"]), 0, west, 0, -float(model["dy"]), north)
    rows, columns = heights.shape
    with rasterio.open(
        path, "w", "GTiff", columns, rows, 1, "EPSG:4326", corner, heights.dtype
    ) as file:
        file.write(heights, 1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        terrain = Path(folder, "jacksboro.tif")
        write_terrain(terrain)
        levels = ["--triangles", "40000,4000,400"]
        lodmesh(["build", str(terrain), "-o", "demo_lod", *levels, *sys.argv[1:]])


if __name__ == "__main__":
    main()
