"""Frames on the line: a CRC-32, inside SLIP."""

import zlib

from xcsfpga.protocol import CRC_BYTES, END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE

BOUNDARY = bytes([END])
_ESCAPES = (
    (bytes([ESCAPE]), bytes([ESCAPE, ESCAPED_ESCAPE])),
    (BOUNDARY, bytes([ESCAPE, ESCAPED_END])),
)
LONGEST = 1 << 16


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(CRC_BYTES, "little")


def encode(body: bytes) -> bytes:
    frame = body + _crc(body)
    for plain, escaped in _ESCAPES:
        frame = frame.replace(plain, escaped)
    return frame + BOUNDARY


class Decoder:
    """Takes the line's bytes in pieces of any size."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[bytes | None]:
        """The body of each frame that `data` completes, or None for a damaged one."""
        *frames, partial = (self._partial + data).split(BOUNDARY)
        self._partial = partial[:LONGEST]
        return [_decode(frame) for frame in frames if frame]


def _decode(frame: bytes) -> bytes | None:
    for plain, escaped in reversed(_ESCAPES):
        frame = frame.replace(escaped, plain)
    body = frame[:-CRC_BYTES]
    return body if body and frame[-CRC_BYTES:] == _crc(body) else None
