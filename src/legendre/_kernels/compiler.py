"""How kernels are compiled: once, cached on disk, free of the GIL and never with `fastmath`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import ffi
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from legendre._kernels.cache import KernelCache
from legendre._locks import hold_during_forks
from legendre._messages import remark

Function = TypeVar("Function", bound=Callable[..., Any])
Array = TypeVar("Array", bound=NDArray[Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

hold_during_forks(global_compiler_lock)
hold_during_forks(ffi.lib._lock, innermost=True)  # noqa: SLF001 (any thread may free LLVM's objects)


def kernel(function: Function) -> Function:
    """Compile `function` when it is first called.

    Callers keep to one signature, by way of `readonly`, so that the first run stays short.
    """
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Numba found no folder that it may write its cache to.
        dispatcher._cache = KernelCache(function)  # noqa: SLF001 (Numba has no public way)
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, and that is cached as part of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def fragment(function: Function) -> Function:
    """Compile a `subroutine` of an inner loop: inlined, counting no references, making no array."""
    options = {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


def readonly(array: Array) -> Array:
    """Return a contiguous read-only view, since Numba compiles anew for each kind of array."""
    flags = array.flags
    view = array.view() if flags.c_contiguous and flags.aligned else array.copy()
    view.setflags(write=False)
    return view


class _FirstRunNotice(event.Listener):  # type: ignore[misc]
    """Says why there is a wait. Numba sends this event only when its cache has missed."""

    given = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.given and module.startswith(__package__):
            self.given = True
            remark("compiling legendre's kernels for this processor; later runs will not wait")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
