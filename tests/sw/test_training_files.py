"""What `train` and `predict` make of a table, and what they say of it."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from xcsfpga import load

QUICK = "--steps", 3000, "-o", "m.json"


def write(name, header, rows):
    Path(name).write_text("\n".join([header, *rows]) + "\n")
    return name


def predicted(run, *arguments):
    return run("predict", "m.json", *arguments).out.split()[1:]


def iris(**columns):
    X, y = load_iris(return_X_y=True, as_frame=True)
    pd.DataFrame(columns).join(X).assign(kind=y).to_csv("t.csv", index=False)


@pytest.mark.parametrize(
    ("name", "values", "what"),
    [
        ("Id", range(1, 151), "a row counter"),
        ("Zeile", range(150), "a row counter"),
        ("Zeile", range(150, 0, -1), "a row counter"),
        ("Zeile", [n + n // 9 for n in range(150)], "a row counter"),
        ("Zeile", [n * 7 % 150 for n in range(150)], "a row counter"),
        ("EMPID", range(7000, 4000, -20), "an identifier"),
        ("patient_no", range(7000, 4000, -20), "an identifier"),
        ("tag", [f"t{n}" for n in range(150)], "an identifier"),
    ],
)
def test_an_identifier_is_left_out_unless_it_is_kept(run, name, values, what):
    iris(**{name: values})
    assert f"left out {name!r}, {what}" in run("train", "t.csv", *QUICK).err
    assert name not in load("m.json").feature_names_in_
    assert "left out" not in run("train", "t.csv", *QUICK, "--keep", name).err
    assert name in load("m.json").feature_names_in_


def test_a_measure_stepped_through_in_order_is_kept_with_a_warning(run):
    rows = (f"{n},{'pq'[n % 7 % 2]},{'ab'[n > 99]}" for n in range(200))
    printed = run("train", write("t.csv", "size,town,y", rows), *QUICK, "--json")
    assert json.loads(printed.out)["accuracy"] > 0.95 and "'size' looks like a row" in printed.err


def test_any_column_can_be_dropped_or_read_as_text(run):
    iris(zip=[10_000 + n % 9 for n in range(150)], note=["1.5", "see above"] * 75)
    said = run("train", "t.csv", *QUICK, "--drop", "NOTE", "--text", "zip").err
    assert "with 5 input columns: 1 text, 4 numeric; left out 'note'" in said
    assert "no column 'nope'" in run("train", "t.csv", "--drop", "nope", status=1).err
    assert (
        "both used and dropped"
        in run("train", "t.csv", "--drop", "zip", "--keep", "zip", status=1).err
    )


def test_the_summary_names_row_labels_and_a_word_among_booleans(run):
    rows = (f"r{n},{['true', 'false', 'unknown'][n % 3]},{'ab'[n % 2]}" for n in range(40))
    said = run("train", write("t.csv", ",flag,y", rows), *QUICK).err
    assert "left out the first column" in said and "'flag': 'unknown' read as missing" in said


def test_the_summary_names_what_was_converted(run):
    rows = (
        f"{n * 3}%,{'unknown' if n % 9 == 0 else n % 50},({n}.5),"
        f"2024-01-{n % 28 + 1:02},s{n % 100},{n % 3 == 0},{'ab'[n % 2]}"
        for n in range(300)
    )
    said = run("train", write("t.csv", "share,age,sum,day,state,flag,y", rows), *QUICK).err
    [line] = (line for line in said.splitlines() if line.startswith("Read"))
    for part in (
        "300 rows, with 6 input columns: 3 numeric, 1 date, 1 text, 1 Boolean",
        "'share': read as numbers in %",
        "'age': 'unknown' read as missing",
        "'sum': brackets",
        "'day': read as dates",
        "'state': only the 64 commonest of 100 categories",
    ):
        assert part in line


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        (["999,Total"], "Only one row has the class 'Total'"),
        (["1,NA"] * 9, "'NA' is taken as a class"),
        (["1,TRUE", "1,1"] * 4, "'1' (3) and 'TRUE' (3) are spelled nearly alike"),
        (["1,>50K."] * 9, "'>50K' (15) and '>50K.' (7) are spelled nearly alike"),
    ],
)
def test_an_odd_class_is_named(run, odd, words):
    rows = [f"{n % 2},{['<=50K', '>50K'][n % 2]}" for n in range(40)]
    assert "Warning" not in run("train", write("t.csv", "a,y", rows), *QUICK).err
    assert words in run("train", write("t.csv", "a,y", rows + odd), *QUICK).err


def german_prices(run, *flags):
    prices = range(100, 3000, 37)
    rows = (f"{n:,}".replace(",", ".") + f"\t{['billig', 'teuer'][n > 1500]}" for n in prices)
    return run("train", write("t.tsv", "preis\ty", rows), *QUICK, *flags, status=int(not flags))


def test_the_decimal_mark_is_remembered(run):
    assert "--decimal" in german_prices(run).err
    german_prices(run, "--decimal", "comma")
    new = write("new.tsv", "preis", ["2.500", "900", "2.900", "7,5"])
    assert predicted(run, new) == ["teuer", "billig", "teuer", "billig"]
    assert load("m.json").predict(pd.DataFrame({"preis": ["2.500"]})) == ["teuer"]
    pd.DataFrame({"preis": [2.125, 2500]}).to_excel("new.xlsx", index=False)
    assert predicted(run, "new.xlsx", "--decimal", "comma") == ["billig", "teuer"]


def test_a_file_that_disagrees_with_training_about_a_doubtful_value_is_refused(run):
    german_prices(run, "--decimal", "comma")
    new = write("new.tsv", "preis", ["2.500", "1.5"])
    assert "--decimal" in run("predict", "m.json", new, status=1).err
    assert predicted(run, new, "--decimal", "point") == ["billig", "billig"]


def test_the_order_of_day_and_month_is_remembered(run):
    days = pd.date_range("2024-01-01", periods=120)
    rows = (f"{day:%d/%m/%Y},{'ab'[day.month > 2]}" for day in days)
    run("train", write("t.csv", "day,y", rows), *QUICK, "--holdout", 0, "--set", "compact=true")
    assert "IF day > 2024-02-29 THEN +14 for y = b" in run("rules", "m.json").out
    assert predicted(run, write("new.csv", "day", ["04/01/2024", "01/04/2024"])) == ["a", "b"]
    assert (
        "held dates" in run("predict", "m.json", write("new.csv", "day", ["45000"]), status=1).err
    )


def test_a_unit_is_remembered(run):
    rows = (f"{n}%,{'ab'[n >= 50]}" for n in range(100))
    run("train", write("t.csv", "share,y", rows), *QUICK, "--holdout", 0, "--set", "compact=true")
    assert "IF share > 49.5% THEN +14 for y = b" in run("rules", "m.json").out
    assert predicted(run, write("new.csv", "share", ["70 %", "20", "70"])) == ["b", "a", "b"]
    assert "unit %" in run("predict", "m.json", write("new.csv", "share", ["7 kg"]), status=1).err
    book = openpyxl.Workbook()
    book.active.append(["share"])
    book.active.append([0.7])
    book.active["A2"].number_format = "0%"
    book.save("new.xlsx")
    assert predicted(run, "new.xlsx") == ["b"]


def test_skipped_rows_are_named_and_rows_can_be_written_beside_predictions(run):
    run("train", write("t.csv", "a,y", [f"{n % 2},{'pq'[n % 2]}" for n in range(40)]), *QUICK)
    new = write("new.csv", "a", ["1", "", "0"])
    printed = run("predict", "m.json", new)
    assert printed.out.split() == ["prediction", "q", "p"] and "for row 3 of" in printed.err
    new = write("new.csv", "note,a", ["=x,1", ",", "007,0"])
    assert run("predict", "m.json", new, "--with-rows").out.split() == [
        "prediction,row,note,a",
        "q,2,'=x,1",
        "p,4,007,0",
    ]


def test_a_file_with_no_header_is_predicted_with_or_without_its_label(run):
    rows = [f"{'pq'[n % 2]},{n % 3},{n % 2}" for n in range(40)]
    run("train", write("t.csv", rows[0], rows[1:]), *QUICK, "--no-header", "--target", "x0")
    for new in ["q,2,1", "p,1,0"], ["2,1", "1,0"]:
        assert predicted(run, write("new.csv", new[0], new[1:]), "--no-header") == ["q", "p"]


def test_columns_with_no_header_are_never_read_one_off(run):
    rows = [f"{n},{n % 2},{n % 3},{'pq'[n % 2]}" for n in range(40)]
    run("train", write("t.csv", rows[0], rows[1:]), *QUICK, "--no-header")
    assert predicted(run, "t.csv", "--no-header") == ["p", "q"] * 20
    # These could be a counter and the inputs, or the inputs and a label.
    new = write("new.csv", "1,0,1", ["0,1,0"])
    assert "--drop" in run("predict", "m.json", new, "--no-header", status=1).err
    assert predicted(run, new, "--no-header", "--drop", "x0") == ["p", "q"]
    assert predicted(run, new, "--no-header", "--drop", "x2") == ["q", "p"]


def train_on_labels(run, labels):
    kinds = np.resize(labels, 60)
    pd.DataFrame({"a": np.arange(60) % len(labels), "y": kinds}).to_parquet("t.parquet")
    write("new.csv", "a", list(map(str, range(len(labels)))))
    return run("train", "t.parquet", *QUICK)


def test_labels_that_a_spreadsheet_would_run_can_be_had_verbatim(run):
    train_on_labels(run, ["+ve", "-ve", "'=x", "plain"])
    printed = run("predict", "m.json", "new.csv")
    assert (
        printed.out.split()[1:] == ["'+ve", "'-ve", "''=x", "plain"] and "--verbatim" in printed.err
    )
    assert predicted(run, "new.csv", "--verbatim") == ["+ve", "-ve", "'=x", "plain"]


@pytest.mark.slow
def test_control_characters_are_quoted_in_files_and_never_reach_a_terminal(run):
    labels = ["a\rb", "\x1b[31mred"]
    printed = train_on_labels(run, labels)
    assert not set("\r\x1b") & set(printed.out + run("rules", "m.json").out)
    text = run("predict", "m.json", "new.csv").out
    assert [row[0] for row in csv.reader(io.StringIO(text, newline=""))][1:] == labels
    reader, terminal = pty.openpty()
    subprocess.run(
        [sys.executable, "-m", "xcsfpga", "predict", "m.json", "new.csv"],
        stdout=terminal,
        check=True,
    )
    shown = os.read(reader, 1000)
    os.close(reader), os.close(terminal)
    assert b"\\u001b[31mred" in shown and b"\x1b" not in shown
