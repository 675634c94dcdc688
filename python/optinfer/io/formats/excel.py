"""Excel workbooks, parsed by pandas and openpyxl. Each sheet with numbers is a table."""

import warnings
from pathlib import Path

from optinfer._files import decoding
from optinfer.io import cells
from optinfer.io.table import Table, as_text


def read_sheets(path: Path, decimal: str | None) -> dict[str, Table]:
    import pandas as pd

    with path.open("rb") as file, decoding(path, "an Excel workbook"), warnings.catch_warnings():
        # openpyxl warns about styles and other parts of the file that hold no values.
        warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
        sheets = pd.read_excel(
            file,
            sheet_name=None,
            header=None,
            dtype=object,
            keep_default_na=False,
            na_values=[""],
            engine="openpyxl",
        )
    tables = {}
    for name, sheet in sheets.items():
        grid = sheet.set_axis(sheet.index + 1).dropna(how="all").dropna(how="all", axis=1)
        head = [
            cells.Row(line, ["" if pd.isna(cell) else as_text(cell) for cell in row])
            for line, *row in grid.head(cells.HEAD_ROWS).itertuples(name=None)
        ]
        head = [row for row in head if any(row.cells) and not row.cells[0].startswith("# ")]
        if any(cells.is_number(cell) for row in head for cell in row.cells):
            source = f"{path}:{name}" if len(sheets) > 1 else str(path)
            header, head = cells.find_header(source, head)
            rows = grid.loc[head[0].line :]
            body = Table.of_columns(source, list(rows.to_numpy().T), rows.index.to_numpy())
            tables[name] = cells.interpret(body, header, decimal)
    if not tables:
        raise ValueError(f"{path}: there are no rows of data")
    return tables
