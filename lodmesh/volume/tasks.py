"""Splitting a range of work among threads."""

from collections.abc import Callable

from lodmesh import threads

LEAST_TASKS = 4


def in_ranges(work: Callable[[int, int], object], count: int, most: int) -> None:
    """Call work(first, last) on pieces of range(count) that are no longer than `most`."""
    step = min(most, max(-(-count // LEAST_TASKS), most // 32))
    threads.run_all(lambda first: work(first, min(first + step, count)), range(0, count, step))
