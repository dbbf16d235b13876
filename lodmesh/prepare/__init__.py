"""Decides what the samples are, which of them count, and in what frame."""

import numpy as np

from lodmesh.arrays import Mask
from lodmesh.errors import InputError
from lodmesh.options import Options
from lodmesh.prepare import lidar
from lodmesh.prepare.coordinates import declared, in_output_frame
from lodmesh.prepare.kinds import guess_kind, shaped_as
from lodmesh.prepare.selection import Selection
from lodmesh.prepare.strays import drop_strays
from lodmesh.samples import Kind, Samples


def prepare(samples: Samples, options: Options) -> tuple[Kind, Samples, Mask]:
    """The kind, the samples that count in the output's frame, and which of the input's they are."""
    selection = Selection(declared(samples, options), np.ones(len(samples), bool))
    if not selection.used.size:
        raise InputError("there are no samples with finite coordinates")
    if options.kind == "auto":
        kind, reason = guess_kind(selection.samples)
        if reason:
            selection.note(f"Taken as a {kind}: {reason} (--kind changes it).")
    else:
        kind = options.kind
    selection.samples = shaped_as(kind, selection.samples)
    lidar.keep_classes(selection, options.classes, kind)
    if kind == "terrain":
        from lodmesh.prepare.outliers import drop_false_heights

        if not options.keep_outliers:
            drop_strays(selection)
        drop_false_heights(selection, options.keep_outliers)
    selection.samples = in_output_frame(selection.samples, options.to_crs)
    if kind == "terrain" and (size := lidar.top_cell_size(selection.samples, options.classes)):
        lidar.keep_highest(selection, size)
    return kind, selection.samples, selection.used
