"""The built-in problems, and their names."""

import re

import numpy as np
from numpy.typing import NDArray

from xcsfpga import formats
from xcsfpga.bits import Integers, Words, word_count
from xcsfpga.errors import InputError
from xcsfpga.parameters import Parameters
from xcsfpga.protocol import MULTIPLEXERS, SourceKind
from xcsfpga.sources.base import Problem, Samples, Settings

MAX_INPUTS = 64
# Plain XCS solves the narrower ones, so they keep it and papers can be repeated.
FIRST_SUPERVISED_MUX = 70
NAMES = (
    "mux6, mux11, mux20, mux37, parity5, hidden-parity5-20, count-ones7-20, "
    "majority7, carry8, layered-mux6, real-mux6 and mux6-noise10"
)
_NAME = re.compile(
    r"(mux|layered-mux|parity|hidden-parity|count-ones|majority|carry)"
    r"(\d{1,9})(?:-(\d{1,9}))?(?:-noise(\d{1,9}))?"
)


class Multiplexer(Problem):
    """The first inputs, high bit first, are the address of the input that is the label."""

    kind: SourceKind | None = SourceKind.MULTIPLEXER

    def __init__(self, address_bits: int) -> None:
        self.size = address_bits
        self.inputs = address_bits + (1 << address_bits)
        self.name = f"mux{self.inputs}"
        self.learning = "supervised" if self.inputs >= FIRST_SUPERVISED_MUX else "reinforcement"
        self._positions = np.array([self._position(low) for low in range(1 << address_bits)])

    def _position(self, low_bits: int) -> int:
        return self.size + int(f"{low_bits:0{self.size}b}"[::-1], 2)

    def addressed(self, situations: Words) -> NDArray[np.int64]:
        """The position of the input that is the label."""
        return np.asarray(self._positions[situations[:, 0].view(np.int64) & (1 << self.size) - 1])

    def label(self, situations: Words) -> Integers:
        position = self.addressed(situations)
        words = np.take_along_axis(situations.view(np.int64), position[:, None] >> 6, 1)[:, 0]
        return np.asarray(words >> (position & 63) & 1, np.int32)

    def optimal_rules(self) -> set[tuple[int, int, int]]:
        """The (care, value, action) of each rule that tests only an address and its input."""
        address_mask = (1 << self.size) - 1
        return {
            (address_mask | 1 << self._position(low), low | bit << self._position(low), action)
            for low in range(1 << self.size)
            for bit in (0, 1)
            for action in (0, 1)
        }

    def reinforcement_settings(self) -> Settings:
        rules, p_hash, mu, steps = {
            1: (400, 0.33, 0.04, 10_000),
            2: (400, 0.33, 0.04, 10_000),
            3: (800, 0.33, 0.04, 20_000),
            4: (2000, 0.5, 0.04, 60_000),
            5: (5000, 0.8, 0.01, 300_000),
        }.get(self.size, (20_000, round(1 - 8 / self.inputs, 2), 0.01, 1_000_000))
        return Parameters(population_size=rules, p_hash=p_hash, mu=mu), steps

    def supervised_settings(self) -> Settings:
        rules, theta_ga, steps = {
            1: (400, 25, 10_000),
            2: (400, 25, 10_000),
            3: (800, 25, 10_000),
            4: (1000, 25, 30_000),
            5: (2000, 50, 100_000),
            6: (4096, 200, 400_000),
            7: (4096, 400, 2_000_000),
        }.get(self.size, (16_000, 800, 8_000_000))
        changes = {"population_size": rules, "theta_ga": theta_ga}
        return super().supervised_settings()[0].updated(changes), steps

    @property
    def tests_needed(self) -> int:
        return self.size + 1


class LayeredMultiplexer(Multiplexer):
    """An action earns 200 × the address + 100 × the label, and 300 more if it is right."""

    kind = None
    graded = True

    def __init__(self, address_bits: int) -> None:
        super().__init__(address_bits)
        self.name, self.learning = f"layered-{self.name}", "reinforcement"
        self._most = 200 * (1 << address_bits) + 200

    def payoffs(self, samples: Samples) -> NDArray[np.float64]:
        level = 200 * (self.addressed(samples.situations) - self.size) + 100 * samples.labels
        return np.asarray((level[:, None] + 300 * super().payoffs(samples)) / self._most)

    def reinforcement_settings(self) -> Settings:
        # ε0 must tell one level from the next, however many share the range.
        parameters, steps = super().reinforcement_settings()
        return parameters.updated({"epsilon_0": round(10 / self._most, 4)}), steps


class Carry(Problem):
    """The label is 1 if the sum of two numbers, each with its high bit first, overflows."""

    def __init__(self, bits: int) -> None:
        self.bits, self.inputs, self.name = bits, 2 * bits, f"carry{2 * bits}"

    def label(self, situations: Words) -> Integers:
        first = situations[:, 0] & np.uint64((1 << self.bits) - 1)
        second = situations[:, 0] >> np.uint64(self.bits)
        # The highest place in which both agree decides, and that is the lowest bit here.
        agreeing = ~(first ^ second)
        return np.asarray(first & agreeing & -agreeing != 0, np.int32)

    def reinforcement_settings(self) -> Settings:
        # The rare niches, where a carry comes from far, must not be crowded out by a busy GA.
        rules = min(max(400, 100 << min(self.bits, 16)), 20_000)
        changes = {"population_size": rules, "theta_ga": min(max(25, 6 << self.bits), 800)}
        return Parameters(**changes), 50 * rules

    @property
    def tests_needed(self) -> int:
        return self.bits + 1


class Parity(Problem):
    """The label is 1 if an odd number of inputs are."""

    kind = SourceKind.PARITY

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self.name = f"parity{inputs}"

    def label(self, situations: Words) -> Integers:
        return np.asarray(np.bitwise_count(situations).sum(axis=1) & 1, np.int32)

    def reinforcement_settings(self) -> Settings:
        # No rule can generalise, so each input and action is a niche. A busy GA would evict some.
        rules = min(max(400, 25 << self.inputs >> 1), formats.MAX_POPULATION)
        theta_ga = min(12 << self.inputs, 4095)
        return Parameters(population_size=rules, p_hash=0, mu=0.01, theta_ga=theta_ga), 25 * rules


class Counting(Problem):
    """The label depends on how many of the first `relevant` inputs are 1: odd, or over half."""

    def __init__(self, name: str, relevant: int, inputs: int, parity: bool) -> None:
        self.name, self.relevant, self.inputs, self.parity = name, relevant, inputs, parity

    def label(self, situations: Words) -> Integers:
        ones = np.bitwise_count(situations[:, 0] & np.uint64((1 << self.relevant) - 1))
        return np.asarray(ones & 1 if self.parity else ones > self.relevant // 2, np.int32)

    def reinforcement_settings(self) -> Settings:
        rules = min(max(800, (100 if self.parity else 30) << min(self.relevant, 16)), 20_000)
        p_hash = round(1 - min(0.67, 5 / self.inputs), 2)
        return Parameters(population_size=rules, p_hash=p_hash), 50 * rules

    @property
    def tests_needed(self) -> int:
        return self.relevant


class Noisy(Problem):
    """Another problem with a share of its training labels flipped. Its test labels stay true."""

    def __init__(self, clean: Problem, percent: int) -> None:
        self.clean, self.share, self.inputs = clean, percent / 100, clean.inputs
        self.learning = clean.learning
        self.name, self.tabular = f"{clean.name}-noise{percent}", False

    def label(self, situations: Words) -> Integers:
        return self.clean.label(situations)

    def draw(self, rng: int, count: int) -> tuple[Samples, int]:
        # Draw extra random words: the first are the inputs, and the last decides the flip.
        wide, rng = Parity(64 * (self.inputs // 64 + 2)).draw(rng, count)
        situations = wide.situations[:, : word_count(self.inputs)].copy()
        situations[:, -1] &= np.uint64(2**64 - 1 >> -self.inputs % 64)
        flipped = wide.situations[:, -1] < self.share * 2**64
        return Samples(situations, self.label(situations) ^ flipped), rng

    def test_samples(self) -> Samples:
        return self.clean.test_samples()

    def optimal_rules(self) -> set[tuple[int, int, int]]:
        return self.clean.optimal_rules()

    def reinforcement_settings(self) -> Settings:
        # Even a right rule now errs, and must average over more samples.
        parameters, steps = self.clean.reinforcement_settings()
        unavoidable = 2 * self.share * (1 - self.share)
        changes = {"beta": 0.05, "epsilon_0": max(round(unavoidable, 3), 0.01)}
        return parameters.updated(changes), 3 * steps

    def supervised_settings(self) -> Settings:
        parameters, steps = self.clean.supervised_settings()
        return parameters.updated({"beta": 0.05}), 3 * steps


def find_problem(name: str) -> Problem | None:
    """The built-in problem of this name, or None if the name is not of that form."""
    if not (match := _NAME.fullmatch(name.lower())):
        return None
    family, size, total, noise = match.groups()
    problem = _clean_problem(name, family, int(size), int(total) if total else None)
    if noise is not None and int(noise) >= 50:
        raise InputError(f"There is no {name}: the noise is a percentage under 50.")
    if noise is not None and problem.graded:
        raise InputError(f"There is no {name}: noise flips labels, and this problem has payoffs.")
    return problem if noise is None else Noisy(problem, int(noise))


def address_bits_of(name: str, family: str, inputs: int) -> int:
    if inputs not in MULTIPLEXERS:
        names = ", ".join(f"{family}{width}" for width in MULTIPLEXERS)
        raise InputError(f"There is no {name}: the multiplexers are {names}.")
    return MULTIPLEXERS[inputs]


def _clean_problem(name: str, family: str, size: int, total: int | None) -> Problem:
    if (total is None) == (family in ("hidden-parity", "count-ones")):
        raise InputError(f"There is no {name}. The problems have names such as {NAMES}.")
    if family.endswith("mux"):
        kind = Multiplexer if family == "mux" else LayeredMultiplexer
        return kind(address_bits_of(name, family, size))
    inputs = size if total is None else total
    if not 1 <= size <= inputs <= MAX_INPUTS:
        raise InputError(
            f"There is no {name}: {family} counts from 1 to all of at most {MAX_INPUTS} inputs."
        )
    if family == "carry":
        if size % 2:
            raise InputError(f"There is no {name}: carry takes two numbers of equally many inputs.")
        return Carry(size // 2)
    if family == "parity":
        return Parity(size)
    name = f"{family}{size}-{total}" if total else f"{family}{size}"
    return Counting(name, size, inputs, parity=family == "hidden-parity")
