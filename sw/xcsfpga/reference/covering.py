"""GENERATE COVERING CLASSIFIER."""

from xcsfpga.bits import Words
from xcsfpga.formats import INITIAL_ERROR, INITIAL_FITNESS, INITIAL_PREDICTION, SET_SIZE_FRACTION
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.masks import draw_masks
from xcsfpga.reference.memory import Memory
from xcsfpga.reference.population import insert_in_population, make_room


@compiled
def generate_covering_classifier(memory: Memory, situation: Words, action: int) -> int:
    """Add a rule for this situation and action. Give its slot."""
    draw_masks(memory, memory.registers[0].p_care, False)
    initial = INITIAL_PREDICTION, INITIAL_ERROR, INITIAL_FITNESS, 1 << SET_SIZE_FRACTION
    index = make_room(memory)
    slot = insert_in_population(memory, memory.masks[0], situation, action, initial, 1)
    memory.micro_slots[index] = slot
    return slot
