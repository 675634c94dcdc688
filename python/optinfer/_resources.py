"""Cores, memory, seeds for the core, and progress bars."""

import contextlib
import functools
import math
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from optinfer._checks import as_count, as_instance

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def resolve_workers(workers: int | None) -> int:
    """Return the number of threads to use. None or -1 means every core this process may use."""
    if workers is not None and workers != -1:
        return as_count("workers", workers)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    slurm = min(_slurm("CPUS_PER_TASK"), _slurm("CPUS_ON_NODE"))
    return math.ceil(min(cores or 1, _cpu_quota(), slurm))


def workers_beside(executor: Any, workers: int | None) -> int:
    """Check `executor`, and return the number of threads: by default one in each of its tasks."""
    from concurrent.futures import Executor  # slow to import, as it loads logging

    kind = "a concurrent.futures.Executor, such as Dask's client.get_executor()"
    as_instance("executor", executor, Executor | None, kind)
    return 1 if executor is not None and workers is None else resolve_workers(workers)


def memory_limit() -> float:
    """Return the bytes that the machine, container or Slurm job has; infinite where unknown."""
    megabytes = min(_slurm("MEM_PER_NODE"), _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE"))
    limits = [megabytes * 2**20]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for group in _cgroups("memory"):
        limits += map(_limit, _words(group, "memory.max", "memory.limit_in_bytes"))
    return min(limits)


@functools.cache
def _cpu_quota() -> float:
    """Return how many cores' worth of CPU time a container or a service manager allows."""
    quotas = [math.inf]
    for group in _cgroups("cpu"):
        words = _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(words) == 2:
            quotas.append(_limit(words[0]) / int(words[1]))
    return min(quotas)


def _cgroups(controller: str) -> list[Path]:
    """Return the folders of this process's control group and its parents, whose limits all apply.

    Version 1 of cgroups has a tree for each controller, and version 2 has one tree for all. A
    container sees its own group as the root.
    """
    folders = [_CGROUPS, _CGROUPS / controller]
    with contextlib.suppress(OSError, ValueError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                tree, own = _CGROUPS / (controllers and controller), Path(path.lstrip("/"))
                folders += [tree / group for group in (own, *own.parents)]
    return folders


def _words(folder: Path, *names: str) -> list[str]:
    """Return the contents of those files that exist."""
    words = []
    for name in names:
        with contextlib.suppress(OSError):
            words += (folder / name).read_text().split()
    return words


def _slurm(name: str) -> float:
    """Return a limit from Slurm's environment variables, as Slurm does not always enforce it."""
    return _limit(os.environ.get(f"SLURM_{name}", ""))


def _limit(word: str) -> float:
    """Parse a limit. The words "max", "-1", "0" and "" all mean that there is none."""
    return (word.isdecimal() and int(word)) or math.inf


def require_memory(n_bytes: float, job: str, advice: str) -> None:
    """Raise MemoryError at once if `job` cannot fit. `advice` says what to do instead."""
    if n_bytes > 1e8 and n_bytes > (limit := memory_limit()):
        sizes = f"about {n_bytes / 1e9:,.1f} GB but there are {limit / 1e9:,.1f} GB"
        raise MemoryError(f"{job} needs {sizes}; {advice}")


def batches(n: int, size: int) -> list[slice]:
    """Cut `n` rows into runs of `size`, or of one if that is zero."""
    return [slice(first, first + max(size, 1)) for first in range(0, n, max(size, 1))]


def draw_seed(rng: np.random.Generator) -> int:
    """Return a seed from which independent streams are derived, in C++ or Python."""
    return int(rng.integers(2**63))


def progress_bar(total: int | None, description: str, *, enabled: bool = True) -> Any:
    """Return a tqdm bar that appears after a second, on a terminal or in a notebook only."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return _bar_class()(
        total=total, desc=description, delay=1, leave=False, disable=not (enabled and watched)
    )


@functools.cache
def _bar_class() -> Any:
    from tqdm.auto import tqdm

    # tqdm's monitor thread would outlive the job, and make a later fork unsafe.
    return type("Bar", (tqdm,), {"monitor_interval": 0})
