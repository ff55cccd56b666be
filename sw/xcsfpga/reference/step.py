"""RUN EXPERIMENT: the learning step."""

from xcsfpga.bits import Integers, Words
from xcsfpga.formats import CHANCE_BITS, CHANCE_MASK, PAYOFF_MAX
from xcsfpga.reference.arithmetic import advance, mask_up_to
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.covering import generate_covering_classifier
from xcsfpga.reference.genetic import ga_is_due, run_ga, take_selection_draw
from xcsfpga.reference.matching import generate_action_set, generate_match_set
from xcsfpga.reference.memory import Memory
from xcsfpga.reference.population import join_children
from xcsfpga.reference.update import sum_accuracy, update_fitness, update_set


@compiled
def select_action(memory: Memory) -> int:
    """Explore: draw until the low bits name an action."""
    registers = memory.registers[0]
    while True:
        action: int = registers.action_rng & mask_up_to(registers.last_action)
        registers.action_rng = advance(registers.action_rng)
        if action <= registers.last_action:
            return action


@compiled
def mutate_action(memory: Memory, action: int) -> int:
    """The action that this step's children will have, if the GA runs."""
    registers = memory.registers[0]
    mutating = registers.action_rng >> CHANCE_BITS & CHANCE_MASK < registers.mu
    registers.action_rng = advance(registers.action_rng)
    other = action
    while mutating and registers.last_action and other == action:
        other = select_action(memory)
    return other


@compiled
def reinforce(memory: Memory, situation: Words, action: int, payoff: int, directed: bool) -> None:
    """One step, once its action and payoff are known. An agent gives `directed`."""
    child_action, draw = mutate_action(memory, action), take_selection_draw(memory)
    join_children(memory, directed)
    generate_match_set(memory, situation)
    count = generate_action_set(memory, action)
    if count == 0:
        generate_covering_classifier(memory, situation, action, payoff)
    else:
        set_size = update_set(memory, count, payoff)
        update_fitness(memory, count, set_size, sum_accuracy(memory, count))
        if ga_is_due(memory, count):
            run_ga(memory, count, situation, (action, child_action), payoff, set_size, draw)
    memory.registers[0].time += 1


@compiled
def learn(memory: Memory, situations: Words, labels: Integers) -> None:
    regressing = memory.registers[0].last_action == 0
    for row in range(len(labels)):
        action = select_action(memory)
        payoff = labels[row] if regressing else PAYOFF_MAX * (action == labels[row])
        reinforce(memory, situations[row], action, payoff, False)
