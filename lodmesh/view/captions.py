"""What is written beside a level."""

from lodmesh.comparison import error_units
from lodmesh.goal import Errors
from lodmesh.hierarchy import Hierarchy
from lodmesh.io.markup import html_table, joined, markup
from lodmesh.mesh import Mesh


def counts(mesh: Mesh) -> str:
    return f"{len(mesh.cells):,} {_cell_name(mesh)}, {len(mesh.vertices):,} vertices"


def amount(error: float, mesh: Mesh) -> str:
    """At least three significant digits, and the units if the input has any."""
    digits = f"{error:,.0f}" if 999 < error < 1e9 else f"{error:.3g}"
    units = error_units(mesh.kind, mesh.frame)
    return f"{digits} {units}" if units else digits


def titled(quantity: str, mesh: Mesh) -> str:
    units = error_units(mesh.kind, mesh.frame)
    return f"{quantity} ({units})" if units else quantity


def accuracy(errors: Errors | None, mesh: Mesh) -> str:
    if errors is None:
        return "error not measured"
    return f"error: RMS {amount(errors.rms, mesh)}, max {amount(errors.max, mesh)}"


def levels_html(lod: Hierarchy) -> str:
    """The chain as an HTML table."""
    rows = [["level", "vertices", _cell_name(lod.levels[0]), "RMS error", "max error"]]
    for number, level in enumerate(lod.levels):
        errors = [amount(e, level) for e in level.errors] if level.errors else ["not measured"] * 2
        sizes = [f"{len(level.vertices):,}", f"{len(level.cells):,}"]
        rows.append([f"LOD{number}", *sizes, *errors])
    notes = joined(t"<p>{note}</p>" for note in lod.notes)
    return markup(html_table(repr(lod)[1:-1], *rows) + notes)


def _cell_name(mesh: Mesh) -> str:
    return "tetrahedra" if mesh.kind == "volume" else "triangles"
