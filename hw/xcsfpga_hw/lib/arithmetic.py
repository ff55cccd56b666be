"""The fixed-point functions of `xcsfpga.reference.arithmetic`, as logic."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux

from xcsfpga import formats
from xcsfpga.formats import LOG_FRACTION, PAYOFF_BITS, PENALTY_BITS, RATE_BITS
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import Csr, wire
from xcsfpga_hw.lib.widths import LOG_BITS


def look_up(table: Sequence[int], index: Any) -> Any:
    """A table as one truth table for each bit, so that synthesis spends no block RAM on it."""
    index = index[: (len(table) - 1).bit_length()]
    columns = (
        sum((entry >> bit & 1) << row for row, entry in enumerate(table))
        for bit in range(max(table).bit_length())
    )
    return Cat(Const(column, len(table)).bit_select(index, 1) for column in columns)


def normalise(m: Module, value: Any) -> Any:
    """A value as a small float: the five bits after its leading one, then that one's position.

    It is the first half of a logarithm, and `log2` the second. 0 counts as 1.
    """
    groups = (len(value) + 3) // 4
    padded = wire(m, Cat(Const(0, LOG_FRACTION), value, Const(0, 4 * groups - len(value))))
    window = padded[: LOG_FRACTION + 4]
    group: Any = Const(0, (groups - 1).bit_length())
    for index in range(1, groups):
        candidate = padded[4 * index :][: LOG_FRACTION + 4]
        occupied = candidate[LOG_FRACTION:].any()
        window, group = Mux(occupied, candidate, window), Mux(occupied, index, group)
    window = wire(m, window, "window")
    leading = Cat(window[:LOG_FRACTION], Const(0, 2))
    for bit in range(1, 4):
        shifted = Cat(window[bit : bit + LOG_FRACTION], Const(bit, 2))
        leading = Mux(window[LOG_FRACTION + bit], shifted, leading)
    return wire(m, Cat(leading, group), "normalised")


def log2(normalised: Any) -> Any:
    return Cat(look_up(formats.LOG_TABLE, normalised), normalised[LOG_FRACTION:])


def mantissa(log: Any) -> Any:
    """32 times 2 to the power of a log's fraction."""
    return look_up(formats.EXP_TABLE, log)


def exp2(log: Any) -> Any:
    """For a log below 32 times PAYOFF_BITS."""
    return (mantissa(log) << log[LOG_FRACTION:LOG_BITS])[LOG_FRACTION:][:PAYOFF_BITS]


def penalise(stage: Stage, pipelined: bool, log_epsilon_0: Any, nu: Any, alpha: Any) -> Stage:
    """From `log_error`, whether a rule is `accurate`, and its `penalty`, -32 log2 κ.

    It takes 1 cycle, or 3 if `pipelined`.
    """
    stage = stage.then(pipelined, excess=stage.log_error - log_epsilon_0)
    stage = stage.then(accurate=stage.excess[-1], scaled=stage.excess[:LOG_BITS] * nu)
    penalty = Mux(stage.accurate, 0, (stage.scaled + alpha)[:PENALTY_BITS])
    return stage.then(pipelined, penalty=penalty)


def noise(draw: Any) -> Any:
    return look_up(formats.NOISE_TABLE, draw)


def approach(stage: Stage, pipelined: bool, rate: Any, **targets: Any) -> Stage:
    """Move each named value towards a target. It takes 1 cycle, or 3 if `pipelined`.

    A value's rate is the stage's `NAME_rate` if it has one, and else `rate`, which must be steady.
    The last two steps have the form of a multiply-add, so that they fit in one iCE40 DSP.
    """
    gaps = {}
    for name, target in targets.items():
        value = getattr(stage, name)
        gaps[f"{name}_gap"] = (target - value)[: len(value) + 1].as_signed()
    stage = stage.then(pipelined, **gaps)
    nudged = {}
    for name in targets:
        value, gap = getattr(stage, name), getattr(stage, f"{name}_gap")
        nudged[name] = (value + (~gap[-1] & gap.any()))[: len(value)]
    stage = stage.then(not pipelined, **nudged)
    products = {
        f"{name}_change": getattr(stage, f"{name}_gap") * getattr(stage, f"{name}_rate", rate)
        for name in targets
    }
    stage = stage.then(pipelined, **products)
    results = {}
    for name in targets:
        value = getattr(stage, name)
        total = getattr(stage, f"{name}_change") + Cat(Const(0, RATE_BITS), value, 0).as_signed()
        results[name] = total[RATE_BITS:][: len(value)]
    return stage.then(pipelined, **results)


def mask_up_to(last: Any) -> Any:
    return Cat(last[bit:].any() for bit in range(len(last)))


def mask_below(count: Any, width: int) -> Any:
    """The lowest `count` of `width` bits."""
    return ~(Const(-1, width) << count)[:width]


def advance(m: Module, rng: Any) -> Any:
    """The state after a draw: Marsaglia's xorshift, of 32 or 64 bits."""
    left, right, left_again = {32: (13, 17, 5), 64: (13, 7, 17)}[len(rng)]
    state = wire(m, rng ^ rng.shift_left(left)[: len(rng)])
    state = wire(m, state ^ state.shift_right(right))
    return state ^ state.shift_left(left_again)[: len(rng)]


def draw(m: Module, rng: Csr, taken: Any) -> None:
    """Make the CSR `rng` an RNG, which advances in each cycle in which a draw is `taken`."""
    following = advance(m, rng.value)
    with m.If(rng.load):
        m.d.sync += rng.value.eq(rng.loaded)
    with m.Elif(taken):
        m.d.sync += rng.value.eq(following)
