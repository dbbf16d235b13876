"""`lodmesh compare`."""

from pathlib import Path
from typing import Any

import click

from lodmesh import progress
from lodmesh.cli import options
from lodmesh.errors import InputError

_RESIDUALS_HELP = "Write each sample's position and error."


@options.reading
@options.standing
@options.selecting
@click.command()
@click.argument("mesh", type=options.PATH)
@click.argument("samples", nargs=-1, required=True, type=options.PATH)
@click.option("--residuals", type=options.PATH, metavar="CSV", help=_RESIDUALS_HELP)
@options.as_json
def command(
    mesh: Path, samples: tuple[Path, ...], residuals: Path | None, as_json: bool, **values: Any
) -> None:
    """Measure any mesh, ours or another tool's, against samples.

    The samples are those that `build` would use. The bias is the mean of mesh minus sample.
    """
    from lodmesh.cli import report
    from lodmesh.comparison import compare
    from lodmesh.io.write import check_target, together

    with together([mesh, *samples]):
        if residuals:
            check_target(residuals)
            if residuals.suffix.lower() not in (".csv", ".txt"):
                raise InputError(f"cannot write {residuals}: residuals go in a .csv file")
        result = compare(mesh, samples, **{k: v for k, v in values.items() if v is not None})
        if residuals:
            result.save_residuals(residuals)
    for note in result.samples.notes:
        progress.say(note)
    facts = {"kind": result.kind, "samples": result.count, "error_units": result.units}
    names = ("uncovered", "left_out", "rms_error", "max_error", "p95_error", "bias")
    report.show(facts | {name: getattr(result, name) for name in names}, as_json)
