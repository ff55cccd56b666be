"""A learner's whole state as a C array, which the C driver loads."""

import zlib
from pathlib import Path

from xcsfpga import protocol
from xcsfpga.devices.serial.requests import pack_state_rows
from xcsfpga.export.c_driver import OPTIONS
from xcsfpga.export.rendering import c_prefix, write_c
from xcsfpga.formats import Capacity
from xcsfpga.protocol import IDENTITY_FIELDS, Features
from xcsfpga.state import LearnerState
from xcsfpga.storage.files import PathLike


def write_image(path: PathLike, image: bytes, capacity: Capacity, *, force: bool = False) -> str:
    """Write NAME.c and NAME.h, and give the prefix of the array's name."""
    name = c_prefix(Path(path))
    write_c("image", Path(path), {"name": name, "image": image, "capacity": capacity}, force)
    return name


def pack_image(
    features: Features,
    state: LearnerState,
    model_tag: int = 0,
    save_every: int = 0,
    frozen: bool = False,
) -> bytes:
    """The identity of the build, the size of a row, the registers, the rows and a CRC."""
    identity = {
        **{field.name: 0 for field in IDENTITY_FIELDS},
        **{flag: int(getattr(features, option)) for option, flag in OPTIONS.items()},
        **vars(features.capacity),
        "magic": protocol.MAGIC,
        "version": protocol.VERSION,
    }
    registers = state.registers() | {
        "model_tag": model_tag,
        "save_every": save_every,
        "frozen": frozen,
    }
    body = (
        protocol.pack(IDENTITY_FIELDS, identity)
        + protocol.byte_count(features.row_fields).to_bytes(2, "little")
        + protocol.pack(features.register_fields, registers)
        + pack_state_rows(features, state)
    )
    return body + zlib.crc32(body).to_bytes(protocol.CRC_BYTES, "little")
