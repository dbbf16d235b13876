"""How every benchmark reads the clock."""

import time
from collections.abc import Callable


def timed[Result](work: Callable[[], Result], repeats: int = 3) -> tuple[Result, float]:
    """The result and the least seconds of some runs, of which the first may compile."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    return timed(work, repeats)[1]
