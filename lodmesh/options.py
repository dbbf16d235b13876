"""The keywords of `build` that are not goals, and what a geometry hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from lodmesh.arrays import Mask
from lodmesh.errors import InputError
from lodmesh.goal import Errors
from lodmesh.mesh import Mesh
from lodmesh.record import Record
from lodmesh.samples import Kind

type Method = Literal["fit", "delaunay", "schreiber"]
type Effort = Literal["fast", "normal", "best"]
OUTLINES = ("data", "convex", "box")


@dataclass(frozen=True)
class Options:
    kind: Kind | Literal["auto"] = "auto"
    method: Method = "fit"
    effort: Effort = "normal"
    # Which samples count, and in what frame
    classes: Sequence[int] | Literal["all"] | None = None
    keep_outliers: bool = False
    crs: str | None = None
    to_crs: str | None = None
    units: str | None = None
    up: Literal["y", "z"] | None = None
    # Terrain
    # GeoJSON is a path or a mapping. `build` reads it, so the mesher sees lists of arrays.
    outline: Any = "data"  # one of OUTLINES, or GeoJSON polygons
    breaklines: Any = None  # GeoJSON lines
    max_gap: float | None = None
    on_samples: bool = False
    # Surfaces
    fill_holes: bool = False
    lock_borders: bool = False

    def __post_init__(self) -> None:
        choices = {
            "kind": ("auto", *get_args(Kind.__value__)),
            "method": get_args(Method.__value__),
            "effort": get_args(Effort.__value__),
        }
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")


@dataclass(frozen=True, eq=False)
class Growth:
    """What `grow(samples, goal, options)` of each geometry returns."""

    record: Record
    measure: Callable[[Mesh], Errors]
    errors: Errors | None = None  # of the finest level, if they are already measured
    noise: float = 0.0  # the rounding error of `measure`
    notes: tuple[str, ...] = ()
    left_out: dict[str, Mask] = field(default_factory=dict)  # by reason, over the given samples
