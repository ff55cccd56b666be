"""GENERATE COVERING CLASSIFIER."""

from xcsfpga.bits import Words
from xcsfpga.formats import INITIAL_ERROR, INITIAL_FITNESS, SET_SIZE_FRACTION
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.masks import draw_masks
from xcsfpga.reference.memory import Memory
from xcsfpga.reference.population import queue_child, store_rule


@compiled
def generate_covering_classifier(
    memory: Memory, situation: Words, action: int, payoff: int
) -> None:
    """Make a rule for this situation and action."""
    draw_masks(memory, memory.registers[0].p_care, False)
    initial = payoff, INITIAL_ERROR, INITIAL_FITNESS, 1 << SET_SIZE_FRACTION
    queue_child(memory, store_rule(memory, memory.masks[0], situation, action, initial), True)
