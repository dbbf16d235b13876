"""Decides what the samples are, which of them count, and in what frame."""

import numpy as np

from lodmesh.arrays import Mask
from lodmesh.options import Options
from lodmesh.samples import Kind, Samples


def prepare(samples: Samples, options: Options) -> tuple[Kind, Samples, Mask]:
    kind = samples.kind or ("terrain" if samples.values is None else "volume")
    used = np.ones(len(samples), bool)
    if samples.classes is not None and (samples.classes == 2).any():
        used = samples.classes == 2
    return kind if options.kind == "auto" else options.kind, samples.select(used, "class"), used
