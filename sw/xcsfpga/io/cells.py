"""One column as it was given, before anything is made of it. Typed values stay typed."""

import datetime as dt
import math
import numbers
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from xcsfpga.errors import InputError
from xcsfpga.io.column import UTC, Kind, as_written, show_value

Plain = bool | int | float | str | None
Mask = NDArray[np.bool_]
# Among numbers, dates and Booleans these mean a missing value. Among text they are categories.
MISSING_WORDS = {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "<null>", "#null!"}
MISSING_WORDS |= {"none", "nil", "missing", "unknown", "unk", "not available", "not known"}
MISSING_WORDS |= {"no data", "\\n", "?", "-", "--", ".", "\u2013", "\u2014"}
_MISSING_WORDS = pa.array(MISSING_WORDS)
# The unit of a workbook's cell that holds 0.5 and shows 50%.
FRACTION = "fraction"
# Past this, different whole numbers can be one float.
LONGEST_WHOLE = 2**53


@dataclass(frozen=True)
class Cells:
    """Each row has trimmed text, a typed value, or neither."""

    text: Any = None  # a pyarrow string array, or None if no row has text
    typed: NDArray[Any] | None = None  # NaN where there is no typed value
    kind: Kind = "number"  # of the typed values
    unit: str = ""  # of the typed values, if it is known
    categorical: bool = False  # its source says that it holds categories

    @classmethod
    def of(cls, name: str, given: Any) -> "Cells":
        """From a pandas series or a pyarrow array."""
        try:
            return _from_series(name, given) if isinstance(given, pd.Series) else _from_arrow(given)
        except (pa.ArrowException, UnicodeError):
            kind = given.dtype if isinstance(given, pd.Series) else given.type
            held = f"Column {name!r} holds {kind} values that are not text, numbers or dates."
            raise InputError(f"{held} Convert it, or leave it out.") from None

    @classmethod
    def of_text(cls, text: Any) -> Self:
        text = pc.utf8_trim_whitespace(text)
        return cls(text).without(mask(pc.equal(text, "")))

    def __len__(self) -> int:
        return len(self.text if self.typed is None else self.typed)

    @property
    def has_text(self) -> bool:
        return self.text is not None and self.text.null_count < len(self.text)

    @property
    def is_typed(self) -> Mask:
        return np.zeros(len(self), bool) if self.typed is None else ~np.isnan(self.typed)

    @property
    def blank(self) -> Mask:
        return ~self.is_typed & (True if self.text is None else mask(pc.is_null(self.text)))

    def take(self, rows: Any) -> Self:
        """By a slice, or by row numbers of which -1 gives a missing value."""
        text, typed = self.text, None if self.typed is None else self.typed[rows]
        if isinstance(rows, slice):
            return replace(self, text=None if text is None else text[rows], typed=typed)
        if typed is not None and (rows < 0).any():
            typed = np.where(rows < 0, np.nan, typed)
        text = None if text is None else text.take(pa.array(rows, mask=rows < 0))
        return replace(self, text=text, typed=typed)

    def without(self, rows: Mask) -> Self:
        # In some versions of Arrow, if_else garbles a slice of text.
        return self.take(np.where(rows, -1, np.arange(len(rows)))) if rows.any() else self

    def without_missing_words(self) -> Self:
        if not self.has_text:
            return self
        return self.without(mask(pc.is_in(pc.ascii_lower(self.text), _MISSING_WORDS)))

    def distinct_text(self) -> tuple[NDArray[np.integer], Any]:
        """Each row's index among the different texts, or -1, and those texts."""
        encoded = pc.dictionary_encode(self.text)
        encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
        return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary

    def distinct(self) -> tuple[NDArray[np.integer], list[str]]:
        """The same for all values, with the typed ones written out."""
        codes: NDArray[np.integer] = np.full(len(self), -1, np.int32)
        written: list[str] = []
        if self.has_text:
            codes, texts = self.distinct_text()
            written = texts.to_pylist()
        if self.typed is not None:
            typed_codes, values = pd.factorize(self.typed)
            codes = np.where(typed_codes < 0, codes, typed_codes + len(written))
            written += [show_value(self.kind, each) + "Z" * (self.unit == UTC) for each in values]
        return codes, written

    def written(self) -> list[str]:
        codes, texts = self.distinct()
        return list(np.array([*texts, ""], object)[codes])

    def plain(self) -> list[Plain]:
        """For JSON. Read again, these give the same values."""
        numbers = self.typed if self.kind == "number" and not self.has_text else None
        if numbers is not None and numbers.dtype == np.float64:
            return [None if math.isnan(value) else value for value in numbers.tolist()]
        cells: list[Plain] = [text or None for text in self.written()]
        if self.typed is not None and self.kind in ("number", "boolean"):
            for row in np.flatnonzero(self.is_typed):
                value = self.typed[row]
                cells[row] = bool(value) if self.kind == "boolean" else as_written(value)
        return cells


def mask(flags: Any) -> Mask:
    return np.array(flags.fill_null(False) if flags.null_count else flags, bool)


def by_row(flags: Mask, codes: NDArray[np.integer]) -> Mask:
    """From a flag for each different text to one for each row. A missing value gets False."""
    return np.append(flags, False).take(codes)


def matches(text: Any, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(text, pattern))


def _from_series(name: str, series: "pd.Series[Any]") -> Cells:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        names = [each if _kind(each) else str(each) for each in dtype.categories.to_numpy()]
        cells = from_objects(name, np.array([*names, None], object))
        return replace(cells.take(series.cat.codes.to_numpy()), categorical=True)
    if isinstance(dtype, pd.SparseDtype):
        return _from_series(name, series.astype(dtype.subtype))
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        values = series.to_numpy()
        if dtype.kind == "f" or -LONGEST_WHOLE <= values.min() <= values.max() <= LONGEST_WHOLE:
            return Cells(typed=values if dtype.itemsize <= 8 else values.astype(float))
    objects = np.dtypes.ObjectDType | pd.IntervalDtype | pd.PeriodDtype
    if isinstance(dtype, objects) or dtype.kind in "SU":
        return from_objects(name, series.to_numpy(object))
    return _from_arrow(pa.array(series))


def _from_arrow(array: Any) -> Cells:
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        return replace(_from_arrow(array.cast(kind.value_type)), categorical=True)
    if types.is_boolean(kind):
        return Cells(typed=_floats(array), kind="boolean")
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        # A decimal's direct cast can be out in the last place.
        values = _floats(array.cast(pa.string())) if types.is_decimal(kind) else np.asarray(array)
        if types.is_floating(kind) or not (np.abs(values) >= LONGEST_WHOLE).any():
            return Cells(typed=values)
    if types.is_timestamp(kind) or types.is_date(kind):
        moments = array.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        zoned = types.is_timestamp(kind) and kind.tz
        return Cells(typed=_floats(moments) / 1e6, kind="date", unit=UTC if zoned else "")
    if types.is_time(kind) or types.is_duration(kind):
        microseconds = pa.time64("us") if types.is_time(kind) else pa.duration("us")
        spans = array.cast(microseconds, safe=False).cast(pa.int64())
        return Cells(typed=_floats(spans) / 1e6, kind="time")
    return Cells.of_text(array.cast(pa.large_string()))


def _floats(array: Any) -> NDArray[np.float64]:
    return np.asarray(array.cast(pa.float64(), safe=False))


def from_objects(name: str, values: NDArray[np.object_]) -> Cells:
    """Values of any mix of types. Those of the commonest kind stay typed."""
    values = np.where(pd.isna(values), np.array(None), values)
    types = set(map(type, values)) - {type(None)}
    if types <= {float, np.float64}:
        return Cells(typed=values.astype(float))
    if types <= {str, np.str_}:
        return Cells.of_text(pa.array(values, pa.large_string()))
    kinds = [None if value is None else _kind(value) for value in values]
    if odd := {type(v) for v, k in zip(values, kinds, strict=True) if v is not None and not k}:
        held = f"{name!r} holds a {odd.pop().__name__}"
        raise TypeError(f"Each argument must be a string or a number, but {held}.")
    counts = Counter(found for found in kinds if found and found[0] != "category")
    kind, unit = max(counts, key=counts.__getitem__, default=("number", ""))
    text: list[str | None] = [None] * len(values)
    typed = np.full(len(values), np.nan)
    for row, (value, found) in enumerate(zip(values, kinds, strict=True)):
        if found == (kind, unit):
            typed[row] = _number(value)
        elif found and found[0] == "category":
            text[row] = value.decode() if isinstance(value, bytes) else str(value)
        elif found:
            text[row] = show_value(found[0], _number(value)) + "Z" * (found[1] == UTC)
    return Cells(Cells.of_text(pa.array(text, pa.large_string())).text, typed, kind, unit)


def _kind(value: Any) -> tuple[Kind, str] | None:
    """A value's kind and unit. Text, and a whole number too long for a float, is a category."""
    if isinstance(value, bool | np.bool_):
        return "boolean", ""
    if isinstance(value, dt.date | np.datetime64 | pd.Period):
        return "date", UTC if getattr(value, "tzinfo", None) else ""
    if isinstance(value, dt.time | dt.timedelta | np.timedelta64):
        return "time", ""
    long = isinstance(value, numbers.Integral) and abs(int(value)) > LONGEST_WHOLE
    if long or isinstance(value, str | bytes | pd.Interval):
        return "category", ""
    real = isinstance(value, numbers.Number) and not isinstance(value, complex | np.complexfloating)
    return ("number", "") if real else None


def _number(value: Any) -> float:
    if isinstance(value, pd.Period):
        value = value.start_time
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value, None) - dt.datetime.min
    if isinstance(value, dt.date | np.datetime64):
        return int(pd.Timestamp(value).to_numpy().astype("M8[us]").astype(np.int64)) / 1e6
    if isinstance(value, dt.timedelta | np.timedelta64):
        return int(pd.Timedelta(value).to_numpy().astype("m8[us]").astype(np.int64)) / 1e6
    return as_written(value)
