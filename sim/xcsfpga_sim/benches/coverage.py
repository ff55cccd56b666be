"""Which hard cases a step goes through, worked out on a copy of the model."""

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
    model = CpuLearner(state).memory
    action = step.select_action(model)
    matching.generate_match_set(model, situation)
    count = matching.generate_action_set(model, action)
    full = len(state.owners) == state.parameters.population_size
    members = model.action_set[:count]
    if count == 0:
        yield from ["covering in a full population"] * full + ["reuse of a free slot"] * bool(
            state.free
        )
        return
    if count == state.parameters.population_size:
        yield "a match set as large as the population"
    if formats.EXPERIENCE_MAX in model.rules["experience"][members]:
        yield "saturated experience"
    set_size = update.update_set(model, count, formats.PAYOFF_MAX * (action == label))
    update.update_fitness(model, count, set_size, update.sum_accuracy(model, count))
    fitness = model.rules["fitness"][members].tolist()
    if formats.FITNESS_MAX in fitness:
        yield "saturated fitness"
    if not genetic.ga_is_due(model, count):
        return
    if state.parameters.tau == 1 and fitness.count(max(fitness)) > 1:
        yield "a tie in a tournament"
    parents = genetic.select_offspring(model, count)
    if (brood_action := masks.draw_variation(model, action)) != action:
        yield "a mutated action"
    genetic.apply_crossover_and_mutation(model, *parents)
    count = matching.generate_action_set(model, brood_action)
    for child in model.masks[:2]:
        if (slot := genetic.find_absorber(model, count, child, parents)) != genetic.NOBODY:
            yield "a duplicate child" if (model.care[slot] == child).all() else "subsumption"
        elif (model.masks[0] == model.masks[1]).all():
            yield "twin children"
