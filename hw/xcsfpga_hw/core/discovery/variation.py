"""The conditions of supervised learning's new rules, made a test at a time."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal

from xcsfpga.formats import (
    ADDITION_TRIALS,
    CHANCE_BITS,
    INPUT_DRAW_BITS,
    LOT_BITS,
    MAX_TESTS,
    POINTS_ADDITION_TRIALS,
)
from xcsfpga_hw.core.records import GuideCount, Mating
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import FlagOut, FlowIn, Input, Output, Setting, Sink, Unit, wire
from xcsfpga_hw.lib.ram import Ram

# The parents' tests are looked for among this many inputs at a time.
GROUP = 16
# The cycles to wait until the last item in a pipeline has had all its effects.
COUNT_SETTLES, PROBE_SETTLES, LIST_SETTLES = 5, 8, 1


class Variation(Unit):
    """Makes two children's conditions, one after the other, or one for `covering`.

    A child is offered its parents' tests that survive crossover and mutation, and then some random
    ones, which the guide helps to choose. It keeps a random `last_test` + 1 of them.

    In: `parents`, taken once `care_0` and `care_1` are ready. Those hold until the next.
    Out: `drawing`, which must advance `mask_rng`.
    While it is idle, `guide` shows the count at `host_row`, and `write_guide` replaces one.
    Latency: for each child about 25 cycles, 1 for each GROUP of inputs, 1 for each test that it
    inherits or keeps, and 1 for each input that it draws.
    """

    inputs: Setting
    chi: Setting
    mu: Setting
    p_add: Setting
    points: Setting
    last_test: Setting
    last_candidate: Setting
    mask_rng: Setting
    parents: Sink[Mating]
    drawing: FlagOut
    care_0: Output
    care_1: Output
    host_row: Input
    guide: Output
    write_guide: FlowIn[GuideCount]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        parents, bits, inputs = self.parents.payload, self.mask_rng, self.build.capacity.inputs
        chance, lot = bits[:CHANCE_BITS], bits[CHANCE_BITS:][:LOT_BITS]
        side, crossing, starting = Signal(), Signal(), Signal()
        own, other, group = Signal(GROUP), Signal(GROUP), Signal(range(-(-inputs // GROUP)))
        next_group, last_group = Signal.like(group), Signal()
        trials, candidates = Signal(range(MAX_TESTS + 1)), Signal.like(self.last_candidate)
        held_lot, first, place = Signal(LOT_BITS), Signal(), Signal(range(max(inputs, MAX_TESTS)))
        scanning, halving, probing, listing, full = (Signal() for _ in range(5))
        last_input, last_place = Signal.like(place), Signal.like(self.last_test)
        m.d.sync += last_input.eq(self.inputs - 1)
        settling = Signal(range(PROBE_SETTLES + 1))
        with m.If(scanning | halving):
            m.d.sync += settling.eq(COUNT_SETTLES)
        with m.Elif(probing | listing):
            m.d.sync += settling.eq(Mux(probing, PROBE_SETTLES, LIST_SETTLES))
        with m.Else():
            m.d.sync += settling.eq(settling - settling.any())

        either = wire(m, own | other, "either")
        lowest = wire(m, (either & ~(either - 1))[:GROUP], "lowest")
        position = Cat(
            Cat(lowest[bit] for bit in range(GROUP) if bit >> digit & 1).any()
            for digit in range((GROUP - 1).bit_length())
        )
        found = Stage(m, {}).then(
            valid=scanning,
            tested=Cat(position, group),
            own=(own & lowest).any(),
            other=(other & lowest).any(),
            swapped=crossing & bits[-1],
            survives=chance >= self.mu,
            lot=lot,
        )
        probe = Stage(m, {}).then(
            valid=probing,
            draw=bits[:INPUT_DRAW_BITS],
            first=first,
            last=candidates == 0,
            lot=held_lot,
        )
        probe = probe.then(tested=(probe.draw * self.inputs)[INPUT_DRAW_BITS:])
        counting = found.valid & found.own & Mux(side, parents.experienced_1, parents.experienced_0)
        added = self._guide(
            m,
            Stage(m, {}).then(
                valid=counting | halving, halving=halving, tested=Mux(halving, place, found.tested)
            ),
            probe,
            full,
        )
        inherited = found.valid & found.survives & Mux(found.swapped, found.other, found.own)
        offer = Stage(m, {}).then(
            valid=inherited | added.valid,
            tested=Mux(added.valid, added.tested, found.tested)[: len(place)],
            lot=Mux(added.valid, added.lot, found.lot),
        )
        offered = self._keep(m, offer, starting, Stage(m, {"valid": listing, "place": place}), side)
        m.d.sync += last_place.eq(Mux(offered > self.last_test, self.last_test, offered - 1))

        additions = Mux(self.points, POINTS_ADDITION_TRIALS, ADDITION_TRIALS)
        with m.FSM():
            with m.State("WAIT"), m.If(self.parents.valid):
                m.d.sync += side.eq(0)
                m.next = "START"
            with m.State("START"):
                m.d.comb += [starting.eq(1), self.drawing.eq(~parents.covering)]
                m.d.sync += [crossing.eq(chance < self.chi), place.eq(0)]
                m.d.sync += [next_group.eq(0), last_group.eq(0)]
                m.d.sync += trials.eq(Mux(parents.covering, self.last_test + 1, additions))
                m.next = "SCAN"
                with m.If(parents.covering):
                    m.next = "TRY"
            with m.State("SCAN"):
                m.d.comb += [scanning.eq(either.any()), self.drawing.eq(either.any())]
                words = [
                    Cat(care, Const(0, GROUP)).word_select(next_group, GROUP)
                    for care in (parents.care_0, parents.care_1)
                ]
                with m.If(either.any()):
                    m.d.sync += [own.eq(own & ~lowest), other.eq(other & ~lowest)]
                with m.Elif(last_group):
                    m.next = "COUNTED"
                with m.Else():
                    m.d.sync += [
                        own.eq(Mux(side, words[1], words[0])),
                        other.eq(Mux(side, *words)),
                        group.eq(next_group),
                        next_group.eq(next_group + 1),
                        last_group.eq(next_group == last_input // GROUP),
                    ]
            with m.State("COUNTED"), m.If(settling == 0):
                m.next = "TRY"
                with m.If(full):
                    m.next = "HALVE"
            with m.State("HALVE"):
                m.d.comb += halving.eq(1)
                m.d.sync += place.eq(place + 1)
                with m.If(place == last_input):
                    m.next = "COUNTED"
            with m.State("TRY"):
                m.d.sync += [held_lot.eq(lot), first.eq(1), trials.eq(trials - 1), place.eq(0)]
                m.d.sync += candidates.eq(Mux(bits[-1], self.last_candidate, 0))
                m.d.comb += self.drawing.eq(trials.any())
                with m.If(~trials.any()):
                    m.next = "OFFERED"
                with m.Elif(parents.covering | (chance < self.p_add)):
                    m.next = "PROBE"
            with m.State("PROBE"):
                m.d.comb += [probing.eq(1), self.drawing.eq(1)]
                m.d.sync += [candidates.eq(candidates - 1), first.eq(0)]
                with m.If(candidates == 0):
                    m.next = "TRY"
            with m.State("OFFERED"), m.If(settling == 0):
                m.next = "LIST"
                with m.If(offered == 0):
                    m.next = "LISTED"
            with m.State("LIST"):
                m.d.comb += listing.eq(1)
                m.d.sync += place.eq(place + 1)
                with m.If(place == last_place):
                    m.next = "LISTED"
            with m.State("LISTED"), m.If(settling == 0):
                m.d.sync += side.eq(1)
                m.next = "START"
                with m.If(side | parents.covering):
                    m.d.comb += self.parents.ready.eq(1)
                    m.next = "WAIT"
        return m

    def _guide(self, m: Module, change: Stage, probe: Stage, full: Signal) -> Stage:
        """Count or halve each `change`, and note a count that is `full`. Give the best probes."""
        inputs, bits, write = self.build.capacity.inputs, len(self.guide), self.write_guide
        m.submodules.counts = counts = Ram(self.build, bits, inputs, lut_bits=bits)
        m.d.comb += [
            counts.address.eq(
                Mux(change.valid, change.tested, Mux(probe.valid, probe.tested, self.host_row))
            ),
            self.guide.eq(counts.data),
        ]
        change = change.after(counts.latency)
        raised = (counts.data + ~counts.data.all())[: len(self.guide)]
        change = change.then(count=Mux(change.halving, counts.data >> 1, raised))
        m.d.comb += [
            counts.write.eq(change.valid | write.valid & (write.payload.slot < inputs)),
            counts.write_address.eq(Mux(change.valid, change.tested, write.payload.slot)),
            counts.write_data.eq(Mux(change.valid, change.count, write.payload.guide)),
        ]
        with m.If(change.valid):
            m.d.sync += full.eq(~change.halving & (full | change.count.all()))

        probe = probe.after(counts.latency)
        highest, chosen = Signal.like(self.guide), Signal.like(probe.tested)
        with m.If(probe.valid & (probe.first | (counts.data > highest))):
            m.d.sync += [highest.eq(counts.data), chosen.eq(probe.tested)]
        return probe.then(valid=probe.valid & probe.last).then(False, tested=chosen)

    def _keep(self, m: Module, offer: Stage, starting: Signal, listing: Stage, side: Signal) -> Any:
        """Keep a random sample of the offers, and list it into a child. Give the offers' number."""
        offered = Signal(range(self.build.capacity.inputs + MAX_TESTS + 1))
        m.d.sync += offered.eq(Mux(starting, 0, offered + offer.valid))
        offer = offer.then(earlier=offered, so_far=offered + 1)
        offer = offer.then(drawn=(offer.lot * offer.so_far)[LOT_BITS:])
        offer = offer.then(place=Mux(offer.earlier > self.last_test, offer.drawn, offer.earlier))
        m.submodules.tests = tests = Ram(self.build, len(offer.tested), MAX_TESTS)
        m.d.comb += [
            tests.write.eq(offer.valid & (offer.place <= self.last_test)),
            tests.write_address.eq(offer.place),
            tests.write_data.eq(offer.tested),
            tests.address.eq(listing.place),
        ]
        listed = listing.after(tests.latency).valid
        test = wire(m, (listed << tests.data)[: len(self.care_0)], "test")
        for number, care in enumerate((self.care_0, self.care_1)):
            with m.If(side == number):
                m.d.sync += care.eq(Mux(starting, 0, care | test))
        return offered
