"""`lodmesh export`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lodmesh.cli import options

if TYPE_CHECKING:
    from lodmesh.hierarchy import Hierarchy

_OUTPUT_HELP = "A mesh file, a .lodm or a folder.  [default: the folder <file>_lod]"
_SAMPLES_HELP = "The input of the build, to bake textures from."


@options.writing
@options.standing
@options.goals
@click.command()
@click.argument("file", type=options.PATH)
@click.option("-o", "--output", "target", metavar="OUT", help=_OUTPUT_HELP)
@click.option("--samples", type=options.PATH, multiple=True, metavar="INPUT", help=_SAMPLES_HELP)
@options.as_json
def command(
    file: Path, target: str | None, samples: tuple[Path, ...], as_json: bool, **values: Any
) -> None:
    """Write levels of a .lodm file, with no new fitting.

    With no goal, these are the levels that `build` chose. An error goal picks the coarsest level
    whose stored error meets it.
    """
    from lodmesh.cli import report
    from lodmesh.cli.output import Output
    from lodmesh.comparison import samples_in
    from lodmesh.io.lodm import load
    from lodmesh.io.write import together
    from lodmesh.io.write.dressing import restated
    from lodmesh.io.write.options import WriteOptions

    goals = options.goals.given(values)
    with together([file, *samples, *filter(None, [values["orthophoto"]])]):
        output = Output.of(target, file, goals, WriteOptions(**options.writing.given(values)))
        lod = load(file)
        output.check_kind(lod.kind)
        frame = restated(lod.frame, values["units"], values["up"])
        lod = replace(lod, frame=frame, chain=_chain(lod, **goals))
        if samples:
            lod.samples = samples_in(frame, samples, {"kind": lod.kind})[1]
            lod.sources += lod.samples.sources
        result = output.write(lod)
    report.show(result, as_json, hidden=["notes"])


def _chain(lod: Hierarchy, levels: int | None = None, **limits: Any) -> tuple[int, ...]:
    from lodmesh.goal import Goal
    from lodmesh.pipeline import goals_of

    asked = [len(lod.at(**vars(goal)).vertices) for goal in goals_of(**limits)]
    if not asked and (levels or 0) <= len(lod.chain):
        return lod.chain[:levels]
    asked = asked or list(lod.chain)
    chain = lod.chain_for([Goal(vertices=count) for count in asked], levels)
    # The levels that only fill the chain move to the nearest one with a stored error.
    stored = [count for count in lod.known_errors if count < min(asked)]
    filling = {
        min(stored, key=lambda known: abs(known - count), default=count)
        for count in set(chain) - set(asked)
    }
    return tuple(sorted({*asked, *filling}, reverse=True))
