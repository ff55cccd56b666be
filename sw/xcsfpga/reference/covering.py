"""GENERATE COVERING CLASSIFIER."""

from xcsfpga.bits import Words
from xcsfpga.formats import INITIAL_ERROR, INITIAL_FITNESS, INITIAL_PREDICTION, SET_SIZE_FRACTION
from xcsfpga.reference.compiled import compiled
from xcsfpga.reference.learner import Learner
from xcsfpga.reference.masks import draw_masks
from xcsfpga.reference.population import insert_in_population, make_room


@compiled
def generate_covering_classifier(learner: Learner, situation: Words, action: int) -> int:
    """Add a rule for this situation and action. Give its slot."""
    draw_masks(learner, learner.registers[0].p_care, False)
    initial = INITIAL_PREDICTION, INITIAL_ERROR, INITIAL_FITNESS, 1 << SET_SIZE_FRACTION
    place = make_room(learner)
    slot = insert_in_population(learner, learner.masks[0], situation, action, initial, 1)
    learner.owners[place] = slot
    return slot
