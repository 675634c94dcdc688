"""Points in polytopes and likelihood regions."""

from optinfer.sampling.diagnostics import effective_sample_size
from optinfer.sampling.polytope import (
    InscribedBall,
    bounding_polytope,
    chain_starts,
    chebyshev_center,
)
from optinfer.sampling.region import Ellipsoid
from optinfer.sampling.results import Samples
from optinfer.sampling.vgs import vgs_sample
from optinfer.sampling.walks import BoundaryWeight, hit_and_run, vaidya_walk

__all__ = [
    "BoundaryWeight",
    "Ellipsoid",
    "InscribedBall",
    "Samples",
    "bounding_polytope",
    "chain_starts",
    "chebyshev_center",
    "effective_sample_size",
    "hit_and_run",
    "vaidya_walk",
    "vgs_sample",
]
