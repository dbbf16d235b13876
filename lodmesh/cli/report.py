"""Results on standard output, as text or as JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import click

from lodmesh.comparison import error_units
from lodmesh.hierarchy import Hierarchy
from lodmesh.io.names import printable
from lodmesh.prepare.names import crs_name

_TITLES = {"rms_error": "RMS error", "p95_error": "95th percentile", "crs": "CRS"}
_ERRORS = ("rms_error", "max_error", "p95_error", "bias")
_COLUMNS = ("vertices", "triangles", "tetrahedra", "rms_error", "max_error", "file")


def described(lod: Hierarchy) -> dict[str, Any]:
    return {
        "kind": lod.kind,
        "method": lod.method,
        "crs": lod.crs,
        "units": lod.frame.units,
        "error_units": error_units(lod.kind, lod.frame),
        "samples": lod.sample_count,
        "left_out": {reason: int(count) for reason, count in lod.left_out.items()},
        "min_vertices": lod.min_vertices,
        "max_vertices": lod.max_vertices,
        "goal_met": bool(lod.goal_met),
        "notes": list(lod.notes),
    }


def show(result: Mapping[str, Any], as_json: bool, hidden: Sequence[str] = ()) -> None:
    """Print a line for each fact, then the table of levels if there is one."""
    if as_json:
        click.echo(json.dumps(result, indent=2))
        return
    units = result.get("error_units")
    facts = [
        (_title(name), _text(name, value, units))
        for name, value in result.items()
        if name not in ("levels", "error_units", *hidden) and value not in (None, [], {})
    ]
    width = max((len(title) for title, _ in facts), default=0)
    for title, text in facts:
        click.echo(f"{title:{width}}  {text}")
    if levels := result.get("levels"):
        click.echo("\n" * bool(facts) + _table(levels, units))


def _table(levels: list[dict[str, Any]], units: str | None) -> str:
    names = [name for name in _COLUMNS if name in levels[0]]
    rows = [["level", *map(_title, names)]]
    for number, level in enumerate(levels):
        rows.append([f"LOD{number}", *(_text(name, level.get(name), units) for name in names)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = ["<", *("<" if name == "file" else ">" for name in names)]
    specs = [f"{align}{width}" for align, width in zip(aligns, widths, strict=True)]
    lines = (map(format, row, specs, strict=True) for row in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in lines)


def _title(name: str) -> str:
    return _TITLES.get(name, name.replace("_", " "))


def _text(name: str, value: Any, units: str | None) -> str:
    match value:
        case None:
            return "not measured"
        case bool():
            return "yes" if value else "no"
        case float() if name in _ERRORS:
            return printable(f"{value:.4g} {units or ''}".rstrip())
        case float():
            return f"{value:.12g}"
        case int():
            return f"{value:,}"
        case dict():
            pairs = (f"{_title(key)}: {_text(key, item, units)}" for key, item in value.items())
            return printable(", ".join(pairs))
        case list() if name == "notes":
            return printable(" ".join(value))
        case list():
            return ", ".join(_text("", item, None) for item in value)
        case str() if name == "crs" and '["' in value:
            return printable(crs_name(value)) + " (--json gives its WKT)"
    return printable(str(value))
