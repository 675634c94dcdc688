import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optinfer import examples, kernels
from optinfer.numerics import (
    BayesianMethod,
    CauchyPrior,
    Discrete,
    GaussianPrior,
    Integral,
    Pipeline,
)


def both_ways(kernel, m=3):
    pipeline, nodes = examples.split_integration(kernel, m)
    t = np.concatenate(list(nodes.values()))
    whole = BayesianMethod(kernel, t, Integral((0, 1)))(np.sin(5 * t))
    return pipeline, pipeline({name: np.sin(5 * x) for name, x in nodes.items()})["total"], whole


@pytest.mark.parametrize("m", [1, 3, 200])
@pytest.mark.parametrize("kernel", [kernels.Brownian(), 1e-9 * kernels.Matern(0.5)], ids=repr)
def test_split_integration_is_coherent_for_markov_priors(kernel, m):
    pipeline, split, whole = both_ways(kernel, m)
    assert pipeline.coherence()
    assert (split.mean, split.std) == pytest.approx((whole.mean, whole.std), rel=1e-5)


@pytest.mark.parametrize("m", [2, 3, 50])
def test_it_is_not_for_integrated_brownian_motion(m):
    pipeline, split, whole = both_ways(kernels.IntegratedBrownian(), m)
    report = pipeline.coherence()
    assert not report
    assert (report.node, report.depends_on, report.exact) == ("first half", ("right",), True)
    assert split.std > 1.001 * whole.std
    assert "'first half' depends on 'right'" in repr(report)
    assert len(pipeline.plot(coherence=report).lines) == 3


@given(st.integers(0, 10**6), st.booleans())
def test_a_gaussian_network_is_coherent_unless_an_edge_is_dropped(seed, dropped):
    rng = np.random.default_rng(seed)
    a, b, c, d = np.eye(4)
    p, q, r = rng.uniform(0.5, 2, 3)
    third = p * a + c
    nodes = {"last": q * third + r * b + d, "third": third, "a": a, "b": a + b}
    parents = {"third": "a", "last": ["third", "b"] if dropped else ["third", "a", "b"]}
    pipeline = Pipeline(GaussianPrior(rng.normal(size=4), 1), nodes, parents)
    assert list(pipeline.graph) == ["a", "b", "third", "last"]
    assert pipeline.coherence().node == ("last" if dropped else None)


def test_recycled_information_is_counted_twice():
    nodes = {"a": [1, 0], "x": [1, 1], "copy": [1, 1], "gap": [2, 2]}
    parents = {"x": ["a"], "copy": ["a"], "gap": ["x", "copy"]}
    pipeline = Pipeline(GaussianPrior([0, 0], 1), nodes, parents)
    assert pipeline.coherence().depends_on == ("x",)
    assert pipeline({"a": 1})["gap"].cov == pytest.approx(2, rel=0.05)


def test_dice():
    dice = Discrete([(i, j, k) for i in range(1, 7) for j in range(1, 7) for k in range(1, 7)])
    nodes = {"one": [1, 0, 0], "two": [1, 1, 0], "three": [1, 1, 1]}
    chain = Pipeline(dice, nodes, {"two": ["one"], "three": ["two"]})
    assert chain.coherence().exact
    assert chain.coherence()
    total = chain({"one": 6}, n_samples=4000, rng=0)["three"]
    assert (total.mean, total.std) == pytest.approx((13, np.sqrt(35 / 6)), abs=0.15)
    assert Pipeline(dice, nodes, {"two": ["one"], "three": ["one"]}).coherence().node == "three"
    with pytest.raises(ValueError, match="at node 'two': no state"):
        chain({"one": 7})


@pytest.mark.parametrize("prior", [GaussianPrior(np.zeros(3), 1), CauchyPrior(np.zeros(3), 1)])
def test_monte_carlo_coherence(prior):
    def second(x):
        return np.tanh(x[:, 0]) + x[:, 1]

    def check(third):
        nodes = {"a": lambda x: x[:, 0], "b": second, "c": third}
        return Pipeline(prior, nodes, {"b": ["a"], "c": ["b"]}).coherence(n_draws=5000, rng=0)

    assert check(lambda x: np.sin(second(x)) + x[:, 2])
    assert check(lambda x: second(x) ** 2)
    report = check(lambda x: x[:, 0] * x[:, 2])
    assert (report.node, report.depends_on, report.exact) == ("c", ("a",), False)


def test_nonlinear_pipeline():
    nodes = {"square": lambda x: x[:, 0] ** 2, "root": [1, 0], "cube": lambda x: x[:, 0] ** 3}
    pipeline = Pipeline(GaussianPrior([0, 0], 1), nodes, {"root": "square", "cube": "root"})
    outputs = pipeline({"square": 4}, n_samples=8, delta=1e-3, rng=0)
    assert outputs["cube"].samples == pytest.approx(8 * np.sign(outputs["root"].samples), abs=0.05)


@pytest.mark.parametrize(
    ("parents", "message"),
    [({"a": ["b"], "b": ["a"]}, "cycle"), ({"a": ["c"]}, "names 'c'"), ({}, "at least one")],
)
def test_bad_graphs(parents, message):
    with pytest.raises(ValueError, match=message):
        Pipeline(kernels.Brownian(), {"a": 0.5, "b": 1.0}, parents)


def test_bad_observations():
    pipeline, _ = examples.split_integration(kernels.Brownian(), 1)
    with pytest.raises(ValueError, match="must map the sources"):
        pipeline({"left": 0})
    with pytest.raises(ValueError, match="no state"):
        pipeline({"left": 1, "middle": 1, "right": 1})
