from dataclasses import replace

from xcsfpga.encoding.encoder import Encoder
from xcsfpga.parameters import Parameters
from xcsfpga.rules.payoff_scale import PayoffScale
from xcsfpga.rules.population import population_rules
from xcsfpga.rules.population_frame import population_frame
from xcsfpga.rules.schema import Schema
from xcsfpga.state import LearnerState, Rule

EMPTY = LearnerState.empty(70, 3, Parameters(), 0)


def test_every_field_is_in_the_textbooks_units():
    rule = Rule(1 << 69 | 0b011, 0b010, 2, 32767, 0, 8192, 7, 40, 99, 2)
    frame = population_frame(replace(EMPTY, rules={1: rule}, micro_slots=(1, 1), free=(0,)))
    assert frame.to_dict("index") == {
        1: {
            "condition": "01" + "#" * 67 + "0",
            "action": 2,
            "prediction": 1.0,
            "error": 0.0,
            "fitness": 0.25,
            "experience": 7,
            "set_size": 2.5,
            "time_stamp": 99,
            "numerosity": 2,
        }
    }


def test_an_empty_population_has_the_columns():
    assert population_frame(EMPTY).shape == (0, 9)


def test_rules_that_add_up_show_their_points_and_twins_print_as_one():
    rules = dict(enumerate(Rule.with_points(1, 1, 0, points) for points in (-7, 3, 0)))
    empty = LearnerState.empty(2, 1, Parameters(learning="points"), 0)
    state = replace(empty, rules=rules, micro_slots=(0, 1, 2))
    assert population_frame(state).to_dict("list") == {
        "condition": ["1#"] * 3,
        "action": [0] * 3,
        "points": [-7, 3, 0],
    }
    schema = Schema(Encoder.of_bits(2), "y", scale=PayoffScale(0, 32767))
    assert [line.conclusion for line in population_rules(schema, state)] == ["-4 for y"]
