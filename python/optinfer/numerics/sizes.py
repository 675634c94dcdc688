"""Keeps jobs within memory, by refusing counts that are too large and by working in blocks."""

from typing import Any

from optinfer._checks import as_count
from optinfer._resources import batches, require_memory

# The numbers in one block of work.
_BLOCK = 1 << 18


def as_size(name: str, value: Any, bytes_each: float, *, minimum: int = 1) -> int:
    """Check a user's count of things, such as draws, and that they fit in memory."""
    count = as_count(name, value, minimum=minimum)
    require_memory(count * bytes_each, f"{name} = {count:,}", f"lower {name}")
    return count


def blocks(n: int, width: int) -> list[slice]:
    """Split `n` rows, of `width` numbers each, into blocks."""
    return batches(n, _BLOCK // width)
