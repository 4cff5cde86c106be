"""How loops are compiled: serial, cached on disk, without the GIL and without allocation."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

variable = cast(Callable[[int], int], np.intp)
"""Hides a constant from Numba, which compiles a function again for each constant passed to it."""


def compiled(function: F) -> F:
    """Compile a function on first use. It cannot allocate: the caller passes every buffer."""
    return _compile(function, fastmath={"contract"})


def compiled_sum(function: F) -> F:
    """As `compiled`, but sums may be reordered so that they vectorise. NaN still propagates."""
    return _compile(function, fastmath={"contract", "reassoc", "nsz"})


def _compile(function: F, fastmath: set[str]) -> F:
    # Numba's cache notices an edit to a function's own file only, not to what it calls, and
    # names its files after the function; so the name carries a checksum of those sources.
    function.__qualname__ += f"_{_source_checksum(function.__module__):08x}"
    # Without the runtime (_nrt), threads do not contend on shared arrays' reference counts.
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath, _nrt=False)
    return cast(F, jit(function))


@cache
def _source_checksum(name: str) -> int:
    module = sys.modules[name]
    used = {str(getattr(value, "__module__", "")) for value in vars(module).values()}
    checksum = zlib.crc32(Path(str(module.__file__)).read_bytes())
    for other in sorted(used - {name}):
        if other.startswith(f"{__package__}."):
            checksum = zlib.crc32(_source_checksum(other).to_bytes(4), checksum)
    return checksum
