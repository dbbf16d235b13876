"""One level of detail."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, override

from numpy.typing import ArrayLike

from lodmesh.arrays import Bytes, Floats, Ints
from lodmesh.errors import InputError
from lodmesh.frame import Frame
from lodmesh.goal import Errors
from lodmesh.parts import Part
from lodmesh.samples import Kind


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """Triangles, counter-clockwise from above or outside, or positively oriented tetrahedra."""

    kind: Kind
    vertices: Floats  # (n, 3)
    cells: Ints  # (m, 3) or (m, 4)
    frame: Frame = field(default_factory=Frame)
    values: Floats | None = None  # per vertex, of a volume
    colors: Bytes | None = None  # per vertex, sRGB
    normals: Floats | None = None  # per vertex
    uv: Floats | None = None  # (m, 3, 2)
    face_parts: Ints | None = None  # (m,): indices into `parts`
    parts: tuple[Part, ...] = ()
    sources: tuple[Path, ...] = ()  # the files it was made from, which no output may replace
    measure: Callable[[Mesh], Errors | None] | None = None

    @property
    def faces(self) -> Ints:
        if self.kind == "volume":
            raise AttributeError("a volume's level has .cells (tetrahedra), not .faces")
        return self.cells

    @property
    def crs(self) -> str | None:
        return self.frame.crs

    @cached_property
    def errors(self) -> Errors | None:
        """Measured on first use; None if neither the samples nor a stored figure are at hand."""
        return self.measure(self) if self.measure else None

    @property
    def rms_error(self) -> float | None:
        return self.errors.rms if self.errors else None

    @property
    def max_error(self) -> float | None:
        return self.errors.max if self.errors else None

    def interpolate(self, positions: ArrayLike, *, cubic: bool = False) -> Floats:
        """A terrain's height at each (x, y), or a volume's value at each (x, y, z); NaN outside.

        With `cubic`, a terrain is evaluated as a C1 Clough-Tocher surface on its own triangles.
        """
        if cubic:
            from lodmesh.terrain.cubic import interpolate_cubic

            return interpolate_cubic(self, positions)
        if self.kind == "terrain":
            from lodmesh.terrain import interpolate
        elif self.kind == "volume":
            from lodmesh.volume import interpolate
        else:
            raise InputError("only a terrain or a volume interpolates; this mesh is a surface")
        return interpolate(self, positions)

    def save(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write this level in the format that the suffix names."""
        from lodmesh.io.write import write_mesh

        write_mesh(self, path, **options)

    def to_trimesh(self) -> Any:
        from lodmesh.io.convert import to_trimesh

        return to_trimesh(self)

    def to_pyvista(self) -> Any:
        from lodmesh.io.convert import to_pyvista

        return to_pyvista(self)

    @override
    def __repr__(self) -> str:
        cells = "tetrahedra" if self.kind == "volume" else "triangles"
        return f"<Mesh: {self.kind}, {len(self.vertices):,} vertices, {len(self.cells):,} {cells}>"
