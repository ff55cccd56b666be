"""Dates and times from text, as seconds."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from xcsfpga.errors import InputError
from xcsfpga.tables.cells import Cells, Mask, matches
from xcsfpga.tables.column import UTC, Column, Kind
from xcsfpga.tables.numbers import MOST_SLIPS, Floats
from xcsfpga.tables.sheet import Sheet

_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_ZONE = r" ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)"
_TIME = rf"(?:(?:t|,? +){_CLOCK}(?:{_ZONE})?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
# Only with points does a short year need whole pairs of digits: 1.2.10 is a version.
EITHER_ORDER = (
    rf"(?i)^(?:\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?[-/.]\d\d?[-/.]\d{{4}}){_TIME}$"
)
_PARTS = r"^(\d+)\D(\d+)\D(\d+)"
ONE_ORDER = (
    rf"(?i)^(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_WEEKDAY}{_DAY}[-. /]+{_MONTH}[-, /]+(?:\d\d){{1,2}}"
    rf"|{_WEEKDAY}{_MONTH} {_DAY},? \d{{4}}){_TIME}$"
    rf"|^(?:1[89]|2[01])\d\d[-/]\d\d$|^{_MONTH}[- ]\d{{4}}$"
)
ZONED = rf"(?i){_CLOCK}{_ZONE}$"
TIME = (
    r"(?i)^(?P<sign>-?)(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?$"
)
HEAD_ROWS = 1000
EXAMPLES = {"date": "2024-01-31", "time": "13:45"}


def temporal_kind(cells: Cells) -> Kind | None:
    """Date or time, if nearly all of the column's first values are such."""
    typed = np.count_nonzero(cells.is_typed)
    if typed and cells.kind in ("date", "time") and not cells.has_text:
        return cells.kind
    if not cells.has_text:
        return None
    head = cells.text[:HEAD_ROWS]
    head = Cells(head if head.null_count < len(head) else cells.text.drop_null()[:HEAD_ROWS])
    text = head.without_gap_words().text.drop_null()
    if not typed and not matches(text, r"\d[-/:]|\d\.\d+\.\d|[a-z]\.?[- ]\d").any():
        return None
    words = len(cells) - cells.text.null_count if len(text) else 0
    shares = {"time": np.zeros(1, bool), "date": np.zeros(1, bool)}
    if len(text):
        parsed = (~np.isnan(_dates(text, day_first)) for day_first in (True, False))
        shares = {"time": ~np.isnan(_times(text)), "date": np.logical_or(*parsed)}
    kinds: tuple[Kind, ...] = "date", "time"
    for kind in kinds:
        share = (typed * (cells.kind == kind) + words * shares[kind].mean()) / (typed + words)
        if share >= (1 - MOST_SLIPS if not typed else 0.5):
            return kind
    return None


def read_temporal(
    sheet: Sheet, index: int, column: Column, training: bool
) -> tuple[Column, Floats]:
    cells = sheet.cells(index).without_gap_words()
    advice = f"Write a {column.kind} such as {EXAMPLES[column.kind]}, or leave the cell empty."
    reason = (
        f"The column is otherwise {column.kind}s. {advice} {sheet.if_categories(index)}"
        if training
        else f"The column held {column.kind}s in training. {advice}"
    )
    typed = cells.is_typed
    sheet.refuse(index, typed & (cells.kind != column.kind), reason)
    values = np.full(len(cells), np.nan) if cells.typed is None else cells.typed.astype(float)
    zoned = typed & (cells.unit == UTC)
    if cells.has_text:
        codes, texts = cells.distinct_text()
        if column.kind == "date":
            column = replace(column, day_first=_day_first(sheet, index, codes, texts, column))
            zoned |= _by_row(matches(texts, ZONED), codes)
        parsed = _dates(texts, column.day_first) if column.kind == "date" else _times(texts)
        sheet.refuse(index, _by_row(np.isnan(parsed), codes), reason)
        values = np.where(typed, values, np.append(parsed, np.nan)[codes])
    if training and zoned.any():
        column = replace(column, unit=UTC)
    had = "a time zone" if column.unit else "no time zone"
    sheet.refuse(
        index,
        ~np.isnan(values) & (zoned != bool(column.unit)),
        f"The column's {'other' if training else 'training'} dates have {had}. Write them alike.",
    )
    return column, values


def _by_row(texts: Mask, codes: NDArray[np.integer]) -> Mask:
    rows: Mask = np.append(texts, False)[codes]
    return rows


def _day_first(
    sheet: Sheet, index: int, codes: NDArray[np.integer], texts: Any, column: Column
) -> bool | None:
    """The order that the user gave, or that the values or training show. None if none is needed."""
    either = matches(texts, EITHER_ORDER)
    if sheet.day_first is not None or not either.any():
        return sheet.day_first
    first, second = np.zeros((2, len(texts)), int)
    parts = texts.filter(either).to_pandas().str.extract(_PARTS).astype(int)
    first[either], second[either] = parts[0], parts[1]
    proofs = {True: (first > 12) & (second <= 12), False: (second > 12) & (first <= 12)}
    shown = {order for order, found in proofs.items() if found.any()}
    if len(shown) == 2:
        day, month = (sheet.cell(index, _by_row(found, codes)) for found in proofs.values())
        raise InputError(f"{sheet} mixes two orders of day and month: {day}, but {month}. Use one.")
    doubtful = (np.maximum(first, second) <= 12) & (first != second)
    if doubtful.any() and column.day_first is not None:
        shown.add(column.day_first)
    if len(shown) != 1:
        flag = ", or add --dates day-first or --dates month-first" if sheet.path else ""
        sheet.refuse(
            index,
            _by_row(doubtful, codes),
            f"Its day and month are in doubt. Write dates such as 2024-01-31{flag}.",
        )
    return next(iter(shown), None)


def _dates(texts: Any, day_first: bool | None) -> Floats:
    """NaN for what is no date. A short year is from 1969 to 2068."""
    either = matches(texts, EITHER_ORDER)
    text = pc.if_else(either | matches(texts, ONE_ORDER), texts, None)
    if either.any():
        order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
        turned = pc.replace_substring_regex(text, _PARTS, order)
        turned = pc.replace_substring_regex(turned, r"^(69|[7-9]\d)-", r"19\1-")
        text = pc.if_else(either, pc.replace_substring_regex(turned, r"^(\d\d)-", r"20\1-"), text)
    # With its century, a year cannot be taken for a day.
    for years, century in (r"69|[7-9]\d", 19), (r"\d\d", 20):
        short = rf"(?i)^({_WEEKDAY}{_DAY}[-. /]+{_MONTH})[-, /]+({years})($|[ ,t])"
        text = pc.replace_substring_regex(text, short, rf"\1 {century}\2\3")
    series = text.to_pandas()
    seconds = _seconds(pd.to_datetime(series, format="ISO8601", utc=True, errors="coerce"))
    # The general parser would swap a month over 12 with the day, or take it for a day.
    rest = np.isnan(seconds) & matches(text, r"(?i)^\d{4}\D(0?[1-9]|1[0-2])\D|^[^:]*[a-z]{3}")
    seconds[rest] = _seconds(
        pd.to_datetime(series[rest], format="mixed", utc=True, errors="coerce")
    )
    return seconds


def _seconds(moments: "pd.Series[Any]") -> Floats:
    microseconds = moments.dt.tz_localize(None).to_numpy().astype("M8[us]")
    seconds: Floats = np.where(np.isnat(microseconds), np.nan, microseconds.astype(np.int64) / 1e6)
    return seconds


def _times(texts: Any) -> Floats:
    """A time of day, or a duration in hours and minutes. NaN for what is neither."""
    parts = texts.to_pandas().str.extract(TIME)
    hours, minutes, seconds = (parts[n].astype(float) for n in ("hours", "minutes", "seconds"))
    half = parts["half"].fillna("").str.lower()
    hours = hours.where(half == "", (hours % 12 + 12 * (half == "pm")).where(hours <= 12))
    total = ((3600 * hours + 60 * minutes + seconds.fillna(0)) * 1e6).round() / 1e6
    signed: Floats = np.where(parts["sign"] == "-", -total, total)
    return signed
