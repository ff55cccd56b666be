"""The bare core inside another design, with no host: python sw/examples/embedded_core.py

The design's own logic makes 4-bit readings, and teaches the core to say which are 12 or more.
"""

from typing import Any

from amaranth import Cat, Elaboratable, Module, Signal
from amaranth.sim import Simulator

from xcsfpga.parameters import Parameters
from xcsfpga.state import LearnerState
from xcsfpga_boards.custom import custom_preset
from xcsfpga_hw.core.core import Core
from xcsfpga_hw.starter import Starter

STEPS = 320
BUILD = custom_preset("icebreaker", inputs=4, rules=64).build


class Alarm(Elaboratable):
    """Learns from STEPS readings. Then bit n of `verdicts` is its answer for the reading n."""

    def __init__(self) -> None:
        self.verdicts, self.done = Signal(16), Signal()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        start = LearnerState.empty(
            4, 2, Parameters(population_size=64, p_hash=0.1, theta_ga=100), seed=0
        )
        m.submodules.core = core = Core(BUILD)
        m.submodules.starter = starter = Starter(BUILD, start)
        m.d.comb += [core.shift.eq(starter.shift), core.byte_in.eq(starter.byte)]

        sent, answered = Signal(range(STEPS + 17)), Signal(range(17))
        sample, reading = core.samples.payload, (sent - STEPS)[:4]
        m.d.comb += [
            core.samples.valid.eq(starter.done & (sent < STEPS + 16)),
            sample.situation.eq(reading),
            sample.label.eq(reading >= 12),
            sample.predict.eq(sent >= STEPS),
            core.forecasts.ready.eq(1),
            self.done.eq(answered == 16),
        ]
        with m.If(core.samples.valid & core.samples.ready):
            m.d.sync += sent.eq(sent + 1)
        with m.If(core.forecasts.valid & core.forecasts.payload.last):
            m.d.sync += self.verdicts.eq(Cat(self.verdicts[1:], core.forecasts.payload.action))
            m.d.sync += answered.eq(answered + 1)
        return m


async def watch(context: Any) -> None:
    [verdicts] = await context.tick().sample(alarm.verdicts).until(alarm.done)
    print("Alarm for", [reading for reading in range(16) if verdicts >> reading & 1])


alarm: Any = Alarm()
simulator = Simulator(alarm)
simulator.add_clock(1 / BUILD.clock_hz)
simulator.add_testbench(watch)
simulator.run()
