import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from optinfer.sampling import effective_sample_size


def autoregression(rho, shape, seed=0):
    return lfilter([1], [1, -rho], np.random.default_rng(seed).standard_normal(shape), axis=-2)


@pytest.mark.parametrize("rho", [0, 0.5, 0.95])
def test_matches_the_closed_form_of_an_autoregression(rho):
    sizes = effective_sample_size(autoregression(rho, (4, 20_000, 3)))
    np.testing.assert_allclose(sizes, 80_000 * (1 - rho) / (1 + rho), rtol=0.15)


def test_chains_that_disagree_or_drift_are_worth_little():
    draws = autoregression(0, (2, 1000, 1))
    assert effective_sample_size(draws + np.array([0, 10])[:, None, None]) < 5
    assert effective_sample_size(draws[0, :, 0] + np.linspace(0, 30, 1000)) < 5


def test_stuck_and_short_chains_count_as_one_draw():
    assert effective_sample_size(np.full(100, 0.1)) == 1
    assert effective_sample_size([1, 2, 3]) == 1


@given(st.integers(4, 200), st.integers(-150, 150))
def test_does_not_depend_on_units(n, exponent):
    draws = autoregression(0.5, (n, 2), seed=n)
    sizes = effective_sample_size(draws)
    assert np.all((sizes >= 1) & (sizes <= n))
    np.testing.assert_allclose(effective_sample_size((draws + 3) * 10.0**exponent), sizes)


def test_refuses_nan():
    with pytest.raises(ValueError, match="draws must be finite"):
        effective_sample_size([0, np.nan, 1, 2])
