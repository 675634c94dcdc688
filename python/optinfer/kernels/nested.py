"""Options of options, named as scikit-learn names them: ``preconditioner__kernel__nu``.

Such objects are frozen dataclasses. The parts of a sum or a product are ``k1``, ``k2`` and so on.
"""

import dataclasses
from typing import Any, Self

from sklearn.base import BaseEstimator

from optinfer.kernels.base import Product, Sum


class NestedEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator that a grid search can tune by the arguments of its kernels."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options, and if `deep` theirs too, such as ``kernel__length_scale``."""
        options: dict[str, Any] = super().get_params(deep=False)
        return with_nested(options) if deep else options

    def set_params(self, **params: Any) -> Self:
        """Set options by the names of `get_params`. Objects are replaced, never changed."""
        super().set_params(**resolve_nested(self.get_params(deep=False), params))
        return self


def _arguments(value: Any) -> dict[str, Any]:
    if isinstance(value, Sum | Product):
        return {f"k{number}": part for number, part in enumerate(value.parts, 1)}
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return {field.name: getattr(value, field.name) for field in fields}


def with_nested(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options together with the arguments of those that are objects."""
    nested = dict(options)
    for name, value in options.items():
        nested |= {f"{name}__{key}": x for key, x in with_nested(_arguments(value)).items()}
    return nested


def resolve_nested(options: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return the changes as changes of whole options, with new objects for the nested ones."""
    whole = {name: value for name, value in changes.items() if "__" not in name}
    for name in {key.partition("__")[0] for key in changes if "__" in key}:
        if name not in options:
            raise ValueError(f"there is no option {name!r}; there are {', '.join(options)}")
        prefix = f"{name}__"
        own = {key.removeprefix(prefix): x for key, x in changes.items() if key.startswith(prefix)}
        whole[name] = _replaced(name, whole.get(name, options[name]), own)
    return whole


def _replaced(name: str, value: Any, changes: dict[str, Any]) -> Any:
    arguments = _arguments(value)
    for key in changes:
        if key.partition("__")[0] not in arguments:
            cause = f"{value!r} has no argument {key!r}; it has {', '.join(arguments)}"
            if not arguments:
                cause = f"{name} must be a kernel or another object with arguments; got {value!r}"
            raise ValueError(f"cannot set {name}__{key}: {cause}")
    changes = resolve_nested(arguments, changes)
    if isinstance(value, Sum | Product):
        return type(value)(tuple((arguments | changes).values()))
    return dataclasses.replace(value, **changes)
