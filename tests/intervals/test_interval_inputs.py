"""Every array argument of the intervals, in every form and with every fault."""

from functools import partial

import pytest

from optinfer import intervals, models

K = [[2, 1], [1, 3], [0, 1]]
MODEL = models.LinearGaussian(K, sigma=1, bounds=(0, 9))
Y, H = {"y": [3, 5, 1]}, {"h": [1, -1]}
BATCH = {"y": [[3, 5, 1], [4, 4, 2]], "h": [[1, -1], [0, 1]]}
ROWS = {"accepts": {"y": "longer", "h": "longer", "x_true": "longer"}}
QUICK = {"rng": 0, "workers": 1}
SAMPLED = intervals.SlicedOptimized(quantiles=intervals.DirectQuantiles(10, 40))
NULL = intervals.null_distribution(MODEL, [1, 0], [1, -1], n_draws=50, **QUICK)


def interval(model=MODEL, **options):
    return partial(intervals.confidence_interval, model, **options, **QUICK)


CASES = {
    "calibrated": (interval(confidence_level=0.68), Y | H, {}),
    "osb": (interval(method="osb"), BATCH, ROWS),
    "poisson": (interval(models.LinearPoisson(K), method="ssb"), BATCH, ROWS),
    "profile": (
        interval(method="osb"),
        Y | H,
        {"read": lambda ci: (ci._problem[1], ci._problem[2].matrix)},
    ),
    "PriorOptimized": (
        intervals.PriorOptimized,
        {"guess": [1, 1]},
        {"read": lambda method: interval(method=method)(**Y, **H)},
    ),
    "llr": (
        partial(intervals.llr, MODEL),
        {"y": BATCH["y"], **H, "mu": [0, 1]},
        {"names": {"y": "y|mu"}},
    ),
    "pvalue": (partial(intervals.pvalue, MODEL, mu=1, n_draws=100, **QUICK), Y | H, {}),
    "null_distribution": (
        partial(intervals.null_distribution, MODEL, n_draws=50, **QUICK),
        {"x": [1, 0]} | H,
        {},
    ),
    "cdf": (NULL.cdf, {"threshold": [0, 1]}, {"accepts": {"threshold": "inf axes longer"}}),
    "berger_boos_region": (partial(intervals.berger_boos_region, MODEL), Y, {}),
    "survey": (
        partial(SAMPLED.survey, MODEL, **QUICK),
        Y | H,
        {"read": lambda survey: (survey, survey.crossings(1.0))},
    ),
    "coverage_study": (
        partial(intervals.coverage_study, MODEL, method="osb", n_replicates=8, **QUICK),
        {"x_true": [[1, 0], [2, 2]], "h": BATCH["h"]},
        {"read": lambda study: study.table(), **ROWS},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_arrays(sweep, name):
    call, arrays, options = CASES[name]
    sweep(call, arrays, **options)


def test_worst_case_checks_h_before_its_search():
    for h in ([], [1, float("nan")], [1, 1j], [1, 2, 3], BATCH["h"]):
        with pytest.raises((ValueError, TypeError), match=r"^h "):
            intervals.worst_case(MODEL, h)
