import datetime as dt
import gzip
import re
import types
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voptim.data import DataError, Preprocessing, files, limits, load
from voptim.data.tables import delimited, workbook

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "body_mass": RNG.normal(0, 3000, 30).round(2),
        "city": ["Zürich", "Oslo", "New York"] * 10,
        "born": [dt.date(2024, 1, day) for day in range(1, 31)],
        "species": ["cat", "dog"] * 15,
    }
)
EXPECTED = np.column_stack(
    [
        FRAME.body_mass,
        pd.get_dummies(FRAME.city),
        np.array(FRAME.born, "datetime64[D]").astype(int),
    ]
).astype(float)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CLEAN.splitlines(keepends=True)
RAW = {"scale": False, "test_fraction": 0, "dtype": np.float64}


def with_line(number, line):
    return "".join([HEADER, *LINES[: number - 2], line + "\n", *LINES[number - 2 :]])


def with_masses(spell, **options):
    return FRAME.assign(body_mass=FRAME.body_mass.map(spell)).to_csv(index=False, **options)


def with_dates(format):
    return FRAME.assign(born=[day.strftime(format) for day in FRAME.born]).to_csv(index=False)


def assert_is_the_clean_table(path, **options):
    data = load(path, target="Species", **RAW, **options)
    np.testing.assert_allclose(data.x_train, EXPECTED, rtol=1e-14)
    assert data.class_names == ("cat", "dog") and data.y_train.tolist() == [0, 1] * 15
    return data


@pytest.fixture(params=["within the sample", "past the sample"])
def any_route(request, monkeypatch):
    if request.param == "past the sample":
        monkeypatch.setattr(delimited, "SAMPLE_ROWS", 8)


AS_PEOPLE_SAVE = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": with_masses("{:,}".format),
    "German thousands": with_masses(lambda x: f"{x:,}".translate({44: 46, 46: 44}), sep=";"),
    "typographic minus": with_masses(lambda x: str(x).replace("-", "−")),
    "padded": CLEAN.replace(",", " , "),
    "quoted and spaced": FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
    "header in words": "Body Mass ,CITY, Born,SPECIES\n" + "".join(LINES),
    "header in single quotes": "'body_mass','city','born','species'\n" + "".join(LINES),
    "title": "Survey,,,\n,,,\n" + CLEAN,
    "details above": "Source:,Ann\n\n# A comment\n" + CLEAN,
    "blank rows": with_line(12, "\n  \n,,,") + ",,,\n\n",
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "row labels": FRAME.to_csv(),
    "other spellings": HEADER + "".join(LINES[:-1]) + LINES[-1].upper().replace(" ", "\u00a0"),
    "aligned with spaces": FRAME.assign(city='"' + FRAME.city + '"').to_string(index=False),
    "single spaces": FRAME.to_csv(index=False, sep=" "),
    "separator ends some lines": HEADER + "".join(LINES).replace("cat\n", "cat,\n"),
    "dates with slashes": with_dates("%Y/%m/%d"),
    "dates with names": with_dates("%d %b %Y"),
    "dates with long names": with_dates("%B %d, %Y"),
    "day first": with_dates("%d.%m.%Y"),
    "month first": with_dates("%m/%d/%Y %H:%M"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "clean.csv"
    path.write_bytes(CLEAN.encode())
    return load(path, **RAW).preprocessing


@pytest.mark.parametrize("variant", AS_PEOPLE_SAVE)
def test_a_file_as_people_save_it(write, variant, any_route, fitted):
    path = write(AS_PEOPLE_SAVE[variant])
    assert_is_the_clean_table(path)
    np.testing.assert_allclose(fitted.read(path, report=print), EXPECTED, rtol=1e-14)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_what_windows_writes(write, encoding):
    data = assert_is_the_clean_table(write(CLEAN, "TABLE.CSV", encoding))
    assert "Zürich" in data.preprocessing.features[1].categories


@pytest.mark.parametrize("name", ["pets.data", "pets", "pets.csv.gz", "pets.bz2", "pets.CSV.ZST"])
def test_a_text_table_by_any_name(tmp_path, name, any_route):
    packing = {".gz": "gzip", "bz2": "bz2", "ZST": "zstd"}.get(name[-3:])
    with pyarrow.output_stream(tmp_path / name, packing) as file:
        file.write(CLEAN.encode())
    assert_is_the_clean_table(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_byte_order_mark_is_no_part_of_the_first_cell(write, encoding, any_route):
    path = write("\ufefflabel,a\nx,1\ny,2\n", encoding=encoding)
    assert load(path, encoding=encoding, **RAW).class_names == ("x", "y")
    path = write("\ufeff1,x\n2,y\n", encoding=encoding)
    assert load(path, encoding=encoding, header=False, **RAW).x_train.tolist() == [[1], [2]]


@pytest.mark.parametrize("separator", [",", "\t", ", "])
def test_spaces_inside_cells_separate_nothing(write, separator):
    rows = ["home town|kind of pet", *["New York|big old cat", "San Jose|big old dog"] * 3]
    data = load(write("\n".join(rows).replace("|", separator)), **RAW)
    assert data.class_names == ("big old cat", "big old dog") and data.x_train.shape == (6, 2)
    assert data.preprocessing.read(write("home town\nSan Jose\n")).tolist() == [[0, 1]]


def test_numbers_aligned_with_spaces_then_a_tab(write):
    path = write("u   v   maker\n" + '6.5   2\t"red co"\n3.4   7\t"blue co"\n' * 3)
    data = load(path, **RAW)
    assert data.x_train[:2].tolist() == [[6.5, 2], [3.4, 7]] and "red co" in data.class_names


def test_a_later_number_is_not_read_by_a_guessed_mark(write, any_route):
    text = "a;y\n" + "5;x\n6;y\n" * 10 + "1.234;x\n"
    with pytest.raises(DataError, match=r"line 22.*two ways"):
        load(write(text))
    assert load(write(text + "2,5;y\n"), **RAW).x_train[-2:, 0].tolist() == [1234, 2.5]


def test_another_encoding_far_down_is_named(write, monkeypatch, any_route):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 30)
    path = write("a,b\n" + "1,x\n2,y\n" * 20 + "3,é\n", encoding="cp1252")
    with pytest.raises(DataError, match=r"is not all utf-8.*`encoding`"):
        load(path)
    assert load(path, encoding="cp1252").class_names == ("x", "y", "é")


def test_parquet(tmp_path):
    typed = FRAME.astype({"city": "category", "born": "datetime64[s]", "body_mass": "Float64"})
    typed.set_axis([f"r{i}" for i in range(30)]).to_parquet(tmp_path / "table.parquet")
    assert_is_the_clean_table(tmp_path / "table.parquet")
    FRAME.assign(tags=[[1, 2]] * 30).to_parquet(tmp_path / "nested.parquet")
    with pytest.raises(DataError, match="'tags' holds lists"):
        load(tmp_path / "nested.parquet")
    assert_is_the_clean_table(tmp_path / "nested.parquet", ignore=["tags"])


def test_a_named_index_is_not_the_last_column(tmp_path):
    FRAME.set_index("body_mass").to_parquet(tmp_path / "table.parquet")
    data = load(tmp_path / "table.parquet", **RAW)
    assert data.class_names == ("cat", "dog")
    np.testing.assert_allclose(data.x_train, EXPECTED)


def test_parquet_with_damaged_text(tmp_path):
    path = tmp_path / "table.parquet"
    FRAME.to_parquet(path, compression=None)
    path.write_bytes(path.read_bytes().replace(b"Oslo", b"Os\xffo"))
    with pytest.raises(DataError, match="cannot be read as Parquet"):
        load(path)


def test_workbook(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"a": [1, "oops", 3], "b": [0, 1, 0]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Survey"
        book.sheets["Data"]["B5"] = str(FRAME.body_mass[0])
    assert "only 'Data'" in assert_is_the_clean_table(path).notes[0]
    with pytest.raises(DataError, match="row 3, column 'a': 'oops' is not a number"):
        load(path, sheet="notes")
    with pytest.raises(DataError, match="no sheet 'Other'"):
        load(path, sheet="Other")


def test_a_stray_cell_in_a_workbook(tmp_path):
    for corner in ("Z500", "ZZ20000"):
        with pd.ExcelWriter(tmp_path / f"{corner}.xlsx") as book:
            FRAME.to_excel(book, index=False)
            book.sheets["Sheet1"][corner] = " "
            book.sheets["Sheet1"]["XFD900000"].number_format = "0.0"
    assert_is_the_clean_table(tmp_path / "Z500.xlsx")
    with pytest.raises(DataError, match="column ZZ and row 20,000"):
        load(tmp_path / "ZZ20000.xlsx")


def test_a_workbooks_true_numbers_ignore_the_mark_of_its_text(tmp_path):
    pd.DataFrame({"a": [1.234, "12,5"], "y": ["x", "y"]}).to_excel(tmp_path / "book.xlsx")
    assert load(tmp_path / "book.xlsx", **RAW).x_train.tolist() == [[1.234], [12.5]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("about 5,Oslo,2024-01-01,cat", "line 20, column 'body_mass': 'about 5' is not a number"),
        ("inf,Oslo,2024-01-01,cat", "line 20, column 'body_mass': the number is infinite"),
        ('"1,5",Oslo,2024-01-01,cat', "line 20, column 'body_mass': '1,5' .*`decimal`"),
        ("5,Oslo,01/02/2024,cat", "line 20, column 'born': '01/02/2024' is not a date"),
        ("10²,Oslo,2024-01-01,cat", "line 20, column 'body_mass': '10²' is not a number"),
        ('5,"Oslo,2024-01-01,cat\n6,"Oslo,2024-01-01,cat', "line 20: a quote"),
        ("5,2024-01-01,cat", "line 20 has 3 cells, not 4"),
        ("5,Oslo,NO,2024-01-01,cat", "line 20, (column 5|saw 5)"),
        ('5,Oslo,2024-01-01,"cat', "line 20: a quote is never closed|string starting at row 19"),
        ('5,"Os\nlo",2024-01-01,cat\nx,Oslo,2024-01-01,cat', "line 22, column 'body_mass'"),
        (HEADER.strip(), "line 20, column 'body_mass'"),
    ],
)
def test_a_bad_line_is_named(write, line, message, any_route):
    with pytest.raises(DataError, match=message):
        load(write(with_line(20, line)))


@pytest.mark.parametrize(
    ("text", "message", "answer", "first"),
    [
        ("a;b\n1.234;x\n2.500;y\n", "line 2, column 'a'.*two ways", {"decimal": ","}, 1234),
        ("a;b\n1,234;x\n2,500;y\n", "line 2, column 'a'.*two ways", {"decimal": ","}, 1.234),
        ('a,b\n"1,234",x\n"2,500",y\n', "line 2, column 'a'.*`decimal`", {"decimal": "."}, 1234),
        ("5.1,x\n4.9,y\n", "line 1.*header=False", {"header": False}, 5.1),
        ("red,x\nblue,y\nred,y\nblue,x\n", "line 1.*header=False", {"header": False}, 0),
        ("2019,b\n7,x\n8,y\n", "line 1.*header=True", {"header": True}, 7),
        ("m, kg;n, g\n1,5;2,5\n2,5;3,5\n", "`separator`", {"separator": ";"}, 1.5),
        ("a:b\n1:x\n2:y\n", "`separator`", {"separator": ":"}, 1),
    ],
)
def test_an_ambiguous_file_asks(write, text, message, answer, first):
    with pytest.raises(DataError, match=message):
        load(write(text))
    assert load(write(text), **answer, **RAW).x_train[0, 0] == pytest.approx(first)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n \n", {}, "is empty"),
        (HEADER, {}, "no rows of data"),
        (CLEAN, {"target": "kind"}, "no column 'kind'.*'species'"),
        (CLEAN, {"ignore": ["town"]}, "no column 'town'"),
        (CLEAN, {"target": "city", "ignore": ["City"]}, "cannot be ignored"),
        (CLEAN, {"target": "born"}, "holds dates"),
        (CLEAN, {"task": "regression"}, "needs numbers"),
        (CLEAN, {"sheet": "Data"}, "`sheet` does not apply"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
        (CLEAN.replace("born", "City "), {}, "columns 2 and 3 are named"),
        (CLEAN.replace("born", ""), {}, "line 2, column 3.*no column name"),
        (with_masses("{} kg".format), {}, "line 2, column 'body_mass'.*looks like an amount"),
        ("a,y\n01/02/2024,x\n03/02/2024,y\n", {}, "line 2, column 'a'.*day or the month first"),
        ("shop,n,sales\na,1,2.5\nb,2,3.5\nTotal,,3\n", {}, "line 4: remove the 'Total' row"),
        (CLEAN, {"keep": ["town"]}, "no column 'town'"),
        ("shop,n,sales\na,1,2.5\nb,2,3.5\nTotal,3,6\n", {}, "line 4: remove the 'Total' row"),
    ],
)
def test_refusals(write, text, options, message):
    with pytest.raises(DataError, match=message):
        load(write(text), **options)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.npz", "a.json"])
def test_a_file_of_another_kind(write, name):
    with pytest.raises(DataError, match=name):
        load(write(CLEAN, name))


def test_every_choice_is_told(write, any_route):
    rows = [f"{i},person {chr(65 + i)}x,{i % 4},NA,,{'ab'[i % 2]}" for i in range(20)]
    rows += ["20,Ann,,no,,a", "21,Bob,#N/A,,,B", "22,Cy,1,no,,", "23,Di,2,NA,,bb"]
    data = load(write("\n".join(["id,name,n,country,spare,label", *rows])), **RAW)
    for expected in [
        "The target is 'label', by its name",
        "case and spacing are ignored: 'B = b'",
        "Left out 1 row with no 'label' (first: line 24)",
        "Only one row has the class 'bb' (first: line 25)",
        "'id' is left out: it only counts the rows",
        "'name' is left out",
        "'spare' is left out",
        "'country' is one-hot: 'NA', 'no'",
        "'n' has 2 empty cells (first: line 22), filled with the training mean",
        "'country' has 1 empty cell (first: line 23), given no category",
    ]:
        assert expected in " ".join(data.notes)
    np.testing.assert_allclose(data.x_train[20:22], [[32 / 21, 0, 1], [32 / 21, 0, 0]])


SHUFFLED = RNG.permutation(900_000)[:150] + 100_000
IDS = {
    "id": SHUFFLED,
    "PassengerId": SHUFFLED,
    "order_id": SHUFFLED,
    "n": range(1, 151),
    "member": [f"{n % 9999}-{chr(65 + n % 26)}{chr(65 + n % 23)}X" for n in SHUFFLED],
    "voucher": [f"QX {n}" if n % 4 == 0 else n for n in SHUFFLED],
    "ticket": [f"PC {n}" if n % 4 == 0 else n for n in [*SHUFFLED[:115], *SHUFFLED[:35]]],
    "phone": [f"555-{n // 1000}-{n % 9999}" for n in SHUFFLED],
}


def with_column(name, cells):
    frame = pd.DataFrame({name: cells, "u": np.arange(150) % 7, "label": ["a", "b"] * 75})
    return frame.to_csv(index=False)


@pytest.mark.parametrize("name", IDS)
def test_an_id_is_left_out_unless_kept(write, name):
    path = write(with_column(name, IDS[name]))
    data = load(path, **RAW)
    assert data.x_train.shape == (150, 1) and f"{name!r} is left out" in " ".join(data.notes)
    assert load(path, keep=name.upper(), **RAW).x_train.shape[1] > 1


@pytest.mark.parametrize(
    ("name", "cells"),
    [("price", SHUFFLED), ("paid", SHUFFLED), ("COVID", SHUFFLED), ("shop_id", SHUFFLED % 5)],
)
def test_whole_numbers_are_data(write, name, cells):
    path = write(with_column(name, cells))
    assert load(path, **RAW).x_train[:, 0].tolist() == cells.tolist()
    if name != "shop_id":
        assert load(path, target=name, **RAW).y_train[:, 0].tolist() == cells.tolist()


def test_a_lone_feature_may_count_the_rows(write):
    path = write("x,cost\n" + "".join(f"{x},{x / 3}\n" for x in range(20)))
    assert load(path, **RAW).x_train[:, 0].tolist() == list(range(20))


def test_a_few_numbers_and_a_common_word_are_categories(write):
    data = load(write(with_column("children", ["0", "1", "3+"] * 50)), **RAW)
    assert data.preprocessing.features[0].categories == ("0", "1", "3+")


@pytest.mark.parametrize("word", ["sum", "Total"])
def test_a_last_category_may_be_called_a_total(write, word):
    assert len(load(write(f"op,n,y\nmin,1,2.5\nmax,2,3.5\n{word},7,1\n"), **RAW).x_train) == 3


def test_a_header_may_share_one_word_with_its_column(write):
    data = load(write("age,smoker\n30,smoker\n40,never\n"), **RAW)
    assert data.x_train.tolist() == [[30], [40]]


def test_a_misspelt_test_class_is_shown_beside_the_right_one(write):
    with pytest.raises(DataError, match=r"Is 'dog\.' meant to be 'dog'\?"):
        load(write(CLEAN), test_file=write(CLEAN.replace("dog", "dog."), "test.csv"))


def test_padded_quotes_far_down_are_no_part_of_a_cell(write, monkeypatch):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 30)
    data = load(write("a,y\n" + "1,x\n2,y\n" * 20 + '3, "x"\n'), **RAW)
    assert data.class_names == ("x", "y") and data.y_train[-1] == 0


def test_a_full_stop_makes_no_new_class(write):
    path = write(with_line(20, "5,Oslo,2024-01-01,cat."))
    with pytest.raises(DataError, match=r"'cat\.' \(first: line 20\) differs from 'cat'"):
        load(path)
    assert load(path, categorical="species").class_names == ("cat", "cat.", "dog")


def test_a_word_far_down_a_long_column_of_numbers_is_named(write, recwarn):
    with pytest.raises(DataError, match="line 300002, column 'a': 'five' is not a number"):
        load(write("a,y\n" + "1,x\n2,y\n" * 150_000 + "five,x\n"))
    assert not recwarn


def test_a_first_cell_may_be_empty_after_a_lone_carriage_return(write):
    assert load(write("a,b,y\r,2,x\r3,4,y\r"), **RAW).x_train.tolist() == [[3, 2], [3, 4]]


def test_categories_as_written(write):
    path = write("zip,y\n" + "01,a\n1,A\n3+,a\n" * 5)
    data = load(path, categorical=["zip", "y"], **RAW)
    assert data.class_names == ("A", "a") and np.array_equal(data.x_train[:3], np.eye(3))


def test_an_address_does_not_change_the_decimal_mark(write):
    path = write("a,host,y\n1.250,10.100.100.200,x\n2.500,10.100.100.201,y\n")
    assert load(path, ignore=["host"], **RAW).x_train.tolist() == [[1.25], [2.5]]


def test_labels_keep_their_zeros_and_digits(write):
    for labels in [("007", "7"), ("90071992547409921", "90071992547409922")]:
        assert load(write("a,y\n" + "1,{}\n2,{}\n".format(*labels) * 5)).class_names == labels


def test_one_hot_features_are_not_scaled_and_know_only_training_rows(write):
    test = write("species,born,city,body_mass\nDOG,2024-01-01,Rome,1\n", "test.csv")
    data = load(write(CLEAN), test_file=test)
    assert np.array_equal(data.x_train[:, 1:4], EXPECTED[:, 1:4])
    assert data.y_test.tolist() == [1] and not data.x_test[0, 1:4].any()
    assert re.search("Test data:.*'Rome' \\(first: line 2\\)", data.notes[-1])
    with pytest.raises(DataError, match=r"lacks: 'fox' \(first: line 3\)"):
        load(write(CLEAN), test_file=write(with_line(3, "1,Oslo,2024-01-01,fox"), "test.csv"))


def test_predicting_matches_names_and_keeps_every_row(write):
    fitted = load(write(CLEAN), **RAW).preprocessing
    path = write("Born,id,CITY,Body Mass\n1970-01-03,a,oslo,2\n\n,b,,\n", "new.csv")
    with pytest.warns(UserWarning, match="1 empty cell.*line 4"):
        x = fitted.read(path)
    np.testing.assert_allclose(x, [[2, 0, 1, 0, 2], EXPECTED.mean(axis=0) * [1, 0, 0, 0, 1]])
    with pytest.raises(DataError, match="no column 'city', 'born'"):
        fitted.read(write("body_mass\n1\n"))


def test_predicting_without_a_header(write):
    fitted = load(write("Sizes\n1,2,x\n3,4,y\n"), header=False, **RAW).preprocessing
    assert fitted.read(write("5,6\n")).tolist() == [[5, 6]]


def test_a_row_of_gaps_is_predicted_and_a_blank_one_is_not(write, any_route):
    fitted = load(write("a,b,y\n1,2,x\n3,4,y\n"), **RAW).preprocessing
    x = fitted.read(write("a,b\n5,6\n,\nNA,NA\n\n7,8\n"), report=print)
    assert x.tolist() == [[5, 6], [2, 3], [7, 8]]


@pytest.mark.parametrize(
    ("trained", "options", "new", "expected"),
    [
        ("x,1,2\ny,3,4\n", {"header": False, "target": "column1"}, "5,6\n", [5, 6]),
        ("x,1,2\ny,3,4\n", {"header": False, "target": "column1"}, "x,5,6\n", [5, 6]),
        ("p,1,2,x\nq,3,4,y\n", {"header": False, "ignore": "column1"}, "5,6\n", [5, 6]),
        ("p,1,2,x\nq,3,4,y\n", {"header": False, "ignore": "column1"}, "r,5,6\n", [5, 6]),
        ("a:b:y\n1:2:x\n3:4:y\n", {"separator": ":"}, "a:b\n5:6\n", [5, 6]),
        ("a:b:y\n1:2:x\n3:4:y\n", {"separator": ":"}, "a,b\n5,6\n", [5, 6]),
        ("a;b;y\n1,5;2;x\n3;4;y\n", {}, "a;b\n1.234;6\n", [1234, 6]),
        ("a;b;y\n1,5;2;x\n3;4;y\n", {}, "a,b\n1.234,6\n", [1.234, 6]),
        ("a,y\n13/01/1970,x\n14/01/1970,y\n", {}, "a,b\n02/01/1970,0\n", [1]),
        ("a,y\n01/13/1970,x\n01/14/1970,y\n", {}, "a,b\n02/01/1970,0\n", [31]),
        ("город,y\nОмск,x\nТула,y\n", {"encoding": "cp1251"}, "город\nТула\n", [0, 1]),
    ],
)
def test_a_model_remembers_how_its_file_was_read(write, trained, options, new, expected):
    encoding = options.get("encoding", "utf-8")
    state = load(write(trained, encoding=encoding), **options, **RAW).preprocessing.state_dict()
    fitted = Preprocessing.from_state_dict(state)
    for saved_as in (encoding, "utf-8"):
        assert fitted.read(write(new, encoding=saved_as), report=print).tolist() == [expected]


@pytest.mark.parametrize("spell", [str, "row{}".format])
def test_an_id_target_is_refused_before_the_end_is_read(write, spell):
    path = write("a,id\n" + "".join(f"1,{spell(i)}\n" for i in range(99_999)) + "1,2,3\n")
    with pytest.raises(DataError, match="like an ID"):
        load(path)


def test_limits(write, tmp_path, monkeypatch):
    with pytest.raises(DataError, match="1,500 different texts and the limit is 1,000"):
        load(write("a,y\n" + "".join(f"item {i % 1500},{i % 2}\n" for i in range(4500))), **RAW)
    with pytest.raises(DataError, match="limit is 10,000"):
        load(write("a,y\n" + "".join(f"1,item {i % 10_001}\n" for i in range(30_003))))
    FRAME.to_excel(tmp_path / "book.xlsx")
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(DataError, match="Save it as CSV"):
        load(tmp_path / "book.xlsx")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=100))
    with pytest.raises(DataError, match="GB of memory"):
        load(write(CLEAN))
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    with pytest.raises(DataError, match="the limit is"):
        load(write(CLEAN))


def test_the_size_limit_counts_a_compressed_files_content(tmp_path, monkeypatch):
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(b"a,y\n" + b"1,x\n2,y\n" * 10_000))
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(DataError, match="the limit is"):
        load(tmp_path / "table.csv.gz")


@pytest.mark.parametrize(
    ("group", "folder", "limit", "statistic"),
    [
        ("0::/", "", "memory.max", "anon"),
        ("0::/jobs/one", "jobs", "memory.max", "anon"),
        ("4:memory:/docker/one", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_containers_memory_limit(tmp_path, write, monkeypatch, group, folder, limit, statistic):
    monkeypatch.setattr(limits, "_OWN_GROUPS", write(f"3:cpu:/\n{group}\n", "cgroup"))
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / folder / "memory.stat").write_text(f"{statistic} 900\nfile 5\n")
    (tmp_path / folder / limit).write_text("1000\n")
    limits.require_memory(100, "This")
    with pytest.raises(DataError, match="GB of memory"):
        limits.require_memory(101, "This")
    (tmp_path / folder / limit).write_text("max\n")
    limits.require_memory(101, "This")


def test_a_table_longer_than_its_start_suggests(write, monkeypatch):
    monkeypatch.setattr(delimited, "HEAD_BYTES", 100)
    text = "a,y\n" + f"0.{'0' * 200},0\n" + "".join(f"{i},{i % 2}\n" for i in range(1, 999))
    assert load(write(text), **RAW).x_train[:, 0].tolist() == list(range(999))


@pytest.mark.parametrize("sample", [8, 200])
@given(st.integers(0, len(CLEAN)), st.integers(0, 5), st.text(',;"\n\r\t \0.a1é', max_size=4))
def test_a_mangled_file_loses_no_rows_or_is_refused(tmp_path_factory, sample, place, cut, insert):
    path = tmp_path_factory.mktemp("csv") / "mangled.csv"
    path.write_bytes((CLEAN[:place] + insert + CLEAN[place + cut :]).encode())
    try:
        with patch.object(delimited, "SAMPLE_ROWS", sample):
            data = load(path, **RAW)
    except DataError as error:
        assert "cannot be read as" not in str(error) or "tokenizing" in str(error)
        return
    # Two rows may be spoilt, and every other keeps its own number.
    assert len(data.x_train) >= 28 and np.isin(FRAME.body_mass, data.x_train).sum() >= 28
