"""From a workspace to a model and its data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from optinfer._checks import all_positive, as_instance
from optinfer._display import listed
from optinfer._typing import Array
from optinfer.io.histfactory.channels import Process, parse_channels
from optinfer.io.histfactory.document import by_name, fields, is_path, load, text, vector, within
from optinfer.io.histfactory.parameters import Parameters, collect_parameters
from optinfer.io.histfactory.patches import as_patches
from optinfer.models.base import StructuredModel
from optinfer.models.means.templates import Measurement, Sample
from optinfer.models.noise import PoissonNoise
from optinfer.models.space import ParameterSpace
from optinfer.models.structure import Structure
from optinfer.models.templates import template_structure


class HistFactoryModel(StructuredModel):
    """The binned likelihood that `read_histfactory` returns.

    Its parameters have the same names and order as in pyhf. Its data are the counts of the
    channels, sorted by channel name. Unlike in pyhf, the auxiliary data are stored in the model and
    are not part of `y`. Simulations draw them anew.

    Attributes
    ----------
    poi : str or None
        The name of the measurement's parameter of interest, if the model has that parameter.
    channels : dict of slice
        Where each channel's bins lie in the data.
    """

    def __init__(self, structure: Structure, poi: str | None, channels: dict[str, slice]) -> None:
        super().__init__(structure)
        self.poi, self.channels = poi, channels


def read_histfactory(
    source: Any,
    *,
    patch: Any = None,
    measurement: str | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
) -> tuple[HistFactoryModel, Array]:
    """Read a HistFactory workspace in pyhf's JSON format. All types of modifier are supported.

    Parameters
    ----------
    source : path or dict
        The workspace, as a file or already parsed.
    patch : optional
        A patch to apply first: a `Patch`, ``"FILE:NAME"`` for one patch of a set, a JSON Patch or
        its file, or a list of these. Patches need the ``histfactory`` extra.
    measurement : str, optional
        The name of the measurement that sets the parameter of interest, the bounds and the fixed
        parameters. The default is the first.
    bounds : dict, optional
        ``{name: (low, high)}``, to override the workspace's bounds. Equal limits fix a parameter.

    Returns
    -------
    model : HistFactoryModel
        The model. ``model.poi`` names its parameter of interest.
    y : ndarray (m,)
        The observed counts.

    References
    ----------
    K. Cranmer, G. Lewis, L. Moneta, A. Shibata and W. Verkerke, "HistFactory", CERN-OPEN-2012-016.

    L. Heinrich, M. Feickert, G. Stark and K. Cranmer, "pyhf", JOSS 6(58), 2823 (2021).

    Examples
    --------
    >>> from optinfer import examples, io
    >>> model, y = io.read_histfactory(examples.search_workspace())
    >>> model.poi, y.shape
    ('mu', (12,))
    """
    if not (is_path(source) or isinstance(source, Mapping)):
        raise TypeError(f"source must be the path of a workspace, or a dict; got {source!r:.60}")
    document, patches = load(source), as_patches(patch)
    with within(source if is_path(source) else "the workspace"):
        for one in patches:
            one.verify(document)
        for one in patches:
            document = one.apply(document)
        return _parse(document, measurement, bounds or {})


def _parse(
    document: Any, measurement: str | None, bounds: Mapping[str, Any]
) -> tuple[HistFactoryModel, Array]:
    if isinstance(document, list) or (isinstance(document, Mapping) and "patches" in document):
        raise ValueError("this looks like a patch, not a workspace; pass it as patch=")
    parts = fields(document, "channels", "observations", "measurements", optional=["version"])
    if (version := document.get("version", "1.0.0")) != "1.0.0":
        raise ValueError(f"only version '1.0.0' of the format is known; got {version!r:.60}")
    processes, channels = parse_channels(parts[0])
    y = _observations(parts[1], channels)
    poi, settings = _measurement(parts[2], measurement)
    parameters = collect_parameters(processes, settings)

    sizes = np.cumsum([0, *(len(group.inits) for group in parameters.values())])
    first = dict(zip(parameters, sizes.tolist(), strict=False))
    inits = np.concatenate([group.inits for group in parameters.values()])
    space = _space(parameters, inits, bounds)
    measurements = [
        one
        for name, group in parameters.items()
        for one in _measurements(group, first[name])
        if space.lower[one.parameter] < space.upper[one.parameter]
    ]
    samples = [_sample(process, parameters, first) for process in processes]
    start = np.clip(inits, space.lower, space.upper)
    structure = template_structure(space, samples, PoissonNoise(len(y)), measurements, start)
    found = next((name for name in (poi, f"{poi}[0]") if name in space.names), None)
    return HistFactoryModel(structure, found, channels), y


def _observations(observations: Any, channels: Mapping[str, slice]) -> Array:
    given, counts = by_name("observation", observations), []
    for channel, bins in channels.items():
        if channel not in given:
            raise ValueError(
                f"channel {channel!r} has no observation; the observations are {listed(given)}"
            )
        with within(f"observation {channel!r}"):
            data = fields(given[channel], "name", "data")[1]
            counts.append(vector("data", data, bins.stop - bins.start))
            all_positive("counts", counts[-1], allow_zero=True)
    return np.concatenate(counts)


def _measurement(measurements: Any, name: str | None) -> tuple[str, dict[str, Any]]:
    """Return the parameter of interest, and the settings of the parameters by name."""
    given = by_name("measurement", measurements)
    name = next(iter(given)) if name is None else name
    if name not in given:
        raise ValueError(f"there is no measurement {name!r}; there are {listed(given)}")
    with within(f"measurement {name!r}"):
        poi, settings = fields(fields(given[name], "name", "config")[1], "poi", "parameters")
        return text("poi", poi), by_name("parameter", settings, allow_empty=True)


def _space(
    parameters: Mapping[str, Parameters], inits: Array, bounds: Mapping[str, Any]
) -> ParameterSpace:
    names = [one for name, group in parameters.items() for one in group.names(name)]
    fixed = np.concatenate([group.fixed for group in parameters.values()])
    limits = np.concatenate([group.bounds for group in parameters.values()])
    limits[fixed] = inits[fixed, None]
    as_instance("bounds", bounds, Mapping, "a dict {name: (low, high)}")
    pairs = dict(zip(names, map(tuple, limits), strict=True))
    return ParameterSpace.parse(len(names), {**pairs, **bounds}, None, names)


def _measurements(group: Parameters, first: int) -> Sequence[Measurement]:
    if group.auxdata is None:
        return []
    size = len(group.inits)
    sigmas = np.zeros(size) if group.sigmas is None else group.sigmas
    gains = np.ones(size) if group.factors is None else group.factors
    return [Measurement(first + i, group.auxdata[i], sigmas[i], gains[i]) for i in range(size)]


def _sample(
    process: Process, parameters: Mapping[str, Parameters], first: Mapping[str, int]
) -> Sample:
    given, sample = process.modifiers, Sample(process.first_bin, process.nominal)
    sample.shifts = [(first[name], down, up) for name, (down, up) in given["histosys"].items()]
    sample.scales = [(first[name], down, up) for name, (down, up) in given["normsys"].items()]
    sample.factors = [first[name] for name in (*given["lumi"], *given["normfactor"])]
    for name in (*given["shapefactor"], *given["shapesys"], *given["staterror"]):
        bins = parameters[name].bins
        start = first[name] + (0 if bins is None else int(np.searchsorted(bins, process.first_bin)))
        sample.bin_factors += [(start + i, i) for i in range(len(process.nominal))]
    return sample
