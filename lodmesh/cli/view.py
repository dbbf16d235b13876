"""`lodmesh view`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from lodmesh import progress
from lodmesh.cli import options
from lodmesh.cli.options import PATH

_CARRIED = ("colors", "uv", "face_parts", "parts", "sources")
_SETTINGS = options.Group(
    click.Option(["--vertices"], type=int, metavar="N", help="The level.  [default: the finest]"),
    click.Option(["--other-vertices"], type=int, metavar="N", help="A level on the right."),
    click.Option(["--side-by-side"], is_flag=True, default=None, help="Show two levels."),
    click.Option(["--color"], type=click.Choice(["own", "height", "error", "cluster"])),
    click.Option(["--wireframe"], is_flag=True, default=None, help="Draw the edges."),
    click.Option(["--samples"], is_flag=True, default=None, help="Draw the samples."),
    click.Option(["--slice-axis"], type=click.Choice("xyz"), help="The axis of a volume's slice."),
    click.Option(["--slice-at"], type=float, metavar="F", help="Its place, from 0 to 1."),
    click.Option(["--isovalue"], type=float, metavar="V", help="Draw a volume's isosurface."),
)


@options.reading
@options.standing
@options.selecting
@_SETTINGS
@click.command()
@click.argument("file", type=PATH)
@click.option("--screenshot", type=PATH, metavar="PNG", help="Write what the window would show.")
@click.option("--sheet", type=PATH, metavar="PNG", help="Write a contact sheet of the levels.")
@click.option("--gif", type=PATH, metavar="GIF", help="Write the refinement as an animation.")
def command(file: Path, screenshot: Path, sheet: Path, gif: Path, **values: Any) -> None:
    """Look through the levels of a .lodm, a mesh or raw samples.

    A mesh is shown as it is, unless --kind asks for its levels. Samples are built first.
    """
    import warnings

    from lodmesh.io.write import together
    from lodmesh.view.viewer import check_pictures, show

    check_pictures(screenshot, sheet, gif, (file,))
    building = options.selecting.given(values) | options.standing.given(values)
    source = _open(file, options.reading.given(values), building)
    with together([file]), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: progress.say(str(message))
        show(source, screenshot=screenshot, sheet=sheet, gif=gif, **_SETTINGS.given(values))


def _open(file: Path, reading: dict[str, Any], building: dict[str, Any]) -> Any:
    import lodmesh
    from lodmesh.io.placement import Placement, recorded

    if file.suffix.lower() == ".lodm":
        if unused := [*reading, *building]:
            raise click.UsageError(f"--{unused[0].replace('_', '-')} does not apply to a .lodm")
        return lodmesh.load(file)
    samples = lodmesh.read(file, **reading)
    if samples.faces is None or building.keys() - {"units", "up"}:
        lod = lodmesh.build(samples, **building)
        for note in lod.notes:
            progress.say(note)
        return lod
    carried = {name: getattr(samples, name) for name in _CARRIED}
    placement = recorded(file) or Placement(frame=samples.frame)
    kind: Any = "terrain" if placement.kind == "terrain" else "surface"
    points, frame = placement.from_file(samples.points), replace(placement.frame, **building)
    return lodmesh.Mesh(kind, points, samples.faces, frame, **carried)
