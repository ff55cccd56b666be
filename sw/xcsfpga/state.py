"""The whole state of a learner, in the form in which it moves between devices and files."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple, Self

from xcsfpga import formats, protocol
from xcsfpga.bits import Integers, Words
from xcsfpga.errors import InputError
from xcsfpga.formats import Capacity, Voting
from xcsfpga.parameters import Parameters
from xcsfpga.window import NO_WINDOW, Window

# Each random number generator's register, and the label that is hashed with the seed to start it.
# The labels are part of the algorithm: another label would give another population.
RNGS = {
    "action_rng": "action_stream",
    "mask_rng": "mask_stream",
    "selection_rng": "selection_stream",
    "deletion_rng": "deletion_stream",
}
MAX_SEED = 2**64 - 1


class Rule(NamedTuple):
    """A macro-classifier. `formats.rule_fields` describes the fields."""

    care: int
    value: int
    action: int
    prediction: int
    error: int
    fitness: int
    experience: int
    set_size: int
    time_stamp: int
    numerosity: int

    @classmethod
    def with_points(cls, care: int, value: int, action: int, points: int) -> Self:
        """A rule for a learner by points. Only a regressor's points may be negative."""
        if not ~formats.POINTS_MAX <= points <= formats.POINTS_MAX:
            raise InputError(f"A rule cannot have {points} points.")
        fitness = points & formats.FITNESS_MAX
        return cls(care, value, action, 0, 0, fitness, 0, 0, 0, numerosity=1)

    @property
    def points(self) -> int:
        """What it adds to its action's score, if it was learned by points."""
        return (self.fitness & formats.POINTS_MAX) - (self.fitness & ~formats.POINTS_MAX)

    def condition(self, inputs: int) -> str:
        """The condition in XCS's usual notation, such as `01#1##`."""
        return "".join(
            str(self.value >> i & 1) if self.care >> i & 1 else "#" for i in range(inputs)
        )


NO_RULE = Rule(*[0] * len(Rule._fields))  # what a free slot holds


class Child(NamedTuple):
    """A micro-classifier that has been made, and has yet to join the population."""

    slot: int  # of the rule whose numerosity it adds to
    wait: int  # the steps that are taken before the one in which it joins
    choice: int  # the micro-classifier that it replaces, as an offset into its deletion window
    rule: Rule | None = None  # that rule, if it was made for this child. Its numerosity is 0.


def seed_rng(seed: int, label: str, bits: int) -> int:
    """The first state of the RNG with this label. It is never 0, where xorshift would stay."""
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed must be a whole number from 0 to {MAX_SEED}, not {seed}.")
    digest = hashlib.sha256(f"{label} {seed}".encode()).digest()
    return int.from_bytes(digest[: bits // 8], "big") or 1


@dataclass(frozen=True)
class LearnerState:
    """Everything that decides what a learner does next. It is checked when it is made.

    A learner with one action is a regressor: a sample's label is its payoff.
    """

    inputs: int
    actions: int
    parameters: Parameters
    steps: int
    cursor: int
    rngs: dict[str, int]
    rules: dict[int, Rule]  # by slot
    micro_slots: tuple[int, ...]  # the micro-classifier table: each one's rule, by slot
    free: tuple[int, ...]  # a stack, top last
    voting: Voting = Voting.MEAN
    pending: tuple[Child, ...] = ()  # oldest first
    guide: tuple[int, ...] = ()  # supervised learning's count for each input; empty if all are 0
    fallback: int = 0  # the decision when no rule matches
    window: Window = NO_WINDOW  # a stream's; only its last `parameters.window` rows count

    @classmethod
    def empty(cls, inputs: int, actions: int, parameters: Parameters, seed: int) -> Self:
        rngs = {name: seed_rng(seed, label, formats.RNG_BITS) for name, label in RNGS.items()}
        return cls(inputs, actions, parameters, 0, 0, rngs, {}, (), ())

    def __post_init__(self) -> None:
        if not 1 <= self.inputs <= formats.MAX_INPUTS:
            raise InputError(f"XCS takes 1 to {formats.MAX_INPUTS} inputs, not {self.inputs}.")
        regressor = self.actions == 1 and not self.parameters.supervised
        if not (regressor or 2 <= self.actions <= formats.MAX_ACTIONS):
            raise InputError(f"XCS takes 2 to {formats.MAX_ACTIONS} classes, not {self.actions}.")
        if self.parameters.points and self.voting != Voting.MEAN:
            raise InputError("Rules with points add up, and cannot vote in another way.")
        if not 0 <= self.fallback < self.actions:
            raise InputError("The fallback is not one of the classes.")
        size, limit = len(self.micro_slots), self.parameters.population_size
        if size > limit:
            raise InputError(
                f"population_size is {limit}, but the population already holds {size}."
            )
        if self.steps < 0 or not 0 <= self.cursor < limit:
            raise InputError("The step count or the deletion cursor is out of range.")
        if set(self.rngs) != set(RNGS) or not all(
            0 < value < 1 << formats.RNG_BITS for value in self.rngs.values()
        ):
            raise InputError("An RNG state is missing or out of range.")
        in_range = all(0 <= count <= formats.GUIDE_MAX for count in self.guide)
        if self.guide and not (in_range and any(self.guide) and len(self.guide) == self.inputs):
            raise InputError("The guide's counts are out of range.")
        self._check_pending()
        if rules := self.rules | self.pending_rules:
            self._check_rules(rules)
        self._check_slots()
        self.window.check(self.inputs, self.actions)

    def _check_pending(self) -> None:
        waits = [child.wait for child in self.pending]
        if waits != sorted(waits) or not all(
            0 <= child.wait < formats.LAG
            and waits.count(child.wait) <= 2
            and 0 <= child.choice < formats.DELETION_WINDOW
            and 0 <= child.slot < self.slots_used
            and not (child.rule and child.rule.numerosity)
            for child in self.pending
        ):
            raise InputError("A pending child is out of range or out of order.")

    def _check_rules(self, rules: dict[int, Rule]) -> None:
        """Field by field, since a state is checked again at each change and may have many rules."""
        columns = {name: [*map(attrgetter(name), rules.values())] for name in Rule._fields}

        def check(values: Sequence[int], lowest: int, limit: int, fault: str) -> None:
            for value in min(values), max(values):
                if not lowest <= value < limit:
                    raise InputError(fault.format(list(rules)[values.index(value)]))

        for name, bits, _ in formats.rule_fields(self.needs):
            check(columns[name], 0, 1 << bits, f"The {name} of rule {{}} is out of range.")
        impossible = "Rule {} has an impossible action or condition."
        check(columns["action"], 0, self.actions, impossible)
        check([rule.value & ~rule.care for rule in rules.values()], 0, 1, impossible)
        if self.parameters.points:
            if self.actions > 1:
                negative = "Rule {} has negative points, which no class's rule can."
                check(columns["fitness"], 0, formats.POINTS_MAX + 1, negative)
            fraction = "The fraction of rule {}'s points is out of range."
            check(columns["set_size"], 0, 1 << formats.POINTS_FRACTION, fraction)
        if self.voting == Voting.NEAREST:
            partial = "Rule {} votes by distance, but does not test every input."
            check(columns["care"], (1 << self.inputs) - 1, 1 << self.inputs, partial)

    def _check_slots(self) -> None:
        numerosities = {slot: rule.numerosity for slot, rule in self.rules.items()}
        if dict(Counter(self.micro_slots)) != numerosities:
            raise InputError("The numerosities disagree with the micro-classifier table.")
        slots = sorted([*self.rules, *self.free, *(c.slot for c in self.pending if c.rule)])
        if slots != list(range(len(slots))) or len(slots) >= self.needs.slots:
            raise InputError("The rules' slots disagree with the list of free slots.")

    @property
    def pending_rules(self) -> dict[int, Rule]:
        """The rules that no step and no prediction sees yet, by slot."""
        return {child.slot: child.rule for child in self.pending if child.rule}

    @property
    def slots_used(self) -> int:
        return len(self.rules) + len(self.pending_rules) + len(self.free)

    @property
    def needs(self) -> Capacity:
        return Capacity(self.inputs, self.parameters.population_size, self.actions)

    def window_rows(self) -> tuple[Words, Integers]:
        """The situations and labels in the window, oldest first."""
        return self.window.latest(self.parameters.window).rows(self.inputs)

    def with_window_rows(self, situations: Words, labels: Integers) -> Self:
        """With the last of these rows in place of the window's."""
        first = max(len(labels) - self.parameters.window, 0)
        return replace(self, window=self.window.with_rows(situations[first:], labels[first:]))

    def with_parameters(self, parameters: Parameters) -> Self:
        """Rules with points keep other numbers than XCS's do, so neither can become the other."""
        if self.rules and parameters.points != self.parameters.points:
            raise InputError(
                f"This model has learned with learning={self.parameters.learning}, and cannot "
                f"go on with learning={parameters.learning}. Leave that setting as it was, "
                "or start afresh."
            )
        return replace(self, parameters=parameters)

    def without_window(self) -> Self:
        if not self.parameters.window:
            return self
        parameters = self.parameters.updated({"rehearsals": 0, "window": 0})
        return replace(self, parameters=parameters, window=NO_WINDOW)

    def with_class_weights(
        self,
        fixed: Sequence[float] = (),
        imbalance: float | None = None,
        counts: Sequence[int] = (),
    ) -> Self:
        """With `fixed` weights, or ones that keep each class within `imbalance` of the commonest.

        Those follow the stream, from the `counts` of each class's rows if they are given.
        """
        window = self.window.with_class_weights(self.actions, fixed, int(imbalance or 0), counts)
        return self if window == self.window else replace(self, window=window)

    def device_needs(self, multi_step: bool = False, stream: bool = False) -> protocol.Needs:
        # Only a multi-step build carries payoffs other than all or nothing.
        multi_step |= self.actions == 1
        how = self.parameters
        window = how.window if stream and how.rehearsing else 0
        return protocol.Needs(
            self.needs, self.voting, multi_step, how.from_labels, how.roulette, window
        )

    def registers(self) -> dict[str, int]:
        """A value for every register that any build has.

        The counters, and the registers of the chip's feeds, its flash and the agent, are no part of
        a state. They are neutral here, and a host that uses them sets them. So are the window's.
        """
        unused = (
            protocol.CYCLES,
            *protocol.STAGE_COUNTERS,
            *protocol.FEED_FIELDS,
            *protocol.window_fields(self.needs, 1),
            *protocol.FLASH_FIELDS,
            *formats.AGENT_FIELDS,
        )
        zeros = {field.name: 0 for field in unused}
        predicting = {
            "voting": self.voting,
            "fallback": self.fallback,
            "untried_payoff": formats.INITIAL_PREDICTION,
        }
        return zeros | predicting | self.learning_registers()

    def stream_registers(self, longest_window: int) -> dict[str, int]:
        """The same for a core that is to take a stream, with `window_rows` first in its table."""
        how = self.parameters
        if not how.rehearsing:
            return self.registers()
        window = self.window.latest(how.window).registers(self.actions)
        end = window["window_rows"] % longest_window
        return (
            self.registers()
            | window
            | {"rehearsals": how.rehearsals, "window_limit": how.window, "window_end": end}
        )

    def learning_registers(self) -> dict[str, int]:
        """The values of the registers that a learning step reads."""
        return {
            "inputs": self.inputs,
            "last_action": self.actions - 1,
            **self.parameters.registers(),
            "time": self.steps % 2**32,
            "size": len(self.micro_slots),
            "slots_used": self.slots_used,
            "free_count": len(self.free),
            "free_top": self.free[-1] if self.free else 0,
            "cursor": self.cursor,
            "pending_head": 0,
            "pending_tail": len(self.pending),
            **self.rngs,
        }

    def pending_ring(self) -> list[dict[str, int]]:
        """The values of `formats.pending_fields` for each child."""
        limit = self.parameters.population_size
        return [
            {
                "child_slot": child.slot,
                "child_is_new": child.rule is not None,
                "join_time": (self.steps + child.wait) & formats.PENDING_STEP_MASK,
                "replaces": (_window(self.cursor, len(self.pending) - n) + child.choice) % limit,
            }
            for n, child in enumerate(self.pending)
        ]

    def rescaled(self, factor: float) -> Self:
        """A regressor by points, for labels that lie `factor` times as far from the middle."""

        def scaled(rule: Rule) -> Rule:
            one, limit = 1 << formats.POINTS_FRACTION, formats.POINTS_MAX
            exact = round((rule.points * one + rule.set_size) * factor)
            points, fraction = divmod(min(max(exact, ~limit * one), limit * one), one)
            return rule._replace(fitness=points & formats.FITNESS_MAX, set_size=fraction)

        margin = min(max(round(self.parameters.margin * factor), 1), formats.PAYOFF_MAX)
        return replace(
            self,
            parameters=self.parameters.updated({"margin": margin}),
            rules={slot: scaled(rule) for slot, rule in self.rules.items()},
        )

    def population_sha256(self) -> str:
        """A hash over the slot and every field of every rule."""
        lines = (" ".join(map(str, (slot, *rule))) for slot, rule in sorted(self.rules.items()))
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def row_count(registers: Mapping[str, int]) -> int:
    """The rows that hold a state with these registers."""
    guide = registers["inputs"] * registers.get("supervised", 0)
    return max(registers["size"], registers["slots_used"], formats.PENDING_ENTRIES, guide)


def state_rows(state: LearnerState) -> Iterator[dict[str, int]]:
    """A state as the rows that a core holds."""
    rules, ring = state.rules | state.pending_rules, state.pending_ring()
    if state.voting == Voting.NEAREST:
        # These test every input, so a build with no memory for values can keep them there.
        rules = {slot: rule._replace(care=rule.value, value=0) for slot, rule in rules.items()}
    below = dict(zip(state.free[1:], state.free, strict=False))
    no_child = {field.name: 0 for field in formats.pending_fields(state.needs)}
    for index in range(row_count(state.learning_registers())):
        yield {
            **rules.get(index, NO_RULE._replace(care=below.get(index, 0)))._asdict(),
            "occupied": index in rules,
            "micro_slot": state.micro_slots[index] if index < len(state.micro_slots) else 0,
            **(ring[index] if index < len(ring) else no_child),
            "guide": state.guide[index] if index < len(state.guide) else 0,
        }


def guide_of(counts: Sequence[int]) -> tuple[int, ...]:
    return tuple(counts) if any(counts) else ()


def pending_entries(
    registers: Mapping[str, int], ring: Sequence[Mapping[str, int]]
) -> list[Mapping[str, int]]:
    """The entries in use in a device's ring, oldest first. They have `formats.pending_fields`."""
    head = registers["pending_head"]
    count = canonical(registers)["pending_tail"]
    return [ring[(head + n) % formats.PENDING_ENTRIES] for n in range(count)]


def canonical(registers: Mapping[str, int]) -> dict[str, int]:
    """A device's registers as its state gives them: the ring starts at 0, and no top is stale."""
    pending = (registers["pending_tail"] - registers["pending_head"]) % formats.PENDING_ENTRIES
    free_top = registers["free_top"] if registers["free_count"] else 0
    return {**registers, "pending_head": 0, "pending_tail": pending, "free_top": free_top}


def pending_children(
    registers: Mapping[str, int], ring: Sequence[Mapping[str, int]], rule_at: Callable[[int], Rule]
) -> tuple[Child, ...]:
    entries = pending_entries(registers, ring)
    return tuple(
        Child(
            entry["child_slot"],
            (entry["join_time"] - registers["time"]) & formats.PENDING_STEP_MASK,
            (entry["replaces"] - _window(registers["cursor"], len(entries) - n))
            % registers["population_size"],
            rule_at(entry["child_slot"]) if entry["child_is_new"] else None,
        )
        for n, entry in enumerate(entries)
    )


def _window(cursor: int, children_ago: int) -> int:
    """Where a child's deletion window starts. Each child has moved the cursor past its own."""
    return cursor - children_ago * formats.DELETION_WINDOW
