import csv
import datetime as dt
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xcsfpga.encoding.selection import between
from xcsfpga.errors import InputError
from xcsfpga.io import limits
from xcsfpga.io.files.options import ColumnOptions, FileOptions
from xcsfpga.io.reading import to_frame
from xcsfpga.io.training_file import read_training_file

CLEAN = "größe,colour,kind\n1.5,red,007\n-20,blue,NA\n,red,None\n1300.25,,007\n"
FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1300", "1.300"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("1300.25", '"1300,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "CR": CLEAN.replace("\n", "\r"),
    "brackets for minus": CLEAN.replace("-20", "(20)"),
    "a final minus": CLEAN.replace("-20", "20-"),
    "a word for a gap": CLEAN.replace("\n,red", "\nUnknown,red"),
    "blank rows": "\n" + CLEAN.replace("NA\n", "NA\n\n,,\n  \n") + ",,\n\n",
    "a title": "Plants, by size\n\n" + CLEAN,
    "a padded title": "Plants,,\n,,\n" + CLEAN,
    "a separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded cells": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "a separator after the header only": CLEAN.replace("kind\n", "kind,\n"),
    "a separator after the rows only": CLEAN.replace("\n", ",\n").replace("kind,", "kind"),
    "spaces before quotes": CLEAN.replace(",red", ', "red"').replace(",007", ', "007"'),
    "R's row names": "\n".join(f'"{n}",' * (n > 0) + row for n, row in enumerate(CLEAN.split())),
    "SPSS's gap": CLEAN.replace("\n,red", "\n#NULL!,red"),
    "a repeated header": CLEAN.replace("NA\n", "NA\ngröße,colour,kind\n"),
    "row labels": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "other marks for a gap": CLEAN.replace("\n,red", "\nN/A,red"),
    "no last newline": CLEAN.rstrip(),
    "spaces": CLEAN.replace("\n,", '\n"",').replace(",,", ',"",').replace(",", " "),
    "comments": "# made by logger, v1, 2024\n#units: m, s\n\n" + CLEAN,
    "a comment among the rows": CLEAN.replace("NA\n", "NA\n# paused\n"),
    "dashes for units": CLEAN.replace("kind\n", "kind\n-,,\n"),
    "a footer": CLEAN + "\nCrown copyright\nAll figures, rounded\n",
    "a padded footer": CLEAN + ",,\nCrown copyright,,\nSource: ONS,,\n",
    "a count of rows": CLEAN + "(4 rows)\n",
    "psql": CLEAN.replace(",", " | ").replace("kind\n", "kind\n---+---+---\n") + "(4 rows)\n",
    "Markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in CLEAN.replace("kind\n", "kind\n--:,:--,---\n").split()
    ),
}


def read_training_table(path, target=None, **options):
    table, labels, _ = read_training_file(path, ColumnOptions(target), FileOptions(**options))
    return to_frame(table), labels


def read(tmp_path, content, target="kind", **options):
    (path := tmp_path / "table.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return read_training_table(path, target, **options)


def assert_clean(X, y):
    assert list(X.columns) == ["größe", "colour"] and y.name == "kind"
    np.testing.assert_array_equal(X["größe"], [1.5, -20, np.nan, 1300.25])
    assert X["colour"].astype(object).fillna("").tolist() == ["red", "blue", "red", ""]
    assert y.tolist() == ["007", "NA", "None", "007"]


@pytest.mark.parametrize("target", ["kind", "KIND", None])
@pytest.mark.parametrize("content", [CLEAN, *FORMS.values()], ids=["clean", *FORMS])
def test_files_as_people_save_them(tmp_path, content, target):
    assert_clean(*read(tmp_path, content, target))


def test_parquet_and_xlsx(tmp_path):
    X, y = read(tmp_path, CLEAN)
    frame = X.assign(kind=y)
    frame.set_axis([5, 3, 9, 1]).to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["notes"]}).to_excel(book, sheet_name="about")
        frame.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
    for name in "t.parquet", "t.xlsx":
        assert_clean(*read_training_table(tmp_path / name, "kind"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,kind\n", "no rows"),
        ("a,sort\n1,x\n", "no column 'kind'"),
        ("a,a,kind\n1,2,x\n", "2 columns named 'a'"),
        (CLEAN + "1,red\n", "Row 6 .* has 2 cells"),
        (CLEAN + "1,red,a,b\n", "Row 6 .* has 4 cells"),
        (CLEAN + "\n1,red,\n", "Row 7 .* has no 'kind'"),
        (CLEAN + '1,red,"open\n2,red,x\n', "quotation mark"),
        (CLEAN + "-inf,red,x\n", "row 6 of 'größe' holds '-inf'"),
        (CLEAN + "1e999,red,x\n", "too large"),
        (CLEAN + "1,red,x\n" * 4 + "1O,red,x\n", "holds '1O'"),
        (CLEAN + '"1,5",red,x\n', "mixes decimal marks"),
        ("a;kind\n1,234;x\n5,678;y\n", "--decimal"),
        ("a;kind\n1.234;x\n12;y\n", "--decimal"),
        (CLEAN + "1,Red,007\n1,red,007\n", "both 'red' and 'Red'"),
        ("a,kind\n" + "".join(f"1,{n / 7}\n" for n in range(30)), "looks continuous"),
        ("a,kind\n1,1\n2,1.0\n3,2\n", "both 1 and 1.0"),
        (CLEAN.encode("utf-16-le"), "--encoding utf-16-le"),
        (CLEAN + "1,r\0d,x\n", "Line 6 .* NUL character"),
        (" a   b kind\n 1 New York x\n 2 San Jose y\n", "Row 2 .* has 4 cells"),
        (CLEAN + "\nk,v\n1,2\n", "Row 8 .* has 2 cells"),
        (CLEAN + "1.5\n", "Row 6 .* has 1 cells"),
        (CLEAN + "Source: ONS\n1,red,x\n", "Row 6 .* has 1 cells"),
        ("a b kind\n1 2 x\n3 4 y\n5 y\n6 7 x\n", "Row 4 .* has 2 cells"),
        ("a\tkind\n900\tx\n2.500\ty\n", "--decimal"),
        ("a,kind\n" + "".join(f"{n}.5,x\n<25,y\n" for n in range(9)), "row 3 of 'a' holds '<25'"),
        ("a,kind\n" + "".join(f"{n}{'GM'[n > 7]}B,x\n" for n in range(9)), "'8MB'.* one unit"),
        ("a,kind\n" + "".join(f"{n} kg,x\n" for n in range(9)) + "500,x\n", "'500'.* one unit"),
        ("a,kind\n01/02/2024,x\n03/04/2024,y\n", "row 2 .* day and month are in doubt"),
        ("a,kind\n13/02/2024,x\n03/14/2024,y\n", "two orders of day and month"),
        ("a,kind\n" + "2024-01-02,x\n" * 9 + "2024-13-02,y\n", "holds '2024-13-02'"),
        ("a,kind\n" + "2024-01-02,x\n" * 9 + "soon,y\n", "holds 'soon'"),
        ("a,kind\n2024-01-02 10:00Z,x\n2024-01-02 11:00,y\n", "time zone"),
        ('a,b,kind\n1,"u,x\n2,v,y\n3,w",x\n4,u,y\n', "quotation mark in row 2 .* 3 rows"),
        ('a,b,kind\n1,"u,x\n2,v,y\n3",w,x\n4,u,y\n', "Row 2 .* stray quotation mark"),
        ("1.5,kind\n2.5,sort\n3.5,kind\n", "no header"),
        ("a,kind\n1.5,2,x\n2.5,3,y\n", "no header|Row 2"),
        ("a,kind\n" + "".join(f"{n}{'KM'[n > 7]},x\n" for n in range(9)), "'8M'.* one unit"),
        ("a:kind\n1:x\n", "only the column"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "form", ["${}.5", "{}.5 €", "{}%", "{}kg", "{} km/h", "-{} °C", "{} USD", "{}V"]
)
def test_measurements_in_one_unit_are_numbers(tmp_path, form):
    X, _ = read(tmp_path, "a,kind\n" + "".join(f"{form.format(n)},x\n" for n in range(10)))
    sign = -1 if form.startswith("-") else 1
    assert X["a"].tolist() == [sign * (n + 0.5 * (".5" in form)) for n in range(10)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["10", "NA", "2", "300"], [10, np.nan, 2, 300]),
        (["5%", "10%"], [5, 10]),
        (['"$1,250"', "$900"], [1250, 900]),
        (["02/1970", "01/1970"], [31 * 86_400, 0]),
        (["02jan1970", "01feb70"], [86_400, 31 * 86_400]),
        (["2 days", "0 days 00:01:00"], [172_800, 60]),
        (["1 days 01:00:00", "-1 days +23:00:00", '"1 day, 0:00:30"'], [90_000, -3600, 86_430]),
    ],
)
def test_a_few_values_whose_meaning_is_plain(tmp_path, cells, values):
    X, _ = read(tmp_path, "a,kind\n" + "".join(f"{cell},x\n" for cell in cells))
    np.testing.assert_array_equal(X["a"], values)


@pytest.mark.parametrize(
    "codes",
    [
        [f"{n}{'AB'[n % 2]}" for n in range(10)],
        [f"x{n}" for n in range(10)],
        [f"{n}-9" for n in range(10)],
        ["9th", "10th", "11th"],
        [f"1.{n}.10" for n in range(1, 10)],
        [f"{n}-{n + 4}" for n in range(0, 70, 5)],
        [f"C{2000 + n // 2}" for n in range(40)],
        [f"May {n}" for n in range(10, 20)],
        ["#ff0000", "#00ff00"],
        [str(1234567890123456780 + n) for n in range(8)],
    ],
)
def test_codes_with_digits_stay_categories(tmp_path, codes):
    X, _ = read(tmp_path, "a,kind\n" + "".join(f"{code},x\n" for code in codes * 2))
    assert X["a"].tolist() == codes * 2


@pytest.mark.parametrize(
    "content",
    [
        "1.5,2,a\n2.5,3,b\n",
        "red,big,0.1,no\nblue,big,0.2,yes\n",
        "x,o,win\no,x,lose\nx,x,win\n",
        "?,oak,2020-01-01,a\n3,yew,2020-01-02,b\n",
    ],
)
def test_a_file_with_no_header_is_refused_until_that_is_said(tmp_path, content):
    with pytest.raises(InputError, match=r"no header.* --no-header"):
        read(tmp_path, content, None)
    X, y = read(tmp_path, content, None, header=False)
    assert y.tolist() == [line.split(",")[-1] for line in content.split()] and X.columns[0] == "x0"


def test_a_header_of_numbers_can_be_confirmed(tmp_path):
    content = "2019,2020,kind\n1,2,a\n3,4,b\n"
    for options in {"target": None, "header": True}, {"target": "kind"}:
        assert list(read(tmp_path, content, **options)[0]) == ["2019", "2020"]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%Y/%m/%d",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%Y-%m-%dT%H:%M:%S",
        "%m/%d/%Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S",
        "%a %b %d %H:%M:%S %Y",
        "%A, %B %dth, %Y",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%d%b%Y:%H:%M:%S",
        "%Y%m%dT%H%M%S",
        "%Y-%m-%d %H:%M:%S,000",
        "%b-%d-%Y",
        "%d. %m. %Y",
        "%Y年%m月%d日",
        "%y-%m-%d",
        "%G-W%V-%u",
    ],
)
def test_dates_as_people_write_them(tmp_path, form):
    moments = pd.to_datetime(["2024-01-31 15:30", "2003-02-01 00:05", "1999-12-25 12:00"])
    X, _ = read(tmp_path, "a;kind\n" + "".join(f"{each:{form}};x\n" for each in moments))
    assert X["a"].tolist() == [
        m.timestamp() for m in (moments if "%M" in form else moments.normalize())
    ]


def column(tmp_path, cells, **options):
    content = "a\tkind\n" + "".join(f"{cell}\tx\n" for cell in cells)
    return read(tmp_path, content, **options)[0]["a"].tolist()


def seconds(moments):
    return [each.timestamp() for each in pd.to_datetime(moments)]


@pytest.mark.parametrize(
    ("form", "step"),
    [
        *((form, "M") for form in ("%b-%y", "%YM%m", "%Y-%b", "%m.%Y", "%m/%Y", "%B %Y")),
        *((form, "Q") for form in ("%YQ%q", "Q%q %Y", "%Y-Q%q")),
    ],
)
def test_a_month_or_a_quarter_is_its_first_day(tmp_path, form, step):
    periods = pd.period_range("1998-01", periods=30, freq=step)
    assert column(tmp_path, periods.strftime(form)) == seconds(periods.start_time)


DAYS = pd.date_range("2010-01-01", "2023-12-31", freq="53D")


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d %H:%M EST", "%d März %Y", "%d-Okt-%y", "%d/%m/%Y %H.%M", "%b %d %H:%M", "Mai %Y"],
)
def test_dates_that_cannot_be_read_never_become_categories(tmp_path, form):
    with pytest.raises(InputError, match=r"looks like dates.* --text 'a'"):
        column(tmp_path, DAYS.strftime(form))


def test_a_short_year_may_come_first(tmp_path):
    for form in "%y-%m-%d", "%y-%b-%d":
        with pytest.raises(InputError, match="year-first"):
            column(tmp_path, DAYS.strftime(form))
        assert column(tmp_path, DAYS.strftime(form), date_order="year") == seconds(DAYS)
    for form in "%d/%m/%y", "%m/%d/%y", "%d-%b-%y":
        assert column(tmp_path, DAYS.strftime(form)) == seconds(DAYS)


@pytest.mark.parametrize(("first", "last"), [(1940, 1999), (1925, 2005), (2015, 2060)])
def test_short_years_stay_together(tmp_path, first, last):
    days = pd.date_range(str(first), str(last), freq="411D")
    assert column(tmp_path, days.strftime("%d-%b-%y")) == seconds(days)


def test_short_years_that_span_a_century_are_refused(tmp_path):
    with pytest.raises(InputError, match="four digits"):
        column(tmp_path, pd.date_range("1920", "2019", freq="411D").strftime("%d-%b-%y"))


def test_rates_that_look_like_months_are_numbers(tmp_path):
    rates = [1.1991 + n / 2500 for n in range(20)]
    assert column(tmp_path, [f"{each:.4f}" for each in rates]) == pytest.approx(rates)


FRAME = pd.DataFrame({"a": [1.5, -20, 300.25], "b": [7, 8, 7], "kind": ["x", "y", "x"]})
_ARFF_HEAD = "@relation t\n@attribute a real\n@attribute b real\n@attribute kind {x,y}\n@data\n"


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_string(),
        FRAME.to_string(index=False),
        FRAME.to_csv(index=False, sep=" ", decimal=","),
        FRAME.to_csv(sep=" ", index_label=False),
        "# " + FRAME.to_csv(index=False, sep=" "),
        "# by hand\n# " + FRAME.to_csv(index=False),
        FRAME.to_csv(index=False, sep="\t").replace("\t8", "\t\t8"),
        'a   b\tkind\n1.5   7\t"x"\n-20   8\t"y"\n300.25   7\t"x"\n',
        *(_ARFF_HEAD + FRAME.to_csv(index=False, header=False, sep=each) for each in " \t"),
    ],
)
def test_columns_apart_by_spaces_or_under_a_commented_header(tmp_path, content):
    X, y = read(tmp_path, content, None)
    assert X.assign(kind=y).to_numpy().tolist() == FRAME.to_numpy().tolist()


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.zip"])
def test_a_packed_file(tmp_path, name):
    FRAME.to_csv(path := tmp_path / name, index=False)
    assert read_training_table(path)[0]["a"].tolist() == FRAME["a"].tolist()
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="damaged"):
        read_training_table(path)


def test_a_zip_file_must_hold_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "t.zip", "w") as archive:
        archive.writestr("data/t.parquet", FRAME.to_parquet())
        archive.writestr("__MACOSX/data/._t.parquet", "")
    assert read_training_table(path)[1].tolist() == ["x", "y", "x"]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("u.csv", CLEAN)
    with pytest.raises(InputError, match="holds 2 files"):
        read_training_table(path)


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        (["東京", "大阪"], "shift_jis"),
        (["はい", "いいえ"], "shift_jis"),
        (["北京", "上海"], "gbk"),
        (["서울", "부산"], "cp949"),
        (["красный", "синий"], "cp1251"),
    ],
)
def test_another_script_is_never_read_as_western(tmp_path, words, encoding):
    content = "a,kind\n{},x\n{},y\n".format(*words).encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding=encoding)[0]["a"].tolist() == words


@pytest.mark.parametrize(
    "words", [["é", "à"], ["São Paulo", "ação"], ["t °C", "µg/m³"], ["Tromsø", "O\u2019Brien"]]
)
def test_western_text_needs_no_flag(tmp_path, words):
    content = "a,kind\n{},x\n{},y\n".format(*words).encode("cp1252")
    assert read(tmp_path, content)[0]["a"].tolist() == words


def test_a_merged_cell_gives_its_value_to_all_that_it_covers(tmp_path):
    frame = pd.DataFrame({"region": list("nnss"), "shop": list("pqpq"), "kind": list("xxyy")})
    frame.set_index(["region", "shop"]).to_excel(tmp_path / "t.xlsx", startrow=1)
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    book.active["A1"], book.active["A8"] = "Shops by region", "Rounded figures"
    for span in "A1:C1", "A8:C8", "C3:C4":
        book.active.merge_cells(span)
    book.save(tmp_path / "t.xlsx")
    X, y = read_training_table(tmp_path / "t.xlsx")
    assert X.assign(kind=y).to_numpy().tolist() == frame.to_numpy().tolist()


def test_times_and_zones(tmp_path):
    X, _ = read(
        tmp_path, "a,b,kind\n1:30 PM,1970-01-01T02:00+01:00,x\n00:00:30,1970-01-01T00:00Z,y\n"
    )
    assert X.to_numpy().tolist() == [[48_600, 3600], [30, 0]]


@pytest.mark.parametrize(("order", "day"), [("day", "2024-02-01"), ("month", "2024-01-02")])
def test_the_order_of_day_and_month_can_be_given(tmp_path, order, day):
    X, _ = read(tmp_path, "a,kind\n01/02/2024,x\n", date_order=order)
    assert X["a"].tolist() == [pd.Timestamp(day).timestamp()]


def test_another_encoding_can_be_given(tmp_path):
    content = "цвет,kind\nя,x\n".encode("cp1251")
    assert list(read(tmp_path, content, encoding="cp1251")[0]) == ["цвет"]
    for encoding, cause in ("utf-8", "not utf-8 text"), ("klingon", "no encoding"):
        with pytest.raises(InputError, match=cause):
            read(tmp_path, content, encoding=encoding)


def test_cells_of_several_lines_are_read(tmp_path):
    X, _ = read(tmp_path, 'a,b,kind\n1,"one, two\nthree",x\n2,"four\nfive",y\n')
    assert X["b"].tolist() == ["one, two three", "four five"]


ARFF = """% A comment, with commas
@RELATION 'crates of wood'
@attribute 'net mass' real
@attribute wood string
@attribute sent date "yyyy-MM-dd"
@attribute bay {1,2}
@attribute kind {hold,'ship it'}
@data
1.5,'red oak',1970-01-02,1,hold
% another
?,"yew",1970-01-03,2,'ship it'
"""
KEEL = """@relation crates
@attribute kind{hold, ship}
@attribute mass integer [1, 9]
@attribute depth real[0.0,1.0]
@inputs mass, depth
@outputs kind
@data
hold, 1.5, <null>
ship, 9, 0.25
"""


def test_arff_and_keel(tmp_path):
    X, y = read(tmp_path, ARFF, None)
    assert y.tolist() == ["hold", "ship it"] and list(X) == ["net mass", "wood", "sent", "bay"]
    assert X.fillna({"net mass": -1}).to_numpy().tolist() == [
        [1.5, "red oak", 86_400, "1"],
        [-1, "yew", 172_800, "2"],
    ]
    X, y = read(tmp_path, KEEL, None)
    assert y.tolist() == ["hold", "ship"] and X.fillna(-1).to_numpy().tolist() == [
        [1.5, -1],
        [9, 0.25],
    ]
    with pytest.raises(InputError, match=r"not sound ARFF.* line 10"):
        read(tmp_path, KEEL + "ship, 1\n", None)


def test_arff_with_comments_final_commas_and_an_order_of_day_and_month(tmp_path):
    content = (
        "@relation r\r\n@attribute sent date 'dd/MM/yyyy'\r\n@attribute kind {'5 % off',b} % y\r\n"
        "@data\r\n02/01/1970,'5 % off' % first\r\n03/01/1970,b,\r\n{0 04/01/1970}\r\n"
    )
    X, y = read(tmp_path, content)
    assert (X["sent"] / 86_400).tolist() == [1, 2, 3] and y.tolist() == ["5 % off", "b", "5 % off"]


def test_an_index_is_neither_label_nor_input(tmp_path):
    frame = pd.DataFrame({"site": ["p", "q"], "depth": [1, 2], "kind": ["x", "y"]})
    frame.set_index("site").to_parquet(tmp_path / "t.parquet")
    X, y = read_training_table(tmp_path / "t.parquet")
    assert list(X) == ["depth"] and y.name == "kind"


def workbook(tmp_path, change):
    book = openpyxl.Workbook()
    for row in ["a", "kind"], [1.5, "x"], [2.125, "y"]:
        book.active.append(row)
    change(book.active)
    book.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


@pytest.mark.parametrize("cell", ["XFD3", "AZ1048576"])
def test_an_empty_coloured_cell_changes_nothing(tmp_path, cell):
    path = workbook(tmp_path, lambda sheet: setattr(sheet[cell], "style", "Accent1"))
    assert read_training_table(path)[0].to_numpy().tolist() == [[1.5], [2.125]]


def test_a_duration_of_over_a_day_is_a_time(tmp_path):
    def durations(sheet):
        sheet["A2"], sheet["A3"] = dt.timedelta(hours=1), dt.timedelta(hours=30)

    assert read_training_table(workbook(tmp_path, durations))[0]["a"].tolist() == [3600, 108_000]


def test_a_typed_number_is_never_parsed_as_text(tmp_path):
    path = workbook(tmp_path, lambda sheet: sheet.append(["2.500", "x"]))
    assert read_training_table(path, decimal=",")[0]["a"].tolist() == [1.5, 2.125, 2500]


@pytest.mark.parametrize(
    ("cell", "cause"), [("=1+1", "A4 .* no stored value"), ("#DIV/0!", "row 9 .*#DIV")]
)
def test_a_formula_with_no_number_is_refused(tmp_path, cell, cause):
    rows = [[cell, "x"]] if cell[0] == "=" else [[1, "x"]] * 5 + [[cell, "x"]]
    with pytest.raises(InputError, match=cause):
        read_training_table(workbook(tmp_path, lambda sheet: list(map(sheet.append, rows))))


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_the_row_limit_holds_for_any_line_end(tmp_path, monkeypatch, end):
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    with pytest.raises(InputError, match="too large"):
        read(tmp_path, f"a,kind{end}" + f"1,x{end}" * 1001)
    assert len(read(tmp_path, f"a,kind{end}" + f"1,x{end}" * 1000)[1]) == 1000


@pytest.mark.parametrize(("decimal", "value"), [(",", 1.234), (".", 1234)])
def test_the_decimal_mark_can_be_given(tmp_path, decimal, value):
    assert read(tmp_path, "a;kind\n1,234;x\n", decimal=decimal)[0]["a"].tolist() == [value]


def test_a_file_past_the_limits_is_refused(tmp_path):
    with pytest.raises(InputError, match="too large"):
        read(tmp_path, "," * limits.MAX_COLUMNS + "kind\n")
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="1,024 MiB"):
        read_training_table(tmp_path / "huge.csv")


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(finite, finite)
def test_a_threshold_parts_its_two_values(a, b):
    assert a == b or min(a, b) <= between(min(a, b), max(a, b)) < max(a, b)


def test_labels_come_back_as_written_and_formulas_stay_text(run):
    labels = ["007", "NA", "None", "=1+1", "-5"]
    Path("t.csv").write_text(
        "@size,idle,kind\n" + "".join(f"{n % 5},0,{labels[n % 5]}\n" for n in range(100))
    )
    facts = json.loads(run("train", "t.csv", "--target", "kind", "-o", "m.json", "--json").out)
    assert (facts["accuracy"], facts["tested"]) == (1, 25)
    Path("new.csv").write_text("@SIZE\n0\n1\n2\n3\n4\n")
    assert run("predict", "m.json", "new.csv").out.split() == [
        "prediction",
        "007",
        "NA",
        "None",
        "'=1+1",
        "-5",
    ]
    run("rules", "m.json", "--csv", "rules.csv")
    cells = [
        cell
        for row in csv.reader(io.StringIO(Path("rules.csv").read_text("utf-8-sig")))
        for cell in row
    ]
    assert '"@size" <= 0.5' in cells and not any(cell.startswith(("@", "=")) for cell in cells)
    Path("new.csv").write_text("idle,width\n0,1\n")
    assert "no column '@size'" in run("predict", "m.json", "new.csv", status=1).err
    assert "the table itself" in run("train", "t.csv", "-o", "t.csv", status=1).err


@pytest.mark.slow
def test_output_is_utf8_in_any_locale(spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (tmp_path / "t.csv").write_text("größe,kind\n" + "1,ä\n2,ö\n" * 10, encoding="utf-8")
    out, err = spawn("train", "t.csv", "--steps", 500).communicate()
    assert "größe" in out, err
