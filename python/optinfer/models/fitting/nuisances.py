"""The pulls of a fit's nuisance parameters, and their impacts on its result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._display import Tabular
from optinfer._resources import progress_bar
from optinfer._typing import Array
from optinfer.models.fitting.solvers import solver_for
from optinfer.models.functional import Quantity
from optinfer.models.names import by_name
from optinfer.models.structure import Structure


@dataclass(frozen=True, eq=False, repr=False)
class Pulls(Tabular):
    """The pulls of the nuisance parameters, as ``fit.pulls``. ``pulls[name]`` is one pull.

    Attributes
    ----------
    names : tuple of str
        The q parameters that an auxiliary measurement constrains.
    values : ndarray (q,)
        How far the fit moved each parameter from its measurement, in units of the measurement's
        error.
    errors : ndarray (q,)
        The post-fit error divided by the pre-fit error. It is NaN for a parameter at a bound.
    """

    names: tuple[str, ...]
    values: Array
    errors: Array

    def __getitem__(self, name: str) -> float:
        return float(self.values @ by_name("the key", {name: 1.0}, self.names, 0.0))

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with a row for each parameter."""
        import pandas as pd

        return pd.DataFrame(self._columns(), index=pd.Index(self.names, name="nuisance"))

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each pull with its error. Returns the axes."""
        from optinfer.plotting.nuisances import plot_pulls

        return plot_pulls(self.names, self.values, self.errors, ax)

    def _title(self) -> str:
        return "Pulls, in standard deviations of each measurement"

    def _columns(self) -> dict[str, Array]:
        return {"pull": self.values, "error": self.errors}

    def _table(self) -> tuple[str, list[str], list[list[Any]]]:
        columns = self._columns()
        rows = zip(self.names, np.transpose(list(columns.values())), strict=True)
        return self._title(), ["", *columns], [[n, *(f"{v:.3g}" for v in row)] for n, row in rows]


@dataclass(frozen=True, eq=False, repr=False)
class Impacts(Pulls):
    """The nuisance parameters, ranked by their impact on an estimate; see `FitResult.impacts`.

    Attributes
    ----------
    names, values, errors
        As for `Pulls`, with the largest impact first.
    estimate : float
        The quantity of interest at the best fit.
    shifts : ndarray (q, 2)
        How the estimate changes when the parameter is fixed one post-fit error below, and above,
        its best value, and all the others are fitted again.
    prefit_shifts : ndarray (q, 2)
        The same, with the pre-fit error: that of the parameter's auxiliary measurement.
    """

    estimate: float
    shifts: Array
    prefit_shifts: Array

    def plot(self, *, ax: Any = None, most: int = 20) -> Any:
        """Draw the ranking plot of the `most` largest impacts. Returns the axes of the pulls."""
        from optinfer.plotting.nuisances import plot_ranking

        columns = self.values, self.errors, self.shifts, self.prefit_shifts
        values, errors, shifts, prefit = (column[:most] for column in columns)
        return plot_ranking(self.names[:most], values, errors, shifts, prefit, ax)

    def _title(self) -> str:
        return f"Impacts on the estimate {self.estimate:.6g}"

    def _columns(self) -> dict[str, Array]:
        return super()._columns() | {"down": self.shifts[:, 0], "up": self.shifts[:, 1]}


@dataclass(frozen=True, eq=False)
class FittedNuisances:
    """The nuisance parameters at the best fit `x` of the data `y`, auxiliary data included.

    `positions` are their indices among all parameters, and `widths` are their pre-fit errors.
    """

    structure: Structure
    y: Array
    x: Array
    positions: Array
    widths: Array
    pulls: Pulls

    @classmethod
    def of(cls, structure: Structure, y: Array, x: Array, errors: Array) -> "FittedNuisances":
        """Find them in a fit whose parameters have the post-fit `errors`."""
        mean, m = structure.mean(x[None]), structure.n_data
        whole = structure.mean.slopes(x[None], mean, np.abs(x[None]) + 1)[0]
        # The cells of an estimated response come last, and measure no parameter.
        slopes, own = np.zeros(whole.shape), slice(m, whole.shape[1] - structure.noise.profiled)
        slopes[:, own] = whole[:, own]
        positions = np.flatnonzero(slopes.any(axis=1))
        rows = np.abs(slopes[positions]).argmax(axis=1)
        # The error of a count is its square root, or one if the count is zero.
        measured = np.where(y == 0, 1, y) if structure.noise.discrete else y
        root = structure.noise.information_root(measured, slopes[positions], np.ones(len(rows)))
        widths = 1 / np.linalg.norm(root, axis=1)
        values = 0.0 - structure.noise.residuals(mean[0], y)[rows]
        names = tuple(np.array(structure.space.names)[positions].tolist())
        return cls(
            structure, y, x, positions, widths, Pulls(names, values, errors[positions] / widths)
        )

    def impacts(self, h: Any) -> Impacts:
        structure, space, pulls = self.structure, self.structure.space, self.pulls
        quantity = structure.single_quantity(h)
        solver, estimate = solver_for(structure), float(quantity(self.x[None])[0, 0])
        data = solver.prepare(self.y[None]).repeat(4, axis=0)
        shifts = np.empty((len(self.positions), 4))
        with progress_bar(len(shifts), "impacts") as bar:
            for i, k in enumerate(self.positions):
                steps = self.widths[i] * np.outer([np.fmin(pulls.errors[i], 1), 1], [-1, 1]).ravel()
                values = np.clip(self.x[k] + steps, space.lower[k], space.upper[k])
                own = Quantity(1.0 * (np.arange(space.size) == k), space)
                fits = solver.profile(data, own, values, near=self.x[None], points=True)
                moved = quantity(fits.slice_x)[:, 0] - estimate
                shifts[i] = np.where(np.isfinite(fits.llr), moved, np.nan)
                bar.update()
        order = np.argsort(-np.abs(np.nan_to_num(shifts[:, :2])).max(axis=1), kind="stable")
        names = tuple(pulls.names[i] for i in order)
        ranked = pulls.values[order], pulls.errors[order], estimate
        return Impacts(names, *ranked, shifts[order, :2], shifts[order, 2:])
