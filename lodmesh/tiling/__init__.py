"""Terrain of any size, as a quadtree of meshes that share their borders."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lodmesh.errors import InputError
from lodmesh.io import PathLike

MESHING = ("effort", "max_gap", "classes", "keep_outliers", "crs", "to_crs", "units")
READING = ("encoding", "cell_size", "height_scale", "nodata", "band")


def tile(
    source: PathLike | Sequence[PathLike],
    output: PathLike,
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
    from lodmesh.tiling.cluster import connected, scheduler_for
    from lodmesh.tiling.request import Request, listed

    if unknown := options.keys() - {*MESHING, *READING}:
        raise InputError(f"tile has no option {min(unknown)!r}")
    meshing, reading = (
        {n: options[n] for n in group if n in options} for group in (MESHING, READING)
    )
    request = Request(
        max_error, local, height_offset, tile_samples, Options(**meshing), ReadOptions(**reading)
    )
    paths = listed(source)
    with scheduler_for(paths, scheduler, workers) as address:
        from lodmesh.tiling.stages import Run  # while the cluster starts

        with connected(address(), is_ours=not scheduler) as team:
            return Run(request, Path(output).absolute(), team).complete(paths)
