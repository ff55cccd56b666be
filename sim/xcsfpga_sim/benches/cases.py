"""Random learners for the benches, rich in extreme values and in ties."""

import random
from dataclasses import dataclass, replace
from typing import Any

from xcsfpga.bits import to_words
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.formats import ADDITION_TRIALS, PAYOFF_MAX, Capacity
from xcsfpga.parameters import Parameters, parameter_choices, parameter_range
from xcsfpga.reference.arithmetic import exp2
from xcsfpga.reference.memory import Memory, rule_at
from xcsfpga.reference.random_states import random_state
from xcsfpga.state import LearnerState


def random_parameters(
    rng: random.Random, population_size: int, learning: str = "reinforcement", spin: bool = False
) -> Parameters:
    """Each is the default, an end of its range, or anywhere in it. Roulette needs `spin`."""
    values = {}
    for name, field in Parameters.model_fields.items():
        if name in ("rehearsals", "window"):
            continue
        if choices := parameter_choices(name):
            values[name] = rng.choice(choices)
            continue
        lowest, highest = parameter_range(name)
        anywhere = type(field.default)(rng.uniform(lowest, highest))
        values[name] = rng.choice((field.default, field.default, lowest, highest, anywhere))
    if learning == "supervised":
        values["additions"] = min(values["additions"], ADDITION_TRIALS)
    values["selection"] = values["selection"] if spin else "tournament"
    return Parameters(**values | {"population_size": population_size, "learning": learning})


@dataclass
class Case:
    """A state, and the reference loaded with it, with every rule in its action set."""

    state: LearnerState
    reference: Memory
    situation: int

    @property
    def slots(self) -> list[int]:
        return sorted(self.state.rules)

    @property
    def words(self) -> Any:
        return to_words(self.situation, self.state.inputs)

    def rule(self, slot: int) -> dict[str, int]:
        """As the reference holds it now."""
        return {"slot": slot, **rule_at(self.reference, slot)._asdict()}

    def rules(self) -> list[dict[str, int]]:
        return [self.rule(slot) for slot in self.slots]

    def register(self, name: str) -> int:
        return int(self.reference.registers[name][0])


def random_case(
    rng: random.Random, room: Capacity, most_rules: int = 12, full: bool = False, spin: bool = False
) -> Case:
    population_size = rng.choice((16, 23, room.rules))
    inputs = rng.choice((1, 3, room.inputs, room.inputs))
    actions = rng.choice((2, min(3, room.actions), room.actions))
    empty = LearnerState.empty(
        inputs, actions, random_parameters(rng, population_size, spin=spin), rng.getrandbits(32)
    )
    slots = rng.randint(1, min(most_rules, population_size))
    size = (
        population_size
        if full
        else rng.choice(
            (slots, population_size - 1, population_size, rng.randint(slots, population_size))
        )
    )
    state = random_state(rng, empty, max(size, slots), slots, free=rng.randrange(slots) // 2)
    state = replace(
        state, rules={slot: _on_thresholds(rng, state, rule) for slot, rule in state.rules.items()}
    )
    return case_of(state, rng.getrandbits(inputs))


def _on_thresholds(rng: random.Random, state: LearnerState, rule: Any) -> Any:
    """Put some fields just at the values that the gateware compares them with."""
    registers = state.registers()
    near = {
        "experience": rng.choice((registers["theta_sub"], registers["theta_del"], 63, 64)),
        "error": min(exp2(registers["log_epsilon_0"] - rng.randrange(2)), PAYOFF_MAX),
        "time_stamp": (state.steps - registers["theta_ga"]) % 2**15,
    }
    return rule._replace(**{name: value for name, value in near.items() if rng.random() < 0.3})


def case_of(state: LearnerState, situation: int = 0) -> Case:
    reference = CpuLearner(state).memory
    reference.action_set[: len(state.rules)] = sorted(state.rules)
    return Case(state, reference, situation)
