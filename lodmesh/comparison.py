"""`compare`: the errors of any mesh against samples."""

from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from typing import Any

import numpy as np

from lodmesh.arrays import Floats
from lodmesh.errors import InputError
from lodmesh.frame import Frame
from lodmesh.goal import Errors
from lodmesh.io import PathLike
from lodmesh.io.convert import as_mesh
from lodmesh.io.placement import Placement, bounds_of
from lodmesh.io.read import as_samples
from lodmesh.io.write.staging import atomic
from lodmesh.mesh import Mesh
from lodmesh.options import Options
from lodmesh.prepare import prepare
from lodmesh.samples import Kind, Samples


@dataclass(frozen=True, eq=False)
class Comparison:
    """Figures are over the covered samples; the RMS and the bias are weighted where they are."""

    kind: Kind
    rms_error: float
    max_error: float
    bias: float | None  # the mean of mesh minus sample; a distance to a surface has no sign
    p95_error: float  # 95% of the samples are this close
    units: str | None
    count: int  # of the covered samples
    uncovered: int
    left_out: dict[str, int]  # counts by reason, as `build` leaves them out
    residuals: Floats = field(repr=False)  # one for each of `samples`; NaN where uncovered
    samples: Samples = field(repr=False)

    def save_residuals(self, path: PathLike) -> None:
        """Write x, y, z and the residual of each sample as CSV; uncovered samples have none."""
        import polars

        columns = dict(zip("xyz", self.samples.points.T, strict=True), residual=self.residuals)
        with atomic(path, self.samples.sources) as draft, draft.open("wb") as file:
            polars.DataFrame(columns, nan_to_null=True).write_csv(file)


def compare(mesh: Any, samples: Any, **options: Any) -> Comparison:
    """Measure `mesh`: ours, a path, a trimesh or pyvista object, or (vertices, faces).

    `samples` and `options` are as for `build`, and leave out the same samples.
    """
    level, known_kind = as_mesh(mesh)
    if known_kind and options.get("kind", "auto") == "auto":
        options["kind"] = known_kind
    kind, used = samples_in(level.frame, samples, options)
    if (kind == "volume") != (level.kind == "volume"):
        raise InputError(f"a mesh of this shape cannot be compared with {kind} samples")
    if kind == "terrain" and known_kind is None and level.frame.up == "y":
        level = replace(level, vertices=Placement(turned=True).from_file(level.vertices))
    level = _as_terrain(level) if kind == "terrain" else replace(level, kind=kind)
    if kind == "surface" and used.faces is None and not options.get("keep_outliers"):
        used = _without_strays(used, len(level.vertices), options.get("fill_holes", False))
    residuals = import_module(f"lodmesh.{kind}").residuals(level, used)
    if kind == "terrain":
        _cover_outline(level, used, residuals)
    covered = ~np.isnan(residuals)
    if not covered.any():
        raise InputError("the mesh covers none of the samples; are they in the same coordinates?")
    signed, weights = residuals[covered], None if used.weights is None else used.weights[covered]
    errors = Errors(np.average(signed**2, weights=weights) ** 0.5, np.abs(signed).max())
    if kind == "surface" and used.faces is not None:
        from lodmesh.surface.measure import mesh_gauge

        errors = mesh_gauge(used.points, used.faces).errors(level)
    return Comparison(
        kind,
        float(errors.rms),
        float(errors.max),
        bias=None if kind == "surface" else float(np.average(signed, weights=weights)),
        p95_error=float(np.percentile(np.abs(signed), 95)),
        units=error_units(kind, used.frame),
        count=len(signed),
        uncovered=len(residuals) - len(signed),
        left_out=used.left_out,
        residuals=residuals,
        samples=used,
    )


def samples_in(frame: Frame, source: Any, options: dict[str, Any]) -> tuple[Kind, Samples]:
    """The samples that `build` would use, in the CRS of a mesh."""
    names = {option.name for option in fields(Options)}
    samples = as_samples(source, **{name: options[name] for name in options.keys() - names})
    chosen = Options(**{name: options[name] for name in options.keys() & names})
    if frame.crs and (chosen.crs or samples.crs) not in (None, frame.crs) and not chosen.to_crs:
        chosen = replace(chosen, to_crs=frame.crs)
    return prepare(samples, chosen)[:2]


def error_units(kind: Kind, frame: Frame) -> str | None:
    return {"terrain": frame.z_units, "surface": frame.units}.get(kind)


def _without_strays(scan: Samples, vertices: int, fill_holes: bool) -> Samples:
    """Strays are far from the scan's own reconstruction. The mesh under test has no say."""
    from lodmesh.surface import strays_of

    try:
        strays = strays_of(scan, vertices, fill_holes)
    except InputError:  # check points, too few to show a surface
        return scan
    return scan if strays is None else scan.select(~strays, "stray")


def _cover_outline(mesh: Mesh, samples: Samples, residuals: Floats) -> None:
    """Measure the samples on the outline that rounding to float32 left just outside."""
    low, high = (corner[:2] for corner in bounds_of([mesh]))
    step = (high - low).max() * 2**-22
    outside = np.flatnonzero(np.isnan(residuals))
    if len(outside):
        plan = samples.points[outside, :2]
        outside = outside[((plan >= low - step) & (plan <= high + step)).all(axis=1)]
    for direction in ((1, 1), (-1, -1), (1, -1), (-1, 1)):
        if len(outside := outside[np.isnan(residuals[outside])]):
            points = samples.points[outside]
            heights = mesh.interpolate(points[:, :2] + np.multiply(direction, step))
            residuals[outside] = heights - points[:, 2]


def _as_terrain(mesh: Mesh) -> Mesh:
    """The faces that have a height, wound upward: no walls, and no bottom if it is a solid."""
    a, b, c = (mesh.vertices.take(corner, axis=0) for corner in mesh.faces.T)
    areas = (b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]
    on_floor = np.maximum.reduce([a[:, 2], b[:, 2], c[:, 2]]) == mesh.vertices[:, 2].min()
    is_solid = abs(areas.sum()) < 1e-6 * np.abs(areas).sum() and not on_floor.all()
    kept = (areas != 0) & ~(is_solid & on_floor & (areas < 0))
    if not kept.any():
        raise InputError("the mesh has no area seen from above; compare it with --kind surface")
    faces = np.where(areas[:, None] < 0, mesh.faces[:, ::-1], mesh.faces)[kept]
    return Mesh("terrain", mesh.vertices, faces, mesh.frame)
