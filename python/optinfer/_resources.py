"""Cores, memory, seeds for the core, and progress bars."""

import contextlib
import functools
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from optinfer._checks import as_count

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def resolve_workers(workers: int | None) -> int:
    """Return the number of threads to use. None or -1 means every core this process may use."""
    if workers is not None and workers != -1:
        return as_count("workers", workers)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def memory_limit() -> float:
    """Return the bytes of memory that the machine or container has; infinite where unknown."""
    limits = [np.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def require_memory(n_bytes: float, job: str, advice: str) -> None:
    """Refuse `job` at once if it cannot fit. `advice` names the option that scales."""
    if n_bytes > 1e8 and n_bytes > (limit := memory_limit()):
        sizes = f"about {n_bytes / 1e9:,.1f} GB but there are {limit / 1e9:,.1f} GB"
        raise MemoryError(f"{job} needs {sizes}; {advice}")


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
