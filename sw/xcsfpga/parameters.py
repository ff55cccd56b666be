"""The learning parameters as users give them, and their conversion to registers."""

import difflib
import math
from collections.abc import Mapping
from typing import Any, Self

import pydantic
from pydantic import Field

from xcsfpga import formats
from xcsfpga.errors import InputError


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

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            raise InputError(_explain(str(problem["loc"][0]), problem["input"])) from None

    def updated(self, changes: Mapping[str, object]) -> Self:
        """A checked copy with some values changed. Numbers may be given as text."""
        return type(self)(**{**self.model_dump(), **changes})

    def registers(self) -> dict[str, int]:
        """The values of `formats.setting_fields`, apart from `inputs` and `last_action`."""
        return {
            "population_size": self.population_size,
            "beta": min(formats.RATE_MAX, round(self.beta * (1 << formats.RATE_BITS))),
            "alpha_penalty": -_log(self.alpha),
            "log_epsilon_0": _log(self.epsilon_0 * formats.PAYOFF_MAX),
            "nu": self.nu,
            "theta_ga": self.theta_ga,
            "chi": chance(self.chi),
            "mu": chance(self.mu),
            "p_care": chance(1 - self.p_hash),
            "tournament_bar": (
                0 if self.tau == 1 else max(0, formats.NOISE_OFFSET - _log(-math.log1p(-self.tau)))
            ),
            "theta_del": self.theta_del,
            "delta_penalty": -_log(self.delta),
            "theta_sub": self.theta_sub,
        }


def parameter_range(name: str) -> tuple[float, float]:
    lower, upper = Parameters.model_fields[name].metadata
    return lower.ge, upper.le


def _explain(name: str, value: object) -> str:
    fields = Parameters.model_fields
    if name not in fields:
        close = difflib.get_close_matches(name.lower(), fields, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(fields)}."
        return f"There is no parameter {name!r}. {hint}"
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
