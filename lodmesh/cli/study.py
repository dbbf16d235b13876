"""`lodmesh study`."""

from pathlib import Path
from typing import Any

import click

from lodmesh.cli import options


@click.command()
@click.option(
    "--functions",
    metavar="A,B,...",
    help="Of franke, cliff, saddle, gentle, steep, sphere; or all.  [default: franke]",
)
@click.option(
    "--methods",
    metavar="A,B,...",
    help="Of schreiber, fit, delaunay, random, uniform.  [default: all]",
)
@click.option("--dimensions", type=int, metavar="2|3", help="3 studies volumes.  [default: 2]")
@click.option("--samples", type=int, metavar="N", help="[default: 1000; 27000 in 3D]")
@click.option("--pattern", metavar="random|halton|grid|FILE", help="[default: random; grid in 3D]")
@click.option("--noise", type=float, metavar="S", help="The deviation of added Gaussian noise.")
@click.option("--seeds", type=int, metavar="N", help="Repeat N times.  [default: 10; 3 in 3D]")
@click.option(
    "--sizes",
    type=options.Numbers(int, is_goal=True),
    metavar="N,N,...",
    help="Vertices besides the corners.  [default: 25,50,100,250; 100,200,400,800 in 3D]",
)
@click.option("--grid", type=int, metavar="N", help="Points a side.  [default: 101; 33 in 3D]")
@click.option("--cubic", is_flag=True, help="Evaluate with Clough-Tocher cubics.")
@click.option(
    "-o", "--output", type=options.PATH, default="study", metavar="DIR", help="[default: study]"
)
@options.as_json
def command(output: Path, as_json: bool, **values: Any) -> None:
    """Measure how fast each method converges on Franke's test functions.

    Writes errors.csv, pictures and report.html. With no options it repeats Schreiber's experiment.
    """
    from lodmesh.cli import report
    from lodmesh.studies import study

    for name in ("functions", "methods"):
        if values[name] is not None:
            values[name] = [word.strip() for word in values[name].split(",")]
    result = study(output, **{name: value for name, value in values.items() if value is not None})
    page = str(output / "report.html")
    if as_json:
        rows = [row._asdict() for row in result.rows]
        report.show({"report": page, "orders": result.orders, "rows": rows}, as_json)
    else:
        click.echo(f"{result}\n")
        report.show({"report": page}, as_json)
