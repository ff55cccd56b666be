"""RUN EXPERIMENT: the learning step."""

from xcsfpga.bits import Integers, Words
from xcsfpga.formats import PAYOFF_MAX
from xcsfpga.reference.arithmetic import advance, mask_up_to
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.covering import generate_covering_classifier
from xcsfpga.reference.genetic import ga_is_due, run_ga
from xcsfpga.reference.learner import Learner
from xcsfpga.reference.matching import generate_action_set, generate_match_set
from xcsfpga.reference.update import sum_accuracy, update_fitness, update_set


@compiled
def select_action(learner: Learner) -> int:
    """Explore: draw until the low bits name an action."""
    registers = learner.registers[0]
    while True:
        action: int = registers.action_stream & mask_up_to(registers.last_action)
        registers.action_stream = advance(registers.action_stream)
        if action <= registers.last_action:
            return action


@compiled
def reinforce(learner: Learner, situation: Words, action: int, payoff: int) -> None:
    """One step, once its action and that action's payoff are known."""
    generate_match_set(learner, situation)
    count = generate_action_set(learner, action)
    if count == 0:
        learner.action_set[0] = generate_covering_classifier(learner, situation, action)
        count = 1
    set_size = update_set(learner, count, payoff)
    update_fitness(learner, count, set_size, sum_accuracy(learner, count))
    if ga_is_due(learner, count):
        run_ga(learner, count, situation, action, set_size)
    learner.registers[0].time += 1


@compiled
def learn(learner: Learner, situations: Words, labels: Integers) -> None:
    for row in range(len(labels)):
        action = select_action(learner)
        reinforce(learner, situations[row], action, PAYOFF_MAX * (action == labels[row]))
