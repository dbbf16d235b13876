"""`lodmesh info`."""

from pathlib import Path
from typing import Any

import click

from lodmesh.cli import options


@options.reading
@click.command()
@click.argument("file", type=options.PATH)
@options.as_json
def command(file: Path, as_json: bool, **values: Any) -> None:
    """Describe a .lodm and its levels, or any file that `build` reads."""
    from lodmesh.cli import report

    is_hierarchy = file.suffix.lower() == ".lodm"
    facts = _hierarchy(file) if is_hierarchy else _samples(file, options.reading.given(values))
    report.show(facts, as_json)


def _hierarchy(file: Path) -> dict[str, Any]:
    from lodmesh.cli.report import described
    from lodmesh.io.lodm import load
    from lodmesh.io.write.manifest import summary

    lod = load(file)
    return described(lod) | {"levels": [summary(mesh) for mesh in lod.levels]}


def _samples(file: Path, keywords: dict[str, Any]) -> dict[str, Any]:
    import numpy as np

    from lodmesh.io.placement import Placement, recorded
    from lodmesh.io.read import read

    samples = read(file, **keywords)
    placement = recorded(file) or Placement(samples.kind, samples.frame)
    grid, values = samples.grid, samples.values
    corners = placement.from_file(samples.bounds())
    classes = {} if samples.classes is None else dict(enumerate(np.bincount(samples.classes)))
    attributes = ("colors", "normals", "weights", "uv")
    return {
        "kind": placement.kind,
        "points": len(samples),
        "grid": grid and list(grid.data.shape),
        "triangles": None if samples.faces is None else len(samples.faces),
        "min": corners.min(axis=0).tolist(),
        "max": corners.max(axis=0).tolist(),
        "values": None if values is None else [float(values.min()), float(values.max())],
        **vars(placement.frame),
        "origin": list(placement.origin) if any(placement.origin) else None,
        "attributes": [name for name in attributes if getattr(samples, name) is not None],
        "classes": {str(code): int(count) for code, count in classes.items() if count},
        "parts": [part.name for part in samples.parts if part.name],
        "left_out": {reason: int(count) for reason, count in samples.left_out.items()},
        "notes": list(samples.notes),
    }
