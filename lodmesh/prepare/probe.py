"""A small, repeatable subsample, for statistics that need not visit every sample."""

import numpy as np

from lodmesh.arrays import Array

_GOLDEN_SECTION = (5**0.5 - 1) / 2


def probe(rows: Array, count: int) -> Array:
    """At most `count` rows. A fixed stride would fall into step with scan lines and rasters."""
    if len(rows) <= count:
        return rows
    picks = (np.arange(count) * _GOLDEN_SECTION % 1 * len(rows)).astype(np.intp)
    return rows.take(picks, axis=0)
