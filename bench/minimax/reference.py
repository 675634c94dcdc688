"""The examples of thesis chapter 4, and real data: python -m bench.minimax.reference [--data DIR]

DIR holds NIST's BoxBOD.dat, Stan's hudson-bay-lynx-hare.csv and microboone/ (counts.csv,
background.csv, response.csv and functionals.csv). `--figures` redraws docs/figures/minimax.png.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from optinfer import examples, minimax, models


class Counted:
    """A vectorized forward model that counts the parameter vectors it is given."""

    def __init__(self, function: Any) -> None:
        self.function, self.calls = function, 0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        self.calls += len(x)
        return self.function(x)


def report(name: str, model: Any, y: Any, expected: Any = None, **options: Any) -> minimax.Estimate:
    """Print one estimate. `expected` is the centre followed by the radius."""
    start = time.process_time()
    result = minimax.estimate(model, y, rng=0, **options)
    seconds = time.process_time() - start
    error = ""
    if expected is not None:
        found = np.r_[result.decision, result.radius]
        assert np.allclose(found, expected, rtol=2e-8, atol=1e-6), found
        error = f"{np.abs(found - expected).max():.0e}"
    centre = ", ".join(f"{value:.6g}" for value in np.atleast_1d(result.decision))
    levels = f"{result.relative_likelihood:.8g} | {result.significance:.8g}"
    cells = f"{result.calibration} | {levels} | {centre} | {result.radius:.8g} | {error}"
    print(f"| {name} | {cells} | {seconds:.2g} s |", flush=True)
    return result


def thesis() -> None:
    coin, coins = examples.coin(), examples.two_coins()
    report("coin", coin.model, coin.y, [0.61920140, 0.37821194])
    for name, case, alpha, expected in (
        ("coin", coin, 0.1, [0.66220599, 0.32931829]),
        ("coin", coin, 0.5, [0.74929312, 0.20034125]),
        ("two coins", coins, 0.1, [0.37043825, 0.74759914, 0.40722732]),
        ("two coins", coins, 0.5, [0.30066551, 0.81968118, 0.23932224]),
    ):
        report(name, case.model, case.y, expected, relative_likelihood=alpha)
    mean, quadratic = examples.gaussian_mean(), examples.quadratic()
    report("Gaussian mean", mean.model, mean.y, [1.27001801, 1.72998199])
    expected = [0.24548138, 1.22200846, 0.89744722, 3.44029016]
    report("quadratic", quadratic.model, quadratic.y, expected)


def real_data(folder: Path) -> None:
    y, days = np.loadtxt(folder / "BoxBOD.dat", skiprows=60).T
    model = models.NonlinearGaussian(
        lambda x: x[0] * (1 - np.exp(-x[1] * days)), sigma=17.088072423, bounds=([0, 0], np.inf)
    )
    result = report("BoxBOD", model, y, [218.28831, 0.578659, 33.746697], calibration="asymptotic")
    assert np.allclose(result.best_fit, [213.80940889, 0.54723748542], rtol=1e-7)
    report("BoxBOD", model, y)

    years, lynx, hare = np.loadtxt(folder / "hudson-bay-lynx-hare.csv", skiprows=3, delimiter=",").T
    model = models.NonlinearGaussian(
        lambda x: np.log(examples.predator_prey(x, years, steps=4)),
        sigma=0.25,
        bounds=([0, 0, 0, 0, 1, 1], [3, 0.2, 3, 0.2, 100, 100]),
        vectorized=True,
    )
    result = report(
        "lynx-hare, four rates", model, np.log(np.r_[hare, lynx]), quantity=np.eye(4, 6)
    )
    assert result.deviance < model.n_data

    counts, background, response, bands = (
        np.loadtxt(folder / "microboone" / f"{name}.csv", delimiter=",")
        for name in ("counts", "background", "response", "functionals")
    )
    model = models.LinearPoisson(response, background=background)
    report("MicroBooNE, five bands", model, counts, quantity=bands)


def model_calls(seeds: int) -> None:
    print("\n| example | median calls | most calls | spread of the radius |\n|---|---|---|---|")
    for name, case in (
        ("quadratic", examples.quadratic()),
        ("Lotka-Volterra", examples.lotka_volterra()),
    ):
        forward, space = Counted(case.model.predict), case.model.space
        model = models.NonlinearGaussian(
            forward,
            sigma=case.model.noise.factor,
            bounds=(space.lower, space.upper),
            vectorized=True,
        )
        calls, radii = [], []
        for seed in range(seeds):
            forward.calls = 0
            radii.append(minimax.estimate(model, case.y, calibration="asymptotic", rng=seed).radius)
            calls.append(forward.calls)
        spread = np.ptp(radii) / radii[0]
        print(f"| {name} | {np.median(calls):.0f} | {max(calls)} | {spread:.0e} |", flush=True)


def figure() -> None:
    import matplotlib.pyplot as plt

    from optinfer.plotting.minimax import plot_band

    _, axes = plt.subplots(2, 2, figsize=(9.5, 7), layout="constrained")
    coin, coins, cycle = examples.coin(), examples.two_coins(), examples.lotka_volterra()
    minimax.estimate(coin.model, coin.y, rng=0).plot(coin.model, ax=axes[0, 0])
    result = minimax.estimate(coins.model, coins.y, relative_likelihood=0.1, rng=0)
    result.plot(coins.model, ax=axes[0, 1])
    result = minimax.estimate(cycle.model, cycle.y, calibration="asymptotic", rng=0)
    result.plot(cycle.model, ax=axes[1, 0])
    plot_band(cycle.model, result, cycle.times, ax=axes[1, 1])
    plt.savefig(Path(__file__).parents[2] / "docs/figures/minimax.png", dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--figures", action="store_true")
    options = parser.parse_args()
    print("| case | calibration | α | β | centre | radius | largest error | time |")
    print("|---|---|---|---|---|---|---|---|")
    thesis()
    if options.data:
        real_data(options.data)
    if options.seeds:
        model_calls(options.seeds)
    if options.figures:
        figure()


if __name__ == "__main__":
    main()
