"""Terrain of any size, as a quadtree of meshes that share their borders."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lodmesh.errors import InputError

if TYPE_CHECKING:
    from lodmesh.io.read.guards import PathLike

MESHING = ("effort", "max_gap", "classes", "keep_outliers", "crs", "to_crs", "units")
READING = ("encoding", "cell_size", "height_scale", "nodata", "band")


def tile(
    source: "PathLike | Sequence[PathLike]",
    output: "PathLike",
    *,
    max_error: float,
    local: bool = False,
    height_offset: float = 0.0,
    tile_samples: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write lidar files or rasters, or folders of them, as 3D Tiles. Returns the manifest.

    `options` are those of `build` that `MESHING` and `READING` name.
    """
    from lodmesh.io.read.options import ReadOptions
    from lodmesh.options import Options
    from lodmesh.tiling.cluster import connected
    from lodmesh.tiling.job import Request

    if unknown := options.keys() - {*MESHING, *READING}:
        raise InputError(f"tile has no option {min(unknown)!r}")
    meshing, reading = (
        {n: options[n] for n in group if n in options} for group in (MESHING, READING)
    )
    request = Request(
        max_error, local, height_offset, tile_samples, Options(**meshing), ReadOptions(**reading)
    )
    from lodmesh.tiling import inputs, listing, stages

    paths, folder = inputs.listed(source), Path(output).absolute()
    listing.check_folder(folder)
    with connected(scheduler, workers) as team:
        if scheduler and set(team.everywhere(stages.code_version)) != {stages.code_version()}:
            raise InputError("the workers have another version of lodmesh")
        return stages.Run(request, folder, team).complete(paths)
