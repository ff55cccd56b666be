"""Number formats, rule fields and registers, shared by reference, gateware and driver.

docs/algorithm.md is the specification that these constants belong to.
"""

import enum
import math
from dataclasses import dataclass
from typing import NamedTuple

MAX_INPUTS = 1024
MAX_ACTIONS = 128
MAX_POPULATION = 32_000

# 15 bits, so that a signed difference fits the iCE40's 16-bit multipliers.
PAYOFF_BITS = 15
PAYOFF_MAX = (1 << PAYOFF_BITS) - 1
FITNESS_BITS = 15
FITNESS_MAX = (1 << FITNESS_BITS) - 1
EXPERIENCE_BITS = 10
EXPERIENCE_MAX = (1 << EXPERIENCE_BITS) - 1
TIME_STAMP_BITS = 15
TIME_STAMP_MASK = (1 << TIME_STAMP_BITS) - 1
SET_SIZE_FRACTION = 4
SET_SIZE_MAX = 2047
RATE_BITS = 10
RATE_MAX = (1 << RATE_BITS) - 1
# A probability is compared with this many random bits.
CHANCE_BITS = 12
CHANCE_MASK = (1 << CHANCE_BITS) - 1
RNG_BITS = 32
SAMPLE_RNG_BITS = 64
# SplitMix64: an offset, rounds of a shift and a factor, and a last shift.
SCRAMBLE_OFFSET = 0x9E3779B97F4A7C15
SCRAMBLE_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
SCRAMBLE_FINAL_SHIFT = 31

INITIAL_PREDICTION = round(0.01 * PAYOFF_MAX)
INITIAL_ERROR = 0
INITIAL_FITNESS = round(0.01 * FITNESS_MAX)
CHILD_FITNESS_SHIFT = 3
# Deletion's roulette is among this many micro-classifiers.
DELETION_WINDOW = 4
MIN_POPULATION = 16
# A child joins the population at the start of the step this many after the one that made it.
LAG = 7
# The queue of pending children is a ring with room for two from each of those steps.
PENDING_STEP_BITS = LAG.bit_length()
PENDING_STEP_MASK = (1 << PENDING_STEP_BITS) - 1
PENDING_BITS = PENDING_STEP_BITS + 1
PENDING_ENTRIES = 1 << PENDING_BITS

# Supervised learning. A rule is born as if it had been right in half of a few updates, so that a
# lucky start does not pass for accuracy.
BIRTH_PREDICTION = 1 << PAYOFF_BITS - 1
BIRTH_EXPERIENCE = 4
MAX_TESTS = 32
MAX_CANDIDATES = 64
ADDITION_TRIALS = 4
GUIDE_BITS = 10
GUIDE_MAX = (1 << GUIDE_BITS) - 1
# The bits of a draw that pick an input, and a place among a child's tests.
INPUT_DRAW_BITS = 16
LOT_BITS = 8

# Learning by points. A rule's `fitness` holds them, in two's complement. A regressor's rules keep a
# fraction of a point in `set_size`, and its prediction starts from the middle payoff.
POINTS_MAX = FITNESS_MAX >> 1
POINTS_GAIN, POINTS_LOSS = 2, 3
POINTS_FRACTION = 9
POINTS_DECAY_SHIFT = 11
# A regressor's rate is in units of 2 to the minus this.
POINTS_RATE_BITS = 20
POINTS_ADDITION_TRIALS = 8
MIDDLE_PAYOFF = 1 << PAYOFF_BITS - 1

# Rehearsal. A row's loss is on the scale of a payoff, and its averages have a fraction.
MAX_WINDOW, MAX_REHEARSALS = 1 << 15, 255
LOSS_FRACTION = 5
LOSS_BITS = PAYOFF_BITS + LOSS_FRACTION
LOSS_MAX = PAYOFF_MAX << LOSS_FRACTION
# The recent and the usual loss follow about 2 to the power of so many rows.
RECENT_SHIFT, USUAL_SHIFT = 6, 9
SCORED_MAX = (1 << USUAL_SHIFT) - 1
# It is a drift if the recent loss exceeds the usual one by this shift of it, plus a class's slack.
RISE_SHIFT = 2
CLASS_SLACK = 1 << PAYOFF_BITS - 4
ROWS_AFTER_DRIFT = 64
COUNT_BITS = 10
COUNT_MAX = (1 << COUNT_BITS) - 1
MAX_IMBALANCE = 3
# No class weighs more than 2 to the power of this, times the lightest.
WEIGHT_SHIFT = 6
# Where the lot starts that decides whether a drawn row is rehearsed.
LOT_SHIFT = 16

# Logarithms are to base 2, in units of 1/32.
LOG_FRACTION = 5
LOG_ONE = 1 << LOG_FRACTION
# A penalty is an accuracy κ held as -32 log2 κ.
# In supervised learning this less lg p stands for lg ε. Only the top step of lg p is accurate.
LOG_TOP = (PAYOFF_BITS + 1) * LOG_ONE - 1
SUPERVISED_LOG_EPSILON_0 = LOG_ONE + 1
PENALTY_BITS = 13
PENALTY_LIMIT = 1 << PENALTY_BITS
# The sum of accuracies sorts its terms into bins of 8 binary orders, and keeps the top two bins.
BIN_ORDERS = 8
BIN_SHIFT = LOG_FRACTION + 3
NOISE_BITS = 6
NOISE_MASK = (1 << NOISE_BITS) - 1
# A roulette's noise is these three digits of a product, XORed. Its factors are halves of a draw,
# which is rotated for the second parent.
SPIN_DIGITS, SPIN_BITS, SPIN_TURN = (4, 10, 16), 16, 8
NOISE_OFFSET = 3 * LOG_ONE

LOG_TABLE = tuple(round(LOG_ONE * math.log2(1 + i / LOG_ONE)) for i in range(LOG_ONE))
EXP_TABLE = tuple(round(LOG_ONE * 2 ** (i / LOG_ONE)) for i in range(LOG_ONE))
# 1/n for a rule's nth update, indexed by the updates before it.
AVERAGING_RATES = tuple(min(RATE_MAX, round((1 << RATE_BITS) / n)) for n in range(1, 65))
# Quantiles of the Gumbel distribution. Adding this noise to each weight's log and taking the
# largest picks in proportion to weight, with no sum and no division (the Gumbel-max trick).
# The triangular numbers shuffle the quantiles, so that neighbouring slots get unrelated noise.
NOISE_TABLE = tuple(
    NOISE_OFFSET - round(LOG_ONE * math.log2(-math.log((rank + 0.5) / (1 << NOISE_BITS))))
    for rank in (i * (i + 1) // 2 & NOISE_MASK for i in range(1 << NOISE_BITS))
)
# If an ensemble's first voter has a rule that scores this or more, no other voter is asked.
EARLY_EXIT_SCORE = 1 << PAYOFF_BITS - 1


class Voting(enum.IntEnum):
    """How rules make a prediction. Only a population with MEAN can learn."""

    MEAN = 0  # XCS's prediction array
    BEST = 1  # each voter's best matching rule votes
    NEAREST = 2  # each voter's nearest rule votes, by Hamming distance


class Phase(enum.IntEnum):
    """Where in an episode an observation comes."""

    BEGIN = 0
    CONTINUE = 1
    TERMINATE = 2  # nothing follows, so the last action earns its reward alone
    TRUNCATE = 3  # cut short, so it also earns the forecast of what would have followed


@dataclass(frozen=True)
class Capacity:
    """The largest job that a learner can hold."""

    inputs: int
    rules: int
    actions: int

    @property
    def slots(self) -> int:
        """A pending rule has a slot before a deletion has made room for it."""
        return self.rules + PENDING_ENTRIES

    @property
    def slot_bits(self) -> int:
        return (self.slots - 1).bit_length()

    @property
    def count_bits(self) -> int:
        # No count reaches `slots`, since the ring of pending children is never full.
        return self.slot_bits

    @property
    def action_bits(self) -> int:
        return (self.actions - 1).bit_length()

    def holds(self, job: "Capacity") -> bool:
        return job.inputs <= self.inputs and job.rules <= self.rules and job.actions <= self.actions

    def __str__(self) -> str:
        actions = "1 action" if self.actions == 1 else f"{self.actions} actions"
        return f"{self.inputs} inputs, {self.rules} rules and {actions}"


LARGEST = Capacity(MAX_INPUTS, MAX_POPULATION, MAX_ACTIONS)


class Field(NamedTuple):
    """An unsigned integer in a rule, a register file or a frame."""

    name: str
    bits: int
    meaning: str


VOTING_FIELD = Field("voting", 2, "0 is XCS's mean, 1 the best matching rule, 2 the nearest rule")
SUPERVISED_FIELDS = (
    Field("supervised", 1, "1 if learning is supervised"),
    Field("last_test", (MAX_TESTS - 1).bit_length(), "the most tests of a new rule, less one"),
    Field("last_candidate", (MAX_CANDIDATES - 1).bit_length(), "guidance's candidates, less one"),
    Field("p_add", CHANCE_BITS + 1, f"additions / {ADDITION_TRIALS} × {1 << CHANCE_BITS}"),
)
POINTS_FIELDS = (
    Field("points", 1, "1 if learning is by points; `supervised` is then 1 too"),
    Field("margin", PAYOFF_BITS, "`margin`"),
    Field("p_breed", CHANCE_BITS + 1, f"`breeding` × {1 << CHANCE_BITS}"),
    Field("points_rate", 17, f"β / N × 2^{POINTS_RATE_BITS}"),
)
GUIDE_FIELD = Field("guide", GUIDE_BITS, "how often parents have lately tested this input")
ROULETTE_FIELD = Field("roulette", 1, "1 if parents are chosen by roulette, not by tournament")
# Those of the agent's registers that a step or a prediction reads.
STEERING_FIELDS = (
    Field("untried_payoff", PAYOFF_BITS, "the payoff of an action that has no rule"),
    Field("ga_off", 1, "1 if the GA is never due"),
    Field("specify", 1, "1 if a child of inaccurate parents gains tests"),
)
AGENT_FIELDS = (
    Field("gamma", RATE_BITS, f"γ × {RATE_MAX + 1}"),
    Field("p_explore", CHANCE_BITS + 1, f"the chance of a random action × {1 << CHANCE_BITS}"),
    Field("explore_rng", RNG_BITS, "RNG state for exploring"),
    *STEERING_FIELDS,
)


def fallback_field(capacity: Capacity) -> Field:
    return Field("fallback", capacity.action_bits, "the decision when no rule matches")


def condition_fields(capacity: Capacity) -> tuple[Field, ...]:
    return (
        Field("care", capacity.inputs, "bit i is 1 if the rule tests input i"),
        Field("value", capacity.inputs, "the value that it tests for; 0 where `care` is 0"),
    )


def number_fields(capacity: Capacity) -> tuple[Field, ...]:
    set_size_bits = min(capacity.rules, SET_SIZE_MAX).bit_length() + SET_SIZE_FRACTION
    return (
        Field("action", capacity.action_bits, "the action, or class, that it proposes"),
        Field("prediction", PAYOFF_BITS, f"p; {PAYOFF_MAX} is the largest payoff"),
        Field("error", PAYOFF_BITS, "ε, on the scale of `prediction`"),
        Field("fitness", FITNESS_BITS, f"F of each micro-classifier, in 1/{FITNESS_MAX + 1}"),
        Field("experience", EXPERIENCE_BITS, f"updates so far; stops at {EXPERIENCE_MAX}"),
        Field(
            "set_size", set_size_bits, f"action set size estimate, in 1/{1 << SET_SIZE_FRACTION}"
        ),
        Field("time_stamp", TIME_STAMP_BITS, "low bits of `time` at its birth or last GA"),
        Field(
            "numerosity",
            capacity.count_bits,
            "micro-classifiers; 0 in a pending rule or a free slot",
        ),
    )


def rule_fields(capacity: Capacity) -> tuple[Field, ...]:
    return condition_fields(capacity) + number_fields(capacity)


def pending_fields(capacity: Capacity) -> tuple[Field, ...]:
    """An entry of the ring of pending children."""
    return (
        Field("child_slot", capacity.slot_bits, "the rule whose numerosity it adds to"),
        Field("child_is_new", 1, "1 if that rule was made for it"),
        Field("join_time", PENDING_STEP_BITS, "low bits of `time` in the step in which it joins"),
        Field("replaces", capacity.slot_bits, "the micro-classifier whose place it takes"),
    )


def setting_fields(capacity: Capacity) -> tuple[Field, ...]:
    """Registers that the host sets and a step only reads. lg x is 32 log2 x."""
    chance = CHANCE_BITS + 1
    return (
        Field("inputs", capacity.inputs.bit_length(), "inputs in use"),
        Field("last_action", capacity.action_bits, "actions in use, less one"),
        Field("population_size", capacity.count_bits, "N"),
        Field("beta", RATE_BITS, f"β × {RATE_MAX + 1}"),
        Field("alpha_penalty", 9, "-lg α"),
        Field("log_epsilon_0", 9, f"lg (ε0 × {PAYOFF_MAX})"),
        Field("nu", 4, "ν"),
        Field("theta_ga", 12, "θ_GA"),
        Field("chi", chance, f"χ × {1 << CHANCE_BITS}"),
        Field("mu", chance, f"μ × {1 << CHANCE_BITS}"),
        Field("p_care", chance, f"(1 - P#) × {1 << CHANCE_BITS}"),
        Field("tournament_bar", 9, f"{NOISE_OFFSET} - lg(-ln(1 - τ))"),
        Field("theta_del", EXPERIENCE_BITS, "θ_del"),
        Field("delta_penalty", 9, "-lg δ"),
        Field("theta_sub", EXPERIENCE_BITS, "θ_sub"),
    )


def state_fields(capacity: Capacity) -> tuple[Field, ...]:
    """Registers that a step changes."""
    return (
        Field("time", 32, "steps so far, modulo 2^32"),
        Field("size", capacity.count_bits, "micro-classifiers in the population"),
        Field("slots_used", capacity.count_bits, "slots that have ever held a rule"),
        Field("free_count", capacity.count_bits, "slots on the free stack"),
        Field("free_top", capacity.slot_bits, "the slot on top of it"),
        Field("cursor", capacity.slot_bits, "where the next deletion window starts"),
        Field("pending_head", PENDING_BITS, "the entry of the oldest pending child"),
        Field("pending_tail", PENDING_BITS, "the entry that the next child will take"),
        Field("action_rng", RNG_BITS, "RNG state for actions, and for their mutation"),
        Field("mask_rng", RNG_BITS, "RNG state for covering, crossover and mutation"),
        Field("selection_rng", RNG_BITS, "RNG state for tournaments"),
        Field("deletion_rng", RNG_BITS, "RNG state for deletion"),
    )
