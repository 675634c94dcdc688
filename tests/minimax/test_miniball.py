import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optinfer.minimax import miniball

METHODS = ["welzl", "active-set"]


def certify(points, ball):
    """By duality, a ball that encloses and whose measure has its variance is the smallest."""
    distances = np.linalg.norm(points - ball.center, axis=1)
    assert distances.max() <= ball.radius * (1 + 1e-12)
    assert len(ball.support) <= points.shape[1] + 1
    assert (ball.weights > 0).all()
    assert ball.weights.sum() == pytest.approx(1, abs=1e-14)
    support = points[ball.support] - points[0]
    deviation = np.sqrt(ball.weights @ ((support - ball.weights @ support) ** 2).sum(axis=1))
    rounding = np.linalg.norm(np.spacing(ball.center))
    assert ball.radius <= deviation * (1 + 1e-12) + rounding


def on_sphere(rng, n, d):
    points = rng.normal(size=(n, d))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def degenerate_sets(rng):
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    circle = np.c_[np.cos(angles), np.sin(angles), 0 * angles]
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    square = np.array([[1.0, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]])
    yield np.ones((50, 3))
    yield np.repeat(rng.normal(size=(5, 3)), 40, axis=0)
    yield np.outer(rng.normal(size=100), rng.normal(size=4))
    yield circle
    yield circle @ turn
    yield circle[:170] @ turn
    yield np.array(list(itertools.product(range(6), repeat=3)), dtype=float)
    yield np.array(list(itertools.product([0.0, 1], repeat=8)))
    yield np.vstack([circle * np.cos(t) + [0, 0, np.sin(t)] for t in angles[::10]]) @ turn
    yield np.eye(12)
    for size in 10.0 ** np.arange(-16, -5):
        yield (square + size * rng.normal(size=(4, 3))) @ turn
        yield circle @ turn + size * rng.normal(size=circle.shape)
        yield np.repeat(square, 20, axis=0) + size * rng.normal(size=(80, 3))
        yield on_sphere(rng, 300, 5) * (1 + size * rng.normal(size=(300, 1)))
    for size in (1e-2, 1e-4, 1e-6, 1e-8):
        cap = [0, 0, 1] + size * circle * rng.choice([1, 1, 0.5], (360, 1))
        yield cap / np.linalg.norm(cap, axis=1, keepdims=True) @ turn


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e8, 1), (0, 1e-9), (1, 1e-9)])
def test_degenerate_sets(method, offset, scale):
    rng = np.random.default_rng(0)
    for _ in range(5):
        for points in degenerate_sets(rng):
            moved = offset + scale * rng.permutation(points)
            certify(moved, miniball(moved, method=method))


@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(1, 8), st.booleans())
def test_methods_agree_and_are_optimal(seed, n, d, lattice):
    points = np.random.default_rng(seed).normal(size=(n, d))
    points = points.round() if lattice else points
    one, other = (miniball(points, method=method) for method in METHODS)
    certify(points, one)
    certify(points, other)
    np.testing.assert_allclose(one.center, other.center, atol=1e-9)
    np.testing.assert_allclose(one.weights @ points[one.support], one.center, atol=1e-12)


@pytest.mark.parametrize(("n", "d"), [(300_000, 3), (3000, 50), (500, 200), (30, 3000)])
def test_large_sets_for_any_workers(n, d):
    rng = np.random.default_rng(1)
    sphere = on_sphere(rng, n, d)
    for points in (rng.normal(size=(n, d)), sphere, sphere * rng.normal(1, 1e-6, (n, 1))):
        ball = miniball(points, workers=1)
        certify(points, ball)
        np.testing.assert_array_equal(miniball(points, workers=3).center, ball.center)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_simplex_at_any_scale(scale):
    ball = miniball(scale * np.eye(7))
    assert ball.radius / scale == pytest.approx(np.sqrt(6 / 7), rel=1e-14)
    np.testing.assert_allclose(ball.weights, 1 / 7)
    assert ball.support.tolist() == list(range(7))


def test_any_layout_and_thread():
    points = np.random.default_rng(2).integers(-9, 9, (40, 3))
    frozen = points.astype(float)
    frozen.flags.writeable = False
    forms = [points, points.tolist(), frozen, np.asfortranarray(frozen), frozen.astype("f4")]
    forms += [np.repeat(frozen, 2, axis=1)[:, ::2], frozen.astype(">f8")]
    with ThreadPoolExecutor(4) as pool:
        balls = list(pool.map(miniball, forms))
    assert len({ball.radius for ball in balls}) == 1
    assert "radius" in repr(pickle.loads(pickle.dumps(balls[0])))


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (np.empty((0, 3)), {}, "empty"),
        (np.ones(3), {}, "2 dimension"),
        (np.array([[0, 1], [np.nan, 2]]), {}, r"finite; got nan at index \(1, 0\)"),
        (np.r_[np.ones((999, 1)), [[np.inf]]], {}, "finite; got inf"),
        (np.array([[-1.7e308], [1.7e308]]), {}, "span"),
        (np.eye(17), {"method": "welzl"}, "exponential"),
        (np.eye(2), {"method": "fast"}, "method must be"),
    ],
)
def test_bad_input_is_named(points, options, cause):
    with pytest.raises(ValueError, match=cause):
        miniball(points, **options)


def test_a_job_too_large_is_refused():
    with pytest.raises(MemoryError, match="GB"):
        miniball(np.broadcast_to(0.0, (10**6, 10**6)))
