"""A job that cannot fit in memory is refused before it starts, with its size and a way out."""

import numpy as np
import pytest
import scipy.sparse

from optinfer import intervals, kernels, minimax, models, numerics, sampling

HUGE, LONG = 10**13, 10**6
MODEL = models.LinearGaussian([[2, 1], [1, 3], [0, 1]], sigma=1, bounds=(0, 9))
X, Y, H = [1, 1], [3, 4, 1], [1, -1]
SPARSE = scipy.sparse.eye_array(LONG, format="csr")
BOX, DISC = (np.vstack([np.eye(2), -np.eye(2)]), np.ones(4)), sampling.Ellipsoid(np.eye(2), X, 1)
PRIOR, KERNEL = numerics.GaussianPrior(X, 1), kernels.Matern()
PROBLEM = numerics.InverseProblem(PRIOR, np.eye(2), X, sigma=1)
STEPS = numerics.Pipeline(PRIOR, {"a": np.sin, "b": np.cos}, {"b": "a"})


def sampled(**options):
    method = intervals.GlobalInverted(**options)
    return intervals.confidence_interval(MODEL, Y, H, method=method)


JOBS = {
    "simulate": lambda: MODEL.simulate(X, HUGE),
    "parameters": lambda: models.LinearGaussian(scipy.sparse.csr_array((1, HUGE)), sigma=1),
    "counts": lambda: models.LinearPoisson(SPARSE),
    "covariance": lambda: models.LinearGaussian(SPARSE, cov=SPARSE),
    "monotone": lambda: models.monotone(HUGE),
    "convex": lambda: models.convex(HUGE),
    "sparse h": lambda: intervals.llr(MODEL, Y, SPARSE, 0),
    "llr": lambda: intervals.llr(MODEL, np.ones((LONG, 3)), np.ones((LONG, 2)), 0),
    "intervals": lambda: intervals.confidence_interval(
        MODEL, np.ones((LONG, 3)), np.ones((LONG, 2))
    ),
    "null_distribution": lambda: intervals.null_distribution(MODEL, X, H, n_draws=HUGE),
    "pvalue": lambda: intervals.pvalue(MODEL, Y, H, 2, n_draws=HUGE),
    "worst_case": lambda: intervals.worst_case(MODEL, H, n_draws=HUGE),
    "coverage_study": lambda: intervals.coverage_study(MODEL, X, H, n_replicates=HUGE),
    "sampled points": lambda: sampled(quantiles=intervals.QuantileRegression(HUGE)),
    "sampled draws": lambda: sampled(quantiles=intervals.DirectQuantiles(3, HUGE)),
    "sampled chains": lambda: sampled(sampler=intervals.PolytopeSampler(HUGE)),
    "vaidya_walk": lambda: sampling.vaidya_walk(*BOX, None, HUGE),
    "hit_and_run": lambda: sampling.hit_and_run(*BOX, None, HUGE),
    "polytope": lambda: sampling.chebyshev_center(SPARSE, np.ones(LONG)),
    "vgs_sample": lambda: sampling.vgs_sample(DISC, HUGE),
    "bounding_polytope": lambda: sampling.bounding_polytope(DISC, n_random=HUGE),
    "estimate": lambda: minimax.estimate(MODEL, Y, calibration="monte-carlo", n_draws=HUGE),
    "effort": lambda: minimax.estimate(models.Binomial(5), 2, effort=HUGE),
    "quadrature": lambda: numerics.bayesian_quadrature(LONG, np.sin, domain=(0, 1)),
    "trapezoids": lambda: numerics.bayesian_quadrature(
        HUGE, np.sin, kernel=kernels.Brownian(), domain=(0, 1)
    ),
    "optimal_nodes": lambda: numerics.optimal_nodes(LONG, kernel=KERNEL, domain=(0, 1)),
    "BayesianMethod": lambda: numerics.BayesianMethod(KERNEL, np.arange(LONG), 0),
    "information_loss": lambda: numerics.information_loss(
        numerics.BayesianMethod(PRIOR, H, X), "zero-one", n_draws=HUGE
    ),
    "samples": lambda: numerics.disintegrate(PRIOR, np.sin, [0, 0], delta=1, n_samples=HUGE),
    "starts": lambda: numerics.disintegrate(PRIOR, np.sin, [0, 0], delta=1, n_starts=HUGE),
    "posterior": lambda: PROBLEM.sample(HUGE),
    "posterior starts": lambda: PROBLEM.sample(n_starts=HUGE),
    "GaussianSketch": lambda: numerics.GaussianSketch(LONG).draw(LONG),
    "SparseSketch": lambda: numerics.SparseSketch(LONG, 0.5).draw(LONG),
    "Pipeline": lambda: STEPS({"a": X}, n_samples=HUGE),
    "coherence": lambda: STEPS.coherence(n_draws=HUGE),
    "basis": lambda: numerics.ChebyshevSeries(LONG).basis(0),
    "Prior": lambda: PRIOR.sample(HUGE),
    "Normal": lambda: numerics.Normal(0, 1).sample(HUGE),
    "Empirical": lambda: numerics.Empirical(X).sample(HUGE),
    "Discrete": lambda: numerics.Discrete(X).sample(HUGE),
    "Quadrature": lambda: numerics.bayesian_quadrature(5, np.sin, domain=(0, 1)).sample(HUGE),
}


@pytest.mark.parametrize("name", JOBS)
def test_refused(name):
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GB but there are .* GB; \w+"):
        JOBS[name]()
