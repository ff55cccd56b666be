"""From packed bits to samples."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal

from xcsfpga_hw.core.records import Example
from xcsfpga_hw.lib.ports import FlagIn, Setting, Sink, Source, Unit, fires
from xcsfpga_hw.link.records import Octet


class Deserialiser(Unit):
    """Reads the inputs in use and then, if `labelled`, the label, each from its highest bit.

    With one action, a payoff takes the label's place.

    In: `octets`. Out: `samples`; the inputs that are not in use hold anything.
    While not `enabled` it drops any part of a sample.
    Throughput: a bit a cycle, and 4 cycles a sample.
    """

    inputs: Setting
    last_action: Setting
    enabled: FlagIn
    labelled: FlagIn
    octets: Sink[Octet]
    samples: Source[Example]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sample = self.samples.payload
        byte, bits_held, wanted = Signal(8), Signal(range(9)), Signal()
        label = Signal(max(len(sample.label), len(sample.reward)))
        inputs_left, label_left = Signal.like(self.inputs), Signal.like(label)
        regressing = ~self.last_action.any() & self.build.multi_step
        m.d.comb += [sample.label.eq(label), sample.reward.eq(label)]
        m.d.comb += self.octets.ready.eq(wanted & (bits_held == 0))
        taking = wanted & (bits_held != 0)
        with m.If(fires(self.octets)):
            m.d.sync += [byte.eq(self.octets.payload.byte), bits_held.eq(8)]
        with m.Elif(taking):
            m.d.sync += [byte.eq(byte << 1), bits_held.eq(bits_held - 1)]

        started = Signal()
        with m.If(self.samples.valid):
            m.d.sync += [self.samples.valid.eq(~self.samples.ready), started.eq(0)]
        with m.Elif(~self.enabled):
            m.d.sync += [started.eq(0), bits_held.eq(0), wanted.eq(0)]
        with m.Elif(~started):
            m.d.sync += [
                Cat(started, wanted).eq(-1),
                inputs_left.eq(self.inputs),
                label_left.eq(
                    Mux(self.labelled, self.last_action | regressing.replicate(len(label)), 0)
                ),
                label.eq(0),
            ]
        with m.Elif(~wanted):
            m.d.sync += self.samples.valid.eq(1)
        with m.Elif(taking & (inputs_left != 0)):
            m.d.sync += [
                sample.situation.eq(Cat(byte[-1], sample.situation)),
                inputs_left.eq(inputs_left - 1),
                wanted.eq(Cat(inputs_left[1:], label_left).any()),
            ]
        with m.Elif(taking):
            m.d.sync += [
                label.eq(Cat(byte[-1], label)),
                label_left.eq(label_left >> 1),
                wanted.eq(label_left[1:].any()),
            ]
        return m
