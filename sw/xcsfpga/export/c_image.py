"""A learner's whole state as a C array, which the C driver loads."""

import struct
import zlib
from pathlib import Path

from xcsfpga import protocol
from xcsfpga.devices.serial.requests import NO_TAGS, Tags, standalone_dump, write_dump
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
    tags: Tags = NO_TAGS,
    save_every: int = 0,
    frozen: bool = False,
) -> bytes:
    """The build's identity, the cuts' tag, the registers, the requests before them, and a CRC."""
    identity = {
        **{field.name: 0 for field in IDENTITY_FIELDS},
        **{flag: int(getattr(features, option)) for option, flag in OPTIONS.items()},
        **vars(features.capacity),
        "magic": protocol.MAGIC,
        "version": protocol.VERSION,
    }
    dump = standalone_dump(features, state, tags, save_every, frozen)
    # The rows need the settings. Without an RNG, a load that breaks off leaves no model.
    unfinished = protocol.unpack(features.register_fields, dump.registers) | {"mask_rng": 0}
    loading = dump._replace(registers=protocol.pack(features.register_fields, unfinished))
    body = (
        protocol.pack(IDENTITY_FIELDS, identity) + struct.pack("<I", tags.cuts_tag) + dump.registers
    )
    body += b"".join(
        struct.pack("<BHHH", each.opcode, each.start, each.sent_count, len(each.payload))
        + each.payload
        for each in write_dump(features, 0, loading)
    )
    return body + zlib.crc32(body).to_bytes(protocol.CRC_BYTES, "little")
