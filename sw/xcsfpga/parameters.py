"""The learning parameters as users give them, and their conversion to registers."""

import difflib
import math
import warnings
from collections.abc import Collection, Mapping
from typing import Any, Literal, Self, get_args

import pydantic
from pydantic import Field

from xcsfpga import formats
from xcsfpga.errors import InputError

Learning = Literal["reinforcement", "supervised", "points"]
Selection = Literal["tournament", "roulette"]
_OF_CONDITIONS = ("max_tests", "additions", "guidance", "candidates")
_OF_ACCURACY = ("alpha", "nu", "theta_ga", "selection", "theta_del", "delta", "theta_sub")
# The parameters that are used only if another has certain values.
ONLY_FOR = {
    ("learning", ("reinforcement",)): ("epsilon_0", "p_hash"),
    ("learning", ("supervised", "points")): _OF_CONDITIONS,
    ("learning", ("supervised", "reinforcement")): _OF_ACCURACY,
    ("learning", ("points",)): ("margin", "breeding"),
    ("selection", ("tournament",)): ("tau",),
}


class Parameters(pydantic.BaseModel):
    """XCS's parameters. Payoffs run from 0 to 1."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    population_size: int = Field(
        default=400,
        ge=formats.MIN_POPULATION,
        le=formats.MAX_POPULATION,
        description="N, the most micro-classifiers",
    )
    beta: float = Field(default=0.2, ge=0.001, le=1, description="β, the learning rate")
    alpha: float = Field(default=0.1, ge=0.001, le=1, description="α, the fall in accuracy at ε0")
    epsilon_0: float = Field(
        default=0.01, ge=0.0001, le=1, description="ε0, the error below which a rule is accurate"
    )
    nu: int = Field(default=5, ge=0, le=15, description="ν, the accuracy exponent")
    theta_ga: int = Field(
        default=25, ge=0, le=4095, description="θ_GA, mean steps between GA runs in a niche"
    )
    chi: float = Field(default=0.8, ge=0, le=1, description="χ, the chance of crossover")
    mu: float = Field(default=0.04, ge=0, le=1, description="μ, the chance that an input mutates")
    p_hash: float = Field(
        default=0.33, ge=0, le=1, description="P#, the chance that covering ignores an input"
    )
    tau: float = Field(
        default=0.4, ge=0.02, le=1, description="τ, the share of a set in each tournament"
    )
    selection: Selection = Field(
        default="tournament", description="how the GA chooses parents; roulette is by fitness"
    )
    theta_del: int = Field(
        default=20,
        ge=0,
        le=formats.EXPERIENCE_MAX,
        description="θ_del, the experience above which low fitness speeds deletion",
    )
    delta: float = Field(
        default=0.1, ge=0.001, le=1, description="δ, the share of mean fitness that counts as low"
    )
    theta_sub: int = Field(
        default=20,
        ge=0,
        le=formats.EXPERIENCE_MAX,
        description="θ_sub, the experience above which a rule can subsume; the top turns it off",
    )
    learning: Learning = Field(
        default="reinforcement",
        description="from a reward for a guess, from the label itself, or by rules that add up",
    )
    max_tests: int = Field(
        default=16, ge=1, le=formats.MAX_TESTS, description="the most tests of a new rule"
    )
    additions: float = Field(
        default=2.0,
        ge=0,
        le=formats.POINTS_ADDITION_TRIALS,
        description="the mean number of tests that mutation adds",
    )
    guidance: bool = Field(
        default=True, description="whether new tests favour the inputs that parents test"
    )
    candidates: int = Field(
        default=2,
        ge=2,
        le=formats.MAX_CANDIDATES,
        description="the random inputs among which guidance chooses",
    )
    margin: int = Field(
        default=500,
        ge=1,
        le=formats.PAYOFF_MAX,
        description="the lead in points below which a step is weak",
    )
    breeding: float = Field(
        default=1.0, ge=0, le=1, description="the chance that a weak step runs the GA"
    )
    rehearsals: int = Field(
        default=0,
        ge=0,
        le=formats.MAX_REHEARSALS,
        description="in a stream, the steps on recent rows that follow each new row",
    )
    window: int = Field(
        default=0,
        ge=0,
        le=formats.MAX_WINDOW,
        description="in a stream, the most recent rows that are kept",
    )

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            raise InputError(_explain(str(problem["loc"][0]), problem["input"])) from None
        if self.supervised and self.additions > formats.ADDITION_TRIALS:
            raise InputError(
                f"additions must be at most {formats.ADDITION_TRIALS} in supervised learning, "
                f"not {self.additions:g}."
            )

    def updated(self, changes: Mapping[str, object]) -> Self:
        """A checked copy with some values changed. Numbers may be given as text."""
        return type(self)(**{**self.model_dump(), **changes})

    @property
    def supervised(self) -> bool:
        return self.learning == "supervised"

    @property
    def points(self) -> bool:
        return self.learning == "points"

    @property
    def from_labels(self) -> bool:
        """Whether a step is told the label: supervised learning, or learning by points."""
        return self.learning != "reinforcement"

    @property
    def roulette(self) -> bool:
        return self.selection == "roulette" and not self.points

    @property
    def rehearsing(self) -> bool:
        return bool(self.rehearsals and self.window)

    @property
    def steps_a_row(self) -> int:
        """In a stream."""
        return 1 + self.rehearsals * self.rehearsing

    def in_use(self) -> dict[str, Any]:
        """The values of those that this kind of learning and selection use."""
        unused = {name for each in self._unused.values() for name in each}
        return self.model_dump(exclude=unused if self.window else unused | {"rehearsals", "window"})

    def warn_of_unused(self, given: Collection[str]) -> None:
        for (kind, others), names in self._unused.items():
            if unused := [name for name in names if name in given]:
                warnings.warn(
                    f"{getattr(self, kind).capitalize()} {kind} does not use "
                    f"{' or '.join(unused)}. Leave it out, or set {kind}={others[0]}.",
                    stacklevel=2,
                )

    @property
    def _unused(self) -> dict[tuple[str, tuple[str, ...]], tuple[str, ...]]:
        used = {
            "learning": self.learning,
            "selection": "roulette" if self.roulette else "tournament",
        }
        return {key: names for key, names in ONLY_FOR.items() if used[key[0]] not in key[1]}

    def registers(self) -> dict[str, int]:
        """The values of the registers that are parameters."""
        trials = formats.POINTS_ADDITION_TRIALS if self.points else formats.ADDITION_TRIALS
        return {
            "population_size": self.population_size,
            "beta": min(formats.RATE_MAX, round(self.beta * (1 << formats.RATE_BITS))),
            "alpha_penalty": -_log(self.alpha),
            "log_epsilon_0": formats.SUPERVISED_LOG_EPSILON_0
            if self.supervised
            else _log(self.epsilon_0 * formats.PAYOFF_MAX),
            "nu": self.nu,
            "theta_ga": self.theta_ga,
            "chi": chance(self.chi),
            "mu": chance(self.mu),
            "p_care": chance(1 - self.p_hash),
            "tournament_bar": (
                0 if self.tau == 1 else max(0, formats.NOISE_OFFSET - _log(-math.log1p(-self.tau)))
            ),
            "theta_del": 0 if self.points else self.theta_del,
            "delta_penalty": -_log(self.delta),
            "theta_sub": formats.EXPERIENCE_MAX if self.points else self.theta_sub,
            "roulette": int(self.roulette),
            "supervised": int(self.from_labels),
            "last_test": self.max_tests - 1,
            "last_candidate": self.candidates - 1 if self.guidance else 0,
            "p_add": chance(min(self.additions / trials, 1)),
            "points": int(self.points),
            "margin": self.margin,
            "p_breed": chance(self.breeding),
            "points_rate": max(
                round(self.beta / self.population_size * (1 << formats.POINTS_RATE_BITS)), 1
            ),
        }


def parameter_choices(name: str) -> tuple[Any, ...]:
    """Its values, or nothing if it is a number."""
    kind = Parameters.model_fields[name].annotation
    return (True, False) if kind is bool else get_args(kind)


def parameter_range(name: str) -> tuple[float, float]:
    lower, upper = Parameters.model_fields[name].metadata
    return lower.ge, upper.le


def _explain(name: str, value: object) -> str:
    fields = Parameters.model_fields
    if name not in fields:
        close = difflib.get_close_matches(name.lower(), fields, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(fields)}."
        return f"There is no parameter {name!r}. {hint}"
    if choices := parameter_choices(name):
        return f"{name} must be {' or '.join(map(str, choices))}, not {value!r}."
    kind = "a whole number" if fields[name].annotation is int else "a number"
    lowest, highest = parameter_range(name)
    return f"{name} must be {kind} from {lowest} to {highest}, not {value!r}."


def _log(value: float) -> int:
    return round(formats.LOG_ONE * math.log2(value))


def chance(probability: float) -> int:
    """The nearest step, but a possible event never becomes impossible or certain."""
    steps = 1 << formats.CHANCE_BITS
    nearest = round(probability * steps)
    return min(max(nearest, 1), steps - 1) if 0 < probability < 1 else nearest
