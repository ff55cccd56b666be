"""UPDATE SET and UPDATE FITNESS."""

from typing import Any

import numpy as np

from xcsfpga import formats
from xcsfpga.formats import (
    BIN_ORDERS,
    BIN_SHIFT,
    EXPERIENCE_MAX,
    FITNESS_BITS,
    FITNESS_MAX,
    LOG_FRACTION,
    LOG_ONE,
    LOG_TOP,
    PENALTY_LIMIT,
    SET_SIZE_FRACTION,
    SET_SIZE_MAX,
)
from xcsfpga.reference.arithmetic import approach, exp2, log2
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.memory import Memory

_AVERAGING = np.array(formats.AVERAGING_RATES)


@compiled
def log_inaccuracy(prediction: int) -> int:
    """What supervised learning has in place of the error's logarithm. It falls as lg p rises."""
    return LOG_TOP - log2(prediction)


@compiled
def accuracy_penalty(registers: Any, log_error: int) -> int:
    """-32 log2 κ. It is 0 for an accurate rule."""
    excess: int = log_error - registers.log_epsilon_0
    return 0 if excess < 0 else registers.alpha_penalty + registers.nu * excess


@compiled
def update_set(memory: Memory, count: int, reward: int) -> int:
    """Update experience, error and prediction, and note each accuracy. Give the set's size."""
    registers = memory.registers[0]
    size = 0
    for member in range(count):
        rule = memory.rules[memory.action_set[member]]
        rate = registers.beta
        if rule.experience < len(_AVERAGING):
            rate = max(rate, _AVERAGING[rule.experience])
        rule.experience = min(rule.experience + 1, EXPERIENCE_MAX)
        rule.error = approach(rule.error, abs(reward - rule.prediction), registers.beta)
        rule.prediction = approach(rule.prediction, reward, rate)
        memory.penalties[member] = accuracy_penalty(registers, log2(rule.error))
        size += rule.numerosity
    return min(size, SET_SIZE_MAX) << SET_SIZE_FRACTION


@compiled
def sum_accuracy(memory: Memory, count: int) -> int:
    """32 log2 of the sum of κ times numerosity, plus PENALTY_LIMIT. No order matters."""
    top = high = low = 0
    for member in range(count):
        numerosity = memory.rules[memory.action_set[member]].numerosity
        term = PENALTY_LIMIT - memory.penalties[member] + log2(numerosity)
        own, addend = term >> BIN_SHIFT, exp2(term % (1 << BIN_SHIFT) + LOG_FRACTION * LOG_ONE)
        if own > top:
            top, high, low = own, 0, high * (own == top + 1)
        high += addend * (own == top)
        low += addend * (own == top - 1)
    return log2(high + (low >> BIN_ORDERS)) + (top << BIN_SHIFT) - LOG_FRACTION * LOG_ONE


@compiled
def update_fitness(memory: Memory, count: int, set_size: int, log_sum: int) -> None:
    """Move each fitness towards the rule's share of the accuracy, and its set size estimate."""
    beta = memory.registers[0].beta
    for member in range(count):
        rule = memory.rules[memory.action_set[member]]
        log_share = PENALTY_LIMIT - memory.penalties[member] - log_sum
        share = min(exp2(log_share + FITNESS_BITS * LOG_ONE), FITNESS_MAX)
        rule.fitness = approach(rule.fitness, share, beta)
        rule.set_size = approach(rule.set_size, set_size, beta)
