"""Numbers from text: the one grammar, the decimal mark and the unit."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from xcsfpga.errors import InputError
from xcsfpga.io.cells import FRACTION, LONGEST_WHOLE, Cells, Mask, by_row, mask, matches
from xcsfpga.io.column import Column, fold_name
from xcsfpga.io.sheet import AmbiguousValueError, Sheet, some

Floats = NDArray[np.floating]

SPACES = " '\u2019"
_UNIT = r" ?[\p{Sc}%‰°\pL][\pL/]{0,7}[23]?"
# What may stand around a number: brackets or a sign for minus, and a currency or a unit.
_BEFORE_DIGITS = r"^(?P<open>\(?)(?P<sign>[-+]?)(?P<currency>\p{Sc}?) ?(?P<inner>[-+]?)"
WITH_UNIT = (
    rf"{_BEFORE_DIGITS}(?P<digits>[.,]?\d(?:[\d.,{SPACES}]*\d)?\.?(?:[eE][-+]?\d+)?)"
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
        if not matches(self.texts, f"{pattern('.')}|{pattern(',')}").all():
            self.strip_units()
        self.reads = {mark: matches(self.digits, pattern(mark)) for mark in ".,"}
        self.number = self.reads["."] | self.reads[","]

    def strip_units(self) -> None:
        text = pc.replace_substring(pc.utf8_normalize(self.texts, "NFKC"), "\u2212", "-")
        # The whole pattern takes longer to compile than a column of words takes to read.
        if not matches(text, rf"{_BEFORE_DIGITS}[.,]?\d").any():
            return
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
        return np.append(values, np.nan).take(self.codes)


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
    reason = "Replace an infinity, or too large a number, or leave the cell empty."
    sheet.refuse(index, np.isinf(values), reason)
    if not training:
        _check_percentages(sheet, index, column, values)
    elif cells.has_text and (long := np.flatnonzero(np.abs(values) >= LONGEST_WHOLE)).size:
        # Long codes that would become one float are categories.
        texts = cells.text.take(long).unique()
        if matches(texts, r"^-?\d+$").all() and len(texts) > len(np.unique(values[long])):
            return None
    return column, values


def _check_percentages(sheet: Sheet, index: int, column: Column, values: Floats) -> None:
    """Refuse 0.5 where training would have had 50, and 50% where it would have had 0.5."""
    cells = sheet.cells(index)
    if not column.magnitude or not (cells.has_text or cells.unit or column.unit):
        return
    signed = cells.has_text and matches(cells.text, "[%\uff05]").any()
    if column.unit == "%":
        unsure = not (signed or cells.unit)
    else:
        unsure = cells.unit == FRACTION and column.magnitude > 2
        if signed and column.magnitude <= 2:
            sheet.refuse(index, np.abs(values) > 0, "Training had fractions: write 50% as 0.5.")
    if unsure and not (np.abs(values) > column.magnitude / 50).any():
        fix = "with their % signs" if column.unit else "as plain numbers, such as 50 for 50%"
        reason = f"That may be a fraction or a percentage. Write the column's values {fix}."
        sheet.refuse(index, np.abs(values) > 0, reason)


def _typed(cells: Cells, column: Column) -> Floats | None:
    if cells.typed is None:
        return None
    if cells.unit == FRACTION and column.unit == "%":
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
        text = pc.replace_substring_regex(cells.text, "(?i)^false$", "0")
        cells = replace(cells, text=pc.replace_substring_regex(text, "(?i)^true$", "1"))
    numerals = Numerals(cells)
    typed = np.empty(0) if cells.typed is None else cells.typed[cells.is_typed]
    if training and not numerals.are_measures(typed):
        return None
    advice = "write a number, or leave the cell empty."
    reason = f"The column was numeric in training: {advice}"
    if training:
        reason = f"The column is otherwise numbers: {advice} {sheet.if_categories(index)}"
    error = AmbiguousValueError if training and numerals.are_few(typed) else InputError
    infinite = numerals.rows(matches(numerals.texts, INFINITY))
    sheet.refuse(index, infinite, f"That is an infinity: {advice}")
    sheet.refuse(index, numerals.rows(~numerals.number), reason, error)
    decimal = _decimal_mark(sheet, index, numerals, column)
    reason = "That is no number with the decimal mark that --decimal gives."
    sheet.refuse(index, numerals.rows(~numerals.reads[decimal or "."]), reason)
    if matches(numerals.texts, r"^\(|-$").any():
        sheet.remark(index, "brackets or a final minus read as negative")
    values = numerals.values(decimal or ".")
    bare = (numerals.rows(numerals.units == "") & (values != 0)) | cells.is_typed
    if not training:
        _check_unit(sheet, index, numerals, column)
    unit = _unit(sheet, index, numerals, bare) if training else column.unit
    grouped = decimal == "." and mask(pc.match_substring(numerals.digits, ",")).any()
    return replace(column, unit=unit, decimal=decimal, grouped=bool(grouped)), values


def _unit(sheet: Sheet, index: int, numerals: Numerals, bare: Mask) -> str:
    if not (units := sorted(set(numerals.units) - {""})):
        return ""
    commonest = max(units, key=lambda unit: numerals.counts[numerals.units == unit].sum())
    others = bare | numerals.rows(~np.isin(numerals.units, ["", commonest]))
    with_unit = numerals.rows(numerals.units != "")
    reason = f"The column has the unit {some(units, 4)}, but not one unit throughout."
    reason += f" Write every number in the same one. {sheet.if_categories(index)}"
    sheet.refuse(index, with_unit if bare.sum() > with_unit.sum() else others, reason)
    return str(commonest)


def _check_unit(sheet: Sheet, index: int, numerals: Numerals, column: Column) -> None:
    """A bare number is in the column's unit. So is one whose unit the column's name gives."""
    allowed = {"", column.unit}
    if not column.unit:
        words = set(re.findall(r"[^\s()\[\]]+", fold_name(column.name)))
        words |= {"%"} if words & {"pct", "percent", "percentage"} else set()
        allowed |= {unit for unit in set(numerals.units) if unit.casefold() in words}
    had = f"the unit {column.unit}" if column.unit else "no unit"
    reason = f"The column had {had} in training. Write its numbers as they were then."
    sheet.refuse(index, numerals.rows(~np.isin(numerals.units, list(allowed))), reason)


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
        fix = "Say which with --decimal point or comma" if sheet.path else "Convert it to numbers"
        reason = f"Its mark may be a decimal one, or may group thousands. {fix}."
        sheet.refuse(index, numerals.rows(points | commas), reason, AmbiguousValueError)
    return shown.pop()


def _other_columns_marks(sheet: Sheet) -> set[str]:
    if sheet.shown_marks is None:
        heads = (sheet.cells(index).take(slice(HEAD_ROWS)) for index in range(len(sheet.names)))
        texts = (cells for cells in heads if cells.has_text and not cells.categorical)
        columns = (Numerals(cells.without_missing_words()) for cells in texts)
        sheet.shown_marks = {m for each in columns if each.number.all() for m in each.evidence()}
    return set(sheet.shown_marks)
