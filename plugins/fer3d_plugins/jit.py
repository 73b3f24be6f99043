"""Compiled kernels, cached on disk.

numba's cache notices edits to a kernel's own file only. So a kernel uses no kernel or constant
from another file, and a test checks that.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable)


def kernel(function: F) -> F:
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: F) -> F:
    """A kernel whose sums may be reordered, so that its loops vectorise. NaN keeps its meaning."""
    flags = {"contract", "reassoc", "arcp", "nsz"}
    return cast(
        F, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=flags)(function)
    )
