"""Refuse a job that cannot fit, before it starts to swap or is killed."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from .errors import InputError
from .heap import return_freed_memory

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version of cgroups: the files of the limit and the usage, and the prefix in memory.stat.
_ACCOUNTS = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def require_memory(n_bytes: float, what: str) -> None:
    if n_bytes > (free := free_memory()) / 4:  # what our heap keeps counts as taken
        return_freed_memory()
        free = free_memory()
    if n_bytes > free:
        raise InputError(
            f"{what} would need about {n_bytes / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free."
        )


def free_memory() -> int:
    """Bytes that this process may still take, within its container's or its job's limit."""
    return max(0, min([psutil.virtual_memory().available, *_left_by_limits()]))


def _left_by_limits() -> Iterator[int]:
    """Dask reads only the root cgroup, and SLURM limits a job in one far below that."""
    if sys.platform != "linux":
        return
    process = psutil.Process()
    if (resident := process.rlimit(psutil.RLIMIT_RSS)[1]) > 0:
        yield resident - process.memory_info().rss
    if (addressable := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:  # as Grid Engine limits a job
        yield addressable - process.memory_info().vms
    if (data := process.rlimit(psutil.RLIMIT_DATA)[0]) > 0:  # ulimit -d
        yield data - process.memory_info().data
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controller, name = line.split(":", 2)
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents) if controller in _ACCOUNTS else ():
            with suppress(OSError, ValueError):  # it is hidden from us, or its limit is "max"
                yield _left_in(_CGROUPS / controller / group, *_ACCOUNTS[controller])


def _left_in(group: Path, limit: str, usage: str, prefix: str) -> int:
    left = int((group / limit).read_text())
    with suppress(OSError):
        counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
        # The kernel gives up cached files when asked.
        cached = sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
        left -= int((group / usage).read_text()) - cached
    return left
