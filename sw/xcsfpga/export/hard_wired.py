# amaranth: UnusedElaboratable=no
"""A fitted model as pipelined logic, which takes a row in every cycle."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from amaranth import Cat, Const, EnableInserter, Module, Mux, Shape, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from xcsfpga.encoding.encoder import Cut
from xcsfpga.export.exportable import POINTS, bits_of, needed_cuts, voting_of
from xcsfpga.export.fields import Field, check_fields
from xcsfpga.formats import FITNESS_MAX, INITIAL_PREDICTION, PAYOFF_BITS, PAYOFF_MAX, Voting
from xcsfpga.rules.aggregation import FirstMatch
from xcsfpga.rules.clause import Clause, Decision
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga_hw.lib.arithmetic import look_up

CLASS_BITS, NUMBER_BITS, DECISION_BITS = 8, 16, 2
LUT_INPUTS = 4
# The values of one stage: a list for each of several things that are worked out side by side.
Groups = list[list[Any]]


class Placed(NamedTuple):
    """A column's place in `s_axis_tdata`."""

    field: Field
    lowest_bit: int
    missing_bit: int | None


def place_fields(rules: RuleSet, fields: Sequence[Field]) -> dict[int, Placed]:
    """By column, for those that the rules need. The flags come after all the fields."""
    needed, placed, low = list(needed_cuts(rules)), {}, 0
    check_fields(fields[column] for column in needed)
    flag = sum(fields[column].bits for column in needed)
    for column in needed:
        field = fields[column]
        placed[column] = Placed(field, low, flag if field.column.has_gaps else None)
        low, flag = low + field.bits, flag + field.column.has_gaps
    return placed


class HardWired(wiring.Component):  # type: ignore[type-arg]
    """In and out: an AXI4-Stream. A three-way model's decision is `m_axis_tuser`.

    The pipeline stands still while a spare register after it is full, so no path leads from
    `m_axis_tready` to `s_axis_tready`. Latency: `latency` cycles.
    """

    s_axis_tdata: Signal
    s_axis_tvalid: Signal
    s_axis_tready: Signal
    m_axis_tdata: Signal
    m_axis_tvalid: Signal
    m_axis_tready: Signal
    m_axis_tuser: Signal

    def __init__(self, rules: RuleSet, fields: Sequence[Field]) -> None:
        self.rules, self.places = rules, place_fields(rules, fields)
        self.three_way = rules.aggregation == FirstMatch(three_way=True)
        used = sum(p.field.bits + (p.missing_bit is not None) for p in self.places.values())
        ports = {
            # AXI4-Stream's data is whole bytes.
            "s_axis_tdata": In(8 * max(-(-used // 8), 1)),
            "s_axis_tvalid": In(1),
            "s_axis_tready": Out(1),
            "m_axis_tdata": Out(NUMBER_BITS if rules.scale else CLASS_BITS),
            "m_axis_tvalid": Out(1),
            "m_axis_tready": In(1),
        }
        super().__init__(ports | ({"m_axis_tuser": Out(DECISION_BITS)} if self.three_way else {}))
        self._stages, self._valid, self.latency = Module(), self.s_axis_tvalid, 1
        self._answer = self._decide()

    def elaborate(self, platform: Any) -> Module:
        m, spare_is_full = Module(), Signal()
        m.submodules.stages = EnableInserter(~spare_is_full)(self._stages)
        out = Cat(self.m_axis_tdata, self.m_axis_tuser) if self.three_way else self.m_axis_tdata
        spare = Signal(len(out), reset_less=True)
        m.d.comb += self.s_axis_tready.eq(~spare_is_full)
        with m.If(~self.m_axis_tvalid | self.m_axis_tready):
            m.d.sync += [
                self.m_axis_tvalid.eq(spare_is_full | self._valid),
                out.eq(Mux(spare_is_full, spare, self._answer)),
                spare_is_full.eq(0),
            ]
        with m.Elif(~spare_is_full):
            m.d.sync += [spare.eq(self._answer), spare_is_full.eq(self._valid)]
        return m

    def _stage(self, groups: Groups) -> Groups:
        """These values, a cycle later. Nothing else may be used from an earlier stage."""

        def register(value: Any, name: str = "stage") -> Any:
            if isinstance(value, int | Const):
                return Value.cast(value)
            signal = Signal(value.shape(), name=name, reset_less=name != "valid")
            self._stages.d.sync += signal.eq(value)
            return signal

        self._valid, self.latency = register(self._valid, "valid"), self.latency + 1
        return [list(map(register, group)) for group in groups]

    def _reduce(self, groups: Groups, join: Callable[[Any, Any], Any]) -> list[Any]:
        """Join each group's neighbours, a level of the tree in each cycle."""
        while any(len(group) > 1 for group in groups):
            pairs = ([*map(join, g[::2], g[1::2]), *g[len(g) // 2 * 2 :]] for g in groups)
            groups = self._stage(list(pairs))
        return [group[0] for group in groups]

    def _decide(self) -> Any:
        rules, cuts = self.rules, self.rules.encoder.cuts
        needed = [bit for own in needed_cuts(rules).values() for bit in own]
        [passed] = self._stage([[self._passes(cuts[bit]) for bit in needed]])
        answers, voting = dict(zip(needed, passed, strict=True)), voting_of(rules)

        def failures(rule: Clause, among: int = -1) -> list[Any]:
            tested = bits_of(rule.care & among)
            return [~answers[bit] if rule.value >> bit & 1 else answers[bit] for bit in tested]

        if voting == Voting.NEAREST.name:
            return self._vote(self._counts([failures(rule) for rule in rules.rules]))
        if rules.fallback is None:
            masks = [sum(1 << bit for bit in own) for own in needed_cuts(rules).values()]
            failed = [
                [Cat(failures(rule, mask)).any() for mask in masks if rule.care & mask]
                for rule in rules.rules
            ]
            return self._mean(self._nearest(self._counts(self._stage(failed))))
        [matches] = self._stage([[~Cat(failures(rule)).any() for rule in rules.rules]])
        ways = {POINTS: self._points, Voting.MEAN.name: self._mean, Voting.BEST.name: self._first}
        return ways[voting](matches)

    def _passes(self, cut: Cut) -> Any:
        field, lowest_bit, missing_bit = self.places[cut.column]
        missing = Const(0) if missing_bit is None else self.s_axis_tdata[missing_bit]
        if cut.test == "missing":
            return missing
        value = self.s_axis_tdata[lowest_bit : lowest_bit + field.bits]
        low, high, outside = field.passing(cut)
        inside = (
            value == low if low == high else _at_least(value, low) & ~_at_least(value, high + 1)
        )
        return (~inside if outside else inside) & ~missing

    def _sums(self, terms: Sequence[Sequence[tuple[Any, int]]]) -> list[Any]:
        """For each list, the sum of the constants whose flags are set. None may be negative."""

        def tabled(some: Sequence[tuple[Any, int]]) -> Any:
            table = [sum(some[n][1] for n in bits_of(flags)) for flags in range(1 << len(some))]
            return look_up(table, Cat(flag for flag, _ in some)) if any(table) else 0

        starts = (range(0, max(len(own), 1), LUT_INPUTS) for own in terms)
        groups = [
            [tabled(own[at : at + LUT_INPUTS]) for at in ats]
            for own, ats in zip(terms, starts, strict=True)
        ]
        sums = self._reduce(self._stage(groups), lambda a, b: a + b)
        widths = (max(sum(term for _, term in own).bit_length(), 1) for own in terms)
        return [total[:bits] for total, bits in zip(sums, widths, strict=True)]

    def _counts(self, flags: Sequence[Sequence[Any]]) -> list[Any]:
        return self._sums([[(flag, 1) for flag in own] for own in flags])

    def _highest(self, groups: Sequence[Sequence[tuple[Any, Any]]]) -> list[tuple[Any, Any]]:
        """Of each group's (score, prize), the first with the highest score."""
        shape = Shape(max(len(Value.cast(score)) for own in groups for score, _ in own))
        bits = shape.width
        entries = [
            [Cat((Value.cast(score) | Const(0, shape)), prize) for score, prize in own]
            for own in groups
        ]
        best = self._reduce(entries, lambda a, b: Mux(b[:bits] > a[:bits], b, a))
        return [(each[:bits], each[bits:]) for each in best]

    def _by_class(self, flags: Sequence[Any], term: Callable[[Clause], int]) -> Groups:
        pairs = list(zip(flags, self.rules.rules, strict=True))
        return [
            [(flag, term(rule)) for flag, rule in pairs if rule.action == action]
            for action in range(self.rules.actions)
        ]

    def _points(self, matches: list[Any]) -> Any:
        rules = self.rules
        if not rules.scale:
            scores = self._sums(self._by_class(matches, lambda rule: rule.points))
            [(best, winner)] = self._highest([[(s, Const(n)) for n, s in enumerate(scores)]])
            return Mux(best.any(), winner, rules.fallback or 0)
        # A rule with negative points adds their size where it does not match.
        pairs = list(zip(matches, rules.rules, strict=True))
        [total] = self._sums([[(~f if r.points < 0 else f, abs(r.points)) for f, r in pairs]])
        lowest = (rules.fallback or 0) + sum(min(rule.points, 0) for rule in rules.rules)
        [[total]] = self._stage([[total + lowest]])
        return Mux(total < 0, 0, Mux(total > PAYOFF_MAX, PAYOFF_MAX, total[:PAYOFF_BITS]))

    def _first(self, matches: list[Any]) -> Any:
        def answer(action: int, decision: int) -> Const:
            return Const(action | decision * self.three_way << CLASS_BITS)

        pairs = zip(matches, self.rules.rules, strict=True)
        entries = [(flag, answer(rule.action, rule.decision)) for flag, rule in pairs]
        entries.append((Const(1), answer(self.rules.fallback or 0, Decision.DEFER)))
        return self._highest([entries])[0][1]

    def _mean(self, matches: list[Any]) -> Any:
        """Each class's weighted mean payoff comes from a long division, a bit in each cycle."""
        rules, count = self.rules, self.rules.actions
        weights = self._by_class(matches, lambda rule: rule.weight)
        ballast = FITNESS_MAX * (rules.aggregation.learning == "supervised")
        sums = self._sums(self._by_class(matches, lambda rule: rule.weight * rule.payoff) + weights)
        matched = Cat(total.any() for total in sums[count:]).any()
        rests, totals, [matched] = self._stage(
            [sums[:count], [total + ballast for total in sums[count:]], [matched]]
        )
        means: list[Any] = [Const(0, 0)] * count
        for bit in reversed(range(PAYOFF_BITS)):
            less = [
                rest - (total << bit)[: len(total) + bit]
                for rest, total in zip(rests, totals, strict=True)
            ]
            rests = [
                Mux(each[-1], rest, each[: len(rest)])
                for each, rest in zip(less, rests, strict=True)
            ]
            means = [Cat(~each[-1], mean) for each, mean in zip(less, means, strict=True)]
            rests, totals, means, [matched] = self._stage([rests, totals, means, [matched]])
        if rules.scale:
            return Mux(matched, means[0], rules.fallback or 0)
        entries = [
            (Mux(total.any(), mean, INITIAL_PREDICTION), Mux(matched, action, rules.fallback or 0))
            for action, (mean, total) in enumerate(zip(means, totals, strict=True))
        ]
        return self._highest([entries])[0][1]

    def _nearest(self, failed: list[Any]) -> list[Any]:
        """Which rules fail in fewest columns. The counts travel beside the search for the least."""
        least = failed
        while len(least) > 1:
            smaller = [Mux(b < a, b, a) for a, b in zip(least[::2], least[1::2], strict=False)]
            least, failed = self._stage([[*smaller, *least[len(smaller) * 2 :]], failed])
        return self._stage([[count == least[0] for count in failed]])[0]

    def _vote(self, distances: list[Any]) -> Any:
        """Each member's deepest ball votes, but the first member's decides if it holds the row."""
        rules, floor = self.rules, self.rules.inputs - min(r.radius for r in self.rules.rules)
        [depths] = self._stage(
            [
                [
                    (r.radius + floor - d).as_unsigned()
                    for d, r in zip(distances, rules.rules, strict=True)
                ]
            ]
        )
        members = groupby(zip(depths, rules.rules, strict=True), key=lambda pair: pair[1].member)
        leaders = self._highest(
            [
                [(depth, Const(r.action | r.votes << CLASS_BITS)) for depth, r in own]
                for _, own in members
            ]
        )
        outside = leaders[0][0] < floor
        votes = [
            [
                Mux((prize[:CLASS_BITS] == action) & (outside | (n == 0)), prize[CLASS_BITS:], 0)
                for n, (_, prize) in enumerate(leaders)
            ]
            for action in range(rules.actions)
        ]
        totals = self._reduce(self._stage(votes), lambda a, b: a + b)
        return self._highest([[(total, Const(n)) for n, total in enumerate(totals)]])[0][1]


def _at_least(value: Any, bound: int) -> Any:
    """As gates, which for a constant take fewer LUTs than a carry chain does."""
    if bound <= 0 or bound >> len(value):
        return Const(bound <= 0, 1)
    result: Any = Const(1, 1)
    for bit in range((bound & -bound).bit_length() - 1, len(value)):
        result = value[bit] & result if bound >> bit & 1 else value[bit] | result
    return result
