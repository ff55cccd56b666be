"""A state that outlasts the power."""

import random
import zlib
from contextlib import contextmanager
from dataclasses import replace

import pytest

from xcsfpga import protocol
from xcsfpga.devices import open_board
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.devices.serial import requests
from xcsfpga.errors import InputError, LinkError
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import FLASH_SLOT_BYTES, FLASH_START, FlashStatus, Opcode
from xcsfpga.sources import Multiplexer
from xcsfpga.state import LearnerState
from xcsfpga_boards.custom import custom_preset
from xcsfpga_boards.presets import PRESETS
from xcsfpga_hw.flash.image_mover import empty_learner
from xcsfpga_sim.board import SimulatedBoard
from xcsfpga_sim.simulator import simulator

SMALL = custom_preset("ulx3s-12f", inputs=6, rules=100, actions=2, baud=11_250_000).build
EMPTY = LearnerState.empty(6, 2, Parameters(population_size=16, theta_ga=3), 0)


@pytest.fixture
def flash(tmp_path):
    return tmp_path / "flash.bin"


@pytest.fixture
def power_on(flash):
    program = simulator(SMALL)

    @contextmanager
    def power_on(**options):
        with (
            SimulatedBoard(program, SMALL, flash=flash, piped=True, **options) as simulated,
            open_board(simulated.port, SMALL.baud, timeout=300) as board,
        ):
            yield board

    return power_on


def taught(state, steps):
    """The state after some more steps, and their samples."""
    samples = Multiplexer(2).draw(state.steps + 12345, steps)[0]
    learner = CpuLearner(state)
    learner.learn(samples)
    return learner.state(), samples


def teach(board, state, steps):
    after, samples = taught(state, steps)
    board.link.call(*requests.sample_requests(Opcode.LEARN, 0, state, *samples))
    return after


@pytest.mark.parametrize("learning", ["reinforcement", "supervised"])
def test_learning_goes_on_after_a_power_cycle_as_if_unbroken(power_on, learning):
    parameters = Parameters(population_size=100, learning=learning, max_tests=3)
    state = origin = taught(LearnerState.empty(6, 2, parameters, 0), 200)[0]
    with power_on() as board:
        board.push(state)
    for _ in range(3):
        with power_on() as board:
            assert board.flash_status == FlashStatus.LOADED
            assert board.held_state(origin) == state
            state = teach(board, state, 300)
            assert board.held_state(origin) == state
            board.save()


def test_a_power_cut_leaves_the_old_state_or_the_new(power_on):
    rng, state, outcomes = random.Random(1), EMPTY, []
    with power_on() as board:
        board.push(state)
    image = SMALL.image_bytes - (SMALL.capacity.rules - 16) * protocol.byte_count(SMALL.row_fields)
    # The first bytes of a save are its erase, and the last are its reading back.
    cuts = [*range(1, 51), *(rng.randrange(51, 3 * image // 2) for _ in range(150))]
    rng.shuffle(cuts)
    new = state
    for cut in cuts:
        with power_on(power_cut=cut) as board:
            found = board.held_state(EMPTY)
            assert found in (state, new)
            outcomes.append(found == new)
            state, new = found, teach(board, found, 3)
            with pytest.raises(LinkError):
                board.save()
    with power_on() as board:
        assert board.held_state(EMPTY) in (state, new)
    assert 10 < sum(outcomes) < 190


def test_the_newer_slot_wins_as_generations_wrap(power_on, flash):
    state = EMPTY
    with power_on() as board:
        board.push(state)
        for _ in range(3):
            state = teach(board, state, 1)
            board.save()
    images = flash.read_bytes()
    for step in range(254, 258):
        flash.write_bytes(with_generations(images, step))
        with power_on() as board:
            assert board.held_state(EMPTY) == state


def with_generations(contents, newest):
    contents = bytearray(contents)
    slots = sorted((FLASH_START, FLASH_START + FLASH_SLOT_BYTES), key=lambda at: -contents[at])
    size = 7 + protocol.byte_count(SMALL.register_fields)
    size += 32 * protocol.byte_count(SMALL.row_fields)
    for age, at in enumerate(slots):
        contents[at] = (newest - age) % 256
        contents[at + size : at + size + 4] = zlib.crc32(contents[at : at + size]).to_bytes(
            4, "little"
        )
    return bytes(contents)


def damaged(contents):
    return bytes(byte ^ (at % FLASH_SLOT_BYTES == 200) for at, byte in enumerate(contents))


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda saved: b"", FlashStatus.BLANK),
        (lambda saved: b"\xff" * len(saved), FlashStatus.BLANK),
        (lambda saved: bytes(len(saved)), FlashStatus.FOREIGN),
        (lambda saved: random.Random(0).randbytes(len(saved)), FlashStatus.FOREIGN),
        (damaged, FlashStatus.DAMAGED),
    ],
)
def test_a_flash_with_no_state_starts_an_empty_learner(power_on, flash, change, status):
    with power_on() as board:
        board.push(taught(EMPTY, 50)[0])
        board.save()
    contents = change(flash.read_bytes())
    flash.write_bytes(contents)
    with power_on() as board:
        assert board.flash_status == status
        state = teach(board, empty_learner(SMALL), 40)
        assert board.held_state(empty_learner(SMALL)) == state
        assert flash.read_bytes() == contents
        board.save()
    with power_on() as board:
        assert board.held_state(empty_learner(SMALL)) == state
    assert flash.read_bytes().startswith(contents[:FLASH_START])


def test_it_saves_every_so_many_steps_while_samples_stream(power_on):
    with power_on() as board:
        board.push(EMPTY, save_every=600)
        first = teach(board, EMPTY, 599)
    with power_on() as board:
        assert board.held_state(EMPTY) == EMPTY != first
        last, samples = taught(EMPTY, 1000)
        board.link.call(*requests.sample_requests(Opcode.LEARN, 0, EMPTY, *samples))
        assert board.held_state(EMPTY) == last
        assert board.link.retries == 0
    with power_on() as board:
        saved, expected = board.held_state(EMPTY), CpuLearner(EMPTY)
    expected.learn(samples.take(slice(saved.steps)))
    assert saved.steps >= 600 and saved == expected.state()


def test_rules_of_an_earlier_job_stay_out_of_a_saved_state(power_on):
    """They linger in the slots beyond those in use."""
    roomy = replace(EMPTY, parameters=Parameters(population_size=100, p_hash=0.9))
    with power_on() as board:
        board.push(taught(roomy, 400)[0])
        board.push(state := taught(roomy, 12)[0])
    with power_on() as board:
        assert teach(board, state, 100) == board.held_state(roomy)


def test_a_build_without_flash_says_so(simulate, flash):
    with open_board(simulate().port) as board, pytest.raises(InputError, match="one core"):
        board.push(EMPTY)
    with pytest.raises(InputError, match="does not use its flash"):
        simulate(PRESETS["icebreaker"].build, flash=flash)
