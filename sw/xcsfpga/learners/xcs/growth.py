"""Carrying what a stream has learned over to other cuts, more classes or a wider range."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import pack_rows, unpack_rows
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.encoding.review import Change
from xcsfpga.encoding.selection import in_order
from xcsfpga.formats import MIDDLE_PAYOFF
from xcsfpga.learners.xcs.fit_state import FitState
from xcsfpga.parameters import parameter_range
from xcsfpga.rules.clause import Clause, Label
from xcsfpga.rules.payoff_scale import PayoffScale
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState, Rule, guide_of

AnyRule = TypeVar("AnyRule", Rule, Clause)
# A rule outlives a cut that it tests if this share of the recent rows pass that test anyway.
NEARLY_ALL = 0.9


def with_cuts(fit: FitState, change: Change, answers: NDArray[np.bool_], budget: int) -> Encoder:
    """The old cuts and the new. Past the budget, those that help least give way.

    `answers` are the recent rows' to the old cuts. A cut that parts none of them goes first, and
    then the one that fewest rules test.
    """
    old, rules = fit.schema.encoder.cuts, fit.progress.state.rules.values()
    tested = [sum(rule.care >> bit & 1 for rule in rules) for bit in range(len(old))]
    changed = {cut.column for cut in change.cuts}
    idle = np.isin(answers.sum(axis=0), (0, len(answers))).tolist()
    worth = [(not (idle[n] and cut.column in changed), tested[n]) for n, cut in enumerate(old)]
    ranked = sorted(range(len(old)), key=worth.__getitem__, reverse=True)
    kept = [old[bit] for bit in ranked[: budget - len(change.cuts)]]
    return in_order(change.columns, kept + change.cuts)


def on_cuts(
    fit: FitState, encoder: Encoder, answers: NDArray[np.bool_], recent: Samples, older_fail: bool
) -> FitState:
    """The window keeps the `recent` rows, and the older ones too if they fail all new cuts."""
    old = fit.schema.encoder.cuts
    places = {bit: encoder.cuts.index(cut) for bit, cut in enumerate(old) if cut in encoder.cuts}
    passing = answers.mean(axis=0).tolist()

    def moved(rule: AnyRule) -> AnyRule | None:
        care = value = 0
        for bit in (bit for bit in range(len(old)) if rule.care >> bit & 1):
            wanted = rule.value >> bit & 1
            if bit in places:
                care, value = care | 1 << places[bit], value | wanted << places[bit]
            elif abs(passing[bit] - wanted) > 1 - NEARLY_ALL:
                return None
        return rule._replace(care=care, value=value)

    def columns_moved(table: NDArray[np.integer]) -> NDArray[np.integer]:
        new = np.zeros((len(table), len(encoder.cuts)), table.dtype)
        new[:, list(places.values())] = table[:, list(places)]
        return new

    state, window = fit.progress.state, fit.window
    older = window.take(slice(max(len(window.labels) - len(recent.labels), 0) * older_fail))
    situations = pack_rows(columns_moved(unpack_rows(older.situations, len(old))))
    rows = Samples.joined([Samples(situations, older.labels), recent])
    guide = columns_moved(np.array([state.guide or [0] * len(old)]))[0].tolist()
    state = _with_rules(
        state,
        [rule for rule in map(moved, state.rules.values()) if rule],
        inputs=len(encoder.cuts),
        guide=guide_of(guide),
        window=state.window.with_rows(*rows.take(slice(-len(window.labels), None))),
    )
    return _carried(fit, replace(fit.schema, encoder=encoder), state, moved)


def with_class(fit: FitState, classes: Sequence[Label], place: int) -> FitState:
    """The new class has this place among the classes."""
    schema, state = replace(fit.schema, classes=tuple(classes)), fit.progress.state
    # With one class, a learner already has a second action to spare.
    actions = [*(n for n in range(len(classes)) if n != place), place]

    def moved(rule: AnyRule) -> AnyRule:
        return rule._replace(action=actions[rule.action])

    counts = [*state.window.counts(state.actions), 1] if state.window.imbalance else []
    window = replace(
        state.window,
        labels=tuple(actions[label] for label in state.window.labels),
        class_counts=tuple(counts[actions.index(n)] for n in range(len(classes)) if counts),
    )
    rules = [*map(moved, state.rules.values())]
    state = _with_rules(state, rules, actions=schema.actions, window=window, fallback=0)
    return _carried(fit, schema, state, moved)


def widened(fit: FitState) -> FitState:
    """With twice the target's range. Every rule keeps its value."""
    scale, state = fit.schema.scale, fit.progress.state
    assert scale

    def halved(payoff: int) -> int:
        return (MIDDLE_PAYOFF + payoff) // 2

    if state.parameters.points:
        state = state.rescaled(0.5)
    else:
        rules = [
            rule._replace(prediction=halved(rule.prediction), error=rule.error // 2)
            for rule in state.rules.values()
        ]
        epsilon_0 = max(state.parameters.epsilon_0 / 2, parameter_range("epsilon_0")[0])
        parameters = state.parameters.updated({"epsilon_0": epsilon_0})
        state = _with_rules(state, rules, parameters=parameters)
    window = state.window
    window = replace(window, recent_loss=window.recent_loss // 2, usual_loss=window.usual_loss // 2)
    window = replace(window, labels=tuple(map(halved, window.labels)))
    wider = PayoffScale(scale.low - scale.span / 2, scale.high + scale.span / 2)
    learner = fit.learner.with_state(replace(state, window=window))
    return replace(fit, schema=replace(fit.schema, scale=wider), learner=learner, table_rules=None)


def _with_rules(state: LearnerState, rules: Sequence[Rule], **changes: object) -> LearnerState:
    """In slots from 0 on. The few children that were pending are dropped."""
    micro_slots = tuple(slot for slot, rule in enumerate(rules) for _ in range(rule.numerosity))
    population = {"rules": dict(enumerate(rules)), "micro_slots": micro_slots}
    return replace(state, free=(), pending=(), **population, **changes)  # type: ignore[arg-type]


def _carried(
    fit: FitState, schema: Schema, state: LearnerState, moved: Callable[[Clause], Clause | None]
) -> FitState:
    """A table's compact rules come along if they all can."""
    old, table_rules = fit.table_rules, None
    if old is not None and len(kept := [*filter(None, map(moved, old.rules))]) == len(old):
        table_rules = RuleSet.of(schema, kept, old.aggregation)
        table_rules = replace(table_rules, fallback=old.fallback if old.scale else 0)
    learner = fit.learner.with_state(state)
    return replace(fit, schema=schema, learner=learner, table_rules=table_rules)
