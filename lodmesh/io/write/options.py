"""The keywords of `Mesh.save`, `write_levels` and `export`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Literal

from lodmesh.errors import InputError
from lodmesh.frame import METRES_PER_UNIT
from lodmesh.io import PathLike

ENGINES = ("unity", "unreal", "godot")


@dataclass(frozen=True)
class WriteOptions:
    # How the input stands
    up: Literal["y", "z"] | None = None
    units: str | None = None
    origin: tuple[float, float, float] | None = None
    # What is written
    iso: float | None = None
    skirt: float | None = None
    base: float | None = None
    texture: int | None = None
    orthophoto: PathLike | None = None
    crease_angle: float = 45.0
    # Chains
    msft_lod: bool = False
    engine: str | None = None
    pixel_error: float = 1.0
    # Single formats
    text: bool = False
    float32: bool = False
    resolution: float | None = None

    def __post_init__(self) -> None:
        choices = {"up": ("y", "z"), "units": METRES_PER_UNIT, "engine": ENGINES}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{flag(name)} must be one of {', '.join(allowed)}, not {value!r}")
        for name in ("skirt", "base", "pixel_error", "resolution"):
            self._require(name, "a number above zero", math.ulp(0), math.inf)
        self._require("iso", "a finite number", -math.inf, math.inf)
        self._require("crease_angle", "from 0 to 180", 0, 180)
        if self.texture:
            from lodmesh.baking.plan import check_size

            check_size(self.texture)
        if self.origin is not None and list(map(_is_number, self.origin)) != [True] * 3:
            raise InputError(f"--origin must be three finite numbers, not {self.origin!r}")
        if self.skirt and self.base:
            raise InputError("give --skirt or --base, not both")
        if self.orthophoto and self.texture == 0:
            raise InputError("--orthophoto needs a texture, and --texture 0 asks for none")
        if self.msft_lod and self.engine not in (None, "unity"):
            raise InputError(f"{self.engine} does not read --msft-lod files")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> WriteOptions:
        if unknown := keywords.keys() - {field.name for field in fields(cls)}:
            raise InputError(f"there is no output option {min(unknown)!r}")
        return cls(**keywords)

    def given(self) -> set[str]:
        return {
            field.name for field in fields(self) if getattr(self, field.name) is not field.default
        }

    def _require(self, name: str, wanted: str, low: float, high: float) -> None:
        value = getattr(self, name)
        if value is not None and not (_is_number(value) and low <= value <= high):
            raise InputError(f"{flag(name)} must be {wanted}, not {value!r}")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
