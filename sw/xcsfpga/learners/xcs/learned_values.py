"""All that XCS has learned of a numeric target, and the rules that follow from it."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from xcsfpga.bits import Words, word_count
from xcsfpga.encoding.encoder import Encoder
from xcsfpga.errors import InputError
from xcsfpga.learners.xcs.live import LiveProgress
from xcsfpga.learners.xcs.noise import allowed_epsilon_0, fitting_epsilon_0
from xcsfpga.learners.xcs.seen_rows import SeenRows
from xcsfpga.rules.payoff_scale import Floats, PayoffScale
from xcsfpga.rules.value_compaction import compact_values
from xcsfpga.rules.value_rules import ValueRules, Values
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState, Rule
from xcsfpga.storage import documents
from xcsfpga.training import Progress


class Rows(NamedTuple):
    situations: Words
    targets: Floats

    def take(self, rows: Any) -> "Rows":
        return Rows(self.situations[rows], self.targets[rows])

    def samples(self, scale: PayoffScale) -> Samples:
        return Samples(self.situations, scale.payoffs(self.targets))


@dataclass(frozen=True)
class _Saved:
    progress: Progress
    rules: ValueRules
    seen: dict[str, list[int]]


@dataclass(eq=False)
class LearnedValues:
    encoder: Encoder
    target: str
    scale: PayoffScale
    live: LiveProgress
    seen: SeenRows  # all of one class, with the target's 64 bits as a last word
    max_rules: int | None = None  # if it is compacted
    _rules: ValueRules | None = field(default=None, init=False)

    @classmethod
    def nothing(cls, encoder: Encoder, target: str, scale: PayoffScale, progress: Progress) -> Self:
        return cls(encoder, target, scale, LiveProgress(progress), SeenRows.none(_bits(encoder), 1))

    @property
    def row_count(self) -> int:
        return self.seen.counts[0]

    @property
    def kept(self) -> Samples:
        words = self.seen.samples.situations
        return Rows(words[:, :-1], words[:, -1].view(float)).samples(self.scale)

    def after(self, live: LiveProgress, rows: Rows) -> Self:
        words = np.column_stack([rows.situations, rows.targets.view(np.uint64)])
        seen = self.seen.plus(Samples(words, np.zeros(len(words), np.int32)))
        return replace(self, live=live, seen=seen)

    def widened(self, target: float) -> Self:
        """With more room on this target's side. Every rule keeps its value and its error."""
        scale, state = self.scale.widened(target), self.live.progress.state
        shrink = self.scale.span / scale.span

        def moved(rule: Rule) -> Rule:
            prediction = int(scale.payoffs(self.scale.values(rule.prediction)))
            return rule._replace(prediction=prediction, error=round(rule.error * shrink))

        state = replace(
            state,
            rules={slot: moved(rule) for slot, rule in state.rules.items()},
            pending=tuple(
                each._replace(rule=each.rule and moved(each.rule)) for each in state.pending
            ),
        )
        live = LiveProgress(replace(self.live.progress, state=state))
        epsilon_0 = allowed_epsilon_0(state.parameters.epsilon_0 * shrink)
        return replace(self, scale=scale, live=live)._with_epsilon_0(epsilon_0)

    def following_noise(self) -> Self:
        return self._with_epsilon_0(fitting_epsilon_0(self.kept, len(self.encoder.cuts)))

    def _with_epsilon_0(self, epsilon_0: float) -> Self:
        parameters = self.live.parameters.updated({"epsilon_0": epsilon_0})
        return replace(self, live=self.live.with_parameters(parameters))

    @property
    def rules(self) -> ValueRules:
        """Worked out when first needed, so that a stream of small batches does not pay for it."""
        if self._rules is None:
            self._rules = self._choose_rules(self.kept)
        return self._rules

    def _choose_rules(self, kept: Samples, compacting: bool = True) -> ValueRules:
        found = tuple(self.live.progress.state.rules.values())
        fallback = None if found else round(kept.labels.mean())
        rules = ValueRules(self.encoder, self.target, self.scale, found, fallback)
        rules = rules.counted_on(kept, self.row_count).best_first()
        if not (self.max_rules and compacting):
            return rules
        return compact_values(rules, kept, self.max_rules).counted_on(kept, self.row_count)

    def board_state(self) -> LearnerState:
        return self.live.progress.state

    def from_board(self, state: LearnerState) -> Self:
        """With a population that has learned from rows which we have not seen."""
        learned = replace(self, live=LiveProgress(replace(self.live.progress, state=state)))
        if self.max_rules:
            # The target may have drifted since, so the population gives the kept rows theirs.
            situations = self.kept.situations
            values = learned._choose_rules(self.kept, compacting=False).run(situations).values
            learned._rules = learned._choose_rules(Rows(situations, values).samples(self.scale))
        return learned

    def predict(self, situations: Words) -> Values:
        """What `rules` give on `cpu`. Between a stream's calls, it seldom has to work them out."""
        if self.live.stepped and not self.max_rules:
            _, matched, payoffs = self.live.predict(situations)
            if matched.all():
                return Values(self.scale.values(payoffs[:, 0]), matched)
        return self.rules.run(situations)

    def to_plain(self) -> Any:
        return documents.to_plain(_Saved(self.live.progress, self.rules, self.seen.to_plain()))

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        saved = documents.from_plain(_Saved, plain)
        rules, state = saved.rules, saved.progress.state
        if (state.inputs, state.actions) != (len(rules.encoder.cuts), 1):
            raise InputError("The population disagrees with the cuts.")
        learned = cls.nothing(rules.encoder, rules.target, rules.scale, saved.progress)
        learned.seen, learned._rules = (
            SeenRows.from_plain(saved.seen, _bits(rules.encoder), 1),
            rules,
        )
        return learned


def _bits(encoder: Encoder) -> int:
    return 64 * (word_count(len(encoder.cuts)) + 1)
