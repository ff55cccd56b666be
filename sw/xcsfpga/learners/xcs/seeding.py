"""An XCS population that starts from another learner's rules."""

from collections.abc import Sequence
from dataclasses import replace

from xcsfpga.encoding.encoder import Encoder
from xcsfpga.errors import InputError
from xcsfpga.formats import FITNESS_MAX, PAYOFF_MAX, Voting
from xcsfpga.io.column import Column
from xcsfpga.io.sheet import Sheet
from xcsfpga.rules.lines import Label
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState

# Enough that XCS neither averages a rule's record away nor takes it for proven.
EXPERIENCE = 10


def for_table(
    rules: RuleSet, sheet: Sheet, classes: Sequence[Label], actions: Sequence[int]
) -> RuleSet:
    """The same rules over this table's columns, in its order, and with each action renumbered."""
    encoder = rules.encoder
    if sheet.named:
        places = sheet.locate(encoder.columns, encoder.used_columns)
        columns = [Column(name, "number") for name in sheet.names]
        for index, place in places.items():
            columns[place] = replace(encoder.columns[index], name=sheet.names[place], named=True)
        cuts = [replace(cut, column=places[cut.column]) for cut in encoder.cuts]
        encoder = Encoder.testing(columns, cuts)
    renumbered = tuple(rule._replace(action=actions[rule.action]) for rule in rules.rules)
    return RuleSet(encoder, rules.target, tuple(classes), renumbered, rules.voting)


def seeded(empty: LearnerState, rules: RuleSet, samples: Samples) -> LearnerState:
    """Each rule starts with the prediction and error that it has on the samples."""
    if rules.voting == Voting.NEAREST:
        raise InputError("initial_rules must be ternary rules. Hamming balls are not.")
    if len(rules) > empty.parameters.population_size:
        raise InputError(
            f"initial_rules has {len(rules)} rules. Set population_size to at least that."
        )
    counted, population = replace(rules, voting=Voting.MEAN).counted_on(samples), []
    for rule, support, right in zip(
        counted.rules, counted.support, counted.of_its_class, strict=True
    ):
        share = right / support if support else 0.5
        prediction, error = round(share * PAYOFF_MAX), round(2 * share * (1 - share) * PAYOFF_MAX)
        numbers = {"prediction": prediction, "error": error, "fitness": FITNESS_MAX // 2}
        population.append(rule._replace(**numbers, experience=EXPERIENCE, numerosity=1))
    as_xcs = replace(rules, rules=tuple(population), voting=Voting.MEAN).to_state(empty.parameters)
    return replace(empty, rules=as_xcs.rules, micro_slots=as_xcs.micro_slots)
