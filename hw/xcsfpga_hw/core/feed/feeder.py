"""The chip's own sources of samples."""

from typing import Annotated, Any

from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import Out

from xcsfpga.formats import PAYOFF_BITS
from xcsfpga.protocol import MULTIPLEXERS, SourceKind
from xcsfpga_hw.core.feed.scrambler import WORD_BITS, scramble
from xcsfpga_hw.core.records import Count, Example, Labelled, Recall, Sample, TableRow
from xcsfpga_hw.lib.arithmetic import draw, mask_below, mask_up_to
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import (
    Csr,
    FlagIn,
    FlagOut,
    FlowIn,
    Setting,
    Sink,
    Source,
    Unit,
    bits_of,
    fires,
    layout,
    wire,
)
from xcsfpga_hw.lib.ram import Ram


class Feeder(Unit):
    """Draws samples from a table, a multiplexer or parity, as `xcsfpga.sources` does.

    In: `run`, a number of samples, taken once no more than that many are still to be drawn;
    `table`, a row to store at `count`. Out: `samples`. Throughput: a sample every 6 cycles,
    and past 64 inputs 12 more for each further word of the build.

    Between runs it serves rehearsal. `stored` shows the row at the table's `count` 3 cycles later,
    `recall` offers that row as a sample, and `drawn_elsewhere` advances the RNG.
    """

    inputs: Setting
    last_action: Setting
    source_kind: Setting
    source_size: Setting
    sample_rng: Csr
    run: Sink[Count]
    table: FlowIn[TableRow]
    stored: Annotated[Example, Out, None]
    recall: Sink[Recall]
    drawn_elsewhere: FlagIn
    samples: Source[Sample]
    busy: FlagOut

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, sample, bits = self.build, self.samples.payload, self.sample_rng.value
        m.submodules.rows = rows = Ram(build, layout(build, Labelled), build.table_rows)
        row = Signal.like(self.source_size)
        m.d.comb += [
            rows.write.eq(self.table.valid),
            rows.write_address.eq(self.table.payload.count),
            rows.write_data.situation.eq(self.table.payload.situation),
            rows.write_data.label.eq(self.table.payload.label),
            rows.address.eq(row),
            self.stored.situation.eq(rows.data.situation),
            self.stored.label.eq(rows.data.label),
        ]
        # With one action, a row's top bits are its payoff.
        if build.multi_step and build.table_bits > PAYOFF_BITS:
            with m.If(Stage(m, {}).then(regressing=self.last_action == 0).regressing):
                m.d.comb += bits_of(rows.write_data)[-PAYOFF_BITS:].eq(self.table.payload.reward)
            for each in sample, self.stored:
                m.d.comb += each.reward.eq(Cat(each.situation, each.label)[-PAYOFF_BITS:])

        pending, drawing = Signal(len(self.run.payload.count) + 1), Signal()
        rehearses = bool(build.longest_window)
        draw(m, self.sample_rng, drawing | self.drawn_elsewhere & rehearses)
        m.d.sync += self.run.ready.eq(
            self.run.valid & ~self.run.ready & (pending <= self.run.payload.count)
        )
        delivered = Signal()
        with m.If(fires(self.run)):
            m.d.sync += pending.eq(pending + self.run.payload.count)
        with m.Elif(delivered):
            m.d.sync += [pending.eq(pending - 1), delivered.eq(0)]
        m.d.comb += self.busy.eq(pending.any())

        in_use = Signal(len(sample.situation))
        m.d.sync += in_use.eq(mask_below(self.inputs, len(in_use)))
        replaying = wire(m, self.source_kind == SourceKind.TABLE, "replaying")
        widening = wire(m, ~replaying & in_use[WORD_BITS : WORD_BITS + 1].any(), "widening")
        wide = len(in_use) > WORD_BITS
        widened = self._further_words(m, drawing & widening, in_use) if wide else 1
        if rehearses:
            m.d.comb += sample.predict.eq(self.recall.payload.predict & self.recall.valid)
        with m.FSM():
            with m.State("WAIT"):
                with m.If(self.busy & ~delivered):
                    m.next = "DRAW"
                if rehearses:
                    m.d.sync += row.eq(self.table.payload.count)
                    with m.If(self.recall.valid):
                        m.next = "LOAD"
            with m.State("DRAW"):
                m.d.comb += drawing.eq(1)
                m.d.sync += [
                    row.eq(bits & mask_up_to(self.source_size)),
                    sample.situation.eq(bits & in_use),
                ]
                m.next = "LABEL"
                with m.If(widening):
                    m.next = "WIDEN"
            with m.State("WIDEN"), m.If(widened):
                m.next = "LABEL"
            with m.State("LABEL"):
                m.d.sync += sample.label.eq(sample.situation.xor())
                with m.If(self.source_kind == SourceKind.MULTIPLEXER):
                    m.d.sync += sample.label.eq(self._multiplex(sample.situation))
                with m.If(~replaying):
                    m.next = "OFFER"
                with m.Elif(row > self.source_size):
                    m.next = "DRAW"
                with m.Else():
                    m.next = "FETCH"
            with m.State("FETCH"):
                m.next = "LOAD"
            with m.State("LOAD"):
                m.d.sync += [
                    sample.situation.eq(rows.data.situation),
                    sample.label.eq(rows.data.label),
                ]
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.samples.valid.eq(1)
                with m.If(self.samples.ready):
                    m.d.comb += self.recall.ready.eq(1)
                    m.d.sync += delivered.eq(~(self.recall.valid & rehearses))
                    m.next = "WAIT"
        return m

    def _further_words(self, m: Module, drawn: Any, in_use: Signal) -> Any:
        """Fill in the further words, each scrambled from the last. Say when all are there."""
        situation, start = self.samples.payload.situation, Signal()
        lows = range(WORD_BITS, len(situation), WORD_BITS)
        word, filled = Signal(WORD_BITS, reset_less=True), Signal(range(len(lows) + 1))
        scrambled = scramble(Stage(m, {"valid": start, "word": word}))
        last = wire(m, filled == len(lows) - 1, "last")
        m.d.sync += start.eq(drawn | scrambled.valid & ~last)
        with m.If(drawn):
            m.d.sync += [word.eq(self.sample_rng.value), filled.eq(0)]
        with m.Elif(scrambled.valid):
            m.d.sync += [word.eq(scrambled.word), filled.eq(filled + 1)]
        for number, low in enumerate(lows):
            part = slice(low, low + WORD_BITS)
            with m.If(scrambled.valid & (filled == number)):
                m.d.sync += situation[part].eq(scrambled.word & in_use[part])
        return scrambled.valid & last

    def _multiplex(self, situation: Any) -> Any:
        return Cat(
            (self.source_size[: 3 + (len(situation) > 256)] == size)
            & situation[size:inputs].bit_select(situation[:size][::-1], 1)
            for inputs, size in MULTIPLEXERS.items()
            if inputs <= len(situation)
        ).any()
