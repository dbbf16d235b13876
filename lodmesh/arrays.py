"""Names for the array types in annotations, and the box round some rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]


def bounds(rows: Array) -> Array:
    """The least and the greatest of each column. One at a time is quicker than along an axis."""
    return np.array([(column.min(), column.max()) for column in rows.T]).T
