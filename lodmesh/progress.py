"""How long work tells its caller where it stands. The library itself prints nothing."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

type Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(stage: str, fraction: float) -> None:
    """Tell the listener, if there is one, that `stage` is `fraction` (0 to 1) done."""
    if listener := _listener.get():
        listener(stage, min(max(fraction, 0.0), 1.0))


def say(message: str) -> None:
    """A line about the run, not the result; it goes to the `lodmesh` logger."""
    logging.getLogger("lodmesh").info(message)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of the work inside the block to `listener`."""
    with _listener.set(listener):
        yield
