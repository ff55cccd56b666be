"""The defaults of a stream."""

from collections.abc import Mapping

from xcsfpga.errors import InputError
from xcsfpga.formats import MAX_WINDOW
from xcsfpga.parameters import Parameters
from xcsfpga.sources.table import POINTS_RULES, TableSource

# The window fills the smallest preset's table.
REHEARSALS, WINDOW = 15, 1024
# The most cuts, for classes and for numbers.
STREAM_CUTS, STREAM_TARGET_CUTS = 128, 126
# What the smallest preset that rehearses holds.
SMALL_CUTS, SMALL_RULES, SMALL_CLASSES = 32, 1000, 8
# Each row is rehearsed many times, and specific rules would learn its noise by heart.
_GENERAL_POINTS = {"mu": 0.5, "additions": 3, "max_tests": 8, "margin": 1200}
_GENERAL_SUPERVISED = {"nu": 5, "additions": 3, "max_tests": 6}


def for_a_stream(parameters: Parameters, changes: Mapping[str, object]) -> Parameters:
    """With rehearsals and a window, unless the user's `changes` say otherwise."""
    usual = {
        "rehearsals": parameters.rehearsals or REHEARSALS,
        "window": parameters.window or WINDOW,
    }
    parameters = parameters.updated({**usual, **changes})
    if not parameters.window:
        raise InputError(
            f"A stream's window must be 1 to {MAX_WINDOW} rows. To take just one step on each row, "
            "set rehearsals=0."
        )
    return parameters


def stream_parameters(source: TableSource, changes: Mapping[str, object]) -> Parameters:
    """Those that suit a stream that starts with this source's rows, with a user's changes."""
    usual = source.usual_settings({"learning": changes.get("learning", "points")})[0]
    rules = min(usual.population_size, _rules(source))
    if usual.points and source.actions == 1:
        usual = usual.updated({"population_size": rules, "beta": 0.8, "max_tests": 6})
    elif usual.points:
        usual = usual.updated(_GENERAL_POINTS | {"population_size": rules})
    elif usual.supervised:
        usual = usual.updated(_GENERAL_SUPERVISED)
    return for_a_stream(usual, changes)


def _rules(source: TableSource) -> int:
    """A stream that has few enough cuts and classes for the smallest preset also fits its rules."""
    if source.actions > SMALL_CLASSES:
        return POINTS_RULES
    return SMALL_RULES if source.inputs <= SMALL_CUTS else POINTS_RULES // 2
