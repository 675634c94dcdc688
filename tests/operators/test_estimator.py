"""Fits against formulas, scikit-learn and held-out data."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern as TheirMatern
from sklearn.model_selection import cross_val_score

from optinfer import _resources, examples, kernels
from optinfer.operators import (
    CholeskyPreconditioner,
    KernelOperator,
    NoPreconditioner,
    PCAPreconditioner,
    relative_errors,
)

KERNEL = kernels.Matern(2.5, 2.0)


def plain(**options):
    return KernelOperator(**{"kernel": KERNEL, "preconditioner": "none", "nugget": 1e-8} | options)


def normalised(train, test):
    mean = train.mean(axis=0)
    spread = np.sqrt(((train - mean) ** 2).sum(axis=1).mean())
    return (train - mean) / spread, (test - mean) / spread


def reference(X, V, X_new):
    process = GaussianProcessRegressor(TheirMatern(2.0, nu=2.5), alpha=1e-8, optimizer=None)
    mean, std = process.fit(X, V - V.mean(axis=0)).predict(X_new, return_std=True)
    return mean + V.mean(axis=0), std[:, 0]


def low_rank(n, width, seed=0):
    """Smooth functions of four parameters, and a nonlinear image of them."""
    x = np.linspace(0, 1, width)
    U = np.random.default_rng(seed).normal(size=(n, 4)) @ np.cos(np.outer(range(4), 3 * x))
    return U, U + 0.1 * U**2


def test_mean_and_power_function_match_scikit_learn(burgers):
    U, V, U_new, _ = burgers
    operator = plain().fit(U, V)
    X, X_new = normalised(U, U_new)
    mean, std = reference(X, V, X_new)
    assert_allclose(operator.predict(U_new), mean, atol=1e-8)
    assert_allclose(operator.error_bound(U_new, norm=1e3), 1e3 * np.sqrt(std**2 + 1e-8), rtol=1e-6)


@pytest.mark.parametrize("precision", [False, True])
def test_cholesky_preconditioner_gives_the_stated_distance(burgers, precision):
    U, V, U_new, _ = burgers
    Q = TheirMatern(0.05, nu=1.5)(np.linspace(0, 1, 64)[:, None])
    L = np.linalg.cholesky(np.linalg.inv(Q) if precision else Q)
    X, X_new = normalised(U @ L, U_new @ L)
    choice = CholeskyPreconditioner(kernels.Matern(1.5, 0.05), precision=precision)
    ours = plain(preconditioner=choice).fit(U, V).predict(U_new)
    assert_allclose(ours, reference(X, V, X_new)[0], atol=1e-6)


@pytest.mark.parametrize(("components", "power"), [(8, 0), (0.99, 0), (8, -0.5)])
def test_pca_matches_scikit_learn(burgers, components, power):
    U, V, U_new, _ = burgers
    pca = PCA(components, whiten=power < 0, svd_solver="full").fit(U)
    X, X_new = normalised(pca.transform(U), pca.transform(U_new))
    outputs = PCA(3, svd_solver="full").fit(V)
    expected = outputs.inverse_transform(reference(X, outputs.transform(V), X_new)[0])
    operator = plain(preconditioner=PCAPreconditioner(components, power=power), output_components=3)
    assert_allclose(operator.fit(U, V).predict(U_new), expected, atol=1e-6)


def test_wide_data_are_compressed_without_loss():
    U, V = low_rank(120, 600)
    # The last input leaves the span of the training inputs, which the distance must still see.
    U_new = np.vstack([low_rank(5, 600, seed=1)[0], np.sin(40 * np.linspace(0, 1, 600))])
    operator = plain().fit(U, V)
    X, X_new = normalised(U, U_new)
    assert_allclose(operator.predict(U_new), reference(X, V, X_new)[0], atol=1e-6)
    assert operator.inference_flops_ < 0.15 * 4 * 120 * 600


def test_a_rare_direction_survives_compression():
    U, _ = low_rank(1300, 300)
    U[np.arange(20), np.arange(20)] += 1
    operator = KernelOperator("linear", preconditioner="none", nugget=1e-14).fit(U, 2 * U)
    assert_allclose(operator.predict(U[:20]), 2 * U[:20], atol=1e-6)


def test_tuning_beats_the_plain_kernel_and_knows_its_error(burgers, fitted):
    U, V, U_new, V_new = burgers
    error = -fitted.score(U_new, V_new)
    assert error < -0.7 * plain().fit(U, V).score(U_new, V_new)
    assert fitted.cv_error_ == pytest.approx(error, rel=0.3)


@pytest.mark.parametrize("kernel", ["auto", "linear"])
def test_tuned_settings_repeat_the_fit(burgers, kernel):
    U, V = burgers[0][:100], burgers[1][:100]
    tuned = KernelOperator(kernel).fit(U, V)
    again = KernelOperator(
        tuned.kernel_,
        preconditioner=tuned.preconditioner_,
        nugget=tuned.nugget_,
        patches=tuned.patches_,
    )
    assert_allclose(again.fit(U, V).predict(burgers[2]), tuned.predict(burgers[2]), atol=1e-12)


@pytest.mark.parametrize(
    "kernel", ["matern", "gaussian", "rational-quadratic", "inverse-multiquadric"]
)
@pytest.mark.parametrize("preconditioner", ["pca", "cholesky"])
def test_named_families(kernel, preconditioner):
    operator = KernelOperator(kernel, preconditioner=preconditioner).fit(*low_rank(80, 20))
    assert type(operator.kernel_).__name__.lower() == kernel.replace("-", "")
    assert type(operator.preconditioner_).__name__.lower().startswith(preconditioner)
    assert operator.score(*low_rank(50, 20, seed=1)) > -0.01


@pytest.mark.parametrize("kernel", [KERNEL, kernels.Linear()])
def test_held_out_error_is_that_of_refitting(kernel):
    U, V = low_rank(30, 8)
    X, _ = normalised(U, U)
    gram = (kernel if kernel == KERNEL else kernel + 1)(X)
    gram += 1e-3 * gram.diagonal().mean() * np.eye(30)
    errors = []
    for i in range(30):
        rest = np.arange(30) != i
        guess = gram[i, rest] @ np.linalg.solve(gram[rest][:, rest], V[rest] - V.mean(axis=0))
        errors.append(np.linalg.norm(guess + V.mean(axis=0) - V[i]) / np.linalg.norm(V[i]))
    assert plain(kernel=kernel, nugget=1e-3).fit(U, V).cv_error_ == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("kernel", ["auto", kernels.Linear()])
def test_centring_does_not_leak_the_held_out_pair(kernel):
    U, V = np.random.default_rng(0).normal(size=(2, 20, 50))
    assert KernelOperator(kernel).fit(U, V).cv_error_ > 0.9


def test_patches_are_chosen_where_the_output_depends_on_the_input_nearby():
    U, V = examples.darcy_pairs(260, resolution=15, rng=0)
    local, whole = (KernelOperator(patches=p).fit(U[:200], V[:200]) for p in (None, 1))
    error = -local.score(U[200:], V[200:])
    assert local.patches_ == 2
    assert error < -0.9 * whole.score(U[200:], V[200:])
    assert local.cv_error_ == pytest.approx(error, rel=0.15)
    mean, std = local.predict(U[200:], return_std=True)
    assert 0.92 < np.mean(np.abs(mean - V[200:]) <= 1.96 * std) < 0.99
    assert_allclose(plain(patches=3).fit(U, V).predict(U), V, atol=1e-7)
    assert KernelOperator().fit(U[:100], V[:100, ::-1, ::-1]).patches_ == 1


def test_the_bound_with_patches_is_tight_for_some_operator():
    U, V = low_rank(30, 8)
    u = low_rank(1, 8, seed=1)[0]
    operator = plain(patches=2).fit(U, V)
    ratios = []
    # One more pair defines an operator that made the data, and the fit gives its least norm.
    for j in range(8):
        v = operator.predict(u) + 30 * np.eye(8)[j]
        targets = np.vstack([V, v]) - V.mean(axis=0)
        squared_norm = 0
        for expert in operator._model.experts:
            gram = KERNEL(expert.feature_map(np.vstack([U, u]))) + 1e-8 * np.eye(31)
            part = targets * expert.share
            squared_norm += np.sum(part * np.linalg.solve(gram, part))
        ratios.append(30 / operator.error_bound(u[0], norm=np.sqrt(squared_norm)))
    assert 0.8 < max(ratios) <= 1


def test_a_linear_operator_is_learned_exactly():
    operator = KernelOperator().fit(*examples.advection1_pairs(1000, rng=0))
    assert -operator.score(*examples.advection1_pairs(200, rng=1)) < 1e-12


def test_bands_cover(burgers, fitted):
    mean, std = fitted.predict(burgers[2], return_std=True)
    assert 0.92 < np.mean(np.abs(mean - burgers[3]) < 1.96 * std) < 0.99


def test_noise_is_smoothed_and_repeats_do_not_fool_the_tuning():
    U, V = low_rank(150, 20)
    U_new, V_new = low_rank(100, 20, seed=1)
    noisy = V + 0.2 * np.random.default_rng(2).normal(size=V.shape)
    once = KernelOperator().fit(U, noisy).predict(U_new)
    assert np.std(once - V_new) < 0.12
    twice = KernelOperator().fit(np.vstack([U, U]), np.vstack([noisy, noisy]))
    assert_allclose(twice.predict(U_new), once, atol=1e-6)
    rounded = KernelOperator().fit(np.vstack([U, np.float32(U)]), np.vstack([noisy, noisy]))
    assert_allclose(rounded.predict(U_new), once, atol=0.02)


def test_replicates_do_not_hide_the_noise():
    U, V = (np.tile(part, (4, 1)) for part in low_rank(100, 20))
    noise = 0.2 * np.random.default_rng(2).normal(size=V.shape)
    _, std = KernelOperator().fit(U, V + noise).predict(U, return_std=True)
    assert np.median(std) == pytest.approx(0.2, rel=0.25)


def test_conflicting_outputs_are_averaged():
    U, V = low_rank(40, 6)
    operator = plain().fit(np.vstack([U, U[:1]]), np.vstack([V, V[:1] + 1]))
    assert_allclose(operator.predict(U[0]), V[0] + 0.5, atol=1e-4)


@given(
    seed=st.integers(0, 1000),
    nugget=st.sampled_from([1e-10, 1e-3]),
    n_inducing=st.sampled_from([None, 15]),
    components=st.sampled_from([None, 2]),
)
def test_the_bound_holds_for_an_operator_of_known_norm(seed, nugget, n_inducing, components):
    rng = np.random.default_rng(seed)
    U, U_new = rng.normal(size=(40, 3)), 2 * rng.normal(size=(30, 3))
    X, X_new = normalised(U, U_new)
    centres = X_new[:6]
    # Weights that give the training outputs a mean of zero, so that the norm is known exactly.
    means = KERNEL(X, centres).mean(axis=0)
    weights = rng.normal(size=(6, 4))
    weights -= np.outer(means, means @ weights) / (means @ means)
    norm = np.sqrt(np.sum(weights * (KERNEL(centres) @ weights)))
    operator = plain(nugget=nugget, n_inducing=n_inducing, output_components=components)
    operator.fit(U, KERNEL(X, centres) @ weights)
    errors = np.linalg.norm(operator.predict(U_new) - KERNEL(X_new, centres) @ weights, axis=1)
    ratios = errors / operator.error_bound(U_new, norm=norm)
    assert 0.01 < ratios.max() <= 1


def test_inducing_points_solve_the_projected_problem(burgers):
    U, V, U_new, V_new = burgers
    operator = plain(nugget=1e-4, n_inducing=60).fit(U, V)
    X, X_new = normalised(U, U_new)
    Z = operator._model.experts[0].regression.points
    projection = np.linalg.solve(KERNEL(Z), KERNEL(Z, X))
    weights = np.linalg.solve(KERNEL(X, Z) @ projection + 1e-4 * np.eye(300), V - V.mean(axis=0))
    mean, std = operator.predict(U_new, return_std=True)
    assert_allclose(mean, KERNEL(X_new, Z) @ projection @ weights + V.mean(axis=0), atol=1e-7)
    assert 0.9 < np.mean(np.abs(mean - V_new) < 1.96 * std) < 0.995


def test_more_pairs_than_are_tuned_on():
    U, V = low_rank(3000, 12)
    operator = KernelOperator(n_tuning=100, n_inducing=200).fit(U, V)
    assert operator.score(*low_rank(100, 12, seed=1)) > -1e-3


def test_flops_follow_the_thesis_convention(burgers):
    centring, distances, product = 2 * 64 + 2 * 64, 2 * 300 * 64, 64 * (2 * 300 - 1)
    assert plain().fit(*burgers[:2]).inference_flops_ == centring + distances + product


@pytest.mark.parametrize(
    ("u", "v", "offset"), [(1e-200, 1e200, 0), (1e200, 1e-200, 0), (1, 1, 1e6)]
)
def test_units_and_offsets_do_not_matter(u, v, offset):
    U, V = low_rank(60, 10)
    U_new, V_new = low_rank(20, 10, seed=1)
    operator = KernelOperator().fit(u * U + offset, v * V)
    mean, std = operator.predict(u * U_new + offset, return_std=True)
    assert relative_errors(mean / v, V_new).mean() < 1e-3
    assert 0 < np.median(std / v) < 1e-2


def test_columns_in_very_different_units():
    X = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    U = np.column_stack([X * [1e-8, 1, 1e8], np.full(200, 0.1)])
    V = 2 + np.sin(X @ np.random.default_rng(1).normal(size=(3, 10)))
    assert KernelOperator().fit(U[:150], V[:150]).score(U[150:], V[150:]) > -0.01


@pytest.mark.parametrize("value", [0.0, 0.1])
@pytest.mark.parametrize("width", [5, 300])
def test_constant_outputs(value, width):
    U, _ = low_rank(30, 8)
    mean, std = KernelOperator().fit(U, np.full((30, width), value)).predict(U + 1, return_std=True)
    assert_allclose(mean, value, atol=1e-12)
    assert_allclose(std, 0, atol=1e-6)


def test_a_raised_nugget_is_reported():
    U, V = low_rank(200, 8)
    with pytest.warns(kernels.NuggetWarning):
        operator = plain(kernel=kernels.Gaussian(50.0), nugget=1e-20).fit(U, V)
    assert operator.nugget_ > 1e-20


def test_array_layouts_and_types():
    U = np.random.default_rng(0).integers(0, 9, (30, 4, 6))
    V = U.cumsum(axis=1)
    expected = plain().fit(1.0 * U, 1.0 * V).predict(U + 1.0)
    for convert in (np.uint8, np.float32, np.asfortranarray, np.ndarray.tolist):
        assert_array_equal(plain().fit(convert(U), convert(V)).predict(convert(U + 1)), expected)
    strided = np.repeat(1.0 * U, 2, axis=2)[..., ::2]
    assert_array_equal(plain().fit(strided, V).predict(strided + 1), expected)


def test_the_fit_keeps_no_view_of_its_data():
    U, V = low_rank(30, 8)
    operator = plain().fit(U, V)
    U_new = U + 0.1
    before = operator.predict(U_new)
    U[:], V[:] = 0, 0
    assert_array_equal(operator.predict(U_new), before)


def test_scikit_learn_pickle_and_threads(burgers, fitted):
    U, V, U_new, _ = burgers
    assert cross_val_score(plain(), U, V, cv=2).mean() > -0.2
    expected = fitted.predict(U_new)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(U_new), expected)
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(fitted.predict, U_new)), expected, atol=1e-8)
    assert "held-out error" in fitted.summary()
    one, two = (plain(workers=workers).fit(U, V).predict(U_new) for workers in (1, 2))
    assert_array_equal(one, two)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "rbf"}, "kernel must be one of"),
        ({"preconditioner": None}, "preconditioner must be one of"),
        ({"nugget": -1}, "nugget must be positive"),
        ({"patches": 2, "input_mesh": np.eye(8, 2)}, "same one to three dimensions"),
        ({"n_inducing": 0}, "n_inducing"),
        ({"output_components": 1.5}, "output_components"),
        ({"symmetries": "scaling"}, "symmetries must be one of"),
        ({"input_mesh": np.arange(5.0)}, r"U must have shape \(n, 5\)"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        KernelOperator(**options).fit(*low_rank(10, 8))


def test_bad_data(fitted):
    U, V = low_rank(10, 8)
    for inputs, outputs, message in [
        (U, V[1:], "same n"),
        (U[0], V[0], r"\(n, \*grid\)"),
        (U[:0], V[:0], "U is empty"),
        (U, np.where(V > 0, np.nan, V), "V must be finite"),
        (np.ones_like(U), V, "at least 3 different inputs"),
    ]:
        with pytest.raises(ValueError, match=message):
            KernelOperator().fit(inputs, outputs)
    with pytest.raises(NotFittedError):
        KernelOperator().predict(U)
    with pytest.raises(ValueError, match="pass input_mesh"):
        fitted.predict(U)
    with pytest.raises(ValueError, match="times larger"):
        fitted.predict(1e300 * np.sin(np.arange(64)))
    with pytest.raises(ValueError, match="at least norm_"):
        fitted.error_bound(np.zeros(64), norm=fitted.norm_ / 2)
    with pytest.raises(ValueError, match=r"truth\[0\] is zero"):
        relative_errors(U, 0 * U)


def test_too_many_pairs_are_refused_with_the_option_that_scales():
    U = np.arange(2e6).reshape(-1, 1)
    with pytest.raises(MemoryError, match="n_inducing"):
        KernelOperator(preconditioner=NoPreconditioner()).fit(U, U)


def test_plots(burgers, fitted):
    figure = fitted.plot(*burgers[2:])
    worst = relative_errors(fitted.predict(burgers[2]), burgers[3]).argmax()
    assert_array_equal(figure.axes[7].lines[0].get_ydata(), burgers[3][worst])
    U, V = np.random.default_rng(0).normal(size=(2, 10, 4, 5))
    figure = plain().fit(U, V).plot(U[0], V[0])
    assert_array_equal(figure.axes[1].collections[0].get_array(), V[0].T)


def test_given_settings_do_not_ask_for_the_memory_of_a_search(monkeypatch):
    monkeypatch.setattr(_resources, "memory_limit", lambda: 2e8)
    U = np.random.default_rng(0).normal(size=(3000, 4))
    operator = plain(n_inducing=50, n_tuning=3000)
    assert operator.fit(U, np.tanh(U)).score(U / 2, np.tanh(U / 2)) > -0.2
    with pytest.raises(MemoryError, match="lower n_tuning"):
        operator.set_params(nugget=None).fit(U, np.tanh(U))
