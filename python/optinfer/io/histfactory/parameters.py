"""The parameters that a workspace's modifiers call for, with what its measurement says of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optinfer._checks import all_positive
from optinfer._typing import Array
from optinfer.io.histfactory.channels import KINDS, Process
from optinfer.io.histfactory.document import entries, fields, vector, within

_PER_BIN = ("shapefactor", "shapesys", "staterror")


@dataclass(frozen=True, eq=False)
class Parameters:
    """The parameters of one name. Each array has an entry for each, named as in the format.

    They have a Gaussian measurement if they have `sigmas`, and a Poisson one, of the mean
    ``factors * x``, if they have `factors`. `bins` are those that a staterror's multiply.
    """

    kind: str
    inits: Array
    bounds: Array
    fixed: Array
    auxdata: Array | None = None
    sigmas: Array | None = None
    factors: Array | None = None
    bins: Array | None = None

    def names(self, name: str) -> list[str]:
        per_bin = self.kind in _PER_BIN
        return [f"{name}[{i}]" for i in range(len(self.inits))] if per_bin else [name]


def collect_parameters(
    processes: Sequence[Process], settings: Mapping[str, Any]
) -> dict[str, Parameters]:
    """Return the parameters by name, in pyhf's order. Settings of unused names are ignored."""
    found: dict[str, Parameters] = {}
    for kind in KINDS:
        users: dict[str, list[Process]] = {}
        for process in processes:
            for name in process.modifiers[kind]:
                users.setdefault(name, []).append(process)
        for name in sorted(users) if kind == "staterror" else users:
            with within(f"{kind} {name!r}"):
                if name not in found:
                    defaults = _defaults(kind, name, users[name])
                    found[name] = _configured(defaults, settings.get(name, {"name": name}))
                elif (found[name].kind, kind) != ("histosys", "normsys"):
                    raise ValueError(f"a {found[name].kind} has this name too, and cannot share it")
    if not found:
        raise ValueError("no sample has a modifier, so there is nothing to fit")
    return found


def _defaults(kind: str, name: str, users: Sequence[Process]) -> Parameters:
    def uniform(size: int, init: float, low: float, high: float) -> Parameters:
        bounds = np.tile([low, high], (size, 1))
        return Parameters(kind, np.full(size, init), bounds, np.zeros(size, dtype=bool))

    if kind in ("histosys", "normsys"):
        return replace(uniform(1, 0.0, -5.0, 5.0), auxdata=np.zeros(1), sigmas=np.ones(1))
    if kind == "normfactor":
        return uniform(1, 1.0, 0.0, 10.0)
    if kind == "lumi":
        return replace(uniform(1, 1.0, 0.0, 10.0), auxdata=np.ones(1), sigmas=np.ones(1))
    first = users[0]
    if kind == "shapefactor":
        for other in users:
            if len(other.bins) != len(first.bins):
                raise ValueError(
                    f"{first} and {other} share it, but differ in their numbers of bins"
                )
        return uniform(len(first.bins), 1.0, 0.0, 10.0)
    if kind == "shapesys" and len(users) > 1:
        raise ValueError(f"it cannot be shared, but is in {first} and in {users[1]}")

    bins, position = np.unique(np.concatenate([user.bins for user in users]), return_inverse=True)
    total = np.bincount(position, np.concatenate([user.nominal for user in users]))
    errors = np.concatenate([user.modifiers[kind][name] for user in users])
    variance = np.bincount(position, errors**2)
    known = (total > 0) & (variance > 0)
    precision = np.divide(total**2, variance, out=np.ones(len(bins)), where=known)
    gammas = replace(uniform(len(bins), 1.0, 1e-10, 10.0), fixed=~known)
    if kind == "shapesys":
        return replace(gammas, auxdata=precision, factors=precision)
    return replace(gammas, auxdata=np.ones(len(bins)), sigmas=precision**-0.5, bins=bins)


def _configured(defaults: Parameters, setting: Any) -> Parameters:
    keys = ["inits", "auxdata", "sigmas", "factors"]
    usable = [key for key in keys if getattr(defaults, key) is not None]
    fields(setting, "name", optional=[*usable, "bounds", "fixed"])
    if defaults.kind == "lumi" and not {"auxdata", "sigmas"} <= setting.keys():
        raise ValueError("the measurement's parameters must give its 'auxdata' and 'sigmas'")
    size = len(defaults.inits)
    changes: dict[str, Any] = {
        key: vector(key, setting[key], size) for key in usable if key in setting
    }
    for key in changes.keys() & {"sigmas", "factors"}:
        all_positive(key, changes[key])
    if "bounds" in setting:
        pairs = entries("bounds", setting["bounds"])
        changes["bounds"] = np.array(
            [vector("a pair of bounds", b, 2, allow_inf=True) for b in pairs]
        )
        if len(pairs) != size:
            raise ValueError(f"bounds must have {size} pair(s); got {len(pairs)}")
    if "fixed" in setting:
        if not isinstance(setting["fixed"], bool):
            raise ValueError(f"fixed must be true or false; got {setting['fixed']!r:.60}")
        changes["fixed"] = np.full(size, setting["fixed"])
    found = replace(defaults, **changes)
    if found.factors is not None and found.auxdata is not None:
        if found.auxdata.min() < 0:
            raise ValueError(f"auxdata are counts, and cannot be {found.auxdata.min():g}")
        # Their measurement is a count, whose mean cannot be negative.
        return replace(found, bounds=np.maximum(found.bounds, 0))
    return found
