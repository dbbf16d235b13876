"""The stopping rule that every kind and method shares."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from lodmesh.errors import InputError


class Errors(NamedTuple):
    """Measured over every used sample; the RMS is weighted where samples have weights."""

    rms: float
    max: float


@dataclass(frozen=True)
class Goal:
    """Tolerances and budgets. The first one reached ends the work."""

    max_error: float | None = None
    rms_error: float | None = None
    vertices: int | None = None
    triangles: int | None = None

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            if not isinstance(value, Real) or not math.isfinite(value) or value < 0:
                raise InputError(f"{name} must be a number that is not negative, not {value!r}")
            if name in ("vertices", "triangles"):
                if value < 1 or value % 1:
                    raise InputError(f"{name} must be a whole number above zero, not {value!r}")
                object.__setattr__(self, name, int(float(value)))

    def given(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def has_tolerance(self) -> bool:
        return self.max_error is not None or self.rms_error is not None

    def excess(self, errors: Errors, noise: float = 0.0) -> float:
        """The error as a multiple of the nearest tolerance; infinite if there is none.

        `noise` is the rounding error of the arithmetic, below which no tolerance can go.
        """
        pairs = ((errors.max, self.max_error), (errors.rms, self.rms_error))
        ratios = [error / max(limit, noise, 1e-300) for error, limit in pairs if limit is not None]
        return min(ratios, default=math.inf)

    def tolerates(self, errors: Errors, noise: float = 0.0) -> bool:
        return self.excess(errors, noise) <= 1

    def room(self, vertices: int, triangles: int, triangles_per_vertex: int = 2) -> float:
        """How many more vertices surely fit in the budgets; negative if one is exceeded."""
        return min(
            math.inf if self.vertices is None else self.vertices - vertices,
            math.inf
            if self.triangles is None
            else (self.triangles - triangles) // triangles_per_vertex,
        )
