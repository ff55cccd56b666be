import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest

from xcsfpga import load
from xcsfpga.storage import documents

EXAMPLES = Path(__file__).parents[2] / "sw/examples"
INPUTS = list(itertools.product((0, 1), repeat=6))
LABELS = [str(row[2 + 2 * row[0] + row[1]]) for row in INPUTS]


def write_inputs():
    rows = ["note,X5,x4,x3,x2,x1,x0", *("-," + ",".join(map(str, row[::-1])) for row in INPUTS)]
    Path("inputs.csv").write_text("\n".join(rows))


def test_the_demo(run):
    report = run(
        "train", "mux6", "--device", "sim", "--verify", "--plot", "curve.png", "-o", "mux6.json"
    ).out
    assert "64 of 64" in report and "equals the reference" in report
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")
    assert "IF x0 = 0 AND x1 = 1 AND x3 = 1 THEN class = 1" in run("rules", "mux6.json").out
    write_inputs()
    for device in "cpu", "sim":
        assert run("predict", "mux6.json", "inputs.csv", "--device", device).out.split() == [
            "prediction",
            *LABELS,
        ]


def test_json_is_one_object_with_the_public_names(run):
    cpu, sim = (
        json.loads(
            run("train", "parity3", "--steps", 900, "--seed", 4, "--device", d, "--json").out
        )
        for d in ("cpu", "sim")
    )
    for name in "steps", "accuracy", "rules", "population_sha256":
        assert cpu[name] == sim[name]
    assert cpu["steps"] == 900 and cpu["seconds"] > 0 and sim["cycles_per_step"] > 10


def test_compact_mux6_needs_at_most_its_eight_rules(run):
    facts = json.loads(run("train", "mux6", "--set", "compact=true", "--json").out)
    assert facts["accuracy"] == 1 and 4 <= facts["rules"] <= 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train mux7", "the multiplexers are"),
        ("train xor", "no file or built-in problem"),
        ("train mux6 --device gpu", "no device 'gpu'"),
        ("train mux6 --device sim:big", "no preset 'big'"),
        ("train mux6 --device {here}/ttyUSB9", "no such port"),
        ("train mux11 --device sim:icebreaker", "The preset ulx3s-12f would fit"),
        ("train mux264 --device sim", "No preset fits"),
        ("train mux6 --device sim:icebreaker --feed generator", "Choose stream"),
        ("train mux6 --set beta=2", "beta must be a number from 0.001 to 1"),
        ("train mux6 --set beta=nan", "beta must be"),
        ("train mux6 --set betta=0.1", "Did you mean beta?"),
        ("train mux6 --set beta={{[1]:2}}", "beta must be"),
        ("train mux6 --set beta", "NAME=VALUE"),
        ("train mux6 --steps 0", "1 or more"),
        ("train mux6 --seed -1", "The seed must be"),
        ("train mux6 --algorithm forest", "no algorithm 'forest'"),
        ("train mux6 -o nowhere/model.json", "no folder nowhere"),
        ("train mux6 --resume", "no checkpoint"),
        ("rules absent.json", "Cannot read absent.json"),
        ("selftest --device cpu", "Choose sim"),
        ("synth icebreaker flux", "no unit 'flux'"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(run, tmp_path, arguments, cause):
    printed = run(*arguments.format(here=tmp_path).split(), status=1)
    assert cause in printed.err and printed.err.count("Error:") == 1 and not printed.out
    assert not list(tmp_path.iterdir())


def forged(text):
    document = json.loads(text)
    document["model"]["learned"]["progress"]["state"]["micro_slots"].pop()
    return json.dumps(document | {"sha256": documents.checksum(document["model"])})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:500], "cut short"),
        (lambda text: "[]", "not an xcsfpga model"),
        (
            lambda text: text.replace(f'"version": {documents.VERSION}', '"version": 99'),
            "format version 99",
        ),
        (lambda text: text.replace('"fallback": 0', '"fallback": 1'), "checksum"),
        (forged, "damaged"),
    ],
)
def test_a_damaged_model_is_refused(run, damage, cause):
    run("train", "mux6", "-o", "model.json")
    Path("model.json").write_text(damage(Path("model.json").read_text()))
    assert cause in run("rules", "model.json", status=1).err


def test_a_model_of_format_1_still_opens():
    model = load(Path(__file__).with_name("format_1") / "mux6.json")
    assert list(map(str, model.predict(INPUTS))) == LABELS
    assert model.partial_fit(INPUTS, list(map(int, LABELS))).state_.steps == 10_064


def test_doctor_names_a_fix_for_each_missing_tool(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XCSFPGA_CACHE", str(tmp_path))
    report = run("doctor").out
    assert "fix: xcsfpga setup" in report and "apt install openfpgaloader" in report
    assert "xcsfpga setup" in run("train", "mux6", "--device", "sim", status=1).err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("train_multiplexers", "beta 0.2: accuracy 100%"),
        ("wine_rules", "for cultivar = class_1"),
        ("embedded_core", "Alarm for [12, 13, 14, 15]"),
    ],
)
def test_examples(script, line):
    result = subprocess.run(
        [sys.executable, EXAMPLES / f"{script}.py"], capture_output=True, text=True
    )
    assert line in result.stdout, result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["--version", "--help", "rules xcs.json", "predict xcs.json rows.csv"]
)
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"][sys.platform != "linux" :])
def test_output_that_cannot_be_written(command, redirection):
    result = subprocess.run(
        ["sh", "-c", f'"$0" -m xcsfpga {command} {redirection}', sys.executable],
        cwd=Path(__file__).parent / "format_1",
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "standard output" in result.stderr.splitlines()[-1].lower()
