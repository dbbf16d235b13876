"""Runs kernels side by side. Callers fix the tasks, so results never depend on the thread count."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def run_all(work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """`work` of every task, in order. `work` must not call `run_all` itself."""
    listed = list(tasks)
    if len(listed) < 2 or thread_count() == 1:
        return [work(task) for task in listed]
    return list(_pool(os.getpid(), thread_count()).map(work, listed))


def thread_count() -> int:
    return int(os.environ.get("LODMESH_THREADS") or os.cpu_count() or 1)


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Keyed on the process because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="lodmesh")
