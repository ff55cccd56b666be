"""Short runs of the reference, for a testbench to repeat."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from xcsfpga import protocol
from xcsfpga.bits import Words, pack_rows
from xcsfpga.devices.base import Predictions
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.formats import Field
from xcsfpga.parameters import Learning, Parameters
from xcsfpga.protocol import Features
from xcsfpga.sources import Samples
from xcsfpga.state import RNGS, LearnerState, Rule, state_rows

# Few enough for an event-driven simulator, and enough to fill the population and delete from it.
RULES, STEPS, QUESTIONS, PROTOTYPES = 48, 120, 12, 6


class Expected(NamedTuple):
    data: bytes
    mask: bytes  # the bits that must agree; the others may read as anything


class Trial(NamedTuple):
    start: LearnerState
    samples: Samples
    questions: Words
    predictions: Predictions
    registers: Expected
    rows: list[Expected]


def trials(features: Features, cores: int = 1) -> Iterator[tuple[int, Trial]]:
    """One for each core and kind of learning."""
    for core in range(cores):
        yield core, _trial(features, "reinforcement", core)
        if features.supervised:
            yield core, _trial(features, "supervised", core)
            yield core, _trial(features, "points", core)


def _trial(features: Features, learning: Learning, seed: int) -> Trial:
    capacity, rng = features.capacity, np.random.default_rng(seed)
    prototypes = rng.random((PROTOTYPES, capacity.inputs)) < 0.5
    classes = np.linspace(0, capacity.actions - 1, PROTOTYPES).round().astype(np.int32)

    def draw(count: int) -> Samples:
        chosen = rng.integers(PROTOTYPES, size=count)
        noise = rng.random((count, capacity.inputs)) < 0.5 / capacity.inputs
        return Samples(pack_rows(prototypes[chosen] ^ noise), classes[chosen])

    parameters = Parameters(
        learning=learning,
        population_size=min(RULES, capacity.rules),
        p_hash=max(0.33, 1 - 6 / capacity.inputs),
        theta_ga=2,
        theta_del=5,
        theta_sub=5,
    )
    learner = CpuLearner(LearnerState.empty(capacity.inputs, capacity.actions, parameters, seed))
    learner.learn(draw(STEPS // 4))
    start, samples, questions = learner.state(), draw(STEPS), draw(QUESTIONS).situations
    learner.learn(samples)
    end = learner.state()

    compared = "time", "size", "slots_used", "free_count", "cursor", *RNGS
    registers = expect(features.register_fields, end.registers(), compared)
    rows = [
        expect(features.row_fields, row, Rule._fields if row["numerosity"] else ["numerosity"])
        for row in list(state_rows(end))[: end.slots_used]
    ]
    return Trial(start, samples, questions, learner.predict(questions, True), registers, rows)


def expect(fields: tuple[Field, ...], values: Mapping[str, int], names: Iterable[str]) -> Expected:
    wanted = set(names)
    mask = {name: (1 << bits) - 1 if name in wanted else 0 for name, bits, _ in fields}
    known = {name: values[name] & ones for name, ones in mask.items()}
    return Expected(protocol.pack(fields, known), protocol.pack(fields, mask))
