"""What is written beside a level."""

from lodmesh.goal import Errors
from lodmesh.mesh import Mesh


def cell_name(mesh: Mesh) -> str:
    return "tetrahedra" if mesh.kind == "volume" else "triangles"


def counts(mesh: Mesh) -> str:
    return f"{len(mesh.cells):,} {cell_name(mesh)}, {len(mesh.vertices):,} vertices"


def amount(error: float, mesh: Mesh) -> str:
    """At least three significant digits, and the units if the input has any."""
    units = {"terrain": mesh.frame.z_units, "surface": mesh.frame.units}.get(mesh.kind)
    digits = f"{error:,.0f}" if 999 < error < 1e9 else f"{error:.3g}"
    return f"{digits} {units}" if units else digits


def accuracy(errors: Errors | None, mesh: Mesh) -> str:
    if errors is None:
        return "error not measured"
    return f"error: RMS {amount(errors.rms, mesh)}, max {amount(errors.max, mesh)}"
