"""The one description of a column, which a model keeps, and the values that are read through it."""

import re
import unicodedata
import zlib
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

# A date is Unix seconds, a time is seconds, and a bit is 0 or 1.
Kind = Literal["number", "date", "time", "bit", "category", "boolean"]
MISSING = -1
BOOLEANS = ("False", "True")
COMMONEST_CATEGORIES = 64
MOST_DIGESTS = 2000
UTC = "UTC"
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")


class Categories(NamedTuple):
    """A column of text: an index into `names` for each row, or MISSING."""

    codes: NDArray[np.integer]
    names: tuple[str, ...]


# A missing number is NaN.
Values = NDArray[np.floating] | Categories


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    named: bool = True  # False if the name only gives its position in an array
    required: bool = False  # a missing value is refused

    # How training wrote its values.
    unit: str = ""  # for a date, UTC if it had a time zone
    decimal: str = ""  # the decimal mark, if training showed or gave one
    grouped: bool = False  # the other mark is known to group thousands
    day_first: bool | None = None
    year_first: bool = False  # even where a year has two digits
    file_width: int = 0  # the number of columns in its file, if that had no header
    exact_case: bool = False  # some categories differed only in letter case
    numerals: bool = True  # a category may be a number or a Boolean

    # What training saw.
    has_gaps: bool = False
    whole: bool = False  # every value was a whole number
    middle_year: int | None = None  # it gives a short year its century
    magnitude: float | None = None  # its largest size, to one digit; it tells 0.5 from 50%
    pair: tuple[str, ...] = ()  # its values, if there were at most two
    spellings: tuple[str, ...] = ()  # the categories that can get a cut, the commonest first
    digests: tuple[int, ...] | None = None  # of the other categories; None if they are not known

    @property
    def ordered(self) -> bool:
        return self.kind not in ("category", "boolean")

    @property
    def date_order(self) -> str:
        return (
            "year" if self.year_first else {None: "", True: "day", False: "month"}[self.day_first]
        )

    def with_date_order(self, order: str) -> Self:
        day_first = {"day": True, "month": False}.get(order)
        return replace(self, day_first=day_first, year_first=order == "year")

    def observing(self, values: Values) -> Self:
        """With what these training rows show."""
        has_gaps = bool(is_missing(values).any())
        if not isinstance(values, Categories):
            present = values[~np.isnan(values)] if has_gaps else values
            ends = np.unique([present.min(), present.max()]) if len(present) else present
            two = np.isin(present[:100], ends).all() and np.isin(present, ends).all()
            whole = all((part == np.rint(part)).all() for part in (present[:100], present))
            seen = replace(self, has_gaps=has_gaps, whole=whole)
            seen = replace(seen, pair=tuple(map(show_number, ends)) * bool(two))
            if self.kind == "date" and len(present):
                return replace(seen, middle_year=int(years_of(np.median(present))))
            return replace(seen, magnitude=float(f"{min(np.abs(ends).max(initial=0), 1e4):.0e}"))
        counts = np.bincount(values.codes[values.codes >= 0], minlength=len(values.names))
        pair = values.names if len(values.names) <= 2 else ()
        # A category with one row could only be learned by heart.
        commonest = np.argsort(-counts, kind="stable")[:COMMONEST_CATEGORIES]
        spellings = pair or tuple(values.names[code] for code in commonest if counts[code] > 1)
        others = set(values.names) - set(spellings)
        digests = tuple(sorted(map(self.digest, others))) if len(others) <= MOST_DIGESTS else None
        return replace(self, has_gaps=has_gaps, pair=pair, spellings=spellings, digests=digests)

    def without_values(self) -> Self:
        """For a column that a model never tests, and whose values it has no reason to hold."""
        return replace(self, pair=(), spellings=(), digests=None)

    def key(self, spelling: str) -> str:
        """Equal for two spellings of one category."""
        return spelling if self.exact_case else fold_case(spelling)

    def digest(self, spelling: str) -> int:
        """It tells that a category was seen, and spares the model file from holding it."""
        return zlib.crc32(self.key(spelling).encode())

    def show(self, value: float) -> str:
        """A threshold in the column's own terms. It reads back as this very value."""
        text = show_value(self.kind, value)
        return text + (self.unit if self.unit in ("", "%") else f" {self.unit}")


def spelling_of(text: str) -> str:
    """A category without what saving and copying change: spaces, split accents and a final .0."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def fold_case(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def fold_name(name: str) -> str:
    """A column's name without what people change by accident."""
    return fold_case(" ".join(name.replace("_", " ").lstrip("#").split()) or name.strip())


def as_written(value: Any) -> float:
    """A narrow float means its shortest decimal: 0.3, and not 0.300000012."""
    return float(str(value)) if isinstance(value, np.float32 | np.float16) else float(value)


def widened(values: Any) -> NDArray[np.float64]:
    """`as_written`, for a column."""
    narrow = values.dtype in (np.float32, np.float16)
    return np.asarray(values.astype(str) if narrow else values, float)


def shortest(value: float, slack: float) -> float:
    """The number with the fewest digits that lies within `slack` of the value."""
    roundings = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 17)))
    return next((near for near in roundings if abs(near - value) <= slack), float(value))


def show_number(value: Any) -> str:
    """The shortest text that reads back as this very number."""
    if isinstance(value, int | np.integer):
        return str(int(value))
    return repr(as_written(value) + 0).removesuffix(".0")


def show_value(kind: Kind, value: Any) -> str:
    if kind == "boolean":
        return BOOLEANS[int(value)]
    if kind not in ("date", "time"):
        return show_number(value)
    microseconds = round(float(value) * 1e6)
    if kind == "date":
        moment = np.datetime64(microseconds, "us")
        return str(np.datetime_as_string(moment, "auto")).replace("T", " ")
    minutes, rest = divmod(abs(microseconds), 60_000_000)
    seconds = f":{rest / 1e6:09.6f}".rstrip("0").rstrip(".") if rest else ""
    return f"{'-' * (microseconds < 0)}{minutes // 60:02}:{minutes % 60:02}{seconds}"


def years_of(seconds: Any) -> Any:
    return seconds.astype(np.int64).astype("M8[s]").astype("M8[Y]").astype(np.int64) + 1970


def row_count(values: Values) -> int:
    return len(values.codes if isinstance(values, Categories) else values)


def is_missing(values: Values) -> NDArray[np.bool_]:
    return values.codes == MISSING if isinstance(values, Categories) else np.isnan(values)


def take(values: Values, rows: Any) -> Values:
    """Some rows. Categories that are not among them are forgotten."""
    if not isinstance(values, Categories):
        taken: Values = values[rows]
        return taken
    codes = values.codes[rows]
    present = np.bincount(codes[codes >= 0], minlength=len(values.names)) > 0
    recoded = np.append(np.cumsum(present) - 1, MISSING).astype(codes.dtype)
    return Categories(recoded[codes], tuple(values.names[i] for i in np.flatnonzero(present)))
