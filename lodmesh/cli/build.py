"""`lodmesh build`."""

from pathlib import Path
from typing import Any

import click

from lodmesh import progress
from lodmesh.cli import options

_OUTPUT_HELP = "A mesh file, a .lodm or a folder.  [default: the folder <input>_lod]"


@options.writing
@options.reading
@options.standing
@options.selecting
@options.meshing
@options.goals
@click.command()
@click.argument("inputs", nargs=-1, required=True, type=options.PATH, metavar="INPUT...")
@click.option("-o", "--output", "target", metavar="OUT", help=_OUTPUT_HELP)
@options.as_json
def command(inputs: tuple[Path, ...], target: str | None, as_json: bool, **values: Any) -> None:
    """Mesh points, terrain, a mesh or a volume at every level of detail.

    The first goal reached stops the work. A goal may list one value for each level. The suffix
    of OUT picks the format; a folder gets a GLB for each level, a manifest, the hierarchy and a
    preview.
    """
    from lodmesh.cli import report
    from lodmesh.cli.output import Output
    from lodmesh.hierarchy import CHAIN_RATIO
    from lodmesh.io.read import read
    from lodmesh.io.write import together
    from lodmesh.io.write.options import WriteOptions
    from lodmesh.pipeline import build, goals_of

    goals = options.goals.given(values)
    listed = goals_of(**{name: goal for name, goal in goals.items() if name != "levels"})
    groups = (options.meshing, options.selecting, options.standing)
    keywords = {name: value for group in groups for name, value in group.given(values).items()}
    side_inputs = filter(None, (values[name] for name in ("outline", "breaklines", "orthophoto")))
    with together([*inputs, *side_inputs]):
        output = Output.of(target, inputs[0], goals, WriteOptions(**options.writing.given(values)))
        samples = read(inputs, **options.reading.given(values))
        if kind := samples.kind if values["kind"] in (None, "auto") else values["kind"]:
            output.check_kind(kind)
        lod = build(samples, **goals, **keywords)
        for note in lod.notes:
            progress.say(note)
        if output.form != "level" and "levels" not in goals and len(listed) < 2:
            chain = f"{len(lod.chain)} levels, each with 1/{CHAIN_RATIO} of the last one's cells"
            progress.say(f"Chose {chain} (--levels changes it).")
        elif len(lod.chain) < goals.get("levels", len(listed)):
            progress.say(f"There are only {len(lod.chain)} different levels.")
        result = output.write(lod)
    report.show(result, as_json, hidden=["notes"])
