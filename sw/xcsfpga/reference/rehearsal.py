"""Rehearsal: a stream's row is scored, stored and learned, and so are some rows of the window."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xcsfpga.bits import Integers, Words
from xcsfpga.formats import (
    CLASS_SLACK,
    COUNT_MAX,
    LOSS_FRACTION,
    LOT_BITS,
    LOT_SHIFT,
    PAYOFF_MAX,
    RECENT_SHIFT,
    RISE_SHIFT,
    ROWS_AFTER_DRIFT,
    SCORED_MAX,
    WEIGHT_SHIFT,
)
from xcsfpga.reference import points, prediction, step, supervised
from xcsfpga.reference.arithmetic import mask_up_to
from xcsfpga.reference.compiled import compiled, leading_zeros
from xcsfpga.reference.memory import Memory
from xcsfpga.reference.samples import draw_number
from xcsfpga.state import LearnerState
from xcsfpga.window import Window, packed_counts

_NAMES = "rehearsals window_limit window_rows window_end scored recent_loss usual_loss imbalance"
REGISTERS = np.dtype([(name, np.int64) for name in _NAMES.split()])


class Ring(NamedTuple):
    """A window's memory. `window_end` is never wrapped here, so it counts the rows seen."""

    registers: NDArray[Any]  # one REGISTERS record
    situations: Words  # a power of two of them
    labels: Integers
    class_counts: Integers
    rng: Words
    # Scratch space: a row's prediction, and the samples of its steps.
    payoffs: Integers
    actions: Integers
    matched: NDArray[np.bool_]
    step_situations: Words
    step_labels: Integers


def from_state(state: LearnerState) -> Ring:
    situations, labels = state.window_rows()
    rows, words = 1 << max(state.parameters.window - 1, 0).bit_length(), situations.shape[1]
    steps = state.parameters.steps_a_row
    ring = Ring(
        registers=np.zeros(1, REGISTERS),
        situations=np.zeros((rows, words), np.uint64),
        labels=np.zeros(rows, np.int32),
        class_counts=np.array(state.window.counts(state.actions), np.int32),
        rng=np.array([state.window.rng], np.uint64),
        payoffs=np.zeros((1, state.actions), np.int32),
        actions=np.zeros(1, np.int32),
        matched=np.zeros(1, np.bool_),
        step_situations=np.zeros((steps, words), np.uint64),
        step_labels=np.zeros(steps, np.int32),
    )
    registers = state.window.registers(state.actions) | {
        "rehearsals": state.parameters.rehearsals,
        "window_limit": state.parameters.window,
        "window_rows": len(labels),
        "window_end": state.window.rows_seen,
    }
    ring.registers[0] = tuple(registers[name] for name in _NAMES.split())
    places = _places(ring)
    ring.situations[places], ring.labels[places] = situations, labels
    return ring


def _places(ring: Ring) -> NDArray[np.int64]:
    end, rows = ring.registers["window_end"][0], ring.registers["window_rows"][0]
    return np.arange(end - rows, end) & len(ring.labels) - 1


def window_rows(ring: Ring) -> tuple[Words, Integers]:
    """Oldest first."""
    places = _places(ring)
    return ring.situations.take(places, axis=0), ring.labels.take(places)


def to_window(ring: Ring, origin: Window) -> Window:
    registers = dict(zip(_NAMES.split(), ring.registers[0].item(), strict=True))
    registers["class_counts"] = packed_counts(ring.class_counts.tolist())
    registers["sample_rng"] = int(ring.rng[0])
    new_rows = registers["window_end"] - origin.rows_seen
    window = origin.with_registers(registers, len(ring.class_counts), new_rows)
    return window.with_rows(*window_rows(ring))


@compiled
def store_row(ring: Ring, situation: Words, label: int) -> None:
    registers = ring.registers[0]
    place = registers.window_end & len(ring.labels) - 1
    for word in range(len(situation)):
        ring.situations[place, word] = situation[word]
    ring.labels[place] = label
    registers.window_end += 1
    registers.window_rows = min(registers.window_rows + 1, registers.window_limit)


@compiled
def store_rows(ring: Ring, situations: Words, labels: Integers) -> None:
    """All that becomes of the window without rehearsals."""
    for row in range(len(labels)):
        store_row(ring, situations[row], labels[row])


@compiled
def follow_loss(ring: Ring, label: int) -> None:
    """Average the loss of the prediction in hand, and shorten the window if it has risen."""
    registers = ring.registers[0]
    if len(ring.class_counts) == 1:
        error = ring.payoffs[0, 0] - label
        loss, slack = max(error, ~error), 0
    else:
        loss, slack = PAYOFF_MAX * (not ring.matched[0] or ring.actions[0] != label), CLASS_SLACK
    loss <<= LOSS_FRACTION
    shift = 63 - leading_zeros(np.uint64(2 * registers.scored + 1))
    registers.recent_loss += loss - registers.recent_loss >> min(shift, RECENT_SHIFT)
    registers.usual_loss += loss - registers.usual_loss >> shift
    registers.scored = min(registers.scored + 1, SCORED_MAX)
    recent, usual = registers.recent_loss >> LOSS_FRACTION, registers.usual_loss >> LOSS_FRACTION
    if recent > usual + (usual >> RISE_SHIFT) + slack:
        registers.window_rows = min(registers.window_rows, ROWS_AFTER_DRIFT)
        registers.scored = ROWS_AFTER_DRIFT


@compiled
def count_class(ring: Ring, label: int) -> None:
    counts = ring.class_counts
    if counts[label] == COUNT_MAX:
        for each in range(len(counts)):
            counts[each] = counts[each] + 1 >> 1
    counts[label] += 1


@compiled
def draw_steps(ring: Ring) -> None:
    """The newest row, and then random ones. A drawn row is passed over if its class is light."""
    registers, counts = ring.registers[0], ring.class_counts
    factor, most, fewest = max(registers.imbalance, 1), 0, COUNT_MAX
    for count in counts:
        most, fewest = max(most, count), min(fewest, count if count else COUNT_MAX)
    bar = max(min(factor * fewest, most), most >> WEIGHT_SHIFT) << LOT_BITS
    mask = mask_up_to(registers.window_rows - 1)
    age, lot, taken = np.int64(0), np.int64(0), 0
    while True:
        place = registers.window_end - 1 - age & len(ring.labels) - 1
        label = ring.labels[place]
        cost = min(factor * counts[label], most) if len(counts) > 1 else most
        if taken == 0 or (age < registers.window_rows and cost and lot * cost < bar):
            for word in range(ring.situations.shape[1]):
                ring.step_situations[taken, word] = ring.situations[place, word]
            ring.step_labels[taken] = label
            taken += 1
            if taken == len(ring.step_labels):
                return
        draw = np.int64(draw_number(ring.rng))
        age, lot = draw & mask, draw >> LOT_SHIFT & (1 << LOT_BITS) - 1


@compiled
def admit(ring: Ring, situation: Words, label: int) -> bool:
    """Take in a row that has just been predicted. Say whether it has steps."""
    if len(ring.class_counts) > 1:
        if ring.class_counts[label] == 0:
            return False
        if ring.registers[0].imbalance:
            count_class(ring, label)
    store_row(ring, situation, label)
    follow_loss(ring, label)
    draw_steps(ring)
    return True


# One loop for each kind of learning, so that only the one in use is ever compiled.


@compiled
def _reinforcement(memory: Memory, ring: Ring, situations: Words, labels: Integers) -> None:
    for row in range(len(labels)):
        prediction.predict(
            memory, situations[row : row + 1], ring.payoffs, ring.actions, ring.matched
        )
        if admit(ring, situations[row], labels[row]):
            step.learn(memory, ring.step_situations, ring.step_labels)


@compiled
def _supervised(memory: Memory, ring: Ring, situations: Words, labels: Integers) -> None:
    for row in range(len(labels)):
        prediction.predict(
            memory, situations[row : row + 1], ring.payoffs, ring.actions, ring.matched
        )
        if admit(ring, situations[row], labels[row]):
            supervised.learn(memory, ring.step_situations, ring.step_labels)


@compiled
def _points(memory: Memory, ring: Ring, situations: Words, labels: Integers) -> None:
    for row in range(len(labels)):
        points.predict(memory, situations[row : row + 1], ring.payoffs, ring.actions, ring.matched)
        if admit(ring, situations[row], labels[row]):
            points.learn(memory, ring.step_situations, ring.step_labels)


REHEARSING = {"reinforcement": _reinforcement, "supervised": _supervised, "points": _points}
