"""Numbers from text: the one grammar, the decimal mark and the unit."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from xcsfpga.errors import InputError
from xcsfpga.io.cells import Cells, Mask, by_row, mask, matches
from xcsfpga.io.column import Column, fold_name
from xcsfpga.io.sheet import AmbiguousValueError, Sheet, some

Floats = NDArray[np.floating]

SPACES = " '\u2019"
_UNIT = r" ?[\p{Sc}%‰°\pL][\pL/]{0,7}[23]?"
# What may stand around a number: brackets or a sign for minus, and a currency or a unit.
WITH_UNIT = (
    r"^(?P<open>\(?)(?P<sign>[-+]?)(?P<currency>\p{Sc}?) ?(?P<inner>[-+]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,{SPACES}]*\d)?\.?(?:[eE][-+]?\d+)?)"
    rf"(?P<trailing>-?)(?P<unit>(?:{_UNIT})?)(?P<close>\)?)$"
)
BOUND = r"^([<>≤≥~]|[<>]=) ?[-+]?[.,]?\d"
INFINITY = r"(?i)^[-+]?(inf|infinity|∞)$"
# More text than this can make a column text. Less is taken for typos among numbers.
MOST_TYPOS = 0.2
# A column with fewer different numbers may be codes, such as 2, 4 and "more".
FEWEST_MEASURES = 7
# With one of these throughout, even a few numbers are measures.
PLAIN_UNITS = set("%$£€¥")
HEAD_ROWS = 1000


def pattern(decimal: str) -> str:
    grouping = ("," if decimal == "." else ".") + SPACES
    # Indian usage groups all but the last three digits in twos.
    whole = rf"(\d+|([1-9]\d{{0,2}}|[1-9]\d?([{grouping}]\d\d)+)([{grouping}]\d{{3}})+)"
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


def plain_number(text: str) -> float | None:
    """The value of text that is a number as it stands. A point is decimal if it can be."""
    for decimal in ".,":
        if re.fullmatch(pattern(decimal), text, re.ASCII):
            bare = re.sub(rf"[^-+\deE{decimal}]", "", text)
            return float(bare.replace(",", "."))
    return None


class Numerals:
    """A column's different texts, each split into signed digits and a unit."""

    def __init__(self, cells: Cells) -> None:
        self.codes, self.texts = cells.distinct_text()
        self.counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.texts))
        self.digits, self.units = self.texts, np.full(len(self.texts), "", object)
        self._match()
        if not self.number.all():
            self.strip_units()
            self._match()

    def _match(self) -> None:
        self.reads = {mark: matches(self.digits, pattern(mark)) for mark in ".,"}
        self.number = self.reads["."] | self.reads[","]

    def strip_units(self) -> None:
        text = pc.replace_substring(pc.utf8_normalize(self.texts, "NFKC"), "\u2212", "-")
        found = pc.extract_regex(text, WITH_UNIT)
        part = {each.name: pc.struct_field(found, each.name).fill_null("") for each in found.type}
        signs = _joined(*(part[name] for name in ("open", "sign", "inner", "trailing", "close")))
        negative, positive = (pc.is_in(signs, pa.array(s)) for s in (["-", "()"], ["", "+"]))
        signed = pc.if_else(negative, _joined("-", part["digits"]), part["digits"])
        self.digits = pc.if_else(pc.or_(negative, positive), signed, "")
        units = pc.utf8_trim_whitespace(_joined(part["currency"], part["unit"]))
        self.units = units.to_numpy(zero_copy_only=False)

    def rows(self, texts: Mask) -> Mask:
        return by_row(texts, self.codes)

    def evidence(self) -> dict[str, Mask]:
        """For each decimal mark, the texts that can be read with no other."""
        only = {mark: self.reads[mark] & ~self.reads[other] for mark, other in (".,", ",.")}
        return {mark: texts for mark, texts in only.items() if texts.any()}

    def ambiguous(self, mark: str) -> Mask:
        """The texts such as 2.500, in which this mark may be decimal or may group thousands."""
        return self.reads["."] & self.reads[","] & mask(pc.match_substring(self.digits, mark))

    def are_measures(self, typed: Floats) -> bool:
        """Whether the column is meant as numbers, even if some of its cells are not."""
        number = self.number | matches(self.texts, INFINITY)
        if self._units_are_codes(typed):
            number &= self.units == ""
        words, numbers = self.counts[~number].sum(), self.counts[number].sum() + len(typed)
        few_words = words <= MOST_TYPOS * (words + numbers)
        if np.count_nonzero(number) + len(np.unique(typed)) < FEWEST_MEASURES:
            # A word that keeps coming back among a few codes is a code too.
            return bool(numbers and few_words and words <= 2)
        varied = np.count_nonzero(~number & ~matches(self.texts, BOUND)) >= FEWEST_MEASURES
        return bool(few_words or not varied)

    def are_few(self, typed: Floats) -> bool:
        return int(self.number.sum()) + len(np.unique(typed)) < FEWEST_MEASURES

    def _units_are_codes(self, typed: Floats) -> bool:
        """As in 9th and 10th, or the seats 12A and 12B."""
        units = set(self.units[self.number])
        if len(units) == 1 and units <= PLAIN_UNITS:
            return False
        units -= {""}
        capitals = all(len(unit) == 1 and unit.isupper() for unit in units)
        lettered = capitals and len(set(self.units[self.number])) > 1 and not units <= set("KMB")
        return self.are_few(typed) or lettered or len(units) >= FEWEST_MEASURES

    def values(self, decimal: str) -> Floats:
        grouping = "," if decimal == "." else "."
        bare = pc.replace_substring_regex(self.digits, rf"^\+|[{grouping}{SPACES}]", "")
        values = pc.cast(pc.replace_substring(bare, ",", "."), pa.float64()).to_numpy()
        each_row: Floats = np.append(values, np.nan)[self.codes]
        return each_row


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*(pc.cast(each, pa.string()) for each in parts), "")


def read_numbers(
    sheet: Sheet, index: int, column: Column, training: bool
) -> tuple[Column, Floats] | None:
    """The values, and the column with how they are written. In training, None if it is text."""
    cells = sheet.cells(index)
    values = _typed(cells, column)
    if cells.has_text:
        if (read := _read_plain(sheet, cells, column)) is None:
            cells = sheet.without_missing_words(index)
            read = _read_plain(sheet, cells, column)
        if not cells.has_text and training and not cells.is_typed.any():
            return None
        if read is None and (read := _read_any(sheet, index, cells, column, training)) is None:
            return None
        column, parsed = read
        values = parsed if values is None else np.where(np.isnan(values), parsed, values)
    elif values is None:
        values = np.full(len(cells), np.nan)
    sheet.refuse(
        index,
        np.isinf(values),
        "Replace an infinity, or too large a number, or leave the cell empty.",
    )
    return column, values


def _typed(cells: Cells, column: Column) -> Floats | None:
    if cells.typed is None:
        return None
    if cells.unit == column.unit == "%":
        return np.array([float(f"{each * 100:.15g}") for each in cells.typed.tolist()])
    return cells.typed if cells.typed.dtype.kind == "f" else cells.typed.astype(float)


def _read_plain(sheet: Sheet, cells: Cells, column: Column) -> tuple[Column, Floats] | None:
    """The quick way, for numbers as programs write them."""
    try:
        # A cast that fails takes long over it, so a few rows are tried first.
        pc.cast(cells.text[:HEAD_ROWS], pa.float64())
        values = pc.cast(cells.text, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    shows_point = matches(cells.text[:HEAD_ROWS], r"\.(\d{0,2}|\d{4,})$|^-?0\.").any()
    if shows_point and "," not in (sheet.decimal, column.decimal):
        return replace(column, decimal="."), values
    return None if pc.any(pc.match_substring(cells.text, ".")).as_py() else (column, values)


def _read_any(
    sheet: Sheet, index: int, cells: Cells, column: Column, training: bool
) -> tuple[Column, Floats] | None:
    if not training:
        # True is 1 wherever it is typed, so it is where it is written too.
        for word, number in ("false", "0"), ("true", "1"):
            text = pc.replace_substring_regex(cells.text, f"(?i)^{word}$", number)
            cells = replace(cells, text=text)
    numerals = Numerals(cells)
    typed = np.empty(0) if cells.typed is None else cells.typed[cells.is_typed]
    if training and not numerals.are_measures(typed):
        return None
    sheet.refuse(
        index,
        numerals.rows(matches(numerals.texts, INFINITY)),
        "Replace the infinity with a number, or leave the cell empty.",
    )
    sheet.refuse(
        index,
        numerals.rows(~numerals.number),
        "The column is otherwise numbers: write a number, or leave the cell empty. "
        + sheet.if_categories(index)
        if training
        else "The column was numeric in training: write a number, or leave the cell empty.",
        AmbiguousValueError if training and numerals.are_few(typed) else InputError,
    )
    decimal = _decimal_mark(sheet, index, numerals, column)
    sheet.refuse(
        index,
        numerals.rows(~numerals.reads[decimal or "."]),
        "That is no number with the decimal mark that --decimal gives.",
    )
    if matches(numerals.texts, r"^\(|-$").any():
        sheet.remark(index, "brackets or a final minus read as negative")
    values = numerals.values(decimal or ".")
    bare = (numerals.rows(numerals.units == "") & (values != 0)) | cells.is_typed
    unit = (
        _unit(sheet, index, numerals, bare)
        if training
        else _check_unit(sheet, index, numerals, column)
    )
    grouped = decimal == "." and mask(pc.match_substring(numerals.digits, ",")).any()
    return replace(column, unit=unit, decimal=decimal, grouped=bool(grouped)), values


def _unit(sheet: Sheet, index: int, numerals: Numerals, bare: Mask) -> str:
    units = sorted(set(numerals.units) - {""})
    if units:
        commonest = max(units, key=lambda unit: numerals.counts[numerals.units == unit].sum())
        others = bare | numerals.rows(~np.isin(numerals.units, ["", commonest]))
        with_unit = numerals.rows(numerals.units != "")
        sheet.refuse(
            index,
            with_unit if bare.sum() > with_unit.sum() else others,
            f"The column has the unit {some(units, 4)}, but not one unit throughout. "
            f"Write every number in the same one. {sheet.if_categories(index)}",
        )
    return str(units[0]) if units else ""


def _check_unit(sheet: Sheet, index: int, numerals: Numerals, column: Column) -> str:
    """A bare number is in the column's unit. So is one whose unit the column's name gives."""
    allowed = {"", column.unit}
    if not column.unit:
        words = set(re.findall(r"[^\s()\[\]]+", fold_name(column.name)))
        words |= {"%"} if words & {"pct", "percent", "percentage"} else set()
        allowed |= {unit for unit in set(numerals.units) if unit.casefold() in words}
    had = f"the unit {column.unit}" if column.unit else "no unit"
    sheet.refuse(
        index,
        numerals.rows(~np.isin(numerals.units, list(allowed))),
        f"The column had {had} in training. Write its numbers as they were then.",
    )
    return column.unit


def _decimal_mark(sheet: Sheet, index: int, numerals: Numerals, column: Column) -> str:
    """The mark that the user gave, or that the values or training show. Empty if none is needed."""
    if sheet.decimal:
        return sheet.decimal
    evidence = numerals.evidence()
    if len(evidence) == 2:
        point, comma = (sheet.cell(index, numerals.rows(evidence[mark])) for mark in ".,")
        raise InputError(f"{sheet} mixes decimal marks: {point}, but {comma}. Use one.")
    points, commas = numerals.ambiguous("."), numerals.ambiguous(",")
    if not (points | commas).any():
        return next(iter(evidence), "")
    shown = set(evidence) or _other_columns_marks(sheet)
    dollars_or_pounds = set(numerals.units[commas]) <= set("$£")
    if not shown and sheet.separator == "," and dollars_or_pounds:
        shown = {"."}
    # Training says what 1,234 is only if it saw a comma.
    if column.decimal == "," or (column.decimal and (column.grouped or points.any())):
        shown.add(column.decimal)
    if not shown and not commas.any() and sheet.separator != ";":
        # Beside 900, 2.500 may be the larger. Alone, it is in order either way.
        shown = {"."} if points.all() else set()
    if len(shown) != 1:
        fix = (
            "Say which with --decimal point or --decimal comma."
            if sheet.path
            else "Convert the column to numbers."
        )
        sheet.refuse(
            index,
            numerals.rows(points | commas),
            f"Its mark may be a decimal one, or may group thousands. {fix}",
            AmbiguousValueError,
        )
    return shown.pop()


def _other_columns_marks(sheet: Sheet) -> set[str]:
    if sheet.shown_marks is None:
        heads = (sheet.cells(index).take(slice(HEAD_ROWS)) for index in range(len(sheet.names)))
        columns = (
            Numerals(c.without_missing_words()) for c in heads if c.has_text and not c.categorical
        )
        sheet.shown_marks = {m for each in columns if each.number.all() for m in each.evidence()}
    return set(sheet.shown_marks)
