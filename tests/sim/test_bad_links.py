"""Damage between the driver and a simulated board."""

import json
import os
import random
import select
import signal
import threading
import time
import tty
from contextlib import closing

import pytest

from xcsfpga.devices import open_board
from xcsfpga.devices.cpu import Cpu
from xcsfpga.devices.serial import frames, requests
from xcsfpga.devices.serial.link import Request
from xcsfpga.devices.serial.port import Port
from xcsfpga.errors import LinkError
from xcsfpga.protocol import BAUD, Opcode
from xcsfpga.sources import Multiplexer
from xcsfpga.training import Job, train

JOB = Job.new(Multiplexer(2))


class Proxy:
    """A port that relays to `target`, and flips, drops, doubles or adds a `share` of the bytes."""

    def __init__(self, target=None, share=0.0, seed=0):
        self.near, self._held = os.openpty()
        tty.setraw(self._held)
        self.port, self.share, self.damaged = os.ttyname(self._held), share, 0
        self.far = None
        if target:
            self.connect(target)
        self._rng, self._running = random.Random(seed), True
        self._thread = threading.Thread(target=self._relay)
        self._thread.start()

    def connect(self, target):
        self.far = os.open(target, os.O_RDWR | os.O_NOCTTY)

    def _harm(self, byte):
        if self._rng.random() >= self.share:
            return [byte]
        self.damaged += 1
        return self._rng.choice(
            [
                [byte ^ 1 << self._rng.randrange(8)],
                [],
                [byte, byte],
                [byte, self._rng.randrange(256)],
            ]
        )

    def _relay(self):
        while self._running:
            ends = [self.near, *filter(None, [self.far])]
            for end in select.select(ends, [], [], 0.02)[0]:
                data = bytes(each for byte in os.read(end, 4096) for each in self._harm(byte))
                for other in set(ends) - {end}:
                    os.write(other, data)

    def close(self):
        self._running = False
        self._thread.join()
        for end in filter(None, (self.near, self._held, self.far)):
            os.close(end)


def final_state(job, device):
    return next(train([job], device)).learner.state()


@pytest.mark.parametrize("seed", range(20))
def test_one_damaged_byte_in_a_thousand(simulate, seed):
    job = Job.new(Multiplexer(2), seed=seed)
    with (
        closing(Proxy(simulate(piped=False).port, 0.001, seed)) as proxy,
        open_board(proxy.port, timeout=10) as board,
    ):
        assert final_state(job, board) == final_state(job, Cpu())
        assert board.link.retries > 0


@pytest.mark.parametrize("line", [{"baud_error": 0.02}, {"baud_error": -0.02}, {"latency": 0.016}])
def test_baud_error_and_latency(simulate, line):
    with open_board(simulate(piped=False, **line).port, timeout=30) as board:
        assert final_state(JOB, board) == final_state(JOB, Cpu())
        assert board.link.damaged_replies == board.link.identify()["damaged_frames"] == 0


def test_a_silent_port_names_the_likely_causes():
    with (
        closing(Proxy()) as proxy,
        pytest.raises(LinkError, match=r"does not answer.*xcsfpga flash"),
    ):
        open_board(proxy.port, timeout=0.3).__enter__()


def test_a_wrong_baud_rate_is_not_taken_for_a_board(simulate):
    with pytest.raises(LinkError, match="baud"):
        open_board(simulate(piped=False, baud_error=-0.4).port, timeout=0.5).__enter__()


def test_a_bitstream_of_another_protocol_is_to_be_flashed_again(simulate, monkeypatch):
    port = simulate().port
    monkeypatch.setattr("xcsfpga.protocol.VERSION", 1)
    with pytest.raises(LinkError, match=r"speaks protocol 4.*Flash a bitstream"), open_board(port):
        pass


def test_a_reset_is_noticed(simulate):
    with closing(Proxy(simulate().port)) as proxy, open_board(proxy.port, timeout=30) as board:
        learner = next(train([JOB], board)).learner
        proxy.connect(simulate().port)
        with pytest.raises(LinkError, match="was reset"):
            learner.state()


def test_two_programs_cannot_share_a_port(simulate):
    port = simulate().port
    with open_board(port, timeout=30), pytest.raises(LinkError, match="another program"):
        open_board(port).__enter__()


def test_the_next_host_carries_on_after_half_a_frame(simulate):
    port = simulate().port
    with open_board(port, timeout=30) as board:
        final_state(JOB, board)
        before, sequence = board.dump(0), board.link.identify()["next_sequence"]
        unread = Request(Opcode.READ_ROWS, count=200).frame(sequence)
        board.link.port.write(
            unread + Request(Opcode.LEARN, count=8, payload=bytes(7)).frame(sequence + 1)[:-3]
        )
    with open_board(port, timeout=30) as board:
        assert board.dump(0) == before
        assert final_state(JOB, board) == final_state(JOB, Cpu())


def test_random_bytes_change_nothing(simulate):
    port = simulate(piped=False).port
    with open_board(port, timeout=30) as board:
        final_state(JOB, board)
        before = board.dump(0)
    noise = random.Random(0).randbytes(int(os.environ.get("XCSFPGA_FUZZ_BYTES", 50_000)))
    with os.fdopen(os.open(port, os.O_WRONLY | os.O_NOCTTY), "wb") as line:
        line.write(noise)
    with open_board(port, timeout=60) as board:
        assert board.link.identity["damaged_frames"] > 0
        assert board.dump(0) == before


@pytest.mark.parametrize(
    "request_",
    [
        Request(Opcode.LEARN, count=9, payload=bytes(2)),
        Request(Opcode.LEARN, count=1, payload=bytes(5)),
        Request(Opcode.WRITE_ROWS, count=1, payload=bytes(3)),
        Request(Opcode.RUN, count=5),
        Request(Opcode.READ_REGISTERS, core=3),
    ],
)
def test_a_malformed_request_is_refused_and_the_board_lives_on(simulate, request_):
    port = simulate().port
    with open_board(port, timeout=30) as board:
        board.start(JOB.state)
        with pytest.raises(LinkError, match="refused"):
            board.link.call(request_)
    with open_board(port, timeout=30) as board:
        assert final_state(JOB, board) == final_state(JOB, Cpu())


def test_a_repeated_frame_is_not_learned_twice(simulate):
    port = simulate().port
    with open_board(port, timeout=30) as board:
        board.start(JOB.state)
        frame = Request(Opcode.LEARN, count=1, payload=b"\x54").frame(
            board.link.identify()["next_sequence"]
        )
    with closing(Port(port, BAUD)) as line:
        line.write(frame * 2)
        decoder, replies = frames.Decoder(), []
        while len(replies) < 2:
            replies += decoder.feed(line.read())
    assert [reply[-1] for reply in replies] == [0, 1]


@pytest.mark.parametrize("mishap", ["Ctrl-C", "unplugged"])
def test_a_resumed_run_equals_an_unbroken_one(spawn, run, tmp_path, mishap):
    board = spawn("emulate", "icebreaker")
    job = "train", "mux6", "--steps", 300_000, "--json", "-o", "model.json"
    training = spawn(*job, "--device", board.stdout.readline().strip(), "--checkpoint-seconds", 0)
    while not list(tmp_path.glob("xcsfpga-*.checkpoint")):
        assert training.poll() is None, training.stderr.read()
        time.sleep(0.05)
    if mishap == "Ctrl-C":
        training.send_signal(signal.SIGINT)
    else:
        board.kill()
    said = training.communicate()[1]
    assert "--resume" in said and "Traceback" not in said
    assert not (tmp_path / "model.json").exists()

    resumed = run(*job, "--resume")
    assert "Resuming at step" in resumed.err
    assert not list(tmp_path.glob("*.checkpoint"))
    model = (tmp_path / "model.json").read_text()
    assert (
        json.loads(resumed.out)["population_sha256"]
        == json.loads(run(*job).out)["population_sha256"]
    )
    assert (tmp_path / "model.json").read_text() == model


@pytest.mark.parametrize("capped", [True, False])
def test_a_host_that_stalls_loses_no_reply(simulate, monkeypatch, capped):
    """Without the cap, the harness drops replies as a port would."""
    simulated, read = simulate(piped=False), Port.read

    def stall(port):
        monkeypatch.setattr(Port, "read", read)
        cycles = [None, simulated.cycles()]
        while len(cycles) < 4 or cycles[-1] != cycles[-3]:
            time.sleep(0.05)
            cycles.append(simulated.cycles())
        return read(port)

    with open_board(simulated.port, timeout=14) as board:
        final_state(JOB, board)
        expected = board.dump(0)[1]
        # The credit of a large board. These requests are short enough for this one's buffer.
        board.link.identity["buffer_bytes"] = board.link._credit = 8192
        if not capped:
            monkeypatch.setattr("xcsfpga.devices.serial.link.MOST_UNREAD_BYTES", 8192)
        monkeypatch.setattr(Port, "read", stall)
        assert board.link.call(*requests.read_rows(board.features, 0, 400)) == expected
        assert (board.link.retries == 0) == capped
