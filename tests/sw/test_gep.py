import ast
import csv
import itertools
import re

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

from xcsfpga import GEPClassifier, GEPRegressor
from xcsfpga.bench.gep import QUARTIC, published
from xcsfpga.errors import InputError
from xcsfpga.learners.gep import engine, expression
from xcsfpga.learners.gep.expression import Node

INPUTS = [Node("input", (), index) for index in range(8)]


@pytest.mark.parametrize(
    ("levels", "formula"), [(99, "(c/d+e*f)*(a-b)"), (1, "(a*b/c-d+e)*f"), (2, "(b*c/a+d)*(e-f)")]
)
def test_the_three_decodings(levels, formula):
    gene = [
        engine.NAMES.index(s) if s in engine.NAMES else engine.FIRST_TERMINAL + "abcdefgh".index(s)
        for s in "*+-/*abcdefgh"
    ]
    found = expression.text(
        expression.express(np.array(gene, np.int32), levels, INPUTS), "abcdefgh"
    )
    assert sympy.simplify(sympy.sympify(found) - sympy.sympify(formula)) == 0


@pytest.mark.slow
def test_the_quartic_at_the_published_budget():
    X, y = QUARTIC
    assert (
        sum(
            np.abs(published(random_state=seed).fit(X, y).predict(X) - y).max() <= 0.01
            for seed in range(100)
        )
        >= 90
    )


def test_mux6_exactly():
    X = np.array(list(itertools.product((0, 1), repeat=6)))
    y = X[np.arange(64), 2 + X[:, :2] @ [2, 1]]
    assert (
        sum(GEPClassifier(random_state=seed).fit(X, y).score(X, y) == 1 for seed in range(10)) >= 8
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_sympy_export_equals_predict(seed):
    X = pd.DataFrame(
        np.random.RandomState(seed).randint(-2, 3, (30, 2)), columns=["span (m)", "load"]
    )
    functions = "+ - * / sqrt exp log sin cos"
    model = GEPRegressor(
        functions=functions, head_length=4, n_generations=20, decoding="joint", random_state=seed
    )
    formula = model.fit(X, X["span (m)"] ** 2 / (X["load"] + 3)).to_sympy()
    symbols = [sympy.Symbol(name, real=True) for name in X]
    exported = [
        float(formula.subs(dict(zip(symbols, row, strict=True))))
        for row in X.to_numpy()[:8].tolist()
    ]
    assert exported == pytest.approx(model.predict(X[:8]), rel=1e-6, abs=1e-6)
    assert "span (m)" in str(model.rules_)


def test_overflow_never_gives_nan():
    X = np.array([[0.0], [1e200], [-1e200], [3]])
    assert np.isfinite(
        GEPRegressor(functions="* / exp", random_state=0).fit(X, [1, 2, 3, 4]).predict(X * 1e100)
    ).all()


booleans = st.recursive(
    st.sampled_from(INPUTS[:4]),
    lambda parts: st.sampled_from(["and", "or", "not", "if"]).flatmap(
        lambda name: st.tuples(*[parts] * engine.ARITIES[name]).map(
            lambda arguments: Node(name, arguments)
        )
    ),
    max_leaves=12,
)


@given(booleans)
def test_lowering_is_exact(root):
    truth = expression.truth_values(root, np.arange(16) >> np.arange(4)[:, None] & 1 == 1)
    assert [
        any(row & care == value for care, value in expression.cubes(root)) for row in range(16)
    ] == truth.tolist()


@pytest.mark.parametrize(
    ("settings", "y", "cause"),
    [
        ({"functions": ["+", "tan"]}, [1, 2], "not 'tan'"),
        ({"decoding": "wide"}, [1, 2], "decoding"),
        ({}, [1, np.inf], "infinity"),
    ],
)
def test_bad_input(settings, y, cause):
    with pytest.raises(InputError, match=cause):
        GEPRegressor(**settings).fit([[1], [2]], y)


PLAIN = np.random.RandomState(0).uniform(1, 3, (120, 3))
UNITS = [((1e-9,) * 3, 1e-18), ((1e12,) * 3, 1e-9), ((2.54e-15, 7e12, 0.3), 1.7e12)]


@pytest.mark.slow
@pytest.mark.parametrize(("units", "target_unit"), UNITS)
@pytest.mark.parametrize(
    "law", [lambda a, b, c: a * b, lambda a, b, c: a / b, lambda a, b, c: a * b + c]
)
def test_a_law_is_found_in_any_units(law, units, target_unit):
    X, y = PLAIN * units, law(*PLAIN.T) * target_unit
    model = GEPRegressor(random_state=0).fit(X[:80], y[:80])
    np.testing.assert_allclose(model.predict(X[80:]), y[80:], rtol=1e-9)


@pytest.mark.parametrize(("units", "target_unit"), UNITS)
@pytest.mark.parametrize(
    "settings",
    [{}, {"linear_scaling": False}, {"linker": "*"}, {"functions": "+ * / sqrt exp log"}],
)
def test_a_noisy_fit_is_the_same_in_any_units(settings, units, target_unit):
    y = PLAIN[:, 0] ** 1.5 / PLAIN[:, 1] + np.random.RandomState(1).normal(0, 0.1, len(PLAIN))
    model = GEPRegressor(n_generations=60, random_state=0, **settings)
    expected = model.fit(PLAIN, y).predict(PLAIN)
    assert model.score(PLAIN, y) > 0.8
    found = model.fit(PLAIN * units, y * target_unit).predict(PLAIN * units)
    np.testing.assert_allclose(found / target_unit, expected, atol=1e-8)


@pytest.mark.parametrize(("start", "target_start"), [(1.6e9, 0), (5e6, 0), (1.6e9, 1.6e9)])
def test_values_far_from_zero(start, target_start):
    seconds = np.arange(120.0)
    X, y = np.column_stack([start + seconds, PLAIN[:, 0]]), seconds**2 / 100 + 9 * PLAIN[:, 0]
    model = GEPRegressor(random_state=0).fit(X, y + target_start)
    np.testing.assert_allclose(model.predict(X) - target_start, y, atol=1e-4)


def test_a_formula_without_numbers_divides_by_small_values():
    X = PLAIN * 1e-15
    model = published(tolerance=0, random_state=0).fit(X, X[:, 0] / X[:, 1])
    assert model.formula_.fitness == 1


def test_angles_stay_in_radians():
    X = PLAIN[:, :1] * 20
    y = np.sin(X[:, 0]) + np.random.RandomState(1).normal(0, 0.01, len(X))
    model = GEPRegressor(functions="+ * sin", n_generations=30, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("value", [0, 0.1, 3e-20])
def test_a_constant_target(value):
    model = GEPRegressor(random_state=0).fit(PLAIN, np.full(len(PLAIN), value))
    np.testing.assert_allclose(model.predict(PLAIN * 2), value, rtol=1e-12)


def by_hand(lines, row):
    """A row's value from the printed lines alone."""
    *notes, formula = lines
    notes = "\n".join(notes)

    def stated(pattern):
        return float(re.search(pattern + r" (\S+)\.$", notes, re.MULTILINE)[1])

    def divide(a, b):
        return np.float64(1) if abs(b) < stated(r"a / b is 1 if \|b\| <") else a / b

    functions = {
        ast.Add: np.add,
        ast.Sub: np.subtract,
        ast.Mult: np.multiply,
        ast.Div: divide,
        "sqrt": lambda a: np.sqrt(abs(a)),
        "exp": lambda a: np.exp(min(a, float(re.search(r"min\(a, (\d+)\)", notes)[1]))),
        "log": lambda a: 0.0 if abs(a) < stated(r"or 0 if \|a\| <") else np.log(abs(a)),
    }

    def value(node):
        if isinstance(node, ast.BinOp):
            return functions[type(node.op)](value(node.left), value(node.right))
        if isinstance(node, ast.Call):
            return functions[node.func.id](value(node.args[0]))
        if isinstance(node, ast.UnaryOp):
            return -value(node.operand)
        name = node.id if isinstance(node, ast.Name) else node.value
        if not isinstance(name, str):
            return np.float64(name)
        written = re.escape(ast.get_source_segment(formula, node))
        return np.float64(
            stated(f"A missing {written} counts as") if np.isnan(row[name]) else row[name]
        )

    with np.errstate(all="ignore"):
        result = value(ast.parse(formula, mode="eval").body)
    return result if np.isfinite(result) else stated("overflows 64-bit floats becomes")


@pytest.mark.parametrize("seed", range(24))
def test_the_printed_formula_is_the_model(seed, tmp_path):
    random = np.random.RandomState(seed)
    names = random.permutation(["km/h", "in-out", 'a "b"', "2", "exp", "if", "x\x1b[0m", "load"])
    X = pd.DataFrame(random.randint(-2, 4, (80, 3)).astype(float), columns=names[:3].tolist())
    y = X.iloc[:, 0] * X.iloc[:, 1] + (X.iloc[:, 2] + random.rand(80)) ** 2 * (seed % 4 > 0)
    if seed % 4:
        X = X * random.choice([1, 1e-15, 1e12], 3) + [0, 0, 1.6e9 * (seed % 4 == 1)]
        X = X.mask(random.rand(*X.shape) < 0.1)
    functions = "+ - * /" + " sqrt exp log" * (seed % 3 == 0)
    model = GEPRegressor(functions=functions, n_generations=15, random_state=seed)
    model.fit(X[:50], y[:50])
    rows = pd.concat([X, X[:10] * 1e290, X[:10] * 1e-13, X[:1] * np.nan])
    model.rules_.to_csv(tmp_path / "formula.csv")
    with (tmp_path / "formula.csv").open(encoding="utf-8-sig", newline="") as file:
        exported = [line for (line,) in csv.reader(file)][1:]
    assert len(model.rules_) == 1 and all(line.isprintable() for line in exported)
    for lines in str(model.rules_).splitlines(), exported:
        found = [by_hand(lines, row) for row in rows.to_dict("records")]
        np.testing.assert_allclose(found, model.predict(rows), rtol=1e-9)


@pytest.mark.parametrize("model", [GEPRegressor(), GEPClassifier()], ids=str)
def test_an_unfitted_model_says_so(model):
    uses = [model.to_sympy, model.to_model, model.used_columns, lambda: model.predict(PLAIN)]
    uses += [lambda: model.report(PLAIN, "sim"), lambda: model.save("model.json")]
    if isinstance(model, GEPClassifier):
        uses += [lambda: model.formulas_, lambda: model.explain(PLAIN[0])]
        uses += [lambda: model.summary(PLAIN, PLAIN[:, 0])]
    for use in uses:
        with pytest.raises(NotFittedError):
            use()
