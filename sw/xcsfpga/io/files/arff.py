"""Weka's ARFF, and KEEL's dialect of it."""

import re
from dataclasses import replace
from pathlib import Path

import arff
import numpy as np

from xcsfpga.errors import InputError
from xcsfpga.io.cells import from_objects
from xcsfpga.io.limits import check_shape
from xcsfpga.io.sheet import Sheet

_ATTRIBUTE = r"""(?im)^[ \t]*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*"""
_DATE_ORDER = r"""\s(?i:date)\s+['"]?(d+\W+M|M+\W+d|yy\W+M)"""
_OUTPUT = r"(?im)^[ \t]*@outputs?\s+(.*?)\s*$"
_QUOTED = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
# Weka allows a comment after anything, and a comma at the end of a row.
_CLUTTER = re.compile(rf"(?m)({_QUOTED})|(?<=[\s}}])%.*|,[ \t]*$")


def read_arff(path: Path, text: str) -> Sheet:
    text = _CLUTTER.sub(r"\1", re.sub(r"\r\n?", "\n", text))
    head, *data = re.split(r"(?im)^[ \t]*@data\b.*$", text, maxsplit=1)
    output = re.findall(_OUTPUT, head)
    orders = {{"d": "day", "M": "month", "y": "year"}[o[0]] for o in re.findall(_DATE_ORDER, head)}
    rows = "".join(data).replace("<null>", "?")
    # Weka also lets spaces or tabs separate the values.
    if not set(",{") & set(re.sub(rf"(?m)^%.*|{_QUOTED}", "", rows)):
        rows = "\n".join(",".join(re.findall(rf"{_QUOTED}|\S+", row)) for row in rows.split("\n"))
    # liac-arff knows neither KEEL's ranges nor dates, and would cut the fraction off an "integer".
    head = re.sub(_ATTRIBUTE + r"(real|integer|numeric)\b.*", r"@attribute \1 numeric", head)
    head = re.sub(_ATTRIBUTE + r"date\b.*", r"@attribute \1 string", head)
    head = re.sub(_ATTRIBUTE + r"\{", r"@attribute \1 {", head)
    head = re.sub(r"(?im)^[ \t]*@relation\b.*", "@relation table", head)
    try:
        found = arff.loads(f"{head}@data{rows}")
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"{path} is not sound ARFF. {error}") from None
    if not found["data"]:
        raise InputError(f"{path} has a header but no rows.")
    check_shape(path, len(found["data"]), len(found["attributes"]))
    given = zip(found["attributes"], np.array(found["data"], object).T, strict=True)
    cells = [replace(from_objects(n, v), categorical=isinstance(k, list)) for (n, k), v in given]
    names = [name for name, _ in found["attributes"]]
    sheet = Sheet(names, cells, range(1, len(cells[0]) + 1), str(path))
    sheet.date_order, sheet.target = orders.pop() if len(orders) == 1 else "", "".join(output[:1])
    return sheet
