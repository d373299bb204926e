"""glibc hands each large array back to the system, and the next one waits for fresh pages."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# One heap that keeps its pages spares a batch a tenth of its time. Only for processes of ours.
# By environment variable: its number for mallopt, and its value.
ONE_KEPT_HEAP = {
    "MALLOC_TRIM_THRESHOLD_": (-1, 2**31 - 1),
    "MALLOC_MMAP_MAX_": (-4, 0),
    "MALLOC_ARENA_MAX": (-8, 1),
}


def keep_one_heap() -> None:
    for number, value in ONE_KEPT_HEAP.values():
        if _GLIBC:
            _GLIBC.mallopt(number, value)


def return_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
