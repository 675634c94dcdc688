"""The check of a number of simulated draws."""

from typing import Any

from optinfer._checks import as_count
from optinfer._resources import require_memory


def as_draws(n_draws: Any) -> int:
    n = as_count("n_draws", n_draws)
    require_memory(40 * n, f"a sample of {n:,} draws", "lower n_draws")
    return n
