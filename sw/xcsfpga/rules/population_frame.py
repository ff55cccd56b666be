"""A population as a data frame, for those who study XCS itself."""

from operator import attrgetter

import pandas as pd

from xcsfpga.formats import FITNESS_BITS, PAYOFF_MAX, SET_SIZE_FRACTION
from xcsfpga.state import LearnerState, Rule

# What stands for 1 in each fixed-point field.
UNITS = {
    "prediction": PAYOFF_MAX,
    "error": PAYOFF_MAX,
    "fitness": 1 << FITNESS_BITS,
    "set_size": 1 << SET_SIZE_FRACTION,
}


def population_frame(state: LearnerState) -> pd.DataFrame:
    """A row for each rule that is not pending, indexed by slot.

    `condition` stands for `care` and `value`. Payoffs run from 0 to 1, and `fitness` is that of
    each micro-classifier. A rule that was learned by points has only `action` and `points`.
    """
    slots = sorted(state.rules)
    rules = [state.rules[slot] for slot in slots]
    index = pd.Index(slots, dtype="int64", name="slot")
    names = ["action", "points"] if state.parameters.points else list(Rule._fields[2:])
    frame = pd.DataFrame(list(map(attrgetter(*names), rules)), index, names, "int64")
    conditions = [rule.condition(state.inputs) for rule in rules]
    frame.insert(0, "condition", pd.Series(conditions, index, dtype=str))
    return frame.assign(
        **{name: frame[name] / unit for name, unit in UNITS.items() if name in names}
    )
