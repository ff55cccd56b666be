import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from xcsfpga import CoveringClassifier, load
from xcsfpga.cli.callbacks import Terminal
from xcsfpga.errors import InputError
from xcsfpga.storage import documents, files
from xcsfpga.storage.plots import write_plot

MODELS = Path(__file__).parent / "format_1"
NOTE = files.FileKind("a note", rb"note")
TABLE = "a,kind\n" + "0,x\n1,y\n" * 8
TRAIN = "train", "mux6", "--steps", 100
SWEEP = "--seeds", 1, "--steps", 100, "--points", 2, "--jobs", 1, "-o"


@pytest.fixture(params=["nameless drafts", "named drafts"])
def each_kind_of_draft(request, monkeypatch):
    if request.param == "named drafts":
        monkeypatch.setattr(files, "_open_nameless", lambda *_: None)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ((*TRAIN, "-o"), "other.csv"),
        *(((*TRAIN, "--plot"), f"curve.{suffix}") for suffix in ("png", "svg", "pdf")),
        (("rules", MODELS / "xcs.json", "--csv"), "table.csv"),
        (("rules", MODELS / "gep-regressor.json", "--csv"), "table.csv"),
        (("verilog", "icebreaker", "-o"), "mine.v"),
        (("verilog", "icebreaker", "--uart", "-o"), "mine.v"),
    ],
)
@pytest.mark.slow
def test_an_output_replaces_only_its_own_kind(run, command, output):
    Path(output).write_text(TABLE)
    assert "--force" in run(*command, output, status=1).err
    assert Path(output).read_text() == TABLE
    run(*command, output, "--force")
    run(*command, output)
    assert Path(output).read_bytes() != TABLE.encode()
    assert {path.name for path in Path().iterdir()} - {"mine_tb.v"} == {output}


@pytest.mark.parametrize("model", ["xcs", "agent", "reducer", "gep-regressor"])
def test_save_needs_force_to_replace_a_table(tmp_path, model):
    (path := tmp_path / "table.csv").write_text(TABLE)
    learner = load(MODELS / f"{model}.json")
    with pytest.raises(InputError, match="force=True"):
        learner.save(path)
    learner.save(path, force=True)
    assert type(load(path)) is type(learner)


@pytest.mark.parametrize("fault", ["size", "setting", "infinity"])
def test_save_refuses_what_load_would_and_keeps_the_earlier_model(tmp_path, monkeypatch, fault):
    X = np.random.RandomState(0).rand(200, 2)
    CoveringClassifier().fit(X[:9], X[:9, 0] > 0.5).save(path := tmp_path / "m.json")
    before, model = path.read_bytes(), CoveringClassifier().fit(X, X[:, 0] > 0.5)
    if fault == "size":
        monkeypatch.setattr(documents, "MAX_BYTES", len(before))
    elif fault == "setting":
        monkeypatch.setattr(model, "get_params", lambda deep: {"of_a_subclass": 1})
    else:
        object.__setattr__(model.covers_[0], "threshold", np.inf)
    with pytest.raises(InputError, match="Cannot write"):
        model.save(path)
    assert path.read_bytes() == before and load(path)


def test_a_run_outlives_checkpoints_that_cannot_be_written(run, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "fsync", full)
    said = run("train", "mux6", "--steps", 30_000, "--checkpoint-seconds", 0).err
    assert said.count("No space left") == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_a_checkpoint_to_resume(run, monkeypatch, number):
    command = "train", "mux6", "--steps", 9000, "--json"
    with monkeypatch.context() as patch:
        patch.setattr(
            Terminal, "advance", lambda self, _: self._signal or os.kill(os.getpid(), number)
        )
        # The tests themselves may be run under nohup.
        before = signal.signal(number, signal.default_int_handler)
        try:
            assert "--resume" in run(*command, status=128 + number).err
        finally:
            signal.signal(number, before)
    resumed, unbroken = (json.loads(run(*command, *more).out) for more in (["--resume"], []))
    assert resumed["population_sha256"] == unbroken["population_sha256"]


def test_a_plot_spares_the_users_own_figure(tmp_path):
    Figure().savefig(path := tmp_path / "mine.png")
    with pytest.raises(InputError, match="not a plot that xcsfpga drew"):
        write_plot(path, Figure(), 50)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_the_mode_is_kept_from_the_first_byte(tmp_path, monkeypatch, each_kind_of_draft, mode):
    (path := tmp_path / "empty").touch()
    path.chmod(mode)
    (link := tmp_path / "link").symlink_to(path)
    drafts = []
    monkeypatch.setattr(os, "fsync", lambda file: drafts.append(os.fstat(file).st_mode & 0o777))
    files.write_file(link, "note", NOTE)
    assert drafts == [mode] == [path.stat().st_mode & 0o777]
    assert link.is_symlink() and path.read_text() == "note"


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch, each_kind_of_draft):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    (path := tmp_path / "note").write_text("note: old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        files.write_file(path, "note: new", NOTE)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "note: old"


@pytest.mark.parametrize(
    ("number", "setup", "left"),
    [
        (signal.SIGTERM, "", "note: new"),
        (signal.SIGTERM, "files._open_nameless = lambda *_: None", "note: new"),
        *[(signal.SIGKILL, "", "note: old")] * (sys.platform == "linux"),
    ],
)
def test_a_signal_in_a_write_leaves_no_draft(tmp_path, number, setup, left):
    (path := tmp_path / "note").write_text("note: old")
    program = f"""
import json
import os
from xcsfpga.storage import documents, files
{setup}
os.fsync = lambda _: os.kill(os.getpid(), {int(number)})
files.write_file("note", "note: new", files.FileKind("a note", b"note"))"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -number
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == left


@pytest.mark.parametrize("name", ["results.csv", "report.html", "sweep.json"])
def test_a_sweep_spares_other_files_in_its_folder(run, name):
    Path("in/runs").mkdir(parents=True)
    Path("in", name).write_text(TABLE)
    assert "--force" in run("sweep", "mux6", *SWEEP, "in", status=1).err
    assert Path("in", name).read_text() == TABLE and not any(Path("in/runs").iterdir())


def test_a_sweeps_folder_serves_one_source(run):
    Path("t.csv").write_text(TABLE)
    run("sweep", "t.csv", *SWEEP, "in")
    run("sweep", "t.csv", "--grid", "beta=0.1,0.2", *SWEEP, "in")
    before = Path("in/results.csv").read_text()
    Path("t.csv").write_text(TABLE + "1,x\n" * 4)
    assert "sweep of t.csv." in run("sweep", "mux6", *SWEEP, "in", status=1).err
    assert "other rows" in run("sweep", "t.csv", *SWEEP, "in", status=1).err
    assert "the table" in run("sweep", "in/results.csv", *SWEEP, "in", "--force", status=1).err
    Path("in/sweep.json").unlink()
    assert "unknown source" in run("sweep", "mux6", *SWEEP, "in", status=1).err
    assert Path("in/results.csv").read_text() == before
    run("sweep", "mux6", *SWEEP, "in", "--force")
    assert Path("in/results.csv").read_text() != before
