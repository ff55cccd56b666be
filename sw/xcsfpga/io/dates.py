"""Dates and times from text, as seconds."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from xcsfpga.errors import InputError
from xcsfpga.io.cells import Cells, by_row, matches
from xcsfpga.io.column import UTC, Column, Kind
from xcsfpga.io.numbers import HEAD_ROWS, MOST_TYPOS, Floats
from xcsfpga.io.sheet import AmbiguousValueError, Sheet

_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
_ZONE = r" ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)"
_TIME = rf"(?:(?:t|,? +){_CLOCK}(?:{_ZONE})?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:1[89]|2[01])\d\d"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
# Only with points does a short year need whole pairs of digits: 1.2.10 is a version.
EITHER_ORDER = (
    rf"(?i)^(?:\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?[-/.]\d\d?[-/.]\d{{4}}){_TIME}$"
)
_PARTS = r"^(\d+)\D(\d+)\D(\d+)"
ONE_ORDER = (
    rf"(?i)^(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_WEEKDAY}{_DAY}[-. /]*{_MONTH}[-, /]*(?:\d\d){{1,2}}"
    rf"|{_WEEKDAY}{_MONTH} {_DAY},? \d{{4}}){_TIME}$"
    rf"|^{_YEAR}[-/]\d\d$|^{_MONTH}[- ]\d{{4}}$"
)
ZONED = rf"(?i){_CLOCK}{_ZONE}$"
TIME = (
    r"(?i)^(?P<sign>-?)(?:(?P<days>\d{1,6}) days?,? \+?)?(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?$"
)
# A quick test, which spares most columns the parsers.
_MAY_BE_TEMPORAL = r"(?i)\d[-/:]|\d\.\d+\.\d|[a-z]\.?[- ]\d|\d[a-z]{3}\d"
EXAMPLES = {"date": "2024-01-31", "time": "13:45"}


def temporal_kind(cells: Cells) -> Kind | None:
    """Date or time, if nearly all of the column's first texts are such, or most of its values."""
    typed = np.count_nonzero(cells.is_typed)
    typed_kind = cells.kind if typed and cells.kind in ("date", "time") else None
    if not cells.has_text:
        return typed_kind
    head = cells.text[:HEAD_ROWS]
    head = Cells(head if head.null_count < len(head) else cells.text.drop_null()[:HEAD_ROWS])
    text = head.without_missing_words().text.drop_null()
    if not matches(text, _MAY_BE_TEMPORAL).any():
        words = len(cells) - cells.text.null_count if len(text) else 0
        return typed_kind if typed >= words else None
    is_date = ~np.isnan(_dates(text, day_first=True)) | ~np.isnan(_dates(text, day_first=False))
    shares: dict[Kind, float] = {"date": is_date.mean(), "time": (~np.isnan(_times(text))).mean()}
    words = len(cells) - cells.text.null_count
    for kind, share in shares.items():
        count = typed * (kind == typed_kind) + words * share
        if count >= (typed + words) * (0.5 if typed else 1 - MOST_TYPOS):
            return kind
    return None


def read_temporal(
    sheet: Sheet, index: int, column: Column, training: bool
) -> tuple[Column, Floats]:
    cells = sheet.without_missing_words(index)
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
            zoned |= by_row(matches(texts, ZONED), codes)
        parsed = _dates(texts, column.day_first) if column.kind == "date" else _times(texts)
        sheet.refuse(index, by_row(np.isnan(parsed), codes), reason)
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


def _day_first(
    sheet: Sheet, index: int, codes: NDArray[np.integer], texts: Any, column: Column
) -> bool | None:
    """The order that the user gave, or that the values or training show. None if none is needed."""
    either = matches(texts, EITHER_ORDER)
    if sheet.day_first is not None or not either.any():
        return sheet.day_first
    first, second = np.zeros((2, len(texts)), int)
    parts = pc.filter(texts, either).to_pandas().str.extract(_PARTS).astype(int)
    first[either], second[either] = parts[0], parts[1]
    evidence = {True: (first > 12) & (second <= 12), False: (second > 12) & (first <= 12)}
    shown = {order for order, found in evidence.items() if found.any()}
    if len(shown) == 2:
        day, month = (sheet.cell(index, by_row(found, codes)) for found in evidence.values())
        raise InputError(f"{sheet} mixes two orders of day and month: {day}, but {month}. Use one.")
    ambiguous = (np.maximum(first, second) <= 12) & (first != second)
    if ambiguous.any() and column.day_first is not None:
        shown.add(column.day_first)
    if len(shown) != 1:
        flag = ", or add --dates day-first or --dates month-first" if sheet.path else ""
        sheet.refuse(
            index,
            by_row(ambiguous, codes),
            f"Its day and month are in doubt. Write dates such as 2024-01-31{flag}.",
            AmbiguousValueError,
        )
    return next(iter(shown), None)


def _dates(texts: Any, day_first: bool | None) -> Floats:
    """NaN for what is no date. A short year is from 1969 to 2068."""
    texts = pc.replace_substring_regex(texts, rf"^(\d\d)[-/]({_YEAR})$", r"\2-\1")
    either = matches(texts, EITHER_ORDER)
    text = pc.if_else(either | matches(texts, ONE_ORDER), texts, None)
    if either.any():
        order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
        turned = pc.replace_substring_regex(text, _PARTS, order)
        turned = pc.replace_substring_regex(turned, r"^(69|[7-9]\d)-", r"19\1-")
        text = pc.if_else(either, pc.replace_substring_regex(turned, r"^(\d\d)-", r"20\1-"), text)
    # With its century, a year cannot be taken for a day.
    for years, century in (r"69|[7-9]\d", 19), (r"\d\d", 20):
        short = rf"(?i)^({_WEEKDAY}{_DAY}[-. /]*{_MONTH})[-, /]*({years})($|[ ,t])"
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
    texts = pc.replace_substring_regex(texts, r"^(-?\d+ days?)$", r"\1 0:00")
    parts = texts.to_pandas().str.extract(TIME)
    days, hours, minutes, seconds = (
        parts[name].astype(float) for name in ("days", "hours", "minutes", "seconds")
    )
    half = parts["half"].fillna("").str.lower()
    hours = hours.where(half == "", (hours % 12 + 12 * (half == "pm")).where(hours <= 12))
    clock = 3600 * hours + 60 * minutes + seconds.fillna(0)
    sign = np.where(parts["sign"] == "-", -1, 1)
    # As pandas and Python write a negative duration, only its days are negative.
    total = np.where(days.isna(), sign * clock, sign * days * 86_400 + clock)
    rounded: Floats = (total * 1e6).round() / 1e6
    return rounded
