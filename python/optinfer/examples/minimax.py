"""The examples of minimax estimation (thesis, sections 4.1 and 4.6)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from optinfer import models
from optinfer._checks import as_count, as_shaped
from optinfer._typing import Array, Seed


@dataclass(frozen=True, eq=False)
class Experiment:
    """A model with one observation.

    Attributes
    ----------
    model : Model
    y : ndarray (m,)
    x_true : ndarray (p,) or None
        The parameters that generated `y`, if it was simulated.
    times : ndarray or None
        Where a curve was observed.
    """

    model: models.Model
    y: Array
    x_true: Array | None = None
    times: Array | None = None


def coin() -> Experiment:
    """Return the ``model`` and the data ``y`` of four heads in five tosses of a coin.

    Examples
    --------
    >>> from optinfer import examples
    >>> case = examples.coin()
    >>> case.model.fit(case.y).x
    array([0.8])
    """
    return Experiment(models.Binomial(5), np.array([4.0]))


def two_coins() -> Experiment:
    """Return the ``model`` and ``y`` of two coins: one head in four tosses, and five in six.

    Examples
    --------
    >>> from optinfer import examples
    >>> case = examples.two_coins()
    >>> case.model.fit(case.y).x.round(3)
    array([0.25 , 0.833])
    """
    return Experiment(models.Binomial([4, 6]), np.array([1.0, 5.0]))


def gaussian_mean() -> Experiment:
    """Return the ``model`` and ``y`` of a mean within [-3, 3] that is measured as 1.5 ± 1.

    Examples
    --------
    >>> from optinfer import examples, minimax
    >>> case = examples.gaussian_mean()
    >>> minimax.estimate(case.model, case.y, rng=0).decision.round(2)
    array([1.27])
    """
    return Experiment(models.LinearGaussian([[1.0]], sigma=1, bounds=(-3, 3)), np.array([1.5]))


def quadratic() -> Experiment:
    """Return the thesis's data set of a parabola at 100 times, with noise of variance 10.

    The result has the ``model``, the data ``y``, the true parameters ``x_true`` and the ``times``.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 4.6.

    Examples
    --------
    >>> from optinfer import examples
    >>> case = examples.quadratic()
    >>> case.model.fit(case.y).x.round(2)
    array([0.25, 1.22, 0.9 ])
    """
    times, x_true = np.linspace(0, 5, 100), np.array([1, 0.5, 1])
    K = np.vander(times, 3, increasing=True)
    y = K @ x_true + np.random.RandomState(1).standard_normal(100) * np.sqrt(10)
    return Experiment(
        models.LinearGaussian(K, sigma=np.sqrt(10), bounds=(-30, 30)), y, x_true, times
    )


def lotka_volterra(*, rng: Seed = 0) -> Experiment:
    """Return a predator-prey model with two unknown rates, and data simulated from it.

    The unknowns are the growth rate of the prey and the death rate of the predators. The data are
    the prey at 200 times, and then the predators, with noise of standard deviation 5. The result is
    as for `quadratic`.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 4.6.

    Examples
    --------
    >>> from optinfer import examples
    >>> case = examples.lotka_volterra()
    >>> case.x_true, case.y.shape
    (array([0.55, 0.8 ]), (400,))
    """
    times, x_true = np.linspace(0, 20, 200), np.array([0.55, 0.8])
    model = models.NonlinearGaussian(
        partial(_two_rates, times), sigma=5, bounds=([-5, -5], [5, 5]), vectorized=True
    )
    return Experiment(model, model.simulate(x_true, rng=rng), x_true, times)


def predator_prey(parameters: Array, times: Array, *, steps: int = 1) -> Array:
    """Solve the Lotka-Volterra equations for a batch of parameters, by Runge-Kutta steps.

    Parameters
    ----------
    parameters : ndarray (n, 6)
        a, b, c and d of ``prey' = (a - b predators) prey``, ``predators' = (d prey - c)
        predators``, and then the two populations at ``times[0]``.
    times : ndarray (t,)
        The times at which the populations are wanted.
    steps : int
        The number of steps from one time to the next.

    Returns
    -------
    ndarray (n, 2 t)
        The prey at every time, and then the predators.

    Examples
    --------
    At the equilibrium, nothing changes:

    >>> import numpy as np
    >>> from optinfer import examples
    >>> examples.predator_prey(np.array([[1, 0.1, 1, 0.05, 20, 10]]), np.array([0, 1])).round(6)
    array([[20., 20., 10., 10.]])
    """
    growth, predation, death, feeding, *start = as_shaped("parameters", parameters, ("n", 6)).T
    rates, coupling = np.array([growth, -death]), np.array([-predation, feeding])

    # In logarithms the populations stay positive, and the steps stay stable in a crash.
    def slope(logs: Array) -> Array:
        return np.asarray(rates + coupling * np.exp(logs[::-1]))

    path = [np.log(start)]
    for step in np.repeat(np.diff(times) / as_count("steps", steps), steps):
        first = slope(path[-1])
        second = slope(path[-1] + step / 2 * first)
        third = slope(path[-1] + step / 2 * second)
        fourth = slope(path[-1] + step * third)
        path.append(path[-1] + step / 6 * (first + 2 * (second + third) + fourth))
    return np.asarray(np.exp(path[::steps]).T.reshape(len(parameters), -1))


def _two_rates(times: Array, x: Array) -> Array:
    parameters = np.tile([0, 0.025, 0, 0.02, 30, 10], (len(x), 1))
    parameters[:, [0, 2]] = x
    return predator_prey(parameters, times)
