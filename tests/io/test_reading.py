import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from optinfer import io

MATRIX = [[1234.5, -2], [0.25, 4], [5, 6]]


def read_matrix(source):
    return io.read_response(source, key=[]).to_numpy()


def read_vector(source):
    return io.read_vector(source, index=pd.RangeIndex(3))


@pytest.mark.parametrize(
    "text",
    [
        "1234.5,-2\n0.25,4\n5,6",
        "\ufeffa,b\r\n1234.5,-2\r\n\r\n0.25,4\r\n5,6\r\n,\r\n",
        "1234.5\t-2\r0.25\t4\r5\t6\r",
        "1234.5,\t-2\n0.25,\t4\n5,\t6\n",
        "  1.2345D+03   −2\n  .25   4\n  5   6\n",
        "sep=;\na;b\n1234,5;-2\n0,25;4\n5;6\n",
        "a;b\n1.234,5;-2\n0,25;4\n5;6\n",
        "a;b\n1\xa0234,5;-2\n0,25;4\n5;6\n",
        '"a","b"\n"1,234.5","-2"\n"0.25","4"\n"5","6"\n',
        '"a","b"\n1234.5,-2\n"",""\n0.25,4\n5,6\n',
        "Response of run 12\n\na, b\n1234.5, -2\n0.25, 4\n5, 6\n",
        "Response,\n,\n1234.5,-2\n0.25,4\n5,6\n",
        "Response of run 12\n1234.5 -2\n0.25 4\n5 6\n",
        "Author,Ann\nRun,12\n\na,b\n1234.5,-2\n0.25,4\n5,6\n",
        '# a "note\n1234.5,-2,\n0.25,4,\n5,6,\n',
        "bin,a,b\nlow,1234.5,-2\nmid,0.25,4\nhigh,5,6\n",
        "Bin,a,b\n1,1234.5,-2\n2,0.25,4\n3,5,6\n",
        "a,b,remarks\n1234.5,-2,checked\n0.25,4,\n5,6,see run 2\n",
        "low,1234.5,-2\nmid,0.25,4\nhigh,5,6\n",
        ",0,1\n0,1234.5,-2\n1,0.25,4\n2,5,6\n",
        '"a" "b"\n"1" 1234.5 -2\n"2" 0.25 4\n"3" 5 6\n',
        "```csv\n1234.5|-2\n0.25|4\n5|6\n```\n",
    ],
)
def test_ways_to_save_one_matrix(save, text):
    np.testing.assert_array_equal(read_matrix(save(text)), MATRIX)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows of data"),
        ("a,b\n", "no rows of data"),
        ("a,b\n1 kg,2 kg\n", r"no line has a plain number; line 2 is \['1 kg', '2 kg'\]"),
        ("a,b\nA,1\n\nB,oops\n", "line 4, column 'b': 'oops' is text"),
        ("a,b\nA,1\nB,2\n\nC,NA\nD,4\n", "line 5, column 'b': the value is missing"),
        ("a,b\n# note\nA,#DIV/0!\nB,2\nC,3\n", "line 3, column 'b': '#DIV/0!' is text"),
        ('"1",True\n"2",False\n', "line 1, column 2: 'True' is text"),
        ("a,b,c\n1|x,0,1\nB,4,4\n", r"with '\|' as the separator"),
        ("1,2\n3\n5,6\n", "line 2 has 1 values where other lines have 2"),
        ("n/a,2\n3,4\n", "line 1, column 1: the value is missing"),
        ("#DIV/0!,2\n3,4\n", "line 1, column 1: '#DIV/0!' is text"),
        ("about 1,2\n3,4\n", "line 1, column 1: 'about 1' is text"),
        ("a,1\nb,2\nc,oops\nd,4\n", "line 3, column 2: 'oops' is text"),
        ("a,b\n1,2 kg\n3,4 kg\n", "line 2, column 'b': '2 kg' is text"),
        ("a,b\n-,-\n3,4\n", "a line of units"),
        ("a,b\n1,inf\n", "line 2, column 'b': the value is infinite"),
        ("a,b\nkg,m\n1,2\n", "line 2, column 'a': 'kg' is text"),
        ("a,b\n1,2024-01-31\n", "column 'b': '2024-01-31' is a date"),
        ("a,b\n1,1_2\n", "'1_2' is text"),
        ("a;b\n1,234;2\n", "may mark decimals or thousands"),
        ("a;b\n8.200;2\n", "may mark decimals or thousands"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 values where other lines have 2"),
        (",2,7\n3,4,5\n", "line 1, column 1: the value is missing"),
        ("a,b\n1,2\x005\n", "line 2, column 'b'"),
        ('a,b\n1,"2\n3,4\n', "not delimited text"),
        ("1,5;2\n1.5;2\n", "decimal points and commas are mixed"),
        ("0,1,2\n5,6,7\n", "may be column numbers or data"),
        ("a,b,c\n1,2\n3,4\n", "header has 3 names for 2 columns"),
        ("a,b\n5,2,3\n3,4,5\n", "header has 2 names for 3 columns"),
    ],
)
def test_errors_name_file_and_cause(save, text, cause):
    with pytest.raises(ValueError, match=rf"data\.csv: .*{cause}"):
        read_matrix(save(text))


@pytest.mark.parametrize("separator", ", \t")
@pytest.mark.parametrize("end", ["", "# end"])
def test_long_files(save, separator, end):
    text = "Run 7\n\na,b\n" + "".join(f"{i}.5,1\n" for i in range(300)) + f"\n{end}\n"
    table = io.read_table(save(text.replace(",", separator)))
    assert list(table) == ["a", "b"]
    np.testing.assert_array_equal(table, np.c_[np.arange(300) + 0.5, np.ones(300)])
    for cell, cause in (("nan", "the value is missing"), ("1_2", "'1_2' is text")):
        with pytest.raises(ValueError, match=f"line 306, column 'b': {cause}"):
            read_matrix(save(f"{text}1,{cell}\n".replace(",", separator)))


@pytest.mark.parametrize("index", [range(300), [f"bin {i}, low" for i in range(300)]])
@pytest.mark.parametrize("name", [None, "bin"])
@pytest.mark.parametrize("width", [2, 70])
def test_long_files_with_row_names(tmp_path, index, name, width):
    values, path = np.random.default_rng(0).normal(size=(300, width)), tmp_path / "a.csv"
    pd.DataFrame(values, index).add_prefix("c").to_csv(path, index_label=name)
    table = io.read_response(path)
    assert (list(table.index), table.columns[0]) == (list(index), "c0")
    np.testing.assert_array_equal(table, values)


@pytest.mark.parametrize("label", ["a\tb", "<b>a &amp; b</b>", "a|b"])
@pytest.mark.parametrize("rows", ["{0},0,1\n", "{0},0,1\nB,4,4\n", "{0},0,1\n{0}2,4,4\nC,1,1\n"])
def test_a_label_may_hold_another_separator(save, label, rows):
    table = io.read_response(save("truth,soft,hard\n" + rows.format(label)))
    assert table.loc[label].to_dict() == {"soft": 0, "hard": 1}
    assert len(table) == rows.count("\n")


@pytest.mark.parametrize("header", ["lens,NA", "Author,Ann\n\nsite,missing", "Run,12\n\nK,Na"])
def test_a_column_may_be_named_like_a_gap(save, header):
    table = io.read_response(save(f"{header}\nA,1\nB,2\n"))
    assert table.to_dict() == {header.rpartition(",")[2]: {"A": 1, "B": 2}}


def test_a_number_far_down_a_column_of_text(save):
    with pytest.raises(ValueError, match="line 2, column 'a': 'low' is text"):
        read_matrix(save("a,b\n" + "low,1\n" * 500 + "3,1\n"))


def test_names_are_kept_in_one_spelling(save):
    table = io.read_response(save('bin,"mass\nin kg"\nMue\u0308,－１．５\n'))
    assert table.to_dict() == {"mass in kg": {"Muë": -1.5}}


def test_the_decimal_mark_settles_only_what_a_file_leaves_open(save):
    path = save("a;b\n8.200;1,500\n")
    assert io.read_table(path, decimal=",").to_numpy().tolist() == [[8200, 1.5]]
    assert io.read_table(path, decimal=".").to_numpy().tolist() == [[8.2, 1500]]
    assert io.read_vector(save("8.200,0.5"), decimal=",").tolist() == [8.2, 0.5]
    late = save("a\tb\n" + "8.200\t1\n" * 100 + "1\t0,5\n")
    assert io.read_table(late)["a"][0] == 8200


def test_other_encodings_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text("1,2", encoding="utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        read_matrix(tmp_path / "a.csv")


def test_table_with_text_dates_and_gaps(save):
    path = save("Day,Site,Mass ,T\n2024-01-31,A,1.5,\n2024-02-01,B,2,7\n")
    table = io.read_table(path)
    assert list(table) == ["Day", "Site", "Mass", "T"] and table["Site"].tolist() == ["A", "B"]
    np.testing.assert_array_equal(table[["Mass", "T"]], [[1.5, np.nan], [2, 7]])
    assert io.read_vector(f"{path}:mass").tolist() == [1.5, 2]
    with pytest.raises(ValueError, match="line 2, column 'T': the value is missing"):
        io.read_vector(f"{path}:T")
    with pytest.raises(ValueError, match="no column is named 'z'; the columns are Day, Site"):
        io.read_vector(f"{path}:z")


def test_vectors(save, tmp_path):
    pd.Series([1.5, 2, 3], name="counts").to_csv(tmp_path / "series.csv")
    np.savetxt(tmp_path / "numpy.txt", [[0, 1.5], [1, 2], [2, 3]], header="energy counts")
    for source in (
        save("1.5,2,3", "row.csv"),
        save("counts\n1.5\n2\n3\n", "column.csv"),
        save("Counts of run 7\n\n1.5\n2\n3\n", "title.csv"),
        tmp_path / "series.csv",
        f"{tmp_path / 'numpy.txt'}:counts",
    ):
        np.testing.assert_array_equal(read_vector(source), [1.5, 2, 3])
    with pytest.raises(ValueError, match=r"shape \(3, 2\) \(FILE:NAME picks a column"):
        read_vector(tmp_path / "numpy.txt")


def test_numpy_files(tmp_path):
    np.save(tmp_path / "a.npy", np.float32(MATRIX))
    np.savez(tmp_path / "one.npz", K=MATRIX)
    np.savez(tmp_path / "two.npz", K=MATRIX, y=[1, 2, 3])
    np.savez(tmp_path / "columns.npz", a=np.array(MATRIX)[:, 0], b=[-2, 4, 6])
    scipy.sparse.save_npz(tmp_path / "sparse.npz", scipy.sparse.csr_array(MATRIX))
    for name in ("a.npy", "one.npz", "two.npz:K", "columns.npz", "sparse.npz"):
        np.testing.assert_array_equal(read_matrix(tmp_path / name), MATRIX)
    assert list(io.read_table(tmp_path / "columns.npz")) == ["a", "b"]
    np.savez(tmp_path / "empty.npz")
    np.save(tmp_path / "objects.npy", np.array([{}]))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "two.npz").read_bytes()[:99])
    for name, cause in (
        ("two.npz", r"pick one of its arrays as FILE:NAME \(K, y\)"),
        ("two.npz:z", "no array is named 'z'; it has K, y"),
        ("empty.npz", "it is empty"),
        ("objects.npy", "pickled"),
        ("cut.npz", "damaged"),
    ):
        with pytest.raises(ValueError, match=cause):
            read_matrix(tmp_path / name)


@pytest.mark.parametrize("name", ["K.npy", "K.npz", "K.xlsx"])
def test_a_damaged_file_is_named_or_read_rightly(tmp_path, name):
    path = tmp_path / name
    np.save(tmp_path / "K.npy", MATRIX)
    np.savez(tmp_path / "K.npz", K=MATRIX)
    pd.DataFrame(MATRIX, columns=["a", "b"]).to_excel(tmp_path / "K.xlsx", index=False)
    whole = path.read_bytes()
    # An .npy file has no checksum: only its header can be checked.
    for i in range(0, 128 if name == "K.npy" else len(whole), 1 + len(whole) // 100):
        for content in (whole[:i], whole[:i] + bytes([whole[i] ^ 0x41]) + whole[i + 1 :]):
            path.write_bytes(content)
            try:
                np.testing.assert_array_equal(read_matrix(path), MATRIX)
            except ValueError as error:
                assert name in str(error) and "\n" not in str(error)


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.floats(-1e30, 1e30)),
    st.sampled_from(",;\t |"),
    st.booleans(),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, values, separator, header):
    path = tmp_path_factory.mktemp("files") / "a.csv"
    frame = pd.DataFrame(values).add_prefix("c")
    frame.to_csv(path, sep=separator, header=header, index=False)
    np.testing.assert_array_equal(io.read_table(path, decimal="."), values)


def test_a_line_of_dashes_does_not_replace_the_names(tmp_path):
    (path := tmp_path / "K.csv").write_text("bin,soft,hard\n,-,-\nb1,0.6,0.1\nb2,0.2,0.7\n")
    with pytest.raises(ValueError, match="line 2"):
        io.read_response(path)
