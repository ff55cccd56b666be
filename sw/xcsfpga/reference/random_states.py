"""Arbitrary learner states, for testing memories and gateware."""

import random
from collections import Counter
from dataclasses import replace

from xcsfpga import formats
from xcsfpga.state import Child, LearnerState, Rule


def corner_value(rng: random.Random, bits: int) -> int:
    """A number that is often at an end of its range, and otherwise of any magnitude."""
    top = (1 << bits) - 1
    choices = (
        0,
        1,
        top,
        top - 1,
        rng.getrandbits(bits),
        rng.getrandbits(bits),
        rng.getrandbits(rng.randint(1, max(bits, 1))),
    )
    return min(rng.choice(choices), top)


def random_rule(rng: random.Random, shape: LearnerState, numerosity: int = 1) -> Rule:
    values = {
        field.name: corner_value(rng, field.bits) for field in formats.rule_fields(shape.needs)
    }
    values["value"] = values["care"] & rng.getrandbits(shape.inputs)
    if shape.parameters.points:
        values["set_size"] = corner_value(rng, formats.POINTS_FRACTION)
        negative = shape.actions == 1 and rng.random() < 0.5
        values["fitness"] = (
            corner_value(rng, formats.FITNESS_BITS - 1) ^ formats.FITNESS_MAX * negative
        )
    return Rule(**values | {"action": rng.randrange(shape.actions), "numerosity": numerosity})


def random_state(
    rng: random.Random, empty: LearnerState, size: int, slots: int, free: int = 0
) -> LearnerState:
    """`size` micro-classifiers in `slots` slots, of which `free` hold no rule."""
    order = rng.sample(range(slots), slots)
    living = order[free:]
    micro_slots = living + rng.choices(living, k=size - len(living))
    rng.shuffle(micro_slots)
    return replace(
        empty,
        steps=corner_value(rng, 32),
        cursor=rng.randrange(empty.parameters.population_size),
        rules={
            slot: random_rule(rng, empty, count)
            for slot, count in sorted(Counter(micro_slots).items())
        },
        micro_slots=tuple(micro_slots),
        free=tuple(order[:free]),
    )


def with_pending(rng: random.Random, state: LearnerState) -> LearnerState:
    """Add pending children: new rules, and merges into rules that are there, gone or to come."""
    free, used, pending = list(state.free), state.slots_used, []
    for wait in sorted(rng.sample([*range(formats.LAG)] * 2, rng.randint(1, 2 * formats.LAG))):
        slot, rule = rng.randrange(used), None
        if rng.random() < 0.5:
            slot, rule = free.pop() if free else used, random_rule(rng, state, numerosity=0)
            used = max(used, slot + 1)
        pending.append(Child(slot, wait, rng.randrange(formats.DELETION_WINDOW), rule))
    return replace(state, free=tuple(free), pending=tuple(pending))


def first_difference(found: LearnerState, expected: LearnerState) -> str | None:
    """Name the first rule and field in which two states differ."""
    for slot in sorted({*found.rules, *expected.rules}):
        ours, theirs = found.rules.get(slot), expected.rules.get(slot)
        if ours is None or theirs is None:
            return f"rule {slot} is {ours}, not {theirs}"
        for name, value, wanted in zip(Rule._fields, ours, theirs, strict=True):
            if value != wanted:
                return f"rule {slot} has {name} {value}, not {wanted}"
    differing = (name for name, value in vars(found).items() if value != getattr(expected, name))
    return next((f"the {name} differ" for name in differing), None)
