"""How the hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.extending import is_jitted


def kernel(function: Callable, **options: Any) -> Callable:
    """Compile a serial loop that releases the GIL, so that plain threads can share the work.

    Numba's own thread pools break in forked children and under concurrent calls. Its cache
    misses edits in other files, so a kernel calls only kernels of its own file.
    """
    options["no_cfunc_wrapper"] = True  # nothing calls them from C
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"}, **options)(
        function
    )
    if is_jitted(compiled):  # not under NUMBA_DISABLE_JIT=1
        with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
            compiled.enable_caching()
    return compiled


def plain_kernel(function: Callable) -> Callable:
    """A kernel that makes no arrays. It counts no references, so it compiles and runs faster."""
    return kernel(function, _nrt=False)


def inner_kernel(function: Callable) -> Callable:
    """A plain kernel for other kernels to call. Python cannot, which spares compiling its entry."""
    return kernel(function, _nrt=False, no_cpython_wrapper=True)
