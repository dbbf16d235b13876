"""`lodmesh tile`."""

from pathlib import Path
from typing import Any

import click

from lodmesh import progress
from lodmesh.cli import options
from lodmesh.tiling import MESHING, READING, tile

_SHOWN = (
    "crs samples left_out depth leaves leaf_triangles skirt_triangles rms_error max_error goal_met"
)


@options.reading.only(*READING)
@options.standing.only(*MESHING)
@options.selecting.only(*MESHING)
@options.meshing.only(*MESHING)
@click.command()
@click.argument("inputs", nargs=-1, required=True, type=options.PATH, metavar="INPUT...")
@click.option("-o", "--output", required=True, type=options.PATH, metavar="DIR", help="A folder.")
@click.option(
    "--max-error", required=True, type=float, metavar="E", help="No sample is further from a leaf."
)
@click.option("--local", is_flag=True, help="Keep the map flat, for game engines.")
@click.option(
    "--height-offset", type=float, metavar="METRES", help="Add this, such as the geoid's height."
)
@click.option("--tile-samples", type=int, metavar="N", help="The most samples in a leaf.")
@click.option(
    "--workers", type=int, metavar="N", help="Local processes.  [default: up to one a core]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Join this Dask cluster instead.")
@options.as_json
def command(inputs: tuple[Path, ...], output: Path, as_json: bool, **values: Any) -> None:
    """Mesh terrain of any size as 3D Tiles.

    INPUT is LAS, LAZ or COPC files, rasters, or folders of them. DIR gets tileset.json, a manifest
    and a GLB for each tile. The same command resumes a run that was stopped.
    """
    from lodmesh.cli import report

    given = {name: value for name, value in values.items() if value is not None}
    manifest = tile(inputs, output, **given)
    for note in manifest["notes"]:
        progress.say(note)
    result = {name: manifest[name] for name in _SHOWN.split()} | {
        "error_units": manifest["height_units"] or manifest["units"],
        "notes": manifest["notes"],
        "files": [str(output / name) for name in ("tileset.json", "manifest.json")],
    }
    report.show(result, as_json, hidden=["notes"])
