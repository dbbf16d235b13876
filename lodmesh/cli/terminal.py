"""Progress, notes and Ctrl-C. All of it goes to standard error."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import override

import click

from lodmesh import progress
from lodmesh.io.names import printable

_STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_BAR_PAUSE, _LOG_PAUSE = 0.2, 5  # seconds
_BAR_WIDTH = 30


class _Display(logging.Handler):
    """A bar for the current stage, with the logger's lines above it."""

    def __init__(self) -> None:
        super().__init__()
        self._last_shown, self._bar = time.monotonic(), ""

    def advance(self, stage: str, fraction: float) -> None:
        """A terminal gets a live bar that vanishes; a log file, a line now and then."""
        is_live = sys.stderr.isatty()
        if fraction == 1:
            self.finish()
        elif time.monotonic() - self._last_shown >= (_BAR_PAUSE if is_live else _LOG_PAUSE):
            self._last_shown = time.monotonic()
            if is_live:
                filled = "#" * round(fraction * _BAR_WIDTH)
                self._draw(f"{stage} {fraction:4.0%} |{filled:{_BAR_WIDTH}}|")
            else:
                click.echo(f"{stage} {fraction:.0%}", err=True)

    def finish(self) -> None:
        if self._bar:
            self._draw("")

    def _draw(self, bar: str) -> None:
        click.echo(f"\r{'':{len(self._bar)}}\r{bar}", nl=False, err=True)
        self._bar = bar

    @override
    def emit(self, record: logging.LogRecord) -> None:
        self.finish()
        click.echo(printable(record.getMessage()), err=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show what the block passes to `progress.report` and `progress.say`."""
    display, logger = _Display(), logging.getLogger("lodmesh")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(display)
    try:
        with progress.listening(display.advance):
            yield
    finally:
        display.finish()
        logger.removeHandler(display)
        logger.setLevel(level)


@contextmanager
def interruptible() -> Iterator[None]:
    """End the process at once on Ctrl-C or SIGTERM, leaving no unfinished file.

    Python's handlers wait for native code (a kernel, the compiler, a reader) to return, so a
    thread watches the wake-up socket instead.
    """
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    wakeup = signal.set_wakeup_fd(sender.fileno())
    handlers = {number: signal.signal(number, lambda *_: None) for number in _STOPPING_SIGNALS}
    threading.Thread(target=_stop_on_signal, args=(receiver,), daemon=True).start()
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(wakeup)
        sender.close()


def _stop_on_signal(receiver: socket.socket) -> None:
    with receiver:
        while number := receiver.recv(1):
            if number[0] in _STOPPING_SIGNALS:
                try:
                    if staging := sys.modules.get("lodmesh.io.write.staging"):
                        staging.abandon()
                    os.write(2, b"\nInterrupted.\n")
                finally:
                    os._exit(128 + number[0])
