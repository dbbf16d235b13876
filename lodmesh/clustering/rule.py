"""Which cluster is cut next, how, and when the cutting stops."""

import math
from typing import NamedTuple


class Rule(NamedTuple):
    """The first limit reached stops the growth. The defaults set no limit."""

    count: int = 2**31 - 1
    error: float = -math.inf  # weighted squared distances, summed
    reach: float = -math.inf  # the largest squared distance
    size: int = -1  # points in a cluster
    by_population: bool = False
    principal: bool = False
