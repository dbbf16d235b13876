"""The options that several commands share. Each carries the name of its Python keyword."""

import re
from pathlib import Path
from typing import Any, override

import click

from lodmesh.frame import METRES_PER_UNIT

PATH = click.Path(path_type=Path)


class Numbers(click.ParamType[Any]):
    """Numbers with commas between them, or one of `words`."""

    name = "numbers"

    def __init__(self, convert: type, words: tuple[str, ...] = (), is_goal: bool = False) -> None:
        self._convert, self._words, self._is_goal = convert, words, is_goal

    @override
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if value in self._words:
            return value
        if self._is_goal and re.search(r"^0,\d+$|,0\d", value):
            self.fail(f"commas part the levels; write {value!r} with none in a number", param, ctx)
        try:
            return tuple(self._convert(number) for number in value.split(","))
        except ValueError:
            wanted = "whole numbers" if self._convert is int else "numbers"
            self.fail(f"{value!r} is not a list of {wanted} with commas between", param, ctx)


class Group:
    """A decorator that adds options to a command, and then picks out their values."""

    def __init__(self, *options: click.Option) -> None:
        self._options = options

    def __call__(self, command: click.Command) -> click.Command:
        command.params += self._options
        return command

    def only(self, *names: str) -> Group:
        return Group(*(option for option in self._options if option.name in names))

    def given(self, values: dict[str, Any]) -> dict[str, Any]:
        names = (str(option.name) for option in self._options)
        return {name: values[name] for name in names if values[name] is not None}


def _option(flag: str, kind: Any, metavar: str, text: str) -> click.Option:
    return click.Option([flag], type=kind, metavar=metavar, help=text)


def _choice(flag: str, choices: str, text: str) -> click.Option:
    return click.Option([flag], type=click.Choice(choices.split(), case_sensitive=False), help=text)


def _switch(flag: str, text: str) -> click.Option:
    return click.Option([flag], is_flag=True, default=None, help=text)


_SIZES, _COUNTS = Numbers(float, is_goal=True), Numbers(int, is_goal=True)

as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

goals = Group(
    _option("--max-error", _SIZES, "E[,E...]", "No sample may be further from the mesh."),
    _option("--rms-error", _SIZES, "E[,E...]", "The root-mean-square error to reach."),
    _option("--vertices", _COUNTS, "N[,N...]", "At most this many vertices."),
    _option("--triangles", _COUNTS, "N[,N...]", "At most this many triangles."),
    _option("--levels", click.IntRange(1, 64), "K", "Write a chain of K levels and a manifest."),
)
meshing = Group(
    _choice("--method", "fit delaunay schreiber", "How vertices are placed.  [default: fit]"),
    _choice("--effort", "fast normal best", "Time against error.  [default: normal]"),
    _option("--outline", str, "data|convex|box|GEOJSON", "A terrain's edge.  [default: data]"),
    _option("--breaklines", str, "GEOJSON", "Lines that become a terrain's edges."),
    _option("--max-gap", float, "D", "Bridge gaps in a terrain up to this width, and no others."),
    _switch("--on-samples", "Make every terrain vertex a measured sample."),
    _switch("--fill-holes", "Close every hole of a scan."),
    _switch("--lock-borders", "Keep a mesh's borders as they are."),
)
selecting = Group(
    _choice("--kind", "auto terrain surface volume", "What the samples are.  [default: auto]"),
    _option("--classes", Numbers(int, ("all",)), "C[,C...]|all", "Lidar classes to use."),
    _switch("--keep-outliers", "Keep wild returns."),
    _option("--crs", str, "CRS", "The input's CRS, if it names none."),
    _option("--to-crs", str, "CRS", "The result's CRS."),
)
standing = Group(
    _choice("--units", " ".join(METRES_PER_UNIT), "The input's units, if it names none."),
    _choice("--up", "y z", "The input's upward axis, if it names none."),
)
reading = Group(
    _option("--columns", str, "ROLES", "A table's columns, such as id,y,x,z."),
    _choice("--decimal", ". ,", "A table's decimal mark."),
    _option("--value", str, "NAME", "The column or field that makes the samples a volume."),
    _choice("--encoding", "terrain-rgb terrarium gray", "How a PNG holds heights."),
    _option("--cell-size", float, "D", "The cell size of a raster with no georeferencing."),
    _option("--height-scale", float, "S", "Multiply a raster's heights by this."),
    _option("--nodata", float, "V", "The raster value that marks a void."),
    _option("--band", int, "N", "The raster's band, or the step of a 4D series, from 1."),
)
writing = Group(
    _option("--iso", float, "VALUE", "Write a volume's isosurface at this value."),
    _choice("--engine", "unity unreal godot", "Write what that engine needs to switch levels."),
    _switch("--msft-lod", "Write the chain as one GLB with MSFT_lod."),
    _option("--pixel-error", float, "T", "The error on screen at a switch.  [default: 1]"),
    _option("--texture", int, "SIZE", "Bake colour and normal maps of this size; 0 for none."),
    _option("--orthophoto", PATH, "IMAGE", "Drape a georeferenced image over a terrain."),
    _option("--crease-angle", float, "DEGREES", "Sharper edges stay sharp.  [default: 45]"),
    _option("--skirt", float, "DEPTH", "Hang a skirt from a terrain's outline."),
    _option("--base", float, "THICKNESS", "Close a terrain into a solid, for printing."),
    _option("--origin", Numbers(float), "X,Y,Z", "The input's point that becomes the pivot."),
    _switch("--text", "Write PLY as text."),
    _switch("--float32", "Write PLY with float coordinates, shifted to an origin."),
    _option("--resolution", float, "D", "The cell size of a GeoTIFF."),
)
