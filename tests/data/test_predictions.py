import csv
import io

import numpy as np
import pytest

from voptim.data import DataError, write_predictions


def written(columns):
    write_predictions(stream := io.StringIO(), columns)
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\t=1", "＝1"])
def test_formulas_are_made_text(text):
    (header,), (cell,) = written({text: [text]})
    assert header == cell and cell.startswith("'") and cell.replace("'", "") == text


def test_a_formula_cannot_hide_behind_another_separator():
    assert written({"p": ["a;=1", "a\r=1"]})[1:] == [["a;'=1"], ["a\r'=1"]]


def test_numbers_and_words_are_unchanged():
    columns = {"prediction": ["-1", 'a,"b"', "-2.5e3"], "p": np.float32([-0.1, 2, 1e-8])}
    assert written(columns) == [
        ["prediction", "p"],
        ["-1", "-0.1"],
        ['a,"b"', "2.0"],
        ["-2.5e3", "1e-08"],
    ]


def test_unequal_columns():
    with pytest.raises(DataError, match="same length"):
        written({"a": [1, 2], "b": [1]})
