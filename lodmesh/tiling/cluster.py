"""Runs the stages' tasks on Dask."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import IO, Any, TypeVar

from lodmesh import progress
from lodmesh.errors import InputError
from lodmesh.io.read.guards import free_memory
from lodmesh.threads import thread_count

Task = TypeVar("Task")
Result = TypeVar("Result")

# The scheduler knows of no more tasks than this, however many a stage has.
MOST_IN_FLIGHT = 2000
WORKER_MEMORY = 1 << 30
# The libraries' own threads would only compete with the other workers.
_ONE_THREAD = ("LODMESH", "OMP_NUM", "OPENBLAS_NUM", "RAYON_NUM")


class Workers:
    def __init__(self, client: Any) -> None:
        self._client = client

    def start(self, work: Callable[[], Any]) -> Any:
        """The future of one task. Dask would search plain arguments for tasks of its own."""
        return self._client.submit(partial(_offline, work), pure=False)

    def each(
        self, stage: str, work: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[tuple[int, Result]]:
        """The number and the result of each task, as they finish."""
        from distributed import KilledWorker, as_completed

        waiting, running, numbers = enumerate(tasks), as_completed(loop=self._client.loop), {}
        try:
            for done in range(len(tasks)):
                progress.report(stage, done / len(tasks))
                for number, task in islice(waiting, MOST_IN_FLIGHT - len(numbers)):
                    numbers[future := self.start(partial(work, task))] = number
                    running.add(future)
                future = next(running)
                yield numbers.pop(future), future.result()
        except KilledWorker as error:
            raise InputError(
                f"{stage}: workers died on one task again and again; if memory ran out, "
                "use fewer --workers or a lower --tile-samples"
            ) from error
        finally:
            if numbers:
                self._client.cancel(list(numbers))
        progress.report(stage, 1)

    def map(
        self, stage: str, work: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        results = dict(self.each(stage, work, tasks))
        return [results[number] for number in range(len(tasks))]

    def one(self, stage: str, work: Callable[[Task], Result], task: Task) -> Result:
        return self.map(stage, work, [task])[0]

    def everywhere(self, work: Callable[[], Result]) -> list[Result]:
        return list(self._client.run(work).values())


def _offline(work: Callable[[], Result]) -> Result:
    from lodmesh.tiling.space import stay_offline

    stay_offline()
    return work()


@contextmanager
def connected(scheduler: str | None, count: int | None) -> Iterator[Workers]:
    """The workers of that scheduler, or of a new local cluster of `count`."""
    if count is not None and (scheduler or not isinstance(count, Integral) or count < 1):
        raise InputError("workers must be 1 or more, and is for the local cluster only")
    if find_spec("distributed") is None:
        raise InputError('tile needs Dask: pip install "lodmesh[tile]"')
    with ExitStack() as stack:
        local = None if scheduler else stack.enter_context(_local_cluster(count or _affordable()))
        from distributed import Client

        address = scheduler if local is None else local.readline().strip()
        if not address:
            raise InputError("the local cluster did not start")
        try:
            client = stack.enter_context(Client(address, set_as_default=False, timeout=10))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach the scheduler at {address}") from error
        if scheduler and not client.nthreads():
            progress.say(f"Waiting for workers to join {scheduler}.")
            client.wait_for_workers(1)
        yield Workers(client)


def _affordable() -> int:
    return max(min(thread_count(), free_memory() // WORKER_MEMORY), 1)


@contextmanager
def _local_cluster(count: int) -> Iterator[IO[str]]:
    """In a process of its own, since Dask's workers import the main module again."""
    threads = {f"{name}_THREADS": "1" for name in _ONE_THREAD}
    with subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("local.py")), str(count)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | threads | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,  # Ctrl-C ends it through its input, without a traceback a worker
    ) as process:
        assert process.stdout is not None
        yield process.stdout
