"""An XCS population that starts from another learner's rules."""

from dataclasses import replace

from xcsfpga.errors import InputError
from xcsfpga.formats import FITNESS_MAX, PAYOFF_MAX, Voting
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.sources import Samples
from xcsfpga.state import LearnerState

# Enough that XCS neither averages a rule's record away nor takes it for proven.
EXPERIENCE = 10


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
