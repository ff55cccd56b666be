"""From `fit` to a RISC-V CPU that goes on learning: python sw/examples/soft_cpu/run.py FOLDER

A pump needs service when it shakes too much. As it wears, that limit falls from 7 to 4 mm/s. The
firmware follows the change, across a power cycle, and must do exactly what `cpu` does.
"""

import contextlib
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from toolchain import compile_chip, compile_firmware

from xcsfpga import XCSClassifier, protocol
from xcsfpga.cli import app
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.devices.serial.requests import parse_state
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState
from xcsfpga_boards.custom import custom_preset

SIZES = {"inputs": 16, "rules": 200, "actions": 4, "table_rows": 256}
COUNTS_A_UNIT, NO_READING = {"temperature": 10, "vibration": 100}, -1
NEW_ROWS, WORN_ROWS, POWER_CYCLE = 100, 300, 200


def measurements(rows: int, limit: float, rng: np.random.Generator) -> pd.DataFrame:
    """The sensors' raw counts, and what the pump needed. One reading in a hundred is missed."""
    counts = pd.DataFrame(rng.integers([200, 0], 1000, (rows, 2)), columns=list(COUNTS_A_UNIT))
    true = in_units(counts)
    needs = np.select(
        [true.temperature > 85, true.vibration > limit], ["stop", "service"], "nothing"
    )
    return counts.mask(rng.random(counts.shape) < 0.01, NO_READING).assign(needs=needs)


def in_units(counts: pd.DataFrame) -> pd.DataFrame:
    return counts[list(COUNTS_A_UNIT)].replace(NO_READING, np.nan) / pd.Series(COUNTS_A_UNIT)


def build(folder: Path, model: XCSClassifier) -> Path:
    preset = " ".join(["ulx3s-12f", *(f"--{n.replace('_', '-')} {v}" for n, v in SIZES.items())])
    with contextlib.chdir(folder):
        model.save("pump.json")
        for command in (
            f"verilog {preset} --bus wishbone -o learner.v",
            "export pump.json -o pump.c",
            f"image {preset} pump.json -o pump_image.c",
            "driver",
        ):
            print("xcsfpga", command, flush=True)
            app(command.split(), standalone_mode=False)
    compile_firmware(folder, "pump.c", "pump_image.c", "xcsfpga.c")
    return compile_chip(folder, "learner.v")


def power_on(bench: Path, flash: Path, rows: Any) -> list[int]:
    """Run the chip until the rows end, and give its predictions."""
    lines = "\n".join(" ".join(map(str, row)) for row in rows)
    printed = subprocess.check_output([bench, flash], input=lines, text=True, cwd=flash.parent)
    return list(map(int, printed.split()))


def saved_state(flash: Path, origin: LearnerState) -> LearnerState:
    """The furthest state in the flash's two slots."""
    chip, contents, states = custom_preset("ulx3s-12f", **SIZES).build, flash.read_bytes(), []
    for slot in range(2):
        header = protocol.FLASH_START + slot * protocol.FLASH_SLOT_BYTES
        first = header + protocol.byte_count(protocol.IMAGE_HEADER_FIELDS)
        image = contents[first : header + chip.image_bytes]
        split = protocol.byte_count(chip.register_fields)
        registers = protocol.unpack(chip.register_fields, image[:split])
        states.append(parse_state(chip, origin, registers["time"], registers, image[split:]))
    return max(states, key=lambda state: state.steps)


def on_cpu(state: LearnerState, samples: Samples) -> tuple[list[int], LearnerState]:
    learner, predictions = CpuLearner(state), []
    for row in range(len(samples.labels)):
        sample = samples.take(slice(row, row + 1))
        predictions.append(int(learner.predict(sample.situations).actions[0]))
        learner.learn(sample)
    # The flash does not hold the window of recent rows.
    state = learner.state()
    return predictions, replace(state, window=state.window.latest(0))


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    known = measurements(1000, 7, rng)
    model = XCSClassifier(max_bits=16, population_size=200, window=256, random_state=0)
    model.fit(in_units(known), known.needs)
    folder.mkdir(parents=True, exist_ok=True)
    bench, flash = build(folder, model), folder / "flash.bin"

    stream = pd.concat([measurements(NEW_ROWS, 7, rng), measurements(WORN_ROWS, 4, rng)])
    labels = np.searchsorted(model.classes_, stream.needs).astype(np.int32)
    rows = stream.assign(needs=labels).to_numpy()
    flash.unlink(missing_ok=True)
    predictions = power_on(bench, flash, rows[:POWER_CYCLE])
    predictions += power_on(bench, flash, rows[POWER_CYCLE:])

    start, samples = model.board_state(), Samples(model.rules_.encode(in_units(stream)), labels)
    unrehearsed = start.with_parameters(start.parameters.updated({"rehearsals": 0}))
    right = pd.DataFrame(
        {
            "chip": predictions == labels,
            "without rehearsal": on_cpu(unrehearsed, samples)[0] == labels,
            "unchanged model": model.predict(in_units(stream)) == stream.needs.to_numpy(),
        }
    )
    accuracy = right.groupby(right.index // 50 * 50 + 50).mean().rename_axis("to row")
    print(accuracy.to_string(float_format="{:.0%}".format))

    before, state = on_cpu(start, samples.take(slice(POWER_CYCLE)))
    after, state = on_cpu(state, samples.take(slice(POWER_CYCLE, None)))
    if predictions != before + after or saved_state(flash, state) != state:
        sys.exit("The chip differs from cpu.")
    if right["chip"][-100:].mean() < right["unchanged model"][-100:].mean() + 0.1:
        sys.exit("The chip has not followed the drift.")
    print(f"Every prediction equals cpu's, and so does the population: {state.population_sha256()}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "build/soft_cpu").resolve())
