"""Points in polytopes and likelihood regions."""

from optinfer.sampling.diagnostics import effective_sample_size

__all__ = [
    "effective_sample_size",
]
