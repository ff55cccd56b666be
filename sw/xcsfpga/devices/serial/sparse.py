"""Rows without their zero bytes. Each group of a row's bytes follows a byte of flags."""

import numpy as np

from xcsfpga.protocol import SPARSE_GROUP


def _groups(row_bytes: int) -> int:
    return -(-row_bytes // SPARSE_GROUP)


def longest(rows: int, row_bytes: int) -> int:
    return rows * (row_bytes + _groups(row_bytes))


def squeeze(rows: bytes, row_bytes: int) -> bytes:
    cells = np.frombuffer(rows, np.uint8).reshape(-1, row_bytes)
    groups = np.zeros((len(cells), _groups(row_bytes) * SPARSE_GROUP), np.uint8)
    groups[:, :row_bytes] = cells
    groups = groups.reshape(-1, SPARSE_GROUP)
    flagged = np.hstack([np.packbits(groups, axis=1, bitorder="little"), groups])
    kept = flagged != 0
    kept[:, 0] = True
    return bytes(flagged[kept])


def expand(data: bytes, row_bytes: int) -> bytes:
    """Data that does not hold whole rows gives none."""
    places, at = [], 0
    while at < len(data):
        places.append(at)
        at += 1 + data[at].bit_count()
    if at != len(data) or len(places) % _groups(row_bytes):
        return b""
    cells, is_flags = np.frombuffer(data, np.uint8), np.zeros(len(data), np.bool_)
    is_flags[places] = True
    groups = np.unpackbits(cells[is_flags], bitorder="little")
    groups[groups != 0] = cells[~is_flags]
    return groups.reshape(-1, _groups(row_bytes) * SPARSE_GROUP)[:, :row_bytes].tobytes()
