"""Names for the array types in annotations, and the box round some rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.int32]
type Longs = NDArray[np.int64]
type Bytes = NDArray[np.uint8]
type Mask = NDArray[np.bool_]


def bounds(rows: Array) -> Array:
    """The least and the greatest of each column. One at a time is quicker than along an axis."""
    return np.array([(column.min(), column.max()) for column in rows.T]).T
