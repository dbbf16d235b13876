"""`lodmesh view`."""

from pathlib import Path
from typing import Any

import click

PICTURE = click.Path(path_type=Path)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--screenshot", type=PICTURE, metavar="PNG", help="Write what the window would show.")
@click.option("--sheet", type=PICTURE, metavar="PNG", help="Write a contact sheet of the levels.")
@click.option("--gif", type=PICTURE, metavar="GIF", help="Write the refinement as an animation.")
@click.option("--vertices", type=int, help="The level to show.  [default: the finest]")
@click.option("--other-vertices", type=int, help="A second level, to show on the right.")
@click.option("--side-by-side", is_flag=True, default=None, help="Show two levels.")
@click.option("--color", type=click.Choice(["own", "height", "error", "cluster"]))
@click.option("--wireframe", is_flag=True, default=None, help="Draw the edges.")
@click.option("--samples", is_flag=True, default=None, help="Draw the samples.")
@click.option("--slice-axis", type=click.Choice(["x", "y", "z"]), help="Of a volume.")
@click.option("--slice-at", type=float, help="Where to slice a volume, from 0 to 1.")
@click.option("--isovalue", type=float, help="Of a volume's isosurface.")
def command(file: Path, screenshot: Path, sheet: Path, gif: Path, **settings: Any) -> None:
    """Look through the levels of a .lodm, a mesh or raw samples.

    A mesh is shown as it is. Samples are first built with the defaults.
    """
    from lodmesh.io.write import together
    from lodmesh.view.viewer import check_pictures, show

    given = {name: value for name, value in settings.items() if value is not None}
    check_pictures(screenshot, sheet, gif, (file,))
    with together([file]):
        show(_open(file), screenshot=screenshot, sheet=sheet, gif=gif, **given)


def _open(file: Path) -> Any:
    import lodmesh

    if file.suffix.lower() == ".lodm":
        return lodmesh.load(file)
    samples = lodmesh.read(file)
    if samples.faces is None or not len(samples.faces):
        return lodmesh.build(samples)
    carried = {name: getattr(samples, name) for name in ("colors", "uv", "face_parts", "parts")}
    return lodmesh.Mesh("surface", samples.points, samples.faces, samples.frame, **carried)
