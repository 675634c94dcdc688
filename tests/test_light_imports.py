"""The common imports stay quick. `lint-imports` checks the layers, as pyproject.toml gives them."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import optinfer.cli; optinfer.cli.build_parser().format_help()", "numpy scipy pandas"),
        ("import optinfer.intervals", "sklearn matplotlib pandas osqp scipy.stats tqdm dask"),
        ("import optinfer.intervals", "sqlite3 optinfer.intervals.regions"),
        ("import optinfer.io.reader", "optinfer.models optinfer.intervals"),
        ("import optinfer.cli.problem", "pandas scipy.spatial scipy.optimize"),
    ],
)
def test_imports_stay_light(statement, unwanted):
    script = f"import sys; {statement}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(unwanted.split()) & set(loaded)
