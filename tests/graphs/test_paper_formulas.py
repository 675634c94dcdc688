"""Algorithms 11 and 12 against the paper's formulas, written out with dense matrices."""

import numpy as np
import pytest
from scipy import optimize

from optinfer import examples, graphs

N = 60


def gram(kernel, x):
    s = x @ x.T
    product = np.prod(1 + np.exp(-((x[:, None] - x) ** 2) / 2), axis=2)
    return 1 + 0.1 * (s + (kernel != "linear") * s**2 + (kernel == "nonlinear") * product)


def noise_ratio(K, y, gamma):
    alpha = np.linalg.solve(K + gamma * np.eye(len(K)), y)
    return gamma * (alpha**2).sum(axis=0) / (y * alpha).sum(axis=0)


def standardised(d):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((N, d))
    y = 3 * x[:, 0] + x[:, 1] + 0.3 * x[:, 0] * x[:, 1] + 0.1 * rng.standard_normal(N)
    z = np.column_stack([x, y])
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    return z[:, :-1], z[:, -1]


def relation(x, y, kernel, **options):
    method = graphs.Inflection(threshold=1, significance=0.999)
    options = {"targets": x.shape[1], "kernels": kernel, "method": method, "rng": 0, **options}
    return graphs.discover(np.column_stack([x, y]), **options)[x.shape[1]]


# Twelve columns have more quadratic terms than there are rows: the wide case of (7.82).
@pytest.mark.parametrize(
    ("kernel", "d"), [("linear", 4), ("quadratic", 4), ("quadratic", 12), ("nonlinear", 4)]
)
def test_noise_ratios_activations_and_the_order_of_pruning(kernel, d):
    x, y = standardised(d)
    found = relation(x, y, kernel, gamma=0.5)
    left = list(range(d))
    for step in range(d):
        K = gram(kernel, x[:, left])
        assert found.curve.ancestors[step] == tuple(left)
        assert found.curve.noise_ratio[step] == pytest.approx(noise_ratio(K, y, 0.5))
        alpha = np.linalg.solve(K + 0.5 * np.eye(N), y)
        without = {j: gram(kernel, x[:, [i for i in left if i != j]]) for j in left}
        shares = {j: alpha @ (K - M) @ alpha / (alpha @ K @ alpha) for j, M in without.items()}
        if step == found.curve.chosen:
            assert found.activations == pytest.approx(shares)
        left.remove(min(shares, key=shares.get))
    assert found.curve.noise_ratio[-1] == pytest.approx(1)
    assert found.curve.chosen == np.diff(found.curve.noise_ratio).argmax()


def test_residual_rule_is_the_least_squares_misfit_and_stays_fixed():
    x, y = standardised(4)
    misfit = np.linalg.lstsq(np.column_stack([np.ones(N), x]), y, rcond=None)[1][0]
    np.testing.assert_allclose(relation(x, y, "linear").curve.gamma, misfit)


@pytest.mark.parametrize("kernel", ["quadratic", "nonlinear"])
def test_eigenvalue_rule_maximises_their_variance(kernel):
    x, y = standardised(12 if kernel == "quadratic" else 4)
    values = np.linalg.eigvalsh(gram(kernel, x))
    best = optimize.minimize_scalar(lambda t: -np.var(1 / (1 + values / np.exp(t))), bounds=(-9, 9))
    found = relation(x, y, kernel, gamma="eigenvalues").curve.gamma[0]
    assert found == pytest.approx(np.exp(best.x), rel=0.01)
    assert relation(x, y, kernel).curve.gamma[0] >= found


@pytest.mark.parametrize("kernel", ["quadratic", "nonlinear"])
def test_z_test_against_direct_simulation(kernel):
    x, y = standardised(4)
    curve = relation(x, y, kernel, gamma=2.0).curve
    null = noise_ratio(gram(kernel, x), np.random.default_rng(1).standard_normal((N, 20000)), 2.0)
    band = [curve.null_low[0], curve.null_high[0]]
    np.testing.assert_allclose(band, np.quantile(null, [0.05, 0.95]), atol=0.25 * null.std())
    z = (curve.noise_ratio[0] - null.mean()) / null.std()
    assert curve.z_score[0] == pytest.approx(z, rel=0.1)


def test_z_test_alone_keeps_gaussian_noise_without_edges():
    rng, method = np.random.default_rng(0), graphs.Inflection(threshold=1)
    tables = (rng.standard_normal((N, 4)) for _ in range(40))
    assert sum(bool(graphs.discover(table, method=method).edges) for table in tables) <= 2


def test_outliers_do_not_pass_for_a_nonlinear_relation():
    rng, method = np.random.default_rng(0), graphs.Inflection(threshold=1)
    tables = (rng.lognormal(size=(150, 3)) for _ in range(20))
    assert (
        sum(bool(graphs.discover(t, kernels="nonlinear", method=method).edges) for t in tables) <= 1
    )


@pytest.mark.parametrize("method", ["threshold", "inflection"])
@pytest.mark.parametrize("number", [1, 2, 3])
def test_algebraic_examples(method, number):
    system = examples.algebraic_system(number, n_rows=300, rng=0)
    found = graphs.discover(system.table, targets=system.ancestors, method=method).ancestors
    assert found == system.ancestors


def test_noise_does_not_move_the_inflection_of_the_nonlinear_kernel():
    *x, error = np.random.default_rng(0).standard_normal((7, 300))
    table = np.column_stack([*x, np.sin(2 * x[0]) + 0.1 * error])
    assert graphs.discover(table, targets=6, method="inflection").ancestors == {6: {0}}


@pytest.mark.parametrize("method", ["threshold", "inflection"])
@pytest.mark.parametrize("d", [1, 2, 3, 4])
def test_a_nonlinear_relation_is_found_among_few_candidates(method, d):
    *x, error = np.random.default_rng(d).standard_normal((d + 1, 300))
    table = np.column_stack([*x, np.sin(2 * x[0]) + 0.15 * error])
    assert graphs.discover(table, targets=d, method=method).ancestors == {d: {0}}


@pytest.mark.parametrize(("share", "kernel"), [(0.06, "linear"), (0.09, "nonlinear"), (0.13, None)])
def test_how_much_noise_a_ratio_of_one_half_allows(share, kernel):
    noise = np.random.default_rng(0).standard_normal((300, 2))
    x, error = np.linalg.qr(noise - noise.mean(axis=0))[0].T
    table = {"x": x, "y": np.sqrt(1 - share) * x + np.sqrt(share) * error}
    found = graphs.discover(table, targets="y", method="threshold")["y"]
    assert found.kernel == kernel
    if kernel is None:
        least = 2 * np.sqrt(share) / (1 + np.sqrt(share))
        assert found.curve.noise_ratio[0] == pytest.approx(least, abs=0.02)


def test_threshold_stops_at_the_last_step_below_it():
    x, y = standardised(4)
    curve = relation(x, y, "quadratic", method=graphs.Threshold(threshold=0.6)).curve
    assert curve.noise_ratio[: curve.chosen + 1].max() < 0.6 <= curve.noise_ratio[curve.chosen + 1]


def test_wide_table():
    system = examples.reaction_network(n_species=45, n_rows=400, rng=0)
    target = min(system.ancestors, key=lambda name: abs(len(system.ancestors[name]) - 4))
    method = graphs.Inflection(threshold=1, significance=0.999)
    graph = graphs.discover(
        system.table, targets=target, candidates=system.inputs, kernels="quadratic", method=method
    )
    assert graph[target].ancestors == system.ancestors[target]
