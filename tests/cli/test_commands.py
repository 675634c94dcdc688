import csv
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import LinearConstraint
from scipy.stats import norm

from optinfer import intervals, models
from optinfer.cli import COMMANDS, main

K = [[1, 0.5], [0.25, 1], [1, 1]]
FILES = {
    "K.csv": "bin,soft,hard\nA,1,0.5\nB,0.25,1\nC,1,1\n",
    "y.csv": "bin;counts;error\nA;3;1\nB;2;1,5\nC;4;2\n",
    "H.csv": "name,soft,hard\ntotal,1,1\n=excess,1,-1\n",
    "x.csv": "truth,soft,hard\nedge,0,1\ninside,4,4\n",
    "one.csv": "1\n",
    "minus.csv": "3\n-2\n4\n",
}
FIT = "interval --response K.csv --data y.csv:counts --method osb"
STUDY = "coverage --response K.csv --truth x.csv --sigma 1 --lower 0 --method osb ssb"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def command(line, code=0):
        try:
            assert main(shlex.split(line)) == code
        except SystemExit as stop:
            assert stop.code == code
        out, err = capsys.readouterr()
        return err if code else out + err

    return command


def ends(text):
    return [[row["low"], row["high"]] for row in json.loads(text)["intervals"]]


def test_closed_forms(run):
    line = "interval --response one.csv --data one.csv --level 0.9 --format json"
    z = norm.ppf(0.95)
    np.testing.assert_allclose(ends(run(f"{line} --sigma 2")), [[1 - 2 * z, 1 + 2 * z]])
    # Feldman and Cousins, one count and no background.
    np.testing.assert_allclose(ends(run(f"{line} --poisson")), [[0.11, 4.36]], atol=0.01)
    assert ends(run(f"{line} --sigma 1 --alternative less"))[0][0] == "-inf"


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("--sigma y.csv:error --lower 0", {"sigma": [1, 1.5, 2], "bounds": (0, np.inf)}),
        ("--cov cov.npy --background 0.5", {"cov": np.eye(3) + 0.5, "background": 0.5}),
        ("--sigma 1 --shape increasing", {"sigma": 1, "constraints": models.monotone(2)}),
        (
            "--sigma 1 --upper upper.txt --inequalities rows.txt",
            {
                "sigma": 1,
                "bounds": (-np.inf, [np.inf, 2]),
                "constraints": LinearConstraint([[2, 1]], ub=6),
            },
        ),
        (
            "--sigma 1 --equalities rows.txt",
            {"sigma": 1, "constraints": LinearConstraint([[2, 1]], 6, 6)},
        ),
    ],
)
def test_options_reach_the_model(run, options, model):
    np.save("cov.npy", np.eye(3) + 0.5)
    Path("upper.txt").write_text("inf 2")
    Path("rows.txt").write_text("2 1 6")
    model = models.LinearGaussian(K, **model)
    ci = intervals.confidence_interval(model, [3, 2, 4], [[1, 1], [1, -1]], method="osb")
    found = ends(run(f"{FIT} --functionals H.csv {options} --format json"))
    np.testing.assert_allclose(found, np.c_[ci.low, ci.high])


def test_names_are_matched_in_any_order(run):
    Path("cov.csv").write_text(",A,B,C\nA,1,0.5,0\nB,0.5,2,0\nC,0,0,3\n")
    line = f"{FIT} --cov cov.csv --functionals H.csv"
    expected = run(line)
    Path("H.csv").write_text("name,HARD,Soft\ntotal,1,1\n=excess,-1,1\n")
    Path("y.csv").write_text("bin,counts\nC,4\nA,3\nB,2\n")
    Path("cov.csv").write_text("C,B,A\n3,0,0\n0,2,0.5\n0,0.5,1\n")
    assert run(line) == expected


def test_outputs(run):
    line = f"{FIT} --sigma 1 --functionals H.csv"
    assert "=excess" in run(f"{line} --plot a.png")
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    run(f"{line} --output a.CSV")
    rows = list(csv.DictReader(io.StringIO(Path("a.CSV").read_text())))
    assert [row["functional"] for row in rows] == ["total", "'=excess"]
    assert float(rows[1]["low"]) == ends(run(f"{line} --format json"))[1][0]
    np.save("many.npy", [[3, 2, 4], [30, 2, 4]])
    text = run(f"{line} --data many.npy")
    assert text.count("total") == 2
    assert "optinfer interval: warning: the model does not fit" in text


def test_the_worst_fit_has_the_least_p_value(run):
    # The first observation is fitted at both bounds, so it has two more degrees of freedom.
    np.save("two.npy", [[-1, -1, -1], [3, 3, 3]])
    line = f"{FIT} --sigma 1 --lower 0 --data two.npy"
    rows = json.loads(run(f"{line} --format json"))["intervals"]
    assert rows[0]["fit_statistic"] > rows[-1]["fit_statistic"]
    assert f"for 1 degree of freedom, p = {rows[-1]['fit_pvalue']:.2g}" in run(line)


def test_coverage_command(run):
    line = f"{STUDY} --functionals H.csv --checkpoint s.sqlite"
    assert "inside" in run(f"{line} --replicates 50 --seed 3 --plot c.svg")
    rows = json.loads(run(f"{line} --replicates 90 --format json"))["coverage"]
    study = intervals.coverage_study(
        models.LinearGaussian(K, sigma=1, bounds=(0, np.inf)),
        {"edge": [0, 1], "inside": [4, 4]},
        {"total": [1, 1], "=excess": [1, -1]},
        method=["osb", "ssb"],
        n_replicates=90,
        rng=3,
    )
    assert rows == study.table()
    assert Path("c.svg").stat().st_size
    assert "s.sqlite is the checkpoint of a different study" in run(f"{line} --level 0.5", 2)
    assert "mean length" not in run(f"{STUDY} --no-lengths --replicates 9")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_coverage_on_a_scheduler(run):
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(protocol="tcp", **options) as cluster:
        assert run(f"{STUDY} --scheduler {cluster.scheduler_address}") == run(STUDY)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (FIT, "one of the arguments --sigma --cov --poisson is required"),
        (f"{FIT} --sigma 1 --data none.csv", "none.csv: No such file"),
        (f"{FIT} --sigma 1 --data y.csv", "y.csv: expected a column or rows of 3 values"),
        (f"{FIT} --sigma -1", "--sigma -1: sigma must be positive"),
        (f"{FIT} --cov K.csv", "K.csv: a covariance must have shape (3, 3)"),
        (f"{FIT} --sigma 1 --output a.dat", "a.dat: cannot write .dat files"),
        (f"{FIT} --sigma 1 --output a.xlsx --format csv", "cannot write .xlsx files"),
        (f"{FIT} --poisson --data minus.csv", "--data minus.csv: the counts y must"),
        (f"{FIT} --sigma 1 --level 95", "write 0.95"),
        (f"{FIT} --sigma 1 --lower 2 --upper 1", "--lower 2 --upper 1: bounds are contradictory"),
        (f"{FIT} --sigma 1 --shape convex", "--shape convex: size must be at least 3"),
        (f"{FIT} --sigma 1 --method best", "method must be one of"),
        (f"{FIT} --sigma 1 --method prior-optimized", "--guess"),
        (f"{FIT} --sigma 1 --inequalities H.csv", "H.csv: expected rows of 3 values"),
        (f"{FIT} --sigma 1 --output y.csv", "y.csv: another argument names this file"),
        (f"{FIT} --sigma 1 --output no/a.csv", "no: No such file"),
        (f"{FIT} --sigma 1 --plot a.doc", "a.doc: a plot's name must end in"),
        (f"{STUDY} --lower 1", "--truth x.csv: x_true[edge] must lie in"),
        (f"{STUDY} --checkpoint s --output s", "another argument names this file"),
        (f"{STUDY} --checkpoint H.csv", "H.csv is damaged or is not the checkpoint"),
    ],
)
def test_errors_are_one_line(run, line, cause):
    (message,) = run(line, 2).splitlines()
    assert cause in message
    assert all(Path(name).read_text() == text for name, text in FILES.items())


def test_a_job_too_large_exits_with_1(run):
    assert "GB" in run(f"{STUDY} --replicates {10**14}", 1)


def test_demo(run):
    rows = [line.split() for line in run("demo --method ssb").splitlines()[2:-1]]
    assert len(rows) == 10
    assert rows[6][4] == "3598.2"
    assert Path("optinfer-demo.png").stat().st_size > 5000


def test_help(run):
    for name in COMMANDS:
        assert "exit codes" in run(f"{name} --help")
    listing = subprocess.check_output([sys.executable, "-m", "optinfer", "--help"], text=True)
    assert all(name in listing for name in COMMANDS)


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are for a POSIX shell")
def test_the_manual(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "cli.md").read_text("utf-8")
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    alias = f'optinfer() {{ {shlex.quote(sys.executable)} -m optinfer "$@"; }}\n'
    subprocess.run(["sh", "-ec", alias + script], cwd=tmp_path, check=True)
    assert [low for low, _ in ends((tmp_path / "limits.json").read_text())] == [0, 0]
    assert intervals.load_coverage_study(tmp_path / "study.sqlite").n_replicates == 5000


def test_discover_checks_its_outputs_first(run):
    assert "would be overwritten" in run("discover x.csv --dot x.csv", 2)
    assert "would be overwritten" in run("discover x.csv --plot a.png --curves a.png", 2)
    assert "must end in .png" in run("discover x.csv --curves a.txt", 2)
