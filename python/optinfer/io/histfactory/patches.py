"""Patches, which put a signal hypothesis into a background-only workspace."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from optinfer._display import listed
from optinfer._errors import require
from optinfer.io.histfactory.document import entries, fields, is_path, load, text, within


@dataclass(frozen=True)
class Patch:
    """One signal hypothesis, as the JSON Patch operations that add it to a workspace.

    Attributes
    ----------
    operations : list of dict
        The operations.
    name : str
        The name of the hypothesis.
    values : tuple
        Its position in the grid of hypotheses, such as two masses.
    digests : dict
        Hashes of the workspace that it was made for, by the name of the hash algorithm.
    """

    operations: list[Any] = field(repr=False)
    name: str = ""
    values: tuple[float | str, ...] = ()
    digests: Mapping[str, str] = field(default_factory=dict, repr=False)

    def verify(self, workspace: Any) -> None:
        """Raise an error unless the patch was made for this workspace."""
        for algorithm, digest in self.digests.items():
            content = json.dumps(workspace, sort_keys=True, ensure_ascii=False).encode()
            if hashlib.new(algorithm, content).hexdigest() != str(digest).lower():
                raise ValueError(
                    f"patch {self.name!r} was made for another workspace: the {algorithm} digests "
                    "differ. To apply it all the same, pass its .operations as the patch"
                )

    def apply(self, workspace: Any) -> Any:
        """Return a patched copy of the workspace."""
        jsonpatch = require("jsonpatch", "histfactory", "applying a patch")
        failures = jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError
        try:
            return jsonpatch.apply_patch(workspace, self.operations)
        except failures as error:
            name = f"patch {self.name!r}" if self.name else "the patch"
            raise ValueError(f"{name} does not fit the workspace: {error!s:.120}") from None


@dataclass(frozen=True)
class PatchSet:
    """The patches of a grid of hypotheses. Index it by a patch's name or by its values.

    Attributes
    ----------
    labels : tuple of str
        The names of the grid's axes.
    patches : tuple of Patch
        One patch for each hypothesis.
    """

    labels: tuple[str, ...]
    patches: tuple[Patch, ...]

    def __getitem__(self, key: Any) -> Patch:
        values = tuple(key) if isinstance(key, list | tuple) else (key,)
        for patch in self.patches:
            if patch.name == key or patch.values == values:
                return patch
        raise ValueError(f"the set has no patch {key!r}; it has {self._names()}")

    def __iter__(self) -> Iterator[Patch]:
        return iter(self.patches)

    def __len__(self) -> int:
        return len(self.patches)

    def only(self) -> Patch:
        """Return the patch of a set that has just one."""
        if len(self) != 1:
            raise ValueError(
                f"the set has {len(self)} patches ({self._names()}); choose one, as in "
                f"patch='FILE:{self.patches[0].name}' or patch=read_patchset(FILE)[name]"
            )
        return self.patches[0]

    def _names(self) -> str:
        return listed([patch.name for patch in self])


def read_patchset(source: Any) -> PatchSet:
    """Read a set of signal patches, as experiments publish with a background-only workspace.

    Parameters
    ----------
    source : path or dict
        The patch set in pyhf's JSON format, as a file or already parsed.

    Returns
    -------
    PatchSet
        The patches. Pass one to `read_histfactory`, or the whole set to `scan_patchset`.

    Examples
    --------
    >>> from optinfer import io
    >>> heavy = {"metadata": {"name": "heavy", "values": [700]}, "patch": []}
    >>> io.read_patchset({"metadata": {"labels": ["mass"]}, "patches": [heavy]})[700]
    Patch(name='heavy', values=(700,))
    """
    if isinstance(source, PatchSet):
        return source
    document = load(source)
    with within(source if is_path(source) else "the patch set"):
        metadata, items = fields(document, "metadata", "patches", optional=["version"])
        labels = tuple(entries("labels", fields(metadata, "labels", optional=None)[0]))
        digests = metadata.get("digests", {})
        with within("digests"):
            fields(digests, optional=["md5", "sha256"])
        patches = tuple(_patch(item, len(labels), digests) for item in entries("patches", items))
        if not patches:
            raise ValueError("it has no patches")
        if min(len({p.name for p in patches}), len({p.values for p in patches})) < len(patches):
            raise ValueError("two patches have the same name, or the same values")
    return PatchSet(labels, patches)


def _patch(item: Any, size: int, digests: Mapping[str, str]) -> Patch:
    metadata, operations = fields(item, "metadata", "patch")
    name, values = fields(metadata, "name", "values", optional=None)
    with within(f"patch {text('the name of a patch', name)!r}"):
        plain = all(isinstance(value, int | float | str) for value in entries("values", values))
        if len(values) != size or not plain:
            raise ValueError(f"it needs a value for each of {size} label(s); got {values!r:.60}")
        return Patch(entries("its operations", operations), name, tuple(values), digests)


def as_patches(patch: Any) -> list[Patch]:
    """Return the patches that `read_histfactory` was given, in any of its forms."""
    if is_path(patch):
        path, _, name = os.fspath(patch).rpartition(":")
        if os.path.isfile(path) and not os.path.exists(patch):
            return [read_patchset(path)[name]]
        document = load(patch)
        with within(patch):
            if not isinstance(document, dict):
                return [Patch(entries("a patch", document))]
            return as_patches(document)
    if patch is None or isinstance(patch, Patch):
        return [] if patch is None else [patch]
    if isinstance(patch, Mapping | PatchSet):
        return [read_patchset(patch).only()]
    # jsonpatch.JsonPatch and pyhf's patches keep their operations under this name.
    items = getattr(patch, "patch", patch)
    if not isinstance(items, list | tuple):
        raise TypeError(f"patch must be a path, a Patch or a list; got {patch!r:.60}")
    if all(isinstance(item, Mapping) and "patches" not in item for item in items):
        return [Patch(list(items))]
    return [one for item in items for one in as_patches(item)]
