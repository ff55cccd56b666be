"""Each learner's rules on the core, against the estimator's own `predict`."""

from collections.abc import Callable
from typing import Any

import cocotb
import numpy as np
import pandas as pd
from sklearn.datasets import load_iris

import xcsfpga
from xcsfpga.bits import from_words
from xcsfpga.rules.clause import Decision
from xcsfpga_sim.benches import core_port
from xcsfpga_sim.benches.unit_driver import BUILD, UnitDriver, bench

LEARNERS: dict[str, Callable[[], Any]] = {
    "xcs": lambda: xcsfpga.XCSClassifier(
        learning="supervised" if BUILD.supervised else "reinforcement",
        n_steps=3000,
        population_size=100,
        p_hash=0.1,
        max_bits=8,
    ),
    "tuned_rules": lambda: xcsfpga.RuleTuningClassifier(n_generations=50),
    "covering": lambda: xcsfpga.CoveringClassifier(encoding="binary"),
    "boosted_covering": lambda: xcsfpga.BoostedCoveringClassifier(
        encoding="binary", n_estimators=3
    ),
    "three_way": xcsfpga.ThreeWayClassifier,
    "gep": lambda: xcsfpga.GEPClassifier(n_generations=40),
}


def _awkward_rows(estimator: Any, X: pd.DataFrame) -> pd.DataFrame:
    """Some real rows, rows exactly on each cut, and shuffled ones that few rules expect."""
    shuffled = X.apply(np.random.RandomState(0).permutation)
    on_cuts = shuffled.iloc[: len(estimator.rules_.encoder.cuts)].copy()
    for row, cut in enumerate(estimator.rules_.encoder.cuts):
        on_cuts.iloc[row, cut.column] = cut.value
    rejected = shuffled[estimator.unmatched(shuffled)]
    rows: pd.DataFrame = pd.concat([X.iloc[::10], on_cuts, shuffled.iloc[-15:], rejected.iloc[:20]])
    return rows


def _bench_of(name: str) -> Any:
    async def test(core: UnitDriver) -> None:
        X, y = load_iris(return_X_y=True, as_frame=True)
        y = y if BUILD.capacity.actions > 2 else y % 2
        estimator = LEARNERS[name]().set_params(random_state=0).fit(X, y)
        rows, rules = _awkward_rows(estimator, X), estimator.rules_
        await core_port.load(core, rules.to_state())
        samples = [{"situation": from_words(words), "predict": 1} for words in rules.encode(rows)]
        forecasts = pd.DataFrame(await core_port.send(core, "samples", samples))
        decisions = forecasts[forecasts["last"] == 1]

        unmatched = estimator.unmatched(rows)
        assert (decisions["matched"] == 0).tolist() == unmatched.tolist()
        assert decisions["action"].tolist() == estimator.predict(rows).tolist()
        if name == "three_way":
            votes = forecasts["payoff"].to_numpy().reshape(len(rows), -1).max(axis=1)
            assert [Decision(vote).name.lower() for vote in votes] == estimator.decide(
                rows
            ).tolist()
            assert Decision.DEFER in votes
        assert unmatched.any() or "covering" not in name
        cocotb.log.info("%s: %d rows, %d unmatched", name, len(rows), unmatched.sum())

    test.__name__ = test.__qualname__ = f"{name}_predicts_as_its_estimator"
    return bench("core", wanted=BUILD.ensemble or name == "xcs")(test)


globals().update({name: _bench_of(name) for name in LEARNERS})
