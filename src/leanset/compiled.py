"""The decorator for loops that numba compiles."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_FASTMATH = {"arcp", "contract", "nsz", "reassoc"}
_jit = partial(njit, nogil=True, fastmath=_FASTMATH, error_model="numpy")


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, but for one step. Before it loads machine code, numba imports all that its
    compiler knows, SciPy included, which takes longer than reducing a small table. The code needs
    only numba's runtime, and the compiler does those imports anyway when it has to run.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def compiled(function: Function) -> Function:
    """Compiled on first use and cached on disk. It releases the GIL, so threads share the work.

    Sums may be reordered for speed, in the same way on every call; infinities keep their meaning.
    """
    dispatcher = _jit()(function)
    # numba may find no folder to write to, as on an executor whose home is read-only.
    with suppress(RuntimeError):
        dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """For a function that compiled ones call.

    Otherwise numba has two builds of it, its own and its caller's, whose sums round differently.
    A process that compiles would run one, and a process that loads the cache the other.
    """
    return cast(Function, _jit(inline="always")(function))
