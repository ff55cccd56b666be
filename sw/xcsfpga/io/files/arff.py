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
_DATE_ORDER = r"""\s(?i:date)\s+['"]?(d+\W+M|M+\W+d)"""
_OUTPUT = r"(?im)^[ \t]*@outputs?\s+(.*?)\s*$"
_QUOTED = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
# Weka allows a comment after anything, and a comma at the end of a row.
_CLUTTER = re.compile(rf"(?m)({_QUOTED})|(?<=[\s}}])%.*|,[ \t]*$")


def read_arff(path: Path, text: str) -> Sheet:
    text = _CLUTTER.sub(r"\1", re.sub(r"\r\n?", "\n", text))
    head, *data = re.split(r"(?im)^[ \t]*@data\b.*$", text, maxsplit=1)
    output = re.search(_OUTPUT, head)
    orders = {order.startswith("d") for order in re.findall(_DATE_ORDER, head)}
    # liac-arff knows neither KEEL's ranges nor dates, and would cut the fraction off an "integer".
    head = re.sub(_ATTRIBUTE + r"(real|integer|numeric)\b.*", r"@attribute \1 numeric", head)
    head = re.sub(_ATTRIBUTE + r"date\b.*", r"@attribute \1 string", head)
    head = re.sub(_ATTRIBUTE + r"\{", r"@attribute \1 {", head)
    head = re.sub(r"(?im)^[ \t]*@relation\b.*", "@relation table", head)
    try:
        found = arff.loads(f"{head}@data{''.join(data).replace('<null>', '?')}")
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"{path} is not sound ARFF. {error}") from None
    if not found["data"]:
        raise InputError(f"{path} has a header but no rows.")
    check_shape(path, len(found["data"]), len(found["attributes"]))
    cells = [
        replace(from_objects(name, values), categorical=isinstance(kind, list))
        for (name, kind), values in zip(
            found["attributes"], np.array(found["data"], object).T, strict=True
        )
    ]
    names = [name for name, _ in found["attributes"]]
    rows = range(1, len(found["data"]) + 1)
    day_first = orders.pop() if len(orders) == 1 else None
    target = output[1] if output else ""
    return Sheet(names, cells, rows, str(path), day_first=day_first, target=target)
