"""Linear models with systematics: python -m bench.experiments.systematics JOB

cost      the default interval of a 20x10 unfolding, with and without two systematics
counting  the coverage of a counting search with few events and a large systematic
minima    how often each search of the templates' fitter ends above the best of many starts
tails     whether the quick fits of simulated data change the distribution of the LLR
"""

import sys

import numpy as np
import scipy.special

from bench.experiments.histfactory import timed
from bench.experiments.workspaces import random_workspace
from optinfer import intervals, io, models
from optinfer.models.base import structure_of
from optinfer.models.fitting.solvers import solver_for

WORKSPACES = {}, {"events": 1e4}, {"events": 3, "size": 0.5, "one_sided": 0.5}


def response(width: float, shift: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Return the response of two peaks in 10 true bins smeared into 20, and the true counts."""
    t, edges = np.linspace(-7, 7, 161)[1::2], np.linspace(-7, 7, 21)[:, None]
    density = 0.3 * np.exp(-((t + 2) ** 2) / 2) + 0.7 * np.exp(-((t - 2) ** 2) / 2)
    smeared = np.diff(scipy.special.ndtr((edges - t - shift) / width), axis=0) * density
    x = density.reshape(10, 8).sum(axis=1)
    return smeared.reshape(20, 10, 8).sum(axis=2) / x, 1e4 * x / x.sum()


def cost() -> None:
    (K, x), h = response(0.8), np.eye(10)[6]
    both = {
        "resolution": models.Variation(response=(response(0.72)[0], response(0.88)[0])),
        "scale": models.Variation(response=(response(0.8, -0.05)[0], response(0.8, 0.05)[0])),
    }
    gaussian = {"sigma": np.sqrt(K @ x + 1), "bounds": (0, np.inf)}
    for kind, options in ((models.LinearPoisson, {}), (models.LinearGaussian, gaussian)):
        times, lengths = [], []
        for systematics in (None, both):
            model = kind(K, systematics=systematics, **options)
            y = kind(K, **options).simulate(x, 3, rng=0)
            seconds, found = timed(
                lambda m=model, y=y: intervals.confidence_interval(m, y, h, rng=0, workers=1)
            )
            times.append(seconds / len(y))
            lengths.append(np.mean(found.high - found.low))
        assert lengths[1] > lengths[0]
        cells = f"{times[0]:.2f} s | {times[1]:.2f} s | {times[1] / times[0]:.1f}x"
        print(f"| {kind.__name__} | {cells} |", flush=True)


def counting(n: int = 1000) -> None:
    """A background of 3 events within a factor 1.5, and an efficiency within a factor 1.3."""
    systematics = {
        "background": models.Variation(background_scale=0.5),
        "efficiency": models.Variation(response_scale=0.3),
    }
    model = models.LinearPoisson([[1.0]], background=3, systematics=systematics, names=["signal"])
    few = models.LinearPoisson([[1.0]], background=0.3, systematics=systematics, names=["signal"])
    for label, search, truths in (("3", model, [1, 4]), ("0.3", few, [0.5, 2])):
        for level in (0.68, 0.95):
            study = intervals.coverage_study(
                search,
                np.array(truths)[:, None],
                "signal",
                method=["osb", "calibrated"],
                confidence_level=level,
                n_replicates=n,
                lengths=False,
                rng=0,
                workers=1,
            )
            print(f"background {label}, signals {truths}, {level}:\n{study.coverage}", flush=True)
            assert study.coverage[1].min() > level - 3 * np.sqrt(level * (1 - level) / n)


def minima() -> None:
    rng = np.random.default_rng(0)
    for options in WORKSPACES:
        gaps = []
        for seed in range(16):
            model, y = io.read_histfactory(random_workspace(seed, **options))
            solver, x = solver_for(structure_of(model)), model.fit(y).x
            draws, moves = model.draw(x, 25, rng), rng.standard_normal((40, len(x)))
            starts = np.where(model.guess == 0, 1.5 * moves, model.guess * np.exp(moves))
            simulated = np.vstack([x, solver.modes(model.check_data(y))])
            found = np.array(
                [solver.fit(draws, near=near).deviance for near in (None, simulated, starts)]
            )
            gaps.append(found[:2] - found.min(axis=0))
        shares = np.mean(np.hstack(gaps) > 0.01, axis=1)
        print(f"| {options} | {shares[0]:.2%} | {shares[1]:.2%} |", flush=True)
        assert shares[0] < 0.005


def tails() -> None:
    for options in WORKSPACES:
        llrs = []
        for seed in range(16):
            model, y = io.read_histfactory(random_workspace(seed, **options))
            structure, x = structure_of(model), model.fit(y).x
            solver, h = solver_for(structure), structure.quantity("mu")
            mu = x[model.names.index("mu")] = max(x[model.names.index("mu")], 1)
            draws = model.draw(x, 60, np.random.default_rng(0))
            near = np.vstack([x, solver.modes(model.check_data(y))])
            quick = solver.profile(draws, h, mu, near=near, rough=True)
            llrs.append([quick.llr, solver.profile(draws, h, mu).llr])
        quick, thorough = np.mean(np.hstack(llrs) > 3.84, axis=1)
        print(f"| {options} | {quick:.3f} | {thorough:.3f} |", flush=True)
        assert abs(quick - thorough) < 0.1 * thorough


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (cost, counting, minima, tails)}
    if len(sys.argv) != 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]]()
