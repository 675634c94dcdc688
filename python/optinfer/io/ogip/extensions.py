"""The tables of a FITS file, with errors that name the file."""

import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from optinfer._errors import require
from optinfer._files import decoding
from optinfer._typing import Array

_ROW = re.compile(r"(.*)\{(\d+)\}")


@dataclass(frozen=True, eq=False)
class Extension:
    """A binary table. Columns are named in capitals, and keep the file's order."""

    source: str
    header: dict[str, Any]
    columns: dict[str, Any]

    def error(self, cause: str) -> ValueError:
        return ValueError(f"{self.source}: {cause}")

    def text(self, name: str) -> str:
        """Return a keyword's text, which is empty if it is missing or says "none"."""
        value = str(self.columns.get(name, self.header.get(name)) or "").strip()
        return "" if value.lower() == "none" else value

    def about(self, keyword: str, column: str) -> Any:
        """Return a column's own keyword, such as its TUNIT; None if it has none."""
        return self.header.get(f"{keyword}{list(self.columns).index(column) + 1}")

    def column(self, name: str) -> Any:
        if name not in self.columns:
            raise self.error(f"the column {name} is missing; it has {', '.join(self.columns)}")
        return self.columns[name]

    def vector(self, name: str, size: int | None = None, default: float | None = None) -> Array:
        """Return a column of numbers. Given its `size`, a keyword may stand for it."""
        given = self.column(name) if size is None else self.columns.get(name)
        if given is None and (given := self.header.get(name, default)) is None:
            raise self.error(f"it has no {name}, as a keyword or as a column")
        try:
            values = np.asarray(given, dtype=float)
            values = values[:, 0] if values.shape[1:] == (1,) else values
            values = np.full(len(values) if size is None else size, values)
        except (TypeError, ValueError):
            raise self.error(f"{name} must hold one number for each row") from None
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise self.error(f"{name} is {values[row]} in row {row + 1}")
        return values

    def measure(self, name: str, units: dict[str, float]) -> Array:
        """Return a column that is not negative, in the first of `units`, which is the default."""
        values, unit = self.vector(name), str(self.about("TUNIT", name) or next(iter(units)))
        factors = {known.lower(): factor for known, factor in units.items()}
        if (factor := factors.get(re.sub(r"[\s*^()]", "", unit).lower())) is None:
            raise self.error(f"{name} is in {unit!r}; expected one of {', '.join(units)}")
        if values.min() < 0:
            raise self.error(f"{name} is negative in row {values.argmin() + 1}")
        return values * factor

    def one_set(self, name: str, row: int | None) -> "Extension":
        """Return one row of a "type II" table, whose column `name` holds a vector in each."""
        if np.size(self.column(name)[0]) == 1 and row is None:
            return self
        count = len(self.columns[name]) if np.size(self.columns[name][0]) > 1 else 0
        if not count:
            raise self.error(f"it holds one set of data, so leave out {{{row}}}")
        if (row is None and count > 1) or (row is not None and not 1 <= row <= count):
            raise self.error(f"it holds {count} sets of data; pick one as FILE{{1}} to {{{count}}}")
        index = (row or 1) - 1
        return replace(self, columns={key: cells[index] for key, cells in self.columns.items()})


def split_row(source: Path) -> tuple[Path, int | None]:
    """Return the file and the row that ``FILE{ROW}`` picks."""
    match = _ROW.fullmatch(str(source))
    return (Path(match[1]), int(match[2])) if match and not source.exists() else (source, None)


def read_extensions(path: Path, *names: str) -> list[Extension]:
    """Return the tables that have one of `names` as their name or class. There must be one."""
    fits = require("astropy.io.fits", "ogip", "reading a spectrum")
    found, others = [], []
    with path.open("rb") as file, decoding(path, "a FITS file"), warnings.catch_warnings():
        # Missions' headers often bend the standard, which is harmless. A file cut short is not.
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*(truncated|Error validating header)")
        with fits.open(file, memmap=False, lazy_load_hdus=False) as units:
            for unit in (unit for unit in units if isinstance(unit, fits.BinTableHDU)):
                kinds = (unit.header.get(key) for key in ("EXTNAME", "HDUCLAS1", "HDUCLAS2"))
                if {str(kind).strip().upper() for kind in kinds}.isdisjoint(names):
                    others.append(unit.name)
                    continue
                columns = {name.upper(): unit.data[name] for name in unit.columns.names}
                found.append((Extension(str(path), dict(unit.header), columns), len(unit.data)))
    if not found:
        raise ValueError(
            f"{path}: it has no {names[0]} table, only {', '.join(others) or 'images'}"
        )
    if not all(rows for _, rows in found):
        raise ValueError(f"{path}: its {names[0]} table has no rows")
    return [extension for extension, _ in found]
