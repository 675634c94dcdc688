import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optinfer._nnls import nnls


@given(st.integers(0, 10**6), st.integers(1, 8), st.integers(2, 12), st.integers(-30, 30))
def test_optimality_conditions_with_a_repeated_column_in_any_units(seed, m, p, exponent):
    rng, unit = np.random.default_rng(seed), 10.0**exponent
    A, b = rng.standard_normal((m, p)), rng.standard_normal(m)
    A[:, 0] = A[:, 1]
    x, norm = nnls(A, unit * b)
    residual = A @ x / unit - b
    assert x.min() >= 0 and (A.T @ residual).min() > -1e-9
    assert x / unit @ A.T @ residual == pytest.approx(0, abs=1e-9)
    assert norm / unit == pytest.approx(np.linalg.norm(residual), abs=1e-9)
