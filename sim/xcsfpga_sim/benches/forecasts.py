"""Benches of the units that predict and act."""

from dataclasses import replace

import numpy as np

from xcsfpga.devices.base import Policy
from xcsfpga.devices.cpu import CpuLearner
from xcsfpga.formats import EARLY_EXIT_SCORE, FITNESS_MAX, PAYOFF_MAX, RATE_BITS, Phase, Voting
from xcsfpga.parameters import Parameters
from xcsfpga.reference import episode, prediction
from xcsfpga.reference.random_states import corner_value, random_state
from xcsfpga.state import LearnerState
from xcsfpga_sim.benches.cases import case_of, random_case
from xcsfpga_sim.benches.core_port import observation
from xcsfpga_sim.benches.unit_driver import BUILD, UnitDriver, as_set, bench, picked

ROOM = BUILD.capacity


@bench("prediction")
async def prediction_equals_the_reference(dut: UnitDriver) -> None:
    for number in range(40):
        cases = [
            random_case(dut.rng, ROOM, most_rules=8 if number else 400)
            for _ in range(min(3, ROOM.actions))
        ]
        if number % 4 == 1:
            cases = cases[:1] * len(cases)
        counts = [len(case.slots) * (dut.rng.random() < 0.5) for case in cases]
        forecasts, fallback = [], dut.rng.randrange(len(cases))
        await dut.configure(cases[0].state.registers() | {"fallback": fallback})
        for action, (case, count) in enumerate(zip(cases, counts, strict=True)):
            rules = as_set(case.rules()[:count], last=action == len(cases) - 1)
            forecasts += (await dut.run({"rules": rules}, ["forecasts"], quiet=24))["forecasts"]
        payoffs = [
            prediction.predict_payoff(case.reference, count)
            for case, count in zip(cases, counts, strict=True)
        ]
        assert [forecast["payoff"] for forecast in forecasts] == payoffs
        assert picked(forecasts[-1:], "action matched last") == [
            (int(np.argmax(payoffs)) if any(counts) else fallback, any(counts), 1)
        ]


@bench("scorer")
async def scorer_predicts_as_the_reference(dut: UnitDriver) -> None:
    rng, verdicts = dut.rng, set()
    for number in range(120):
        actions, slots = (
            rng.choice((1, 2, 3, ROOM.actions)),
            rng.randint(1, 12 if number % 20 else 400),
        )
        empty = LearnerState.empty(1, actions, Parameters(learning="points"), 0)
        state = random_state(rng, empty, slots, slots)
        # With few points, scores tie and are 0.
        mask = rng.choice((0, 1, 63, FITNESS_MAX, FITNESS_MAX))
        rules = {
            s: r._replace(care=0, value=0, fitness=r.fitness & mask) for s, r in state.rules.items()
        }
        case = case_of(replace(state, rules=rules, fallback=rng.randrange(actions)))
        await dut.configure(case.state.registers())
        forecasts = (await dut.run({"rules": as_set(case.rules(), predict=1)}, ["forecasts"]))[
            "forecasts"
        ]
        [action], [matched], [payoffs] = CpuLearner(case.state).predict(case.words[None], True)
        assert [forecast["payoff"] for forecast in forecasts] == payoffs.tolist()
        assert picked(forecasts[-1:], "action matched last") == [(action, matched, 1)]
        verdicts.add(bool(matched))
    assert verdicts == {True, False}


@bench("ensemble")
async def ensemble_equals_the_reference(dut: UnitDriver) -> None:
    rng, verdicts = dut.rng, set()
    for _ in range(100):
        case = random_case(rng, ROOM)
        rules = {
            slot: rule._replace(
                care=(1 << case.state.inputs) - 1,
                experience=slot // 3,
                prediction=rng.choice((rule.prediction, EARLY_EXIT_SCORE + slot % 4)),
            )
            for slot, rule in case.state.rules.items()
        }
        case = case_of(replace(case.state, rules=rules, voting=Voting.NEAREST), case.situation)
        await dut.configure(case.state.registers())
        unused = rng.getrandbits(ROOM.inputs - case.state.inputs) << case.state.inputs
        dut.set(situation=case.situation | unused)
        await dut.tick(2)
        stored = [rule | {"care": rule["value"]} for rule in case.rules()]
        forecasts = (await dut.run({"rules": as_set(stored)}, ["forecasts"]))["forecasts"]
        [action], [early_exit], [votes] = CpuLearner(case.state).predict(
            case.words[None], with_payoffs=True
        )
        assert [forecast["payoff"] for forecast in forecasts] == votes.tolist()
        assert picked(forecasts[-1:], "action matched last") == [(action, early_exit, 1)]
        verdicts.add(bool(early_exit))
    assert verdicts == {True, False}


@bench("agent")
async def agent_pays_the_previous_action(dut: UnitDriver) -> None:
    rng, previous = dut.rng, (0, 0)
    for number in range(120):
        phase = Phase(rng.randrange(4) if number else 0)
        policy = Policy(
            corner_value(rng, RATE_BITS), rng.choice((0, 2048, 4096)), rng.getrandbits(32) | 1
        )
        situation, reward, best, greedy = (
            rng.getrandbits(ROOM.inputs),
            corner_value(rng, 15) - rng.choice((0, 1 << 15)),
            corner_value(rng, 15),
            rng.randrange(5),
        )
        await dut.configure({"last_action": 4, **vars(policy)})
        forecast = {"payoff": best, "action": greedy, "last": 1}
        consult = {
            "samples": (
                "forecasts",
                lambda sample, forecast=forecast: forecast if sample["predict"] else None,
            )
        }
        seen = {"observations": [observation(situation, reward, phase)]}
        samples = (await dut.run(seen, responders=consult, quiet=2))["samples"]

        future = 0 if phase == Phase.TERMINATE else best * policy.gamma >> RATE_BITS
        payoff = min(max(reward + future, 0), PAYOFF_MAX)
        updates = [] if phase == Phase.BEGIN else [(*previous, payoff)]
        assert picked((s for s in samples if not s["predict"]), "situation label reward") == updates
        if phase <= Phase.CONTINUE:
            registers = np.array([(*vars(policy).values(), 0)], episode.AGENT)[0]
            assert dut.get("action") == episode.choose_action(registers, greedy, 4)
        previous = situation, dut.get("action")
