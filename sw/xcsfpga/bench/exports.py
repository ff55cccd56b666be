"""A compact model on a device, beside a decision tree: python -m xcsfpga.bench.exports TABLE

It needs arm-none-eabi-gcc and avr-gcc on the PATH, and the Python package unicorn.
"""

import shutil
import struct
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from xcsfpga.bench.report import markdown
from xcsfpga.encoding.encoder import Cut, Encoder
from xcsfpga.export.c_driver import write_driver
from xcsfpga.export.c_model import export_model
from xcsfpga.export.verilog_model import hard_wired
from xcsfpga.io.reading import to_frame
from xcsfpga.io.training_file import read_training_file
from xcsfpga.learners.tuning.classifier import RuleTuningClassifier
from xcsfpga.learners.xcs.classifier import XCSClassifier
from xcsfpga.rules.aggregation import FirstMatch
from xcsfpga.rules.clause import Clause
from xcsfpga.rules.prediction import predict
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga_boards.presets import PRESETS
from xcsfpga_boards.unit_synthesis import synthesise_unit

CHIPS = "ulx3s-12f", "icebreaker"
ARM = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard -O2"
AVR = "avr-gcc -mmcu=atmega328p -Os"
LEAN = "-ffunction-sections -fdata-sections -Wl,--gc-sections"
CODE, ROW, STACK, RETURN, MEMORY = 0x1000, 0xE0000, 0xF0000, 0x100, 0x100000
FIRMWARE = """
#include "model.h"
#include "xcsfpga.h"
static volatile uint8_t line;
static uint32_t now(void *c) { return line; }
static void send(void *c, uint8_t byte) { line = byte; }
static int receive(void *c) { return line; }
static float row[model_COLUMNS];
int main(void) {
    static const xcsfpga_port port = {.milliseconds = now, .send = send, .receive = receive};
    static xcsfpga board;
    uint32_t inputs[model_WORDS];
    int label = model_predict_float(row);
    xcsfpga_open(&board, &port);
    model_encode_float(row, inputs);
    xcsfpga_learn(&board, inputs, label);
    return xcsfpga_predict(&board, inputs, &label, 0) | xcsfpga_save(&board);
}
"""


def as_rules(tree: DecisionTreeClassifier, like: XCSClassifier) -> Any:
    """A model with a rule for each leaf, so that it is exported in the same way."""
    nodes, cuts, rules = tree.tree_, list[Cut](), list[Clause]()

    def walk(node: int, care: int, value: int) -> None:
        if nodes.children_left[node] < 0:
            rules.append(Clause(care, value, int(nodes.value[node].argmax())))
            return
        cut = Cut(int(nodes.feature[node]), ">", float(nodes.threshold[node]))
        cuts.extend({cut} - set(cuts))
        bit = 1 << cuts.index(cut)
        walk(nodes.children_left[node], care | bit, value)
        walk(nodes.children_right[node], care | bit, value | bit)

    walk(0, 0, 0)
    schema = replace(like.rules_.schema, encoder=Encoder(like.columns_, tuple(cuts)))
    model = RuleTuningClassifier()
    model.rules_, model.classes_ = RuleSet.of(schema, rules, FirstMatch()), like.classes_
    model.columns_ = like.columns_
    return model


def _compile(folder: Path, command: str, *more: str) -> list[int]:
    """The bytes of flash and of RAM."""
    subprocess.run([*command.split(), *LEAN.split(), *more, "-o", "a.elf"], cwd=folder, check=True)
    tool = command.split()[0].removesuffix("gcc")
    sizes = subprocess.check_output([f"{tool}size", "a.elf"], cwd=folder, text=True)
    text, data, zeroed = map(int, sizes.splitlines()[1].split()[:3])
    return [text + data, data + zeroed]


def on_cortex_m4(folder: Path, function: str, rows: list[bytes]) -> tuple[str, list[int]]:
    """Its instructions a row and its bytes, and its answers."""
    import unicorn
    from unicorn import arm_const as arm

    options = "-nostartfiles", f"-Wl,-e,{function}", f"-Wl,-Ttext={CODE:#x}", "model.c"
    size, _ = _compile(folder, ARM, *options)
    subprocess.run(
        ["arm-none-eabi-objcopy", "-O", "binary", "a.elf", "a.bin"], cwd=folder, check=True
    )
    [entry] = struct.unpack_from("<I", (folder / "a.elf").read_bytes(), 24)
    chip, executed, answers = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB), [0], []
    chip.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M4)
    chip.mem_map(0, MEMORY)
    chip.mem_write(CODE, (folder / "a.bin").read_bytes())
    chip.hook_add(unicorn.UC_HOOK_CODE, lambda *_: executed.append(executed.pop() + 1))
    for row in rows:
        chip.mem_write(ROW, row)
        for register, value in ("R0", ROW), ("SP", STACK), ("LR", RETURN | 1):
            chip.reg_write(getattr(arm, f"UC_ARM_REG_{register}"), value)
        chip.emu_start(entry, RETURN)
        answers.append(chip.reg_read(arm.UC_ARM_REG_R0))
    return f"{executed[0] / len(rows):,.0f} in {size:,} bytes", answers


def measure(model: Any, X: pd.DataFrame, y: Any, folder: Path) -> dict[str, str]:
    expected = predict(model.rules_, model.rules_.encode(X)).actions
    found = {
        "Accuracy": f"{np.mean(model.classes_[expected] == y):.1%}",
        "Rules": f"{len(model.rules_)}",
    }
    for name in CHIPS:
        report = synthesise_unit(design := hard_wired(model), PRESETS[name], folder / name)
        found[f"Verilog on `{name}`"] = f"{report.luts:,} LUTs at {report.fmax_mhz:.0f} MHz"
    found["Its latency in cycles"] = f"{design.latency}"
    fields = export_model(model, folder / "model.c").fields
    whole = [
        [field.of(value) for field, value in zip(fields, row, strict=True)] for row in X.to_numpy()
    ]
    for kind, rows in (
        ("fields", np.array(whole, np.int32)),
        ("float", X.to_numpy(np.float32)),
        ("double", X.to_numpy(np.float64)),
    ):
        function = "model_predict" + ("" if kind == "double" else f"_{kind}")
        cost, answers = on_cortex_m4(folder, function, [row.tobytes() for row in rows])
        differing = np.count_nonzero(answers != expected)
        found[f"Cortex-M4 instructions, from {kind}"] = cost + f"; {differing} differ" * bool(
            differing
        )
    write_driver(folder)
    (folder / "main.c").write_text(FIRMWARE)
    flash, ram = _compile(folder, AVR, "main.c", "model.c", "xcsfpga.c")
    return found | {"With the driver on an ATmega328P": f"{flash:,} bytes, and {ram} of RAM"}


def main(table: Path) -> None:
    """Export a table's compact model, and the smallest tree that is as accurate, or the best."""
    if lacking := [each for each in (ARM, AVR) if not shutil.which(each.split()[0])]:
        raise SystemExit(f"Error: {lacking[0].split()[0]} is not on the PATH.")
    file = read_training_file(table)
    X, new, y, labels = train_test_split(
        to_frame(file.table), file.labels, test_size=0.3, stratify=file.labels, random_state=0
    )
    compact = XCSClassifier(compact=True, random_state=0).fit(X, y)
    goal = compact.score(new, labels)
    trees = [
        DecisionTreeClassifier(max_leaf_nodes=n, random_state=0).fit(X, y) for n in range(2, 200)
    ]
    tree = max(trees, key=lambda each: min(each.score(new, labels), goal))
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = (
            measure(model, new, labels, Path(folder))
            for model in (compact, as_rules(tree, compact))
        )
    print(markdown(["", "Compact XCS", "Decision tree"], ([n, ours[n], theirs[n]] for n in ours)))


if __name__ == "__main__":
    typer.run(main)
