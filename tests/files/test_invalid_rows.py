"""Below the header, a line that could be a draw or crash output gives NaN or an error."""

import numpy as np
import pytest

import pytest_mcmccheck as mc

VALUES = np.random.default_rng(0).standard_normal((20, 3))
NAMES = ["mu", "tau", "nu"]
DELIMITERS = [",", ";", "\t", " ", "|"]


def format_lines(delimiter=",", values=VALUES):
    return [delimiter.join(map(str, row)) for row in (NAMES[: values.shape[1]], *values.tolist())]


def count_nan_values(read_text, text):
    """Return the number of NaN values, or None if the file is refused by name."""
    try:
        draws = read_text(text)
    except mc.InputError as error:
        if "chain.csv" not in str(error):
            raise
        return None
    return sum(np.isnan(values).sum() for values in draws.variables.values())


@pytest.mark.parametrize("delimiter", DELIMITERS)
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("rows", [np.s_[:2], np.s_[7:8], np.s_[5:], np.s_[-1:]])
def test_pandas_nan_rows_are_not_skipped(read_text, delimiter, index, header, width, rows):
    frame = pytest.importorskip("pandas").DataFrame(VALUES[:, :width], columns=NAMES[:width])
    frame.iloc[rows] = np.nan
    text = frame.to_csv(sep=delimiter, index=index, header=header)
    assert count_nan_values(read_text, text) in (None, frame.isna().to_numpy().sum())


@pytest.mark.parametrize("delimiter", DELIMITERS)
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize("column", [0, -1])
def test_pandas_nan_columns_are_not_skipped(read_text, delimiter, index, width, column):
    frame = pytest.importorskip("pandas").DataFrame(VALUES[:, :width], columns=NAMES[:width])
    frame.iloc[:, column] = np.nan
    expected = None if delimiter == " " else len(frame)
    assert count_nan_values(read_text, frame.to_csv(sep=delimiter, index=index)) == expected


@pytest.mark.parametrize(
    ("text", "line_number"),
    [
        ("a,b\n0.5,1\n,\n0.7,2\n", 3),
        ("a\tb\n0.5\t1\n\t\n", 3),
        ('a\n0.5\n""\n', 3),
        ("a\n0.5\n\n0.7\n", 3),
        ("iter,a\n1,0.5\n2,0.6\n,\n4,0.7\n", 4),
        ("iter,a\n1.0,0.5\n2.0,0.6\n,\n", 4),
    ],
)
def test_an_ambiguous_empty_row_is_rejected(read_text, text, line_number):
    with pytest.raises(mc.InputError, match=f"line {line_number}: an empty row.*na_rep"):
        read_text(text)


@pytest.mark.parametrize("delimiter", DELIMITERS)
@pytest.mark.parametrize("cell", ["******", "#VALUE!", "NaNQ"])
@pytest.mark.parametrize(
    "cells", [np.s_[:3], np.s_[4:], np.s_[:, 0], np.s_[:, -1], np.s_[0, 0], np.s_[9, 1]]
)
def test_overflow_is_nan(read_text, delimiter, cell, cells):
    values, expected = VALUES.astype(object), VALUES.copy()
    values[cells], expected[cells] = cell, np.nan
    draws = read_text("\n".join(format_lines(delimiter, values)))
    np.testing.assert_array_equal(draws.series(range(3))[:, 0].T, expected)


@pytest.mark.parametrize("cell", ["ERROR", "overflow", "?", "#####", "NaN32", "1.#R"])
@pytest.mark.parametrize("column", [0, 2])
def test_a_column_of_error_markers_is_not_a_label(read_text, cell, column):
    values = VALUES.astype(object)
    values[:, column] = cell
    with pytest.raises(mc.InputError, match=r"chain\.csv, line \d"):
        read_text("\n".join(format_lines(values=values)))


@pytest.mark.parametrize("cells", [["******"] * 20, ["******", *map(str, VALUES[1:, 0])]])
def test_overflow_in_a_data_frame_is_not_a_label(cells):
    frame = pytest.importorskip("pandas").DataFrame({"mu": cells, "tau": VALUES[:, 1]})
    with pytest.raises(mc.InputError, match="column 'mu'"):
        mc.as_draws(frame)


@pytest.mark.parametrize("delimiter", DELIMITERS)
@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("index", [1, 9, 21])
@pytest.mark.parametrize(
    "message", ["Killed", "Segmentation fault", "Segmentation fault: 11", "**********", "\0" * 64]
)
def test_crash_output_is_not_skipped(read_text, delimiter, width, index, message):
    lines = format_lines(delimiter, VALUES[:, :width])
    lines.insert(index, message)
    if width == 1 and index > 1 and message.startswith("*"):
        assert np.isnan(read_text("\n".join(lines))["mu"][0, index - 1])
        return
    with pytest.raises(mc.InputError, match=r"chain\.csv[,:] lines? \d"):
        read_text("\n".join(lines))


@pytest.mark.parametrize(
    "text",
    [
        "log prob mu\n-1.5 0.5\n-1.6 0.6\n",
        "log prob mu\n# seed 1\n-1.5 0.5\n-1.6 0.6\n",
        "mu;sigma;tau\n0.5,1.5\n0.6,1.6\n",
        "mu sigma\n0.5,1.5\n0.6,1.6\n",
        "0.4,oops\nrestarting\n0.5,1.5\n0.6,1.6\n",
        "0,1\n0.5,1.5\n0.6,1.6\n",
        "0.5\t1.5\t\n0.6\t1.6\t\n",
    ],
)
def test_an_ambiguous_first_line_is_rejected(read_text, text):
    with pytest.raises(mc.InputError, match=r"chain\.csv, line 1: .*name"):
        read_text(text)


def test_a_first_draw_that_resembles_column_numbers_is_kept(read_text):
    assert read_text("0.0,1.0\n0.5,1.5\n")["x"].tolist() == [[[0, 1], [0.5, 1.5]]]
    assert read_text("0,1\n" + "".join(f"{index},0.5\n" for index in range(1, 12))).n_draws == 12


def test_r_row_names_do_not_shift_a_nan_column(read_text):
    assert np.isnan(read_text('"mu","tau"\n"1",0.5,\n"2",0.6,\n')["tau"]).all()
