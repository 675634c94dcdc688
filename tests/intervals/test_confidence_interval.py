import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse
import scipy.stats

from optinfer import examples, intervals, models
from optinfer.intervals import confidence_interval

POSITIVE = (0, np.inf)


@pytest.fixture(scope="module")
def unfolding():
    return examples.unfolding()


def test_unfolding_example_has_the_published_values(unfolding):
    assert unfolding.h @ unfolding.x_true == pytest.approx(3598.2488, abs=1e-4)
    for twin in unfolding.twins():
        np.testing.assert_allclose(
            unfolding.model.K @ twin, unfolding.model.K @ unfolding.x_true, atol=1e-6
        )


@pytest.mark.parametrize(
    "method", ["calibrated", "osb", "mq", "mq-mu", intervals.PriorOptimized([0, 0, 0])]
)
def test_no_constraints_give_generalised_least_squares(method):
    rng = np.random.default_rng(0)
    K, root, h, background = rng.random((9, 3)), rng.random((9, 9)), [1, -2, 0.5], rng.random(9)
    cov = root @ root.T + np.eye(9)
    model = models.LinearGaussian(K, cov=cov, background=background)
    y = model.simulate([1, 2, 3], rng=0)
    spread = np.linalg.inv(K.T @ np.linalg.solve(cov, K))
    best = spread @ K.T @ np.linalg.solve(cov, y - background)
    ci = confidence_interval(model, y, h, method=method)
    assert tuple(ci) == pytest.approx(
        scipy.stats.norm.interval(0.95, h @ best, np.sqrt(h @ spread @ h))
    )
    residual = y - background - K @ best
    statistic = residual @ np.linalg.solve(cov, residual)
    assert ci.goodness_of_fit.pvalue == pytest.approx(scipy.stats.chi2.sf(statistic, 6))
    limit = confidence_interval(
        model, y, h, method=method, confidence_level=0.975, alternative="less"
    )
    assert tuple(limit) == pytest.approx((-np.inf, ci.high))


def test_ssb_is_the_range_over_the_chi_square_ball():
    model = models.LinearGaussian(np.ones((4, 1)), sigma=1, bounds=POSITIVE)
    y = np.array([4.0, 5, 6, 5])
    half = np.sqrt((scipy.stats.chi2.ppf(0.95, 4) - 2) / 4)
    assert tuple(confidence_interval(model, y, [1], method="ssb")) == pytest.approx(
        (5 - half, 5 + half)
    )


def test_shapes(unfolding):
    Y = unfolding.simulate(3, rng=0)
    whole = confidence_interval(unfolding.model, Y, unfolding.H, method="osb")
    assert whole.low.shape == (3, 10)
    assert whole.status.shape == whole.threshold.shape == (3, 10, 2)
    for y, h, part in (
        (Y[1], unfolding.H, 1),
        (Y, unfolding.h, np.s_[:, 6]),
        (Y[1], unfolding.h, (1, 6)),
    ):
        ci = confidence_interval(unfolding.model, y, h, method="osb")
        assert np.shape(ci.high) == np.shape(whole.high[part])
        np.testing.assert_allclose(ci.high, whole.high[part])
    assert isinstance(ci.low, float)


def test_every_kind_of_input_gives_one_answer():
    K, y, h = (
        np.array([[3, 1, 0], [1, 3, 1], [0, 1, 3], [1, 1, 1]]),
        np.array([4, 9, 2, 5]),
        np.array([1, 1, 0]),
    )

    def solve(K, y, h, **noise):
        return tuple(
            confidence_interval(
                models.LinearGaussian(K, bounds=POSITIVE, **noise), y, h, method="osb"
            )
        )

    expected = pytest.approx(solve(K.astype(float), y.astype(float), h.astype(float), sigma=2.0))
    frozen = y.astype(float)
    frozen.flags.writeable = False
    assert solve(K.tolist(), y.tolist(), h.tolist(), sigma=[2] * 4) == expected
    assert (
        solve(pd.DataFrame(K), pd.Series(y), pd.Series(h), cov=pd.DataFrame(4 * np.eye(4)))
        == expected
    )
    assert solve(scipy.sparse.coo_matrix(K), frozen, h > 0, sigma=2) == expected
    assert (
        solve(np.asfortranarray(K, np.float32), y.repeat(2)[::2], h, sigma=np.float32(2))
        == expected
    )


@pytest.mark.parametrize(
    "method", ["calibrated", "osb", "ssb", "mq-mu", intervals.PriorOptimized([1, 1])]
)
def test_unseen_parameter_is_unbounded(method):
    model = models.LinearGaussian([[1, 0], [2, 0]], sigma=1, bounds=POSITIVE)
    ci = confidence_interval(
        model, [1, 2], [[0, 1], [0, 0]], method=method, confidence_level=0.68, rng=0
    )
    assert ci.low.tolist() == [0, 0]
    assert ci.high.tolist() == [np.inf, 0]
    assert ci.status[0].tolist() == ["bound", "unbounded"]


@pytest.mark.parametrize("method", ["calibrated", "osb"])
def test_misfit_warns_and_is_never_tight(method):
    model = models.LinearGaussian(np.eye(2), sigma=1, bounds=POSITIVE)
    with pytest.warns(intervals.MisfitWarning, match=r"chi-square is 900 .* worst in bin 1"):
        ci = confidence_interval(model, [0, -30], [0, 1], method=method, rng=0)
    assert ci.goodness_of_fit.pvalue < 1e-100
    assert "misfit" in ci.status
    assert ci.high > confidence_interval(model, [0, 0], [0, 1], method=method, rng=0).high


def test_empty_set_is_marked():
    model = models.LinearGaussian(np.eye(2), sigma=1, bounds=POSITIVE)
    ci = confidence_interval(model, [[0, -3], [0, 1]], [0, 1], method="ssb")
    assert ci.empty.tolist() == [True, False]
    assert np.isnan(ci.low[0])
    assert ci.length[0] == 0
    assert not ci.contains(0)[0]


def test_prior_optimized_covers_with_a_wrong_guess(unfolding):
    model, h = unfolding.model, unfolding.h
    for guess, length in ((unfolding.x_true, 2160), (np.full(80, 125.0), 2436)):
        for x in (unfolding.x_true, *unfolding.twins()):
            method = intervals.PriorOptimized(guess)
            ci = confidence_interval(
                model, model.simulate(x, 2000, rng=0), h, method=method, confidence_level=0.68
            )
            assert (ci.low <= h @ x).mean() > 0.82
            assert (ci.high >= h @ x).mean() > 0.82
            assert ci.length.mean() == pytest.approx(length, rel=0.005)


def test_band_covers_all_functionals_at_once():
    model, x = models.LinearGaussian(np.eye(3), sigma=1, bounds=POSITIVE), np.array([0.5, 3, 6])
    Y = model.simulate(x, 3000, rng=0)
    alone, band = (
        confidence_interval(
            model, Y, np.eye(3), confidence_level=0.68, method="osb", simultaneous=s
        )
        for s in (False, True)
    )
    assert alone.contains(x).all(axis=1).mean() < 0.5
    assert band.contains(x).all(axis=1).mean() > 0.68
    default = confidence_interval(
        model, Y[0], np.eye(3), confidence_level=0.68, simultaneous=True, rng=0
    )
    assert np.all(default.length >= band.length[0] - 1e-9)


def test_result_prints_pickles_and_plots(unfolding):
    y = unfolding.simulate(rng=0)
    one, bins = (
        confidence_interval(unfolding.model, y, h, method="osb") for h in (unfolding.h, unfolding.H)
    )
    assert "95% interval, osb" in repr(one)
    assert len(repr(bins).splitlines()) == 13
    curve = pickle.loads(pickle.dumps(one)).plot(truth=3598).lines[0]
    assert np.interp(one.high, *curve.get_data()) == pytest.approx(3.8415, abs=0.02)
    bars = bins.plot(edges=unfolding.edges, truth=unfolding.H @ unfolding.x_true).patches
    np.testing.assert_allclose([bar.get_height() for bar in bars], bins.length)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"y": [1, 2, 3]}, ValueError, r"y must have shape \(2,\)"),
        ({"y": [1, np.nan]}, ValueError, "y must be finite; got nan at index 1"),
        ({"y": []}, ValueError, "y is empty"),
        ({"y": ["a", "b"]}, TypeError, "y must be an array of real numbers"),
        ({"h": [1, 2, 3]}, ValueError, r"h must .* shape \(2,\)"),
        ({"confidence_level": 95}, ValueError, "confidence_level .* write 0.95"),
        ({"method": "best"}, ValueError, "method must be one of 'calibrated'"),
        ({"method": intervals.PriorOptimized([-1, 0])}, ValueError, "guess must lie in"),
        ({"method": intervals.Calibrated(eta=0.1)}, ValueError, "eta must be less"),
        ({"alternative": "upper"}, ValueError, "alternative must be one of"),
        ({"workers": 0}, ValueError, "workers must be at least 1"),
        ({"model": np.eye(2)}, TypeError, "model must be a model"),
    ],
)
def test_bad_arguments(change, error, message):
    model = models.LinearGaussian(np.eye(2), sigma=1, bounds=POSITIVE)
    with pytest.raises(error, match=message):
        confidence_interval(**{"model": model, "y": [1, 2], "h": [1, 0]} | change)
