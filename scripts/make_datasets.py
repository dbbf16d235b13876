"""Writes the generated samples in datasets/, or in the folder given."""

import pyexpat  # noqa: F401 (before rasterio: see lodmesh/__init__.py)
import sys
from pathlib import Path

import numpy as np
import rasterio


def hills(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Heights in metres over a square kilometre: a hill, a valley and a terrace."""
    hill = 120 * np.exp(-((x - 300) ** 2 + (y - 650) ** 2) / 180**2)
    valley = -40 * np.exp(-np.abs(y - 250 - 80 * np.sin(x / 150)) / 60)
    return 400 + hill + valley + 12 * np.tanh((x - 750) / 15)


def main(folder: Path) -> None:
    rng = np.random.default_rng(1991)
    x, y = rng.random((2, 3000)) * 1000
    survey = np.column_stack([500_000 + x, 5_200_000 + y, hills(x, y) + rng.normal(0, 0.05, 3000)])
    np.savetxt(
        folder / "hills.csv", survey, "%.2f", ",", header="Easting,Northing,Elevation", comments=""
    )

    x, y = np.meshgrid(np.arange(5, 1000, 10), np.arange(995, 0, -10))
    corner = rasterio.Affine(10, 0, 500_000, 0, -10, 5_201_000)
    with rasterio.open(
        folder / "hills.tif", "w", "GTiff", 100, 100, 1, "EPSG:32632", corner, "float32"
    ) as file:
        file.write(hills(x, y).round(2), 1)

    around, across = rng.random((2, 6000)) * 2 * np.pi
    radius = 1 + 0.4 * np.cos(across)
    ring = np.column_stack([radius * np.cos(around), radius * np.sin(around), 0.4 * np.sin(across)])
    np.savetxt(folder / "ring.xyz", ring, "%.4f")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "datasets")
