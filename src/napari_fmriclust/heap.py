"""Keep glibc from holding on to freed memory, which a later stage's larger arrays cannot use."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def return_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def share_one_heap() -> None:
    """Each thread's own heap would keep about 10 MB. Only for a process that is ours."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
