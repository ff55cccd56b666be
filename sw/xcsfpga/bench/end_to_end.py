"""A board's whole time beside a computer's: python -m xcsfpga.bench.end_to_end TABLE ...

The estimator talks to a simulated wide board through the real driver. Each exchange of requests
then costs a round trip, and the longest of its bytes each way and its simulated cycles.
These add to the host's CPU time, except while another of the host's threads has work to do.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import pandas as pd
import typer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from xcsfpga import devices
from xcsfpga.bench.report import SIMULATED, markdown
from xcsfpga.devices import SIMULATION_TIMEOUT_SECONDS
from xcsfpga.devices.serial import link, port
from xcsfpga.devices.serial.port import Port
from xcsfpga.io.reading import to_frame
from xcsfpga.io.training_file import read_training_file
from xcsfpga.learners.xcs.classifier import XCSClassifier
from xcsfpga.training import loop
from xcsfpga_boards.presets import PRESETS
from xcsfpga_sim.board import SimulatedBoard
from xcsfpga_sim.simulator import simulator

# They differ only in their clocks and baud rates, so one simulation serves both.
BOARDS = "ulx3s-85f-wide", "ecpix5-85f-wide"
LATENCY, BITS_A_BYTE, ONE_ROW_CALLS, BLOCK = 0.001, 10, 20, 100
# The simulator takes about this long over a millisecond of the slower board.
READ_PAUSE = 0.4
RIVALS = {"Random forest": RandomForestClassifier, "Boosting": HistGradientBoostingClassifier}
# A call, and how often it is made.
Jobs = dict[str, tuple[Callable[[int], object], int]]


class Meter(logging.Handler):
    """Adds up each board's seconds, from what the link logs of its exchanges."""

    def __init__(self, simulated: SimulatedBoard) -> None:
        super().__init__()
        self._simulated, self._cycles = simulated, 0
        self.reset()

    def reset(self) -> None:
        self.seconds = dict.fromkeys(BOARDS, 0.0)
        self._head_start = dict.fromkeys(BOARDS, 0.0)
        # The other threads' CPU time, when a head start began and at its latest exchange.
        self._began = self._latest = 0.0

    def waited(self, name: str) -> float:
        """The seconds in which the host had nothing to do."""
        return self.seconds[name] - min(self._head_start[name], self._latest - self._began)

    def emit(self, record: Any) -> None:
        if head_start := threading.current_thread() is not threading.main_thread():
            self._latest = time.process_time() - time.thread_time()
        elif not any(self._head_start.values()):
            self._began = self._latest = time.process_time()
        before, self._cycles = self._cycles, self._simulated.cycles()
        for name in BOARDS:
            build = PRESETS[name].build
            line = BITS_A_BYTE * max(record.args) / build.baud
            seconds = LATENCY + max(line, (self._cycles - before) / build.clock_hz)
            self.seconds[name] += seconds
            self._head_start[name] += seconds * head_start


def _jobs(model: Any, X: pd.DataFrame, y: Any) -> Jobs:
    X, new, y, labels = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    rows = [new.iloc[row : row + 1] for row in range(ONE_ROW_CALLS + 1)]
    jobs: Jobs = {
        f"`fit`, {len(y):,} rows": (lambda _: model.fit(X, y), 1),
        f"`predict`, {len(labels):,} rows": (lambda _: model.predict(new), 1),
        "`predict`, one row": (lambda row: model.predict(rows[row]), ONE_ROW_CALLS),
    }
    if hasattr(model, "partial_fit"):

        def learn(row: int) -> None:
            model.partial_fit(rows[row], labels[row : row + 1])

        def learn_block(_: int) -> None:
            model.partial_fit(new.iloc[-BLOCK:], labels[-BLOCK:])

        jobs["`partial_fit`, the first row"] = lambda _: learn(ONE_ROW_CALLS), 1
        jobs["`partial_fit`, one row"] = learn, ONE_ROW_CALLS
        jobs[f"`partial_fit`, {BLOCK} rows"] = learn_block, 1
    return jobs


def _time(call: Callable[[int], object], calls: int) -> float:
    """CPU seconds for one call, which leave out any wait for the simulator."""
    started = time.process_time()
    for number in range(calls):
        call(number)
    return (time.process_time() - started) / calls


def _read_as_seldom_as_from_usb(self: Port, read: Callable[[Port], bytes] = Port.read) -> bytes:
    """A bridge hands over its bytes once a millisecond, but a simulation lets them trickle."""
    time.sleep(READ_PAUSE)
    return read(self)


def _on_boards(X: pd.DataFrame, y: Any) -> Iterator[list[str]]:
    build = PRESETS[BOARDS[0]].build
    with (
        SimulatedBoard(simulator(build), build, piped=True) as simulated,
        # A simulation is slow, so the driver must neither give up on it nor look at it more often.
        mock.patch.object(loop, "STRETCH_SECONDS", SIMULATION_TIMEOUT_SECONDS),
        mock.patch.object(devices, "TIMEOUT_SECONDS", SIMULATION_TIMEOUT_SECONDS),
        mock.patch.object(port, "POLL_SECONDS", SIMULATION_TIMEOUT_SECONDS / link.PROBES),
        mock.patch.object(Port, "read", _read_as_seldom_as_from_usb),
    ):
        link.log.addHandler(meter := Meter(simulated))
        model = XCSClassifier(device=f"{simulated.port}@{build.baud}", random_state=0)
        for call, calls in _jobs(model, X, y).values():
            meter.reset()
            host = _time(call, calls)
            boards = (
                f"{_show(host + meter.waited(name) / calls)} ({_show(seconds / calls)})"
                for name, seconds in meter.seconds.items()
            )
            yield [_show(host), *boards]
        link.log.removeHandler(meter)


def _show(seconds: float | None) -> str:
    return "–" if seconds is None else f"{float(f'{seconds:.2g}'):g}"


def main(tables: list[Path]) -> None:
    """Time `fit`, `predict` and a stream with defaults, on cpu, on boards and with trees."""
    link.log.setLevel(logging.DEBUG)
    # Boosting's threads spin as they wait, which would count against it.
    threadpool_limits(1)
    print(markdown(["Table", "Seconds", *RIVALS, "`cpu`", "A board's host", *BOARDS], []))
    for path in tables:
        file = read_training_file(path)
        X, y = to_frame(file.table), file.labels
        ours = XCSClassifier(random_state=0)
        # The first run loads the compiled code.
        for _ in range(2):
            on_cpu = {name: _time(*job) for name, job in _jobs(ours, X, y).items()}
        rivals = [
            {name: _time(*job) for name, job in _jobs(kind(random_state=0), X, y).items()}
            for kind in RIVALS.values()
        ]
        for (name, seconds), boards in zip(on_cpu.items(), _on_boards(X, y), strict=True):
            cells = path.stem, name, *(_show(each.get(name)) for each in rivals), _show(seconds)
            print(f"| {' | '.join([*cells, *boards])} |", flush=True)
    print(f"\nIn brackets is the link's and the chip's share. {SIMULATED}")


if __name__ == "__main__":
    typer.run(main)
