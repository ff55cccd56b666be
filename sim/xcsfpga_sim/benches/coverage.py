"""Which hard cases a step goes through, worked out on a copy of the reference."""

from collections.abc import Iterator

from xcsfpga import formats
from xcsfpga.bits import Words, from_words
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.reference import genetic, masks, matching, points, population, step, update
from xcsfpga.reference.memory import rule_at
from xcsfpga.state import LearnerState

GOALS = {
    "covering in a full population",
    "subsumption",
    "a duplicate child",
    "twin children",
    "twins both pending",
    "a mutated action",
    "saturated experience",
    "saturated fitness",
    "a tie in a tournament",
    "a match set as large as the population",
    "a child whose rule was deleted in flight",
    "a child whose rule was replaced in flight",
    "a child that takes the place of its own kind",
    "a child that finds the population newly full",
    "two slots freed in a step",
    "a slot freed and used again in a step",
    "a slot taken from the free stack",
    "more slots than the population's size",
    "the same rule in consecutive steps",
    "a pause with rules pending",
    "a prediction with rules pending",
}
SUPERVISED_GOALS = {
    "covering beside wrong rules",
    "a new rule with a wrong rule's condition",
    "a child that merges",
    "a child with no test",
    "a child with the most tests",
    "the guide halved",
    "the same rule right and then wrong",
    "a pause with rules pending",
    "a prediction with rules pending",
}
POINTS_GOALS = {
    "a safe step after a weak one",
    "a weak step after a safe one",
    "a weak step with no children",
    "a lead of exactly the margin",
    "a lead just under the margin",
    "a tie between rivals",
    "covering beside a rival",
    "twin children",
    "a class's points stopped at 0",
    "a class's points stopped at the top",
    "a regressor's points stopped at the bottom",
    "a regressor's points stopped at the top",
    "a sum below the payoffs",
    "a sum above the payoffs",
    "parents of a falling sum",
    "a rule with points deleted",
    "a pause with rules pending",
    "a prediction with rules pending",
}


class Coverage:
    """Follows the reference through a run."""

    def __init__(self) -> None:
        self.reached = set[str]()
        self._last_set = set[int]()

    def pause(self, state: LearnerState) -> None:
        self._last_set = set()
        self.reached.update(["a pause with rules pending"] * bool(state.pending_rules))

    def prediction(self, state: LearnerState) -> None:
        self._last_set = set()
        self.reached.update(["a prediction with rules pending"] * bool(state.pending_rules))

    def step(self, before: LearnerState, after: LearnerState, situation: Words, label: int) -> None:
        self.reached.update(self._updates_and_ga(before, situation, label))
        self.reached.update(case for case, met in _slots(before, after).items() if met)

    def _updates_and_ga(self, state: LearnerState, situation: Words, label: int) -> Iterator[str]:
        memory, limit = CpuLearner(state).memory, state.parameters.population_size
        action = step.select_action(memory)
        child_action = step.mutate_action(memory, action)
        population.join_children(memory, False)
        matching.generate_match_set(memory, situation)
        count = matching.generate_action_set(memory, action)
        members = memory.action_set[:count].tolist()
        if self._last_set.intersection(members):
            yield "the same rule in consecutive steps"
        self._last_set = set(members)
        if count == 0:
            yield from ["covering in a full population"] * (len(state.micro_slots) == limit)
            return
        if count == limit:
            yield "a match set as large as the population"
        if formats.EXPERIENCE_MAX in memory.rules["experience"][members]:
            yield "saturated experience"
        set_size = update.update_set(memory, count, formats.PAYOFF_MAX * (action == label))
        update.update_fitness(memory, count, set_size, update.sum_accuracy(memory, count))
        fitness = memory.rules["fitness"][members].tolist()
        if formats.FITNESS_MAX in fitness:
            yield "saturated fitness"
        if not genetic.ga_is_due(memory, count):
            return
        if state.parameters.tau == 1 and fitness.count(max(fitness)) > 1:
            yield "a tie in a tournament"
        if child_action != action:
            yield "a mutated action"
            return
        parents = genetic.select_offspring(memory, count, genetic.take_selection_draw(memory))
        masks.draw_variation(memory)
        genetic.apply_crossover_and_mutation(memory, *parents)
        for child in memory.masks[:2]:
            bred = child.copy()
            genetic.apply_subsumption(memory, child, parents)
            if (child != bred).any():
                yield "subsumption"
            elif genetic.find_duplicate(memory, count, child) != genetic.NO_SLOT:
                yield "a duplicate child"
            elif (memory.masks[0] == memory.masks[1]).all():
                yield "twin children"


class SupervisedCoverage(Coverage):
    def step(self, before: LearnerState, after: LearnerState, situation: Words, label: int) -> None:
        bits, limit = from_words(situation), before.parameters.max_tests
        matching = {s: r for s, r in after.rules.items() if bits & r.care == r.value}
        wrong = {slot for slot, rule in matching.items() if rule.action != label}
        born = [child for child in after.pending if child.wait == formats.LAG - 1]
        new = [child.rule.care for child in born if child.rule]
        cases = {
            "covering beside wrong rules": len(born) == 1 and wrong,
            "a new rule with a wrong rule's condition": any(matching[s].care in new for s in wrong),
            "a child that merges": len(new) < len(born),
            "a child with no test": 0 in new,
            "a child with the most tests": limit > 1 and limit in map(int.bit_count, new),
            "the guide halved": sum(after.guide) < sum(before.guide),
            "the same rule right and then wrong": wrong & self._last_set,
        }
        self._last_set = matching.keys() - wrong
        self.reached.update(case for case, met in cases.items() if met)


class PointsCoverage(Coverage):
    _was_weak = True

    def step(self, before: LearnerState, after: LearnerState, situation: Words, label: int) -> None:
        memory, margin = CpuLearner(before).memory, before.parameters.margin
        population.join_children(memory, False)
        slots = memory.action_set[: points.add_up(memory, situation)].tolist()
        moves = [(rule_at(memory, slot).points, after.rules[slot].points) for slot in slots]
        ends = {new for old, new in moves if new != old}
        born = [child.rule for child in after.pending if child.wait == formats.LAG - 1]
        scores = memory.scores.tolist()
        if before.actions == 1:
            payoff = formats.MIDDLE_PAYOFF + scores[0]
            cases = {
                "a regressor's points stopped at the bottom": ~formats.POINTS_MAX in ends,
                "a regressor's points stopped at the top": formats.POINTS_MAX in ends,
                "a sum below the payoffs": payoff < 0,
                "a sum above the payoffs": payoff > formats.PAYOFF_MAX,
                "parents of a falling sum": len(born) == 2 and label < payoff,
            }
        else:
            lead = scores.pop(label) - max(scores)
            weak, was_weak, self._was_weak = lead < margin, self._was_weak, lead < margin
            cases = {
                "a safe step after a weak one": was_weak and not weak,
                "a weak step after a safe one": weak and not was_weak,
                "a weak step with no children": weak and not born,
                "a lead of exactly the margin": lead == margin,
                "a lead just under the margin": lead == margin - 1,
                "a tie between rivals": weak and max(scores) and scores.count(max(scores)) > 1,
                "covering beside a rival": len(born) == 1 and max(scores),
                "a class's points stopped at 0": (1, 0) in moves or (2, 0) in moves,
                "a class's points stopped at the top": formats.POINTS_MAX in ends,
            }
        gone = before.rules.keys() - after.rules.keys()
        cases["a rule with points deleted"] = any(before.rules[slot].points for slot in gone)
        cases["twin children"] = len(born) == 2 and born[0] == born[1]
        self.reached.update(case for case, met in cases.items() if met)


def _slots(before: LearnerState, after: LearnerState) -> dict[str, bool]:
    memory, limit = CpuLearner(before).memory, before.parameters.population_size
    population.join_children(memory, False)
    freed = set(memory.free[len(before.free) : memory.registers["free_count"][0]].tolist())
    born = {c.slot for c in after.pending if c.rule and c.wait == formats.LAG - 1}
    ring = zip(before.pending, before.pending_ring(), strict=True)
    joining = [(child, entry["replaces"]) for child, entry in ring if child.wait == 0]
    merging = {child.slot for child, _ in joining if not child.rule} - before.rules.keys()
    merging -= {child.slot for child, _ in joining if child.rule}
    full, waiting = len(before.micro_slots) == limit, after.pending_rules.values()
    return {
        "twins both pending": len({rule[:3] for rule in waiting}) < len(waiting),
        "a child whose rule was deleted in flight": bool(merging & set(before.free)),
        "a child whose rule was replaced in flight": bool(merging & before.pending_rules.keys()),
        "a child that takes the place of its own kind": full
        and any(before.micro_slots[index] == child.slot for child, index in joining[:1]),
        "a child that finds the population newly full": len(joining) == 2
        and len(before.micro_slots) == limit - 1,
        "two slots freed in a step": len(freed) == 2,
        "a slot freed and used again in a step": bool(freed & born),
        "a slot taken from the free stack": bool(born & set(before.free)),
        "more slots than the population's size": after.slots_used > limit,
    }
