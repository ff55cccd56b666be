"""Exported C against the Python model that it came from."""

import ctypes
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import xcsfpga
from xcsfpga.export.c_model import export_model

pytestmark = pytest.mark.filterwarnings("ignore::xcsfpga.errors.DataWarning")

OLD_FILES = Path(__file__).parent / "format_1"
ODD_NAMES = ['a"b', "c\\", "d??/", "*/ e /*", "f\ng", "größe 温度", "%s\x01\x7f7", "???="]


class Compiled:
    """It reads a frame as the header tells a C programmer to."""

    def __init__(self, cc, source, name=None):
        program = source.with_suffix(".so")
        cc("-shared", source, "-o", program)
        self.library, self.name = ctypes.CDLL(str(program)), name or source.stem
        self.columns = self._strings("columns", self._global(ctypes.c_int, "column_count").value)
        if hasattr(self.library, f"{self.name}_classes"):
            self.classes = self._strings("classes", self._global(ctypes.c_int, "class_count").value)
        lists = self._global(ctypes.POINTER(ctypes.c_char_p) * len(self.columns), "categories")
        self.categories = [
            [text.decode() for text in iter(iter(each).__next__, None)] for each in lists
        ]

    def _global(self, kind, name):
        return kind.in_dll(self.library, f"{self.name}_{name}")

    def _strings(self, name, count):
        return [each.decode() for each in self._global(ctypes.c_char_p * count, name)]

    def rows(self, X):
        def number(cell, listed):
            if pd.isna(cell):
                return np.nan
            if isinstance(cell, str):
                return listed.index(cell) if cell in listed else -1
            return cell.timestamp() if isinstance(cell, pd.Timestamp) else float(cell)

        columns = zip(self.columns, self.categories, strict=True)
        values = np.array([[number(cell, listed) for cell in X[name]] for name, listed in columns])
        return [np.ctypeslib.as_ctypes(row) for row in np.ascontiguousarray(values.T, float)]

    def call(self, function, *arguments):
        return getattr(self.library, f"{self.name}_{function}")(*arguments)

    def predict(self, X):
        return [self.classes[self.call("predict", row)] for row in self.rows(X)]

    def narrower_rows(self, X, fields):
        """The rows as floats, and as the integer fields."""
        rows = np.array(self.rows(X))
        whole = [
            [-1 if np.isnan(v) else f.of(v) for f, v in zip(fields, r, strict=True)] for r in rows
        ]
        narrower = {"float": np.float32(rows), "fields": np.int32(whole)}
        return {kind: list(map(np.ctypeslib.as_ctypes, each)) for kind, each in narrower.items()}

    def unmatched(self, X):
        inputs, matched, found = (ctypes.c_uint32 * 32)(), ctypes.c_int(), []
        for row in self.rows(X):
            self.call("encode", row, inputs)
            self.call("classify", inputs, ctypes.byref(matched))
            found.append(not matched.value)
        return found


@pytest.fixture
def compiled(cc, tmp_path):
    def compiled(model):
        export_model(model, tmp_path / "model.c")
        return Compiled(cc, tmp_path / "model.c")

    return compiled


def table(rows, seed, colours=("red", "green", "blue"), gaps=0.05):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.integers(0, 40, rows) / 10,
            "weight": rng.normal(size=rows) * 1e-9,
            "colour": rng.choice(colours, rows),
            "ripe": pd.array(rng.random(rows) < 0.5, "boolean"),
            "picked": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
        }
    )
    score = (X["size"] > 2) + 1 * (X["colour"] == "red") + X["ripe"].to_numpy(int)
    score += (X["picked"] > "2024-03-01") & (X["weight"] > 0)
    return X.mask(rng.random(X.shape) < gaps), np.array(["low", "mid", "high"])[score % 3]


LEARNERS = {
    "xcs": xcsfpga.XCSClassifier(n_steps=3000, population_size=300, max_bits=70),
    "xcs that leaves rows unmatched": xcsfpga.XCSClassifier(n_steps=20, max_bits=40),
    "reinforcement": xcsfpga.XCSClassifier(n_steps=2000, learning="reinforcement", max_bits=12),
    "points": xcsfpga.XCSClassifier(n_steps=2000, learning="points", population_size=200),
    "compact": xcsfpga.XCSClassifier(n_steps=2000, population_size=300, max_rules=4),
    "tuned": xcsfpga.RuleTuningClassifier(DecisionTreeClassifier(), n_generations=20),
    "covering": xcsfpga.CoveringClassifier(encoding="binary", max_bits=40),
    "boosted": xcsfpga.BoostedCoveringClassifier(encoding="binary", n_estimators=4),
    "three-way": xcsfpga.ThreeWayClassifier(max_bits=8),
    "gep": xcsfpga.GEPClassifier(n_generations=10),
}


@pytest.mark.parametrize("learner", LEARNERS)
def test_c_equals_python_with_gaps_and_unseen_categories(learner, compiled):
    model = LEARNERS[learner].set_params(random_state=0).fit(*table(300, seed=0))
    X, _ = table(600, seed=1, colours=("red", "green", "blue", "mauve"), gaps=0.15)
    in_c = compiled(model)
    assert in_c.predict(X) == model.predict(X).tolist()
    assert in_c.unmatched(X) == model.unmatched(X).tolist()
    assert len(set(in_c.predict(X))) > 1


@pytest.mark.parametrize("learner", ["points", "reinforcement", "three-way", "covering"])
def test_floats_and_fields_give_the_same_classes(learner, cc, tmp_path):
    def small(rows, seed, **options):
        X, y = table(rows, seed, **options)
        return X.drop(columns="picked").assign(weight=(X.weight * 1e11).round() / 100), y

    model = LEARNERS[learner].set_params(random_state=0).fit(*small(300, seed=0))
    fields = export_model(model, tmp_path / "model.c").fields
    in_c = Compiled(cc, tmp_path / "model.c")
    X, _ = small(600, seed=1, colours=("red", "green", "blue", "mauve"), gaps=0.15)
    for kind, rows in in_c.narrower_rows(X, fields).items():
        found = [in_c.classes[in_c.call(f"predict_{kind}", row)] for row in rows]
        assert found == model.predict(X).tolist()


@pytest.mark.parametrize(
    "settings",
    [{"learning": "points"}, {"compact": True}, {"learning": "reinforcement", "p_hash": 0.2}],
)
def test_a_regressor_in_c_equals_python(settings, compiled):
    X, _ = table(300, seed=0)
    model = xcsfpga.XCSRegressor(n_steps=2000, population_size=100, random_state=0, **settings)
    model.fit(X, X["size"].fillna(9) * 3 - (X.colour == "red"))
    in_c, (X, _) = compiled(model), table(400, seed=1, gaps=0.15)
    in_c.library.model_predict.restype = ctypes.c_double
    found = [in_c.call("predict", row) for row in in_c.rows(X)]
    assert found == pytest.approx(model.predict(X), abs=1e-12) and len(set(found)) > 3
    targets = [-1e9, *found[:5], 1e9]
    payoffs = [in_c.call("payoff", ctypes.c_double(each)) for each in (*targets, np.nan)]
    assert payoffs == [*model.rules_.scale.payoffs(targets), -1]


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_three_way_decisions_defer_what_training_lacked(gaps, compiled):
    X, _ = table(300, seed=0, gaps=gaps)
    model = xcsfpga.ThreeWayClassifier(random_state=0).fit(X, X["colour"] == "red")
    X, _ = table(200, seed=1, colours=("red", "green", "blue", "mauve"), gaps=0.2)
    in_c, words = compiled(model), [None, "accept", "defer", "reject"]
    decided = [words[in_c.call("decide", row)] for row in in_c.rows(X)]
    assert decided == model.decide(X).tolist() and len(set(decided)) == 3


def test_a_value_at_a_threshold_is_not_above_it(compiled):
    cuts = [-1e300, -0.1, 0.0, 5e-324, 0.3, 16.0, 1e22]
    X = pd.DataFrame({"x": [*cuts, *np.nextafter(cuts, np.inf)]})
    model = xcsfpga.XCSClassifier(cuts={"x": cuts}, n_steps=1).fit(X, X["x"] > 0)
    in_c, inputs = compiled(model), ctypes.c_uint32()
    for row, expected in zip(in_c.rows(X), model.rules_.encode(X), strict=True):
        in_c.call("encode", row, ctypes.byref(inputs))
        assert inputs.value == expected[0]


def test_a_model_with_no_rules_gives_its_fallback(compiled):
    X, y = table(100, seed=0)
    model = xcsfpga.RuleTuningClassifier(DecisionTreeClassifier(), n_generations=0).fit(X, y)
    model.rules_ = replace(model.rules_, rules=(), support=(), correct=(), fallback=2)
    assert set(compiled(model).predict(X)) == {"mid"}


def test_names_stay_text(compiled, tmp_path):
    words = [name for name in ODD_NAMES if "\n" not in name]
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(words, 200) for name in ODD_NAMES})
    y = pd.Series(rng.choice(ODD_NAMES, 200), name="*/\n#error ??/")
    model = xcsfpga.XCSClassifier(cuts=dict.fromkeys(ODD_NAMES, words), n_steps=300).fit(X, y)
    in_c = compiled(model)
    assert (in_c.columns, in_c.classes) == (ODD_NAMES, sorted(ODD_NAMES))
    assert all(sorted(listed) == sorted(words) for listed in in_c.categories)
    assert in_c.predict(X) == model.predict(X).tolist()
    assert all(file.read_bytes().isascii() for file in tmp_path.glob("model.[ch]"))


def test_a_name_that_c_would_cut_short_is_refused(tmp_path):
    X, y = table(50, seed=0)
    model = xcsfpga.XCSClassifier(n_steps=1).fit(X.rename(columns={"size": "si\0ze"}), y)
    with pytest.raises(xcsfpga.errors.InputError, match="NUL"):
        export_model(model, tmp_path / "model.c")
    assert not list(tmp_path.iterdir())


def test_the_command_names_things_after_the_file(run, cc):
    assert (
        "my_model_v2_predict" in run("export", OLD_FILES / "mux6.json", "-o", "my-model.v2.c").err
    )
    in_c = Compiled(cc, Path("my-model.v2.c").absolute(), "my_model_v2")
    X = pd.DataFrame(np.arange(64)[:, None] >> np.arange(6) & 1, columns=in_c.columns)
    assert in_c.predict(X) == list(map(str, xcsfpga.load(OLD_FILES / "mux6.json").predict(X)))


def test_the_code_needs_no_library_and_refuses_fast_math(run, cc):
    run("export", OLD_FILES / "xcs.json", "-o", "model.c")
    cc("model.c", alone=True)
    with pytest.raises(subprocess.CalledProcessError):
        cc("model.c", "-ffast-math", alone=True)


@pytest.mark.parametrize(
    ("model", "output", "message"),
    [
        ("covering", "model.c", 'encoding="binary"'),
        ("agent", "model.c", "Only a classifier"),
        ("gep-regressor", "model.c", "Only a classifier"),
        ("reducer", "model.c", "Only a classifier"),
        ("xcs", "model.h", "must be a C file"),
        ("xcs", "2nd.c", "cannot start a C name"),
        ("xcs", 'mo"dèle.c', "cannot start a C name"),
        ("xcs", "stdint.c", "would hide another header"),
        ("xcs", "xcsfpga.c", "would hide another header"),
    ],
)
def test_what_cannot_be_exported_gets_a_message(run, model, output, message):
    assert message in run("export", OLD_FILES / f"{model}.json", "-o", output, status=1).err
    assert not list(Path().iterdir())


def test_only_our_own_c_is_replaced(run):
    command = "export", OLD_FILES / "xcs.json", "-o", "model.c"
    Path("model.h").write_text("int mine;")
    assert "model.h exists" in run(*command, status=1).err
    assert not Path("model.c").exists()
    run(*command, "--force")
    run(*command)
