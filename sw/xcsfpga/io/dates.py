"""Dates and times from text, as seconds. pandas parses, with dateutil's names of months."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from dateutil.parser import parserinfo

from xcsfpga.errors import InputError
from xcsfpga.io.cells import Cells, Mask, by_row, matches
from xcsfpga.io.column import UTC, Column, Kind, years_of
from xcsfpga.io.numbers import FEWEST_MEASURES, MOST_TYPOS, Floats
from xcsfpga.io.sheet import AmbiguousValueError, Sheet

# Of a date's `_words`. A month or a quarter stands for its first day.
FORMATS = ["%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%b %d %y", "%G w %V %u"]
FORMATS += ["%Y %m", "%m %Y", "%Y %b", "%b %Y", "%b %y"]
ORDERS = {
    "day": ["%d %m %Y", "%d %m %y", "%d %b %y"],
    "month": ["%m %d %Y", "%m %d %y", "%d %b %y"],
    "year": ["%y %m %d", "%y %b %d"],
}
_NAMES, _SECOND = parserinfo(), np.timedelta64(1, "s")
_MONTH = "|".join(names[0] for names in _NAMES.MONTHS) + r"|0\d|1[0-2]"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_ZONE = r" ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)"
_YEAR = r"(?:1[89]|2[01])\d\d"
DAY_AND_CLOCK = rf"(?i)^(.*?)(?:[ t:,_]+({_CLOCK}(?:{_ZONE})?)( \d{{4}})?)?$"
# These would fit a format: a list, the version 1.2.10, the code 1234-5, and Mar 17 with no year.
NO_DATE = rf"[\d ,]*|\d\.\d+\.\d\d|\d+\.\d\.\d\d|(?!.*{_YEAR})\d+\W\d+|[a-z]+ \d\d|.*[^\w ,./'-].*"
# What fits no format but looks like this is refused, and does not become a category.
LIKE_A_DATE = (
    rf"^\D{{0,12}}((\d\d?\D{{1,16}})+{_YEAR}|{_YEAR}\D{{1,6}}\d\d?)(\D{{1,6}}\d\d?)*\D{{0,6}}$"
    rf"|^\d\d?\W+\pL{{3,}}\W+\d\d$|^\pL{{3,}}\.? {_YEAR}$|^.{{0,30}}\d,? {_CLOCK}.{{0,30}}$"
    rf"|^({_MONTH})[ /]\d\d?$|^\d\d?[- /]({_MONTH})$|^{_YEAR}[01]\d[0-3]\d[-_ ]\d{{6}}$"
)
TIME = r"(?i)^-?(\d+ days?|(\d+ days?,? \+?)?\d{1,6}:[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?)$"


def temporal_kind(cells: Cells) -> Kind | None:
    """Date or time, if nearly all of the column's first texts are such, or most of its values."""
    typed = np.count_nonzero(cells.is_typed)
    typed_kind = cells.kind if typed and cells.kind in ("date", "time") else None
    if not cells.has_text:
        return typed_kind
    text = Cells(cells.text.drop_null()[:100]).without_missing_words().text.drop_null()
    words = len(cells) - cells.text.null_count if len(text) else 0
    # 03.2017 is a month, but a run of rates such as 1.2017 is not.
    months = {each.split(".")[0] for each in text.to_pylist() if re.match(r"\d\d?\.\d{4}$", each)}
    dotted = len(months) >= FEWEST_MEASURES or any(re.match(r"0\d", each) for each in months)
    is_date = matches(text, r"\d\d") & (dotted | ~matches(text, r"^\W*\d+([.,]\d+\D*)?$"))
    if is_date.any():
        alike = len(text.unique()) > 12 and matches(text, LIKE_A_DATE)
        is_date &= _readings(text)[0].notna().any(axis=1) | alike
    found: dict[Kind, Mask] = {"time": matches(text, TIME), "date": is_date}
    for kind, fits in found.items():
        count = typed * (kind == typed_kind) + words * fits.sum() / max(len(text), 1)
        if count and count >= (typed + words) * (0.5 if typed else 1 - MOST_TYPOS):
            return kind
    return None


def read_temporal(
    sheet: Sheet, index: int, column: Column, training: bool
) -> tuple[Column, Floats]:
    cells = sheet.without_missing_words(index)
    example = "2024-01-31" if column.kind == "date" else "13:45"
    advice = f"Write a {column.kind} such as {example}, or leave the cell empty."
    reason = f"The column held {column.kind}s in training. {advice}"
    if training:
        reason = f"The column looks like {column.kind}s. {advice} {sheet.if_categories(index)}"
    typed = cells.is_typed
    sheet.refuse(index, typed & (cells.kind != column.kind), reason)
    values = np.full(len(cells), np.nan) if cells.typed is None else cells.typed.astype(float)
    zoned = typed & (cells.unit == UTC)
    if cells.has_text:
        codes, texts = cells.distinct_text()
        if column.kind == "date":
            readings, short = _readings(texts)
            order = sheet.date_order or _order(sheet, index, codes, readings, column.date_order)
            column, parsed = column.with_date_order(order), readings[order or "day"].to_numpy()
            if (short := short & ~np.isnan(parsed)).any():
                parsed, unsure = _in_century(parsed, short, None if training else column)
                sheet.refuse(index, by_row(unsure, codes), "Write its year with four digits.")
            zoned |= by_row(matches(texts, rf"(?i)({_CLOCK}|t\d+){_ZONE}( \d{{4}})?$"), codes)
        else:
            parsed = _times(texts)
        sheet.refuse(index, by_row(np.isnan(parsed), codes), reason)
        values = np.where(typed, values, np.append(parsed, np.nan)[codes])
    if training and zoned.any():
        column = replace(column, unit=UTC)
    had = "a time zone" if column.unit else "no time zone"
    reason = f"The column's {'other' if training else 'training'} dates have {had}."
    mixed = ~np.isnan(values) & (zoned != bool(column.unit))
    sheet.refuse(index, mixed, f"{reason} Write them alike.")
    return column, values


def _readings(texts: Any) -> tuple[pd.DataFrame, Mask]:
    """Each text in each of the `ORDERS`, or NaN; and whether its year has only two digits."""
    iso = pc.if_else(matches(texts, r"^\d{4}-\d\d-\d\d|^\d{8}T\d"), texts, None)
    seconds = _seconds(iso.to_pandas(), ["ISO8601"])
    readings, short = np.tile(seconds, (len(ORDERS), 1)), np.zeros(len(texts), bool)
    if (rest := np.isnan(seconds)).any():
        parts = texts.filter(rest).to_pandas().str.extract(DAY_AND_CLOCK).fillna("")
        codes, days = pd.factorize(parts[0] + parts[2])
        words, clocks = pd.Series(map(_words, days)), _seconds("1970-01-01 " + parts[1], ["mixed"])
        common = _seconds(words, FORMATS)
        for reading, formats in zip(readings, ORDERS.values(), strict=True):
            reading[rest] = np.fmin(common, _seconds(words, formats))[codes] + clocks
        short[rest] = ~words.str.contains(r"\d{4}").to_numpy(bool)[codes]
    return pd.DataFrame(readings.T, columns=list(ORDERS)), short


def _words(day: str) -> str:
    """`Friday, March 3rd, 2017` as `Mar 3 2017`."""
    if re.fullmatch(NO_DATE, day := day.lower()):
        return ""
    day = re.sub(r"q([1-4])(?!\d)", lambda q: f" {_NAMES.MONTHS[3 * int(q[1]) - 3][0]} ", day)
    words = re.findall(r"\d+|[^\W\d_年月日년월일]+", re.sub(r"w\d\d$", r"\g<0>-1", day))
    kept = (word for word in words if not _NAMES.jump(word) and _NAMES.weekday(word) is None)
    return " ".join(word[:3] if _NAMES.month(word) else word for word in kept)


def _seconds(texts: "pd.Series[Any]", formats: list[str]) -> Floats:
    """By the first format that fits."""
    seconds = np.full(len(texts), np.nan)
    for each in formats:
        if (rest := np.isnan(seconds)).any():
            moments = pd.to_datetime(texts[rest].array, format=each, utc=True, errors="coerce")
            seconds[rest] = moments.tz_localize(None).to_numpy("M8[us]").view("m8[us]") / _SECOND
    return seconds


def _order(sheet: Sheet, index: int, codes: Any, readings: pd.DataFrame, trained: str) -> str:
    """What comes first, as the values or training show. Empty if it makes no difference."""
    unread = readings.isna() & readings.notna().any(axis=1).to_numpy()[:, None]
    fitting = [order for order in ORDERS if not unread[order].any()]
    if not fitting:
        day, month, _ = (sheet.cell(index, by_row(unread[o].to_numpy(), codes)) for o in ORDERS)
        raise InputError(f"{sheet} mixes two orders of day and month: {day}, but {month}. Use one.")
    if trained in fitting:
        return trained
    # Numbers that run from 1 to 28 or more, and further than those at the other end, are days.
    spans = (readings.max() - readings.min()) / (365 * 86_400)
    days_first = spans["year"] > max(spans[fitting[0]], 27)
    days_last = spans[fitting[0]] > max(spans["year"], 27)
    # In 25-Mar-17, custom puts the day first.
    customary = readings["day"].equals(readings["month"]) and not days_last
    if fitting[1:] and fitting[-1] == "year" and (days_first or customary):
        fitting.pop()
    rivals = readings[[*fitting, trained] if trained else fitting]
    flag = ", or add --dates day-first, month-first or year-first" if sheet.path else ""
    reason = f"Its day and month are in doubt. Write dates such as 2024-01-31{flag}."
    differ = (rivals.max(axis=1) > rivals.min(axis=1)).to_numpy()
    sheet.refuse(index, by_row(differ, codes), reason, AmbiguousValueError)
    return fitting[0] if len(fitting) == 1 else ""


def _in_century(seconds: Floats, short: Mask, column: Column | None) -> tuple[Floats, Mask]:
    """With short years nearest to training's, and which are nearly as close in another century."""
    years, middle = years_of(seconds[short]), column.middle_year if column else None
    if column is None:
        # The years start after the longest run of years that no row has.
        seen = np.unique(years % 100)
        steps = np.diff(seen, prepend=seen[-1] - 100)
        middle = int(seen[steps.argmax()] + (100 - steps.max()) // 2 - 45) % 100 + 1945
    if middle is None:
        return seconds, np.zeros_like(short)
    centuries, moved, unsure = (middle + 49 - years) // 100, seconds.copy(), short.copy()
    months = seconds[short].astype(np.int64).astype("M8[s]").astype("M8[M]")
    moved[short] += ((months + 1200 * centuries).astype("M8[s]") - months) / _SECOND
    unsure[short] = np.abs(years + 100 * centuries - middle) > 45
    return moved, unsure


def _times(texts: Any) -> Floats:
    """A time of day, or a duration in hours and minutes. NaN for what is neither."""
    text = pc.if_else(matches(texts, TIME), texts, None)
    text = pc.replace_substring_regex(text, r"^([^:]*:\d\d)$", r"\1:00").to_pandas()
    of_day = matches(texts, "(?i)m$")
    spans = pd.to_timedelta(text.mask(of_day), errors="coerce").to_numpy("m8[us]") / _SECOND
    spans[of_day] = _seconds("1970-01-01 " + text[of_day], ["mixed"])
    return np.asarray(spans)
