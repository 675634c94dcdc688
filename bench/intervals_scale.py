"""Time and peak memory of large jobs: python bench/intervals_scale.py {sparse,batch}"""

import resource
import sys
import time

import numpy as np
import scipy.sparse

from optinfer import examples, intervals, models


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def sparse() -> None:
    for p in (10_000, 100_000):
        m = p // 2
        column = np.repeat(np.arange(p), 11)
        row = column // 2 + np.tile(np.arange(-5, 6), p)
        share = np.exp(-0.5 * (row + 0.25 - column / 2) ** 2)
        seen = (row >= 0) & (row < m)
        K = scipy.sparse.csr_array((share[seen], (row[seen], column[seen])), shape=(m, p))
        x, h = 100 * (1 + np.sin(np.arange(p) / 300)) ** 2, 1.0 * (np.arange(p) // 100 == 40)
        start = time.process_time()
        model = models.LinearGaussian(K, sigma=1, bounds=(0, np.inf))
        y = model.simulate(x, rng=0)
        ci = intervals.confidence_interval(model, y, h, method="osb")
        took = time.process_time() - start
        error = abs(intervals.llr(model, y, h, ci.high) - ci.threshold[1])
        print(
            f"{m}x{p}: {took:.1f} s, {peak_megabytes():.0f} MB, LLR at the end off by {error:.0e}"
        )


def batch() -> None:
    problem = examples.unfolding()
    Y = np.tile(problem.simulate(1000, rng=0), (1000, 1))
    before, start = peak_megabytes(), time.process_time()
    llr = intervals.llr(problem.model, Y, problem.h, problem.h @ problem.x_true)
    took, extra = time.process_time() - start, peak_megabytes() - before - llr.nbytes / 1e6
    assert np.allclose(llr[:1000], llr[-1000:], atol=1e-9)
    print(f"{len(Y)} LLRs: {took:.0f} s of CPU, {extra:.0f} MB beyond input and output")


if __name__ == "__main__":
    {"sparse": sparse, "batch": batch}[sys.argv[1]]()
