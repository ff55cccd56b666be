"""The C driver on a simulated board's port, and on the bus."""

import os
import select
import sys
import tty
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from xcsfpga import XCSClassifier, export, load, protocol
from xcsfpga.devices import open_board
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.devices.serial import frames
from xcsfpga.devices.serial.requests import Tags
from xcsfpga.export.c_image import pack_image
from xcsfpga.export.verilog import design_verilog
from xcsfpga.formats import Voting
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import FlashStatus, Opcode, Status
from xcsfpga.sources import Multiplexer
from xcsfpga.state import LearnerState
from xcsfpga_boards.custom import custom_preset
from xcsfpga_boards.presets import PRESETS
from xcsfpga_hw.wishbone import WishboneTop
from xcsfpga_sim.benches.running import cocotb_program, run_tests

# cocotb, too, imports its bench from here.
sys.path.append(str(Path(__file__).parent))
from driver_host import Host, Result, compile_host

# That of test_flash.py, so that they share a simulator.
SMALL = custom_preset("ulx3s-12f", inputs=6, rules=100, actions=2, baud=11_250_000).build
EMPTY = LearnerState.empty(6, 2, Parameters(population_size=40, theta_ga=5, p_hash=0.1), 0)
SAMPLES = Multiplexer(2).draw(1, 200)[0]


@pytest.fixture(scope="module")
def program(cc, tmp_path_factory):
    return compile_host(cc, tmp_path_factory.mktemp("driver"))


@pytest.fixture
def connect(program):
    with ExitStack() as stack:

        def connect(port, damage=0):
            host = stack.enter_context(Host(program, port, damage))
            stack.callback(host.kill)
            return host

        yield connect


@pytest.fixture
def terminal():
    """The far end of a port, and the port's name."""
    far, near = os.openpty()
    tty.setraw(near)
    yield far, os.ttyname(near)
    os.close(far)
    os.close(near)


def trained(state=EMPTY):
    learner = CpuLearner(state)
    learner.learn(Multiplexer(2).draw(2, 20)[0])
    return replace(learner.state(), fallback=1)


def teach(host, rows):
    for situation, label in zip(*SAMPLES.take(rows), strict=True):
        host("learn", situation.tobytes(), label)


@pytest.mark.parametrize("damage", [0, 500])
def test_it_learns_and_predicts_as_the_python_driver_does(simulate, connect, damage):
    port, start = simulate(SMALL).port, trained()
    host, answers = connect(port, damage), []
    host("open")
    host("load", pack_image(SMALL, start))
    for situation, label in zip(*SAMPLES, strict=True):
        answers.append(host("predict", situation.tobytes()))
        host("learn", situation.tobytes(), label)
    assert host("identify").retries >= 10 * bool(damage)

    with open_board(port, SMALL.baud, timeout=100) as board:
        reached, learner, expected = board.held_state(start), board.start(start), []
        for row in range(len(SAMPLES.labels)):
            sample = SAMPLES.take(slice(row, row + 1))
            actions, matched, _ = learner.predict(sample.situations)
            expected.append((actions[0], matched[0]))
            learner.learn(sample)
        assert reached == learner.state()
    assert [(each.label, each.matched) for each in answers] == expected
    assert len(set(expected)) == 3


def test_a_pushed_board_follows_a_rare_class_as_partial_fit_does(simulate, connect, run):
    def pump(rows, sign, seed):
        """One row in 25 needs service: where a + b is high or, after the drift, low."""
        X = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 2)), columns=["a", "b"])
        return X, (sign * (X.a + X.b) > 2.5).to_numpy()

    def recall(model):
        X, y = pump(5000, -1, 3)
        return model.predict(X)[y].mean()

    cuts = {name: np.linspace(-2, 2, 9).tolist() for name in "ab"}
    model = XCSClassifier(cuts=cuts, class_weight="balanced", population_size=200, window=400)
    model.set_params(n_steps=20_000, random_state=0).fit(*pump(2000, 1, 0)).save("pump.json")
    port, (X, y) = simulate(PRESETS["ulx3s-12f"].build).port, pump(600, -1, 1)
    run("push", "pump.json", "--device", port)
    host = connect(port)
    host("open")
    for situation, label in zip(model.rules_.encode(X), y, strict=True):
        host("learn", situation.tobytes(), int(label))
    run("pull", "pump.json", "--device", port, "-o", "later.json")

    assert recall(model) == 0
    pulled = load("later.json")
    assert pulled.board_state() == model.partial_fit(X, y).board_state()
    assert recall(pulled) > 0.8


def test_it_teaches_and_asks_a_regressor(simulate, connect):
    build, how = (
        PRESETS["ulx3s-12f"].build,
        EMPTY.parameters.updated({"rehearsals": 3, "window": 20}),
    )
    rows = SAMPLES._replace(labels=SAMPLES.labels * 32_000 + np.arange(200, dtype=np.int32))
    start = LearnerState.empty(6, 1, how, 0).with_window_rows(*rows.take(slice(100, None)))
    host, learner = connect(simulate(build).port), CpuLearner(start)
    host("open")
    assert host("load", pack_image(build, start)).classes == 1
    for row in range(40):
        situations, labels = sample = rows.take(slice(row, row + 1))
        _, [matched], [[payoff]] = learner.predict(situations, with_payoffs=True)
        answer = host("predict", situations.tobytes())
        assert (answer.label, answer.matched) == (payoff, matched)
        host("learn", situations.tobytes(), labels[0])
        learner.learn(sample)
    host("learn", number=32_768, expect=Result.BAD_ARGUMENT)
    assert host("select").steps == 160


def test_it_resumes_what_it_saved_unless_the_image_is_another(simulate, connect, tmp_path):
    def power_on():
        host = connect(simulate(SMALL, flash=tmp_path / "flash").port)
        return host, host("open")

    start = trained()
    image = pack_image(SMALL, start, Tags(7))
    host, opened = power_on()
    assert (opened.flash, opened.rules, opened.clock_hz) == (FlashStatus.BLANK, 100, SMALL.clock_hz)
    assert host("resume", image).steps == start.steps
    teach(host, slice(10))
    assert host("save").flash == FlashStatus.SAVED

    host, opened = power_on()
    assert (opened.flash, opened.tag) == (FlashStatus.LOADED, 7)
    assert host("resume", image).steps == start.steps + 10
    assert host("resume", pack_image(SMALL, start, Tags(8))).steps == start.steps
    assert host("resume", pack_image(SMALL, start, Tags(8), frozen=True)).frozen
    host("learn", expect=Result.FROZEN)


def test_no_sample_is_lost_while_the_chip_saves_unasked(simulate, connect):
    port, start = simulate(SMALL).port, trained()
    host, learner = connect(port), CpuLearner(start)
    host("open")
    host("load", pack_image(SMALL, start, save_every=7))
    teach(host, slice(20))
    learner.learn(SAMPLES.take(slice(20)))
    with open_board(port, SMALL.baud, timeout=100) as board:
        assert board.flash_status == FlashStatus.SAVED
        assert board.held_state(start) == learner.state()


def test_a_load_that_breaks_off_leaves_no_model(simulate, connect):
    port, image = simulate(SMALL).port, pack_image(SMALL, trained(), Tags(7))
    host = connect(port)
    host("open")
    host("cut", number=len(image) // 2)
    host.start("load", image)
    assert host.wait() == 0
    host = connect(port)
    assert host("open").inputs == 0
    for command in "predict", "learn", "save":
        host(command, expect=Result.NO_MODEL)
    assert host("resume", image).inputs == 6


def test_bad_calls_change_nothing(simulate, connect):
    host, start = connect(simulate(SMALL).port), trained()
    image = pack_image(SMALL, start)
    host("learn", expect=Result.NOT_OPEN)
    host("open")
    host("load", image)
    host("learn", number=2, expect=Result.BAD_ARGUMENT)
    host("learn", number=-1, expect=Result.BAD_ARGUMENT)
    host("select", number=1, expect=Result.BAD_ARGUMENT)
    host("call", b"stray", Opcode.LEARN, expect=Result.BAD_ARGUMENT)
    for broken in b"", image[:-1], image[:50] + b"\x55" + image[51:]:
        host("load", broken, expect=Result.BAD_ARGUMENT)
    for other in (
        PRESETS["ulx3s-12f"].build,
        replace(SMALL, roulette=False),
        replace(SMALL, table_rows=64),
    ):
        host("load", pack_image(other, EMPTY), expect=Result.WRONG_BUILD)
    assert host("select").steps == start.steps
    host("load", pack_image(SMALL, replace(EMPTY, voting=Voting.BEST)))
    host("learn", expect=Result.FROZEN)


def test_a_silent_port_gives_no_answer(connect, terminal):
    host = connect(terminal[1])
    host("haste", number=1000)
    host("open", expect=Result.NO_ANSWER)


def play_device(host, far, command, build, registers=b"", **changes):
    """Answer one command's requests as this build would, with some changes to its identity."""
    identity = protocol.unpack(protocol.IDENTITY_FIELDS, pack_image(build, EMPTY))
    identity = protocol.pack(
        protocol.IDENTITY_FIELDS,
        identity
        | {"opened": 1, "cores": 1, "flash": FlashStatus.FAILED * build.persistent}
        | changes,
    )
    decoder = frames.Decoder()
    host.start(command)
    while far in select.select([far, host.stdout], [], [])[0]:
        for sequence, opcode, *_ in decoder.feed(os.read(far, 4096)):
            if opcode in (Opcode.OPEN, Opcode.IDENTIFY):
                reply = *identity, Status.IDENTITY
            elif changes.get("opened") == 0:
                reply = [Status.NOT_OPEN]
            else:
                reply = *registers, Status.DONE
            os.write(far, frames.encode(bytes([sequence, *reply])))
    return host.parse(host.stdout.readline())


@pytest.mark.parametrize("preset", PRESETS)
def test_it_finds_the_registers_of_every_preset(connect, terminal, preset):
    build, rng = PRESETS[preset].build, np.random.default_rng(0)
    registers = rng.bytes(protocol.byte_count(build.register_fields))
    model = play_device(connect(terminal[1]), terminal[0], "open", build, registers)
    values = {"model_tag": 0, "voting": 0} | protocol.unpack(build.register_fields, registers)
    assert model.result == Result.OK
    assert (model.inputs, model.classes - 1) == (values["inputs"], values["last_action"])
    assert (model.tag, model.steps) == (values["model_tag"], values["time"])
    assert model.frozen == bool(values["voting"] or values.get("frozen"))


def test_another_version_a_failed_save_and_a_reset_are_told_apart(connect, terminal):
    def play(command, registers=b"", **changes):
        return play_device(host, terminal[0], command, SMALL, registers, **changes).result

    host, registers = connect(terminal[1]), protocol.pack(SMALL.register_fields, EMPTY.registers())
    assert play("open", version=2) == Result.WRONG_VERSION
    assert play("open", registers) == Result.OK
    assert play("save") == Result.NOT_SAVED
    assert play("learn", opened=0) == Result.WAS_RESET
    assert play("learn") == Result.NOT_OPEN


def test_the_commands_write_c_that_needs_no_library(run, cc):
    model = Path(__file__).parents[1] / "sw/format_1/mux6.json"
    run("driver")
    run("export", model, "-o", "mux.c")
    assert "not a C image" in run("image", "icebreaker", model, "-o", "mux.c", status=1).err
    assert (
        "holds 3 inputs"
        in run("image", "icebreaker", model, "--inputs", 3, "-o", "a.c", status=1).err
    )
    flashless = run("image", "icebreaker", model, "--save-every", 9, "-o", "a.c", status=1)
    assert "does not use a flash" in flashless.err
    assert (
        "rehearsals=0"
        in run("image", "icebreaker", model, "--rehearsals", 1, "-o", "a.c", status=1).err
    )
    run("image", "icebreaker", model, "-o", "start.c")
    cc("xcsfpga.c", "start.c", "mux.c", alone=True)


def test_the_bus_with_a_public_model_of_it(program, tmp_path):
    from wishbone_bench import BUILD

    writers = Path(export.__file__).parent.glob("*verilog.py")
    bus = cocotb_program(
        "xcsfpga_wishbone", lambda: design_verilog("wishbone", WishboneTop(BUILD)), writers, BUILD
    )
    assert run_tests(bus, "wishbone_bench", tmp_path, plusargs=[f"+host={program}"]) == 5
