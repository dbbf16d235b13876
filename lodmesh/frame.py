"""What coordinates mean."""

from dataclasses import dataclass
from typing import Literal

METRES_PER_UNIT = {
    "m": 1.0,
    "km": 1000.0,
    "cm": 0.01,
    "mm": 0.001,
    "in": 0.0254,
    "ft": 0.3048,
    "us-ft": 1200 / 3937,
}


@dataclass(frozen=True)
class Frame:
    """None stands for what the input does not say."""

    crs: str | None = None  # "EPSG:32611" where there is a code, otherwise WKT
    units: str | None = None  # of x and y: a key of METRES_PER_UNIT, or "degree"
    height_units: str | None = None  # of z, where they differ from `units`
    up: Literal["y", "z"] | None = None

    @property
    def z_units(self) -> str | None:
        return self.height_units or self.units
