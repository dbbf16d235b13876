"""Times every command and public function at three sizes, on awkward inputs, worst first.

Peers build to equal triangles, not to equal error. "cold" is a first run, with an empty cache.
"""

import argparse
import math
import multiprocessing
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, starmap
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from _cases import CASES, COMPILED, Work
from _timing import seconds, timed
from numba.core import event

_ONE_PASS = "one pass"
_COMPILING_LIMIT = 120  # seconds, for making an input and for any run that may compile
_REPEATED_BELOW = 0.4  # seconds


class Run(NamedTuple):
    size: int
    seconds: float = math.inf
    against: str = _ONE_PASS
    ratio: float = math.inf
    fault: str = ""


def steady(work: Work) -> float:
    """A run that compiled does not count, and a short one is repeated."""
    with event.install_recorder("numba:compile") as compilations:
        result, first = timed(work, 1)
    if compilations.buffer or result is COMPILED or first < _REPEATED_BELOW:
        return min(first, seconds(work, 1))
    return first


def steps(name: str, size: int, warming: bool) -> Iterator[Run | None]:
    """None once the input is made, and then the result."""
    work, data, peer = CASES[name].job(size)
    if warming:
        work()
    yield None
    ours = steady(work)
    yield None
    reading = data.read_bytes if isinstance(data, Path) else np.asarray(data).copy
    against, theirs = peer or (_ONE_PASS, reading)
    yield Run(size, ours, against, ours / steady(theirs))


def serve(pipe: Connection, folder: str) -> None:
    os.chdir(folder)
    while True:
        name, size, warming = pipe.recv()
        try:
            for step in steps(name, size, warming):
                pipe.send(step)
        except Exception as error:
            pipe.send(Run(size, fault=f"{type(error).__name__}: {error}"))


class Worker:
    """A process that runs the cases, and is replaced when one overruns or crashes."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._start()

    def run(self, name: str, size: int, limit: float) -> Run:
        warming = name not in self._warm and not name.startswith(("cold", "command"))
        self._warm.add(name)
        self._pipe.send((name, size, warming and size <= 10_000))
        limit = _COMPILING_LIMIT if name.startswith("cold") else limit
        waits = {"preparing": _COMPILING_LIMIT, "running": limit, "the peer": limit}
        for step, wait in waits.items():
            fault = f"{step} took over {wait:g} s"
            try:
                if not self._pipe.poll(wait):
                    break
                if run := self._pipe.recv():
                    return run
            except EOFError:
                fault = f"crashed in {step}"
                break
        self.stop()
        self._start()
        return Run(size, fault=fault)

    def stop(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self._process.pid).children(recursive=True):
                child.kill()
        self._process.kill()
        self._process.join()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=serve, args=(far_end, self._folder))
        self._process.start()
        self._warm: set[str] = set()
        far_end.close()


def measure(names: list[str], sizes: list[int], limit: float) -> dict[str, list[Run]]:
    results: dict[str, list[Run]] = {name: [] for name in names}
    with tempfile.TemporaryDirectory() as folder:
        worker = Worker(folder)
        try:
            for wanted in sizes:
                for name, runs in results.items():
                    size = min(wanted, CASES[name].most)
                    if not runs or (runs[-1].size < size and not runs[-1].fault):
                        runs.append(run := worker.run(name, size, limit))
                        outcome = run.fault or f"{run.seconds:.3g} s"
                        print(f"{name}, {size:,}: {outcome}", file=sys.stderr, flush=True)
        finally:
            worker.stop()
    return results


def judged(runs: list[Run]) -> Run:
    """A fault; or else the largest run that has a peer, or the largest."""
    return max(runs, key=lambda run: (bool(run.fault), run.against != _ONE_PASS, run.size))


def growth(small: Run, large: Run) -> float:
    """Of the time, as a multiple of n log n's."""
    return (
        large.seconds / small.seconds * small.size / large.size / math.log(large.size, small.size)
    )


def show(results: dict[str, list[Run]], columns: int) -> None:
    def badness(name: str) -> tuple[bool, bool, str, float]:
        run = judged(results[name])
        kind = name.split()[0] if name.startswith(("cold", "command")) else "function"
        figure = run.seconds if kind == "cold" else run.ratio
        return bool(run.fault), run.against != _ONE_PASS, kind, figure

    print("Faults; then functions and commands beside peers; then the rest beside one copy of the")
    print("data. Growth is between sizes, as a multiple of n log n's: over 1 is marked.\n")
    print(f"{'':34}{'seconds (size)':>{16 * columns}}{'growth':>{7 * (columns - 1)}}    ratio  to")
    for name in sorted(results, key=badness, reverse=True):
        runs, chosen = [run for run in results[name] if not run.fault], judged(results[name])
        times = "".join(f"{run.seconds:9.3g} ({short(run.size)})".ljust(16) for run in runs)
        rises = "".join(f"{g:6.2f}{' !'[g > 1]}" for g in starmap(growth, pairwise(runs)))
        verdict = f"{chosen.ratio:9,.{2 if chosen.ratio < 100 else 0}f}  {chosen.against}"
        verdict = f"{chosen.fault or verdict} at {short(chosen.size)}"
        line = f"{name:34}{times:{16 * columns}}{rises:{7 * (columns - 1)}}"
        print(line.rstrip() if name.startswith("cold") and runs else line + verdict)


def short(size: int) -> str:
    return f"{size / 1e6:g}M" if size >= 1e6 else f"{size / 1e3:g}k"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases")
    parser.add_argument("--sizes", nargs="+", type=float, default=[1e3, 1e5, 1e7])
    parser.add_argument("--limit", type=float, default=30, help="seconds for one run of a case")
    parser.add_argument("--list", action="store_true", help="print the cases' names")
    arguments = parser.parse_args()
    names = [name for name in CASES if re.search(arguments.pattern, name)]
    if arguments.list:
        print("\n".join(names))
    else:
        sizes = sorted(map(int, arguments.sizes))
        show(measure(names, sizes, arguments.limit), len(sizes))


if __name__ == "__main__":
    main()
