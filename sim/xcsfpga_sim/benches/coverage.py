"""Which hard cases a step goes through, worked out on a copy of the reference."""

from collections.abc import Iterator

from xcsfpga import formats
from xcsfpga.bits import Words
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.reference import genetic, masks, matching, step, update
from xcsfpga.state import LearnerState

GOALS = {
    "covering in a full population",
    "subsumption",
    "a duplicate child",
    "twin children",
    "a mutated action",
    "saturated experience",
    "saturated fitness",
    "a tie in a tournament",
    "a match set as large as the population",
    "reuse of a free slot",
}


def cases_of_step(state: LearnerState, situation: Words, label: int) -> Iterator[str]:
    reference = CpuLearner(state).memory
    action = step.select_action(reference)
    matching.generate_match_set(reference, situation)
    count = matching.generate_action_set(reference, action)
    full = len(state.micro_slots) == state.parameters.population_size
    members = reference.action_set[:count]
    if count == 0:
        yield from ["covering in a full population"] * full + ["reuse of a free slot"] * bool(
            state.free
        )
        return
    if count == state.parameters.population_size:
        yield "a match set as large as the population"
    if formats.EXPERIENCE_MAX in reference.rules["experience"][members]:
        yield "saturated experience"
    set_size = update.update_set(reference, count, formats.PAYOFF_MAX * (action == label))
    update.update_fitness(reference, count, set_size, update.sum_accuracy(reference, count))
    fitness = reference.rules["fitness"][members].tolist()
    if formats.FITNESS_MAX in fitness:
        yield "saturated fitness"
    if not genetic.ga_is_due(reference, count):
        return
    if state.parameters.tau == 1 and fitness.count(max(fitness)) > 1:
        yield "a tie in a tournament"
    parents = genetic.select_offspring(reference, count)
    if (offspring_action := masks.draw_variation(reference, action)) != action:
        yield "a mutated action"
    genetic.apply_crossover_and_mutation(reference, *parents)
    count = matching.generate_action_set(reference, offspring_action)
    for child in reference.masks[:2]:
        if (
            slot := genetic.find_subsumer_or_duplicate(reference, count, child, parents)
        ) != genetic.NO_SLOT:
            yield "a duplicate child" if (reference.care[slot] == child).all() else "subsumption"
        elif (reference.masks[0] == reference.masks[1]).all():
            yield "twin children"
