"""Sorting by a small integer key, and splitting a range of work among threads."""

from collections.abc import Callable

import numpy as np

from lodmesh import threads
from lodmesh.arrays import Ints
from lodmesh.jit import kernel

_LEAST_TASKS = 4


def group(keys: Ints, count: int) -> tuple[Ints, Ints]:
    """(starts, members): members[starts[k] : starts[k + 1]] are the indices with key k.

    Negative keys are left out.
    """
    starts, members = np.zeros(count + 2, np.int32), np.empty(len(keys), np.int32)
    _counting_sort(keys, starts, members)
    return starts[:-1], members


@kernel
def _counting_sort(keys: Ints, starts: Ints, members: Ints) -> None:
    for key in keys:
        if key >= 0:
            starts[key + 2] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for index, key in enumerate(keys):
        if key >= 0:
            members[starts[key + 1]] = index
            starts[key + 1] += 1


def in_ranges(work: Callable[[int, int], object], count: int, most: int) -> None:
    """Call work(first, last) on pieces of range(count) that are no longer than `most`."""
    step = min(most, max(-(-count // _LEAST_TASKS), most // 32))
    threads.run_all(lambda first: work(first, min(first + step, count)), range(0, count, step))
