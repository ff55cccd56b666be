"""The settings among which `fit` chooses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from xcsfpga.encoding.encoder import Encoder
from xcsfpga.formats import ADDITION_TRIALS
from xcsfpga.parameters import Learning, Parameters
from xcsfpga.sources import TableSource

# A shorter run than this is not worth the trials, so it takes its learning's defaults.
FEWEST_STEPS_TO_CHOOSE = 50_000
STEPS_FOR_A_ROW, FEWEST_STEPS = 30, 60_000


@dataclass(frozen=True)
class Candidate:
    name: str
    parameters: Parameters
    steps: int
    general: bool = False  # its rules are few and short, to withstand noise
    favour: float = 0  # the standard errors that it is given over the others, on pure noise
    encoder: Encoder | None = None  # if it has cuts of its own
    slow: bool = False  # it needs all its steps to show what it can do


class _Recipe(NamedTuple):
    """Changes to a learning's defaults. They never make its population larger."""

    learning: Learning
    name: str
    favour: float = 0
    changes: Mapping[str, float] = {}


_SHORT = {"additions": 2, "nu": 4, "theta_ga": 50}
_CALM = {"additions": 3, "margin": 2000, "breeding": 0.3}
_FOR_CLASSES = (
    _Recipe("points", "specific"),
    _Recipe("supervised", "specific"),
    _Recipe("points", "general", 0.5, _CALM | {"max_tests": 5, "population_size": 2000}),
    _Recipe("supervised", "general", 0.5, _SHORT | {"max_tests": 4, "population_size": 1000}),
    _Recipe("supervised", "very general", 1, _SHORT | {"max_tests": 2, "population_size": 400}),
)
# A regressor's points decay at a fixed rate, so a lower β holds them nearer to 0.
_FOR_NUMBERS = (
    _Recipe("points", "specific", 0, {"beta": 0.5}),
    _Recipe("points", "general", 0.5),
    _Recipe("points", "very general", 1, {"beta": 0.1, "max_tests": 3}),
)


def candidates_for(
    source: TableSource, learnings: Sequence[Learning], given: Mapping[str, Any]
) -> list[Candidate]:
    """From specific rules to general ones, with the user's settings in each."""
    # So the preset that a table needs follows from its shape, whatever is chosen.
    most_rules = source.usual_settings()[0].population_size
    found: dict[object, Candidate] = {}
    for learning, name, favour, changes in _FOR_CLASSES if source.actions > 1 else _FOR_NUMBERS:
        if learning not in learnings:
            continue
        usual, steps = source.usual_settings({"learning": learning})
        changed, general = usual.updated(changes), bool(favour) and source.actions > 1
        sizes = {
            "population_size": min(changed.population_size, usual.population_size, most_rules),
            "additions": min(changed.additions, usual.additions),
        }
        if general:
            steps = min(max(STEPS_FOR_A_ROW * source.row_count, FEWEST_STEPS), steps)
        parameters = changed.updated({**sizes, **given})
        candidate = Candidate(f"{learning}, {name}", parameters, steps, general, favour)
        # The user's settings may have left some alike.
        found.setdefault(tuple(parameters.in_use().items()), candidate)
    return list(found.values())


def on_fewer_cuts(candidates: Sequence[Candidate], encoder: Encoder) -> list[Candidate]:
    """The most specific ones, as an interaction needs a test of each of its columns."""
    return [
        replace(each, name=f"{each.name}, on columns that interact", encoder=encoder)
        for each in candidates[:2]
    ]


def slow_candidates(tried: Sequence[Candidate]) -> list[Candidate]:
    """Supervised learning solves hard logic, such as a wide multiplexer, but only after a while."""
    return [
        replace(each, name=f"{each.name}, at length", slow=True)
        for each in tried
        if each.parameters.supervised and not each.general
    ]


def suitable_learnings(
    offered: Sequence[Learning], given: Mapping[str, Any], plain_only: Sequence[str]
) -> list[Learning]:
    """The user's, or those that make most use of the given parameters, in the order offered.

    Points ignore those in `plain_only`, or give them another meaning.
    """
    if "learning" in given:
        return [Parameters(learning=given["learning"]).learning]

    def idle(learning: Learning) -> tuple[set[str], set[str]]:
        unused = given.keys() - Parameters(learning=learning).in_use().keys()
        if learning == "points":
            return unused, given.keys() & plain_only
        too_many = Parameters(learning="points", **given).additions > ADDITION_TRIALS
        return unused | ({"additions"} if too_many else set()), set()

    fewest = min(map(idle, offered), key=lambda names: tuple(map(len, names)))
    return [each for each in offered if idle(each) == fewest]
