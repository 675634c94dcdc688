"""Small regular files are parsed by NumPy and others by pandas. The two must agree."""

import subprocess
import sys
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from optinfer.io.formats import text

NUMBERS = st.sampled_from(["1", "-2.5", "0.125", " 3e-7", "+4", "0.1234567890123456789", "inf"])
ODD = st.sampled_from(["", " ", "a", "b c", "NA", "nan", "1_000", "1D3", "−2", "0x1", "#N/A"])
CELLS = st.one_of(NUMBERS, NUMBERS, NUMBERS, NUMBERS, ODD)


def outcome(lines):
    try:
        table = text.parse_lines("file", lines, ".")
    except ValueError as error:
        return str(error)
    return repr(table.values.tolist()), table.header, table.labels, table.text, list(table.lines)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=3),
    st.sampled_from([",", ";", "\t", " "]),
    st.sampled_from([[], ["x", "y", "z"], ["", "y", "z"], ["y", "z"], ["# note"]]),
)
def test_both_parsers_give_the_same_table_or_error(rows, separator, header):
    lines = [separator.join(row) for row in (header, *rows, [])]
    with mock.patch.multiple(text, _SMALL=0, _NOT_WORTH_LOADING=0):
        by_pandas = outcome(lines)
    assert outcome(lines) == by_pandas


def test_a_plain_file_is_read_without_loading_pandas():
    script = """
import sys
from optinfer.io.formats.text import parse_lines
table = parse_lines("file", ["bin,rate", "A,1.5", "", "B,2"], None)
print(table.cells(0), table.cells(1), table.lines, "pandas" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == "('A', 'B') ('1.5', '2') [2, 4] False"
