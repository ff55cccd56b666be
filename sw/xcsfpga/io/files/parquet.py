"""Parquet, whose columns come typed."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from xcsfpga.errors import InputError
from xcsfpga.io.files.options import FileOptions
from xcsfpga.io.limits import check_shape
from xcsfpga.io.sheet import Sheet


def read(path: Path, data: bytes, expected: Collection[str], options: FileOptions) -> Sheet:
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError):
        raise InputError(f"{path} is not a Parquet file, or is damaged.") from None
    # A frame's index is saved as further columns.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    table = table.drop_columns([name for name in table.column_names if name in index])
    if not table.num_rows or not table.num_columns:
        raise InputError(f"{path} has no rows.")
    return Sheet(table.column_names, table.columns, range(1, table.num_rows + 1), str(path))
