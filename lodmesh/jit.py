"""The three ways a function is compiled, and the cache that keeps the result.

Compiled code may call compiled code of its own subpackage and of `geometry` only: those are the
sources that its cache entry is keyed on.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast, override

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from lodmesh import progress
from lodmesh.jit_linking import KernelCompiler, RoutineCompiler

_PACKAGE = Path(__file__).parent
# Without the runtime, passing a tuple of arrays costs no atomic reference counts.
_INTERNAL = {"_nrt": False, "no_cpython_wrapper": True, "pipeline_class": RoutineCompiler}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Called from Python. Cached on disk, releases the GIL, may allocate."""
    compiled = _compile(function, nogil=True, pipeline_class=KernelCompiler)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # no writable folder: every run compiles
            compiled._cache = _SourceKeyedCache(function)
    return cast(Function, compiled)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Called from compiled code only. Cannot allocate or return an array."""
    # An option left unset would be inherited from the first caller.
    return cast(Function, _compile(function, forceinline=False, **_INTERNAL))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A routine of a few lines, expanded in its callers."""
    return cast(Function, _compile(function, forceinline=True, **_INTERNAL))


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)


class _SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    """numba's own key misses a change to a called function in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        folder = Path(function.__code__.co_filename).parent
        self._cache_file._source_stamp = (
            _digest(folder),
            _digest(_PACKAGE / "geometry"),
            _digest(Path(__file__)),
            _digest(_PACKAGE / "jit_linking.py"),
            numba.config.BOUNDSCHECK,
        )

    @override
    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """numba's own first imports its whole compiler: a third of a second, and not needed."""
        rtsys.initialize(target_context)
        return self._load_overload(signature, target_context)


@cache
def _digest(source: Path) -> str:
    files = sorted(source.glob("*.py")) if source.is_dir() else [source]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why the first run waits."""

    said = False

    @override
    def on_start(self, compilation: Any) -> None:
        compiled = compilation.data["dispatcher"]
        if not self.said and compiled.__module__.startswith("lodmesh"):
            self.said = True
            outlook = (
                "later runs skip this"
                if isinstance(compiled._cache, _SourceKeyedCache)
                else "set NUMBA_CACHE_DIR to a writable folder to keep the result"
            )
            progress.say(f"Compiling for this machine; {outlook}.")

    @override
    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
