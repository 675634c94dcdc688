"""Workbooks, HEPData tables and listed covariances."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from optinfer import io

COV = np.array([[4, 1, 0], [1, 9, -2], [0, -2, 16]])
BLOCK = """#: RE,,,P P --> {0} X
PT [GEV],PT [GEV] LOW,PT [GEV] HIGH,{0},stat +,stat -,"sys,lumi: 2018 +","sys,lumi: 2018 -"
15,10,20,{1},10%,-10%,0.5,-0.4
25,20,30,{2},1.5,-1.5,2.5%,-2.5%

"""
HEPDATA = "#: name: Table 1\n#: description: two, in\nall 2 of them\n\n"
HEPDATA += BLOCK.format("Expected", 7, 12) + BLOCK.format("Observed", -8, 20)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_with_a_title_margins_and_numbers_kept_as_text(tmp_path):
    rows = [["Response"], [], [None, "bin", "a", "b"], [None, 1, 0.1, "2,5"], [], [None, 2, 8.2, 4]]
    K = io.read_response(workbook(tmp_path / "K.XLSX", Notes=[["read me"]], K=rows))
    assert K.to_dict() == {"a": {1: 0.1, 2: 8.2}, "b": {1: 2.5, 2: 4}}


def test_sheets_and_their_columns_are_picked_by_name(tmp_path):
    path = workbook(tmp_path / "a.xlsx", May=[["y", "s"], [1, 2]], June=[["y", "t"], [3, 4]])
    assert io.read_vector(f"{path}:june").tolist() == [3, 4]
    assert io.read_vector(f"{path}:t").tolist() == [4]
    assert io.read_vector(f"{path}:May:y").tolist() == [1]
    for name, cause in (("", "several tables"), (":y", "xlsx:May:y or"), (":z", "no table or")):
        with pytest.raises(ValueError, match=cause):
            io.read_vector(f"{path}{name}")


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("#DIV/0!", "missing"), ("=1+1", "missing"), (datetime.date(2024, 1, 5), "is a date")],
)
def test_a_bad_cell_of_a_sheet_is_named(tmp_path, cell, cause):
    path = workbook(tmp_path / "a.xlsx", K=[["a", "b"], [1, 2], [], [3, cell]])
    with pytest.raises(ValueError, match=f"line 4, column 'b': .*{cause}"):
        io.read_response(path)


def test_hepdata_blocks_and_percentages(save):
    path = save(HEPDATA)
    assert io.read_vector(f"{path}:Observed").to_dict() == {15: -8, 25: 20}
    assert io.read_vector(f"{path}:1").tolist() == [7, 12]
    assert io.read_vector(f"{path}:2:stat +").tolist() == [0.8, 1.5]
    assert io.read_vector(f"{path}:2:sys,lumi: 2018 -").tolist() == [-0.4, -0.5]
    with pytest.raises(ValueError, match=r"several tables have a column 'stat \+'"):
        io.read_vector(f"{path}:stat +")
    with pytest.raises(ValueError, match="line 13, column 'Observed': the value is missing"):
        io.read_vector(f"{save(HEPDATA.replace('30,20,', '30,-,'))}:Observed")


@pytest.mark.parametrize(
    "keep", [lambda i, j: True, lambda i, j: i >= j, lambda i, j: i <= j and COV[i, j]]
)
@pytest.mark.parametrize(
    ("header", "key"),
    [
        ("", lambda i: i),
        ("row,column,value\n", lambda i: 10 * i + 1),
        ("first,second,covariance\n", "ABC".__getitem__),
        ("#: name: T\nx,x LOW,x HIGH,x,x LOW,x HIGH,Cov\n", lambda i: f"{i + 0.5},{i},{i + 1}"),
    ],
)
def test_a_covariance_with_one_entry_on_each_line(save, header, key, keep):
    lines = [f"{key(i)},{key(j)},{v}\n" for (i, j), v in np.ndenumerate(COV) if keep(i, j)]
    cov = io.read_covariance(save(header + "".join(lines)))
    np.testing.assert_array_equal(cov, COV)
    backwards = io.read_covariance(save(header + "".join(lines[::-1])), index=cov.index)
    np.testing.assert_array_equal(backwards, COV)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,1,2\n1,2,2\n2,2,9\n", [[1, 1, 2], [1, 2, 2], [2, 2, 9]]),
        ("i,j,v\n1,1,4\n2,2,5\n3,3,6\n", np.diag([4, 5, 6])),
        ("bin,1,2\n1,1,0.5\n2,0.5,2\n", [[1, 0.5], [0.5, 2]]),
        ("bin,1,2\n1,1,1\n2,1,2\n", [[1, 1], [1, 2]]),
        ("v,j,i\n4,1,1\n0.5,2,1\n5,2,2\n", [[4, 0.5], [0.5, 5]]),
        ("E,0.5,2\n0.5,4,1\n2,1,9\n", [[4, 1], [1, 9]]),
        ("row,column,value\n1,1,2\n2,2,5\n", np.diag([2, 5])),
        (",10,20\n10,4,1\n20,1,9\n", [[4, 1], [1, 9]]),
    ],
)
def test_three_columns_are_a_list_or_a_square(save, text, expected):
    np.testing.assert_array_equal(io.read_covariance(save(text)), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("i,j,v\n1,1,4\n1,2,1\n2,2,4\n1,2,3\n", r"line 3: \(1, 2\) is listed again"),
        ("i,j,v\n1,1,4\n1,3,1\n2,2,4\n", r"entry \(3, 3\) is missing"),
        ("i,j,v\n1,1,4\n1,2,0\n2,2,4\n2,3,1\n3,3,4\n", r"entry \(1, 3\) is missing"),
        ("i,j,Correlation\n1,1,1\n1,2,0.5\n2,2,1\n", "lists correlations"),
    ],
)
def test_a_faulty_list_is_refused(save, text, cause):
    with pytest.raises(ValueError, match=cause):
        io.read_covariance(save(text))


def test_an_empty_cell_among_dates_is_a_gap(tmp_path):
    days = pd.to_datetime(["2024-01-31", None, "2024-02-02"])
    pd.DataFrame({"day": days, "rate": [1, 2, 3]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert io.read_table(tmp_path / "a.xlsx")["day"].isna().tolist() == [False, True, False]


def test_an_empty_remark_in_an_archive_is_a_gap(tmp_path):
    np.savez(tmp_path / "a.npz", rate=[1, 2], remark=["checked", ""])
    assert io.read_vector(tmp_path / "a.npz").tolist() == [1, 2]
