"""The keywords of `read`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from numbers import Integral, Real

from lodmesh.errors import InputError

ENCODINGS = ("terrain-rgb", "terrarium", "gray")


@dataclass(frozen=True)
class ReadOptions:
    columns: str | Sequence[str | int] | None = None  # of a table: roles in order, or x, y and z
    decimal: str | None = None  # a table's decimal mark
    value: str | None = None  # the column or field that makes the points a volume
    encoding: str | None = None  # of heights in an image
    cell_size: float | None = None  # of a raster without georeferencing
    height_scale: float | None = None  # multiplies the heights of a raster or table
    nodata: float | None = None  # a height that stands for none, beside any that the file names
    band: int | None = None  # of a raster or a series of volumes, from 1

    def __post_init__(self) -> None:
        rules = {
            "decimal": ("'.' or ','", self.decimal in (".", ",")),
            "encoding": (f"one of {', '.join(ENCODINGS)}", self.encoding in ENCODINGS),
            "cell_size": ("a positive number", _number(self.cell_size) > 0),
            "height_scale": ("a number other than 0", _number(self.height_scale) != 0),
            "nodata": ("a number", isinstance(self.nodata, Real)),
            "band": ("1 or more", isinstance(self.band, Integral) and _number(self.band) > 0),
        }
        for name, (expected, holds) in rules.items():
            if (value := getattr(self, name)) is not None and not holds:
                raise InputError(f"{name} must be {expected}, not {value!r}")


def _number(value: object) -> float:
    """0 for anything but a finite number."""
    return float(value) if isinstance(value, Real) and isfinite(value) else 0.0
