"""Adds to a model of counts a free background in each bin, measured in a control region."""

from dataclasses import replace

import numpy as np

from optinfer._typing import Array
from optinfer.models.base import structure_of
from optinfer.models.linear import LinearPoisson
from optinfer.models.means import Mean
from optinfer.models.noise.on_off import OnOffNoise, pooled_background
from optinfer.models.structure import Structure


def with_free_background(signal: Structure, counts: Array, scale: Array) -> Structure:
    """Return the structure whose auxiliary data are `counts`, of which a bin gets `scale` times.

    A linear signal, whose space is a box, gains a parameter for each bin and stays linear. Any
    other has its backgrounds fitted in closed form, as a general solver cannot take hundreds.
    """
    background, space, m = pooled_background(counts), signal.space, len(counts)
    if not signal.linear:
        mean = _OnOffMean(signal.mean, np.concatenate([scale * background, background]))
        return replace(signal, mean=mean, noise=OnOffNoise(scale, background), auxiliary=counts)
    whole = LinearPoisson(
        np.block([[signal.mean.matrix, np.diag(scale)], [np.zeros((m, space.size)), np.eye(m)]]),
        bounds=(np.append(space.lower, np.zeros(m)), np.append(space.upper, np.full(m, np.inf))),
        names=space.given_names and [*space.names, *(f"background[{i}]" for i in range(m))],
    )
    return replace(structure_of(whole), nominal=background, auxiliary=counts)


class _OnOffMean(Mean):
    """The means of both regions' counts, at a fixed background."""

    def __init__(self, signal: Mean, background: Array) -> None:
        self._signal, self._background, self.size = signal, background, len(background)
        self.inner = [(signal, slice(None))]

    def __call__(self, x: Array) -> Array:
        values = np.tile(self._background, (len(x), 1))
        values[:, : self._signal.size] += self._signal(x)
        return values

    def slopes(self, x: Array, values: Array, lengths: Array) -> Array:
        m, slopes = self._signal.size, np.zeros((*x.shape, self.size))
        slopes[..., :m] = self._signal.slopes(x, values[:, :m] - self._background[:m], lengths)
        return slopes
