"""What the user asked for, checked before any worker starts."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path

from lodmesh.errors import InputError
from lodmesh.io import PathLike
from lodmesh.io.read.guards import reading
from lodmesh.io.read.options import ReadOptions
from lodmesh.options import Options
from lodmesh.prepare.lidar import listed_classes

LIDAR = (".las", ".laz")
# A folder stands for its files with these suffixes; the others are often previews or indexes.
IN_FOLDERS = (*LIDAR, ".tif", ".tiff", ".hgt", ".asc", ".dem", ".dt0", ".dt1", ".dt2", ".img")
RASTERS = (*IN_FOLDERS[2:], ".vrt", ".png", ".bil", ".flt", ".bt", ".grd")

TILE_SAMPLES_RANGE = 100, 20_000_000


@dataclass(frozen=True)
class Request:
    """All that decides the output, beside the inputs and the code."""

    max_error: float
    local: bool
    height_offset: float
    tile_samples: int | None
    options: Options
    reading: ReadOptions

    def __post_init__(self) -> None:
        for name, value in (("max_error", self.max_error), ("max_gap", self.options.max_gap)):
            is_positive = isinstance(value, Real) and 0 < float(value) < math.inf
            if not is_positive and (value is not None or name == "max_error"):
                raise InputError(f"{name} must be a number above zero, not {value!r}")
        listed_classes(self.options.classes)
        if not (isinstance(self.height_offset, Real) and math.isfinite(self.height_offset)):
            raise InputError(f"height_offset must be a number, not {self.height_offset!r}")
        least, most = TILE_SAMPLES_RANGE
        count = self.tile_samples
        if count is not None and not (isinstance(count, Integral) and least <= count <= most):
            raise InputError(f"tile_samples must be from {least} to {most:,}, not {count!r}")


def listed(source: PathLike | Sequence[PathLike]) -> list[Path]:
    """The input files, each once."""
    paths: list[Path] = []
    for path in map(Path, [source] if isinstance(source, str | os.PathLike) else source):
        if path.is_dir():
            visible = sorted(path.glob("[!.]*"))
            if not (found := [file for file in visible if file.suffix.lower() in IN_FOLDERS]):
                raise InputError(f"{path}: the folder has no LAS, LAZ or elevation raster in it")
            paths += found
            continue
        with reading(path):
            if path.suffix.lower() not in LIDAR + RASTERS:
                raise InputError(f"tile reads only {' '.join(LIDAR + RASTERS)}")
        paths.append(path)
    if not paths:
        raise InputError("no input was given")
    return list({os.path.realpath(path): path.absolute() for path in paths}.values())
