import random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from serial.tools import list_ports

from xcsfpga import protocol
from xcsfpga.devices.serial import discovery, frames, requests
from xcsfpga.errors import LinkError
from xcsfpga.parameters import Parameters
from xcsfpga.reference.random_states import random_state
from xcsfpga.state import LearnerState, Rule
from xcsfpga_boards.presets import PRESETS
from xcsfpga_hw.core import records
from xcsfpga_hw.lib.ports import layout

bodies = st.lists(st.sampled_from(b"\xc0\xdb\xdc\xdd\x00a"), min_size=1).map(bytes) | st.binary(
    min_size=1
)


def test_the_crc_is_the_usual_crc_32():
    assert frames.encode(b"123456789") == b"123456789\x26\x39\xf4\xcb\xc0"


@given(st.lists(bodies), st.integers(1, 9))
def test_frames_survive_any_splitting(sent, size):
    line, decoder = b"".join(map(frames.encode, sent)), frames.Decoder()
    assert [
        body for at in range(0, len(line), size) for body in decoder.feed(line[at : at + size])
    ] == sent


@given(bodies, bodies, st.integers(0), st.binary(max_size=2))
def test_damage_never_makes_a_wrong_frame(first, second, at, harm):
    line = bytearray(frames.encode(first)[:-1])
    line[at % len(line) : at % len(line) + 1] = harm
    *before, last = frames.Decoder().feed(bytes(line) + frames.BOUNDARY + frames.encode(second))
    assert set(before) <= {None, first} and last == second


def test_a_megabyte_of_noise_holds_no_frame():
    decoder = frames.Decoder()
    assert set(decoder.feed(random.Random(0).randbytes(2**20) + frames.BOUNDARY)) == {None}
    assert decoder.feed(frames.encode(b"next")) == [b"next"]


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_a_state_survives_packing(preset):
    build = preset.build
    empty = LearnerState.empty(build.capacity.inputs, build.capacity.actions, Parameters(), 0)
    state = random_state(random.Random(1), empty, size=300, slots=200, free=20)
    registers = protocol.unpack(
        build.register_fields, protocol.pack(build.register_fields, state.registers())
    )
    rows = requests.pack_state_rows(build, state)
    assert requests.parse_state(build, empty, state.steps, registers, rows) == state


class Listed(SimpleNamespace):
    def __lt__(self, other):
        return self.device < other.device


def test_auto_opens_only_a_supported_boards_uart(monkeypatch, simulate):
    first, second = simulate().port, simulate().port
    ports = [
        Listed(device=first, vid=0x0403, pid=0x6010, location="1-2:1.0"),
        Listed(device=first, vid=0x2341, pid=0x6015, location="1-3"),
    ]
    monkeypatch.setattr(list_ports, "comports", lambda: ports)
    monkeypatch.setattr(discovery, "PROBE_SECONDS", 30)
    with pytest.raises(LinkError, match="No port has the USB ids"):
        discovery.find_board()
    ports.append(Listed(device=second, vid=0x0403, pid=0x6010, location="1-2:1.1"))
    assert discovery.find_board() == second
    ports.append(Listed(device=first, vid=0x0403, pid=0x6015, location="1-4"))
    with pytest.raises(LinkError, match="Choose one"):
        discovery.find_board()


def test_packing_refuses_a_missing_field():
    with pytest.raises(ValueError, match="no value for source_size, sample_rng"):
        protocol.pack(protocol.FEED_FIELDS, {"source_kind": 0})


@pytest.mark.parametrize("name", PRESETS)
def test_a_state_fills_every_register_and_rows_have_one_order(name):
    build = PRESETS[name].build
    state = LearnerState.empty(inputs=6, actions=2, parameters=Parameters(), seed=0)
    packed = protocol.pack(build.register_fields, state.registers())
    assert protocol.unpack(build.register_fields, packed).items() <= state.registers().items()
    order = tuple(field.name for field in build.row_fields)
    assert order[: len(Rule._fields)] == Rule._fields
    assert tuple(layout(build, records.Row).members)[: len(order)] == order
