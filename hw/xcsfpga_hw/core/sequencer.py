"""RUN EXPERIMENT."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from xcsfpga.protocol import STAGE_COUNTERS
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.action_selector import TRIAL
from xcsfpga_hw.core.match_index import QUERY
from xcsfpga_hw.core.population import request
from xcsfpga_hw.ports import Unit, csr, fill, fires, flow, layout, load_csrs, stream, wire

EVENTS = data.StructLayout({field.name: 1 for field in STAGE_COUNTERS})


class Sequencer(Unit):
    """Decides what `Match` looks for next, and which pass its hits go to.

    The next trial's scan starts as soon as no new rule can arise, but its hits wait until the
    passes of the trial before are `finished`.

    In: `trials`; `hits`; and news of the step: `verdict`, `finished`, `fetched`, `inserted`, and
    the state of the masks. Out: `query`; the hits, as `to_update`, `to_predict` or `to_search`;
    `mask_order`; the current `trial`; `events` to count. It adds no latency to a hit.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            time=csr(build, "time"),
            trials=In(stream(build, TRIAL)),
            trial=Out(layout(build, TRIAL)),
            query=Out(stream(build, QUERY)),
            hits=In(stream(build, "slot end")),
            to_update=Out(request(build, "update")),
            to_predict=Out(request(build, "prediction")),
            to_search=Out(request(build, "search")),
            verdict=In(flow(build, "due")),
            mask_order=Out(flow(build, "varied action")),
            offspring_action=In(build.capacity.action_bits),
            action_ready=In(1),
            masks_ready=In(1),
            finished=In(1),
            fetched=In(1),
            inserted=In(1),
            events=Out(EVENTS),
            busy=Out(1),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        trial, events, time = self.trial, self.events, self.time.value
        passing, found, has_parents, stepped = Signal(), Signal(), Signal(), Signal()
        ending = wire(m, fires(self.hits) & self.hits.payload.end, "ending")
        for port in self.to_update, self.to_predict, self.to_search:
            m.d.comb += fill(port, self.hits, last=trial.last)
        m.d.comb += fill(self.query, situation=trial.situation, action=self.offspring_action)
        m.d.comb += self.mask_order.payload.action.eq(trial.action)
        with m.If(self.finished):
            m.d.sync += passing.eq(0)
        with m.If(self.fetched):
            m.d.sync += has_parents.eq(1)
        m.d.sync += [stepped.eq(0), time.eq(time + stepped)]

        with m.FSM() as fsm:
            with m.State("IDLE"):
                m.d.comb += [
                    self.query.valid.eq(self.trials.valid),
                    *fill(self.query, self.trials),
                    self.trials.ready.eq(self.query.ready),
                    events.update_cycles.eq(passing),
                ]
                m.d.sync += [trial.eq(self.trials.payload), found.eq(0), has_parents.eq(0)]
                with m.If(fires(self.query)):
                    m.next = "MATCH"
            with m.State("MATCH"):
                m.d.comb += [events.update_cycles.eq(passing), events.match_cycles.eq(~passing)]
                m.d.comb += self.hits.ready.eq(~passing)
                with m.If(fires(self.hits)):
                    m.d.sync += found.eq(~ending)
                    with m.If(trial.predict):
                        m.d.comb += self.to_predict.valid.eq(1)
                    with m.Elif(found | ~ending):
                        m.d.comb += [self.to_update.valid.eq(1), events.set_members.eq(~ending)]
                with m.If(ending):
                    m.d.sync += passing.eq(trial.predict | found)
                    with m.If(trial.predict):
                        m.next = "IDLE"
                    with m.Elif(found):
                        m.next = "UPDATE"
                    with m.Else():
                        m.next = "ORDER_COVER"
            with m.State("ORDER_COVER"):
                m.d.comb += [events.cover_cycles.eq(1), self.mask_order.valid.eq(1)]
                m.next = "COVER"
            with m.State("COVER"):
                m.d.comb += events.cover_cycles.eq(1)
                with m.If(self.inserted):
                    m.next = "MATCH_AGAIN"
            with m.State("MATCH_AGAIN"):
                m.d.comb += [events.cover_cycles.eq(1), self.query.valid.eq(1)]
                with m.If(self.query.ready):
                    m.next = "MATCH"
            with m.State("UPDATE"):
                m.d.comb += [events.update_cycles.eq(1), self.mask_order.payload.varied.eq(1)]
                with m.If(self.verdict.valid & self.verdict.payload.due):
                    m.d.comb += [events.ga_runs.eq(1), self.mask_order.valid.eq(1)]
                    m.next = "MATCH_CHILDREN"
                with m.Elif(self.verdict.valid):
                    m.d.sync += stepped.eq(1)
                    m.next = "IDLE"
            with m.State("MATCH_CHILDREN"):
                m.d.comb += [events.select_cycles.eq(1), self.query.valid.eq(self.action_ready)]
                with m.If(fires(self.query)):
                    m.next = "SELECT"
            with m.State("SELECT"):
                m.d.comb += events.select_cycles.eq(1)
                with m.If((self.fetched | has_parents) & self.masks_ready):
                    m.next = "SEARCH"
            with m.State("SEARCH"):
                m.d.comb += [events.search_cycles.eq(1), self.hits.ready.eq(1)]
                m.d.comb += self.to_search.valid.eq(self.hits.valid)
                with m.If(ending):
                    m.next = "INSERT"
            with m.State("INSERT"):
                m.d.comb += events.insert_cycles.eq(1)
                with m.If(self.inserted):
                    m.d.sync += stepped.eq(1)
                    m.next = "IDLE"

        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE") | passing | stepped)
        load_csrs(m, self.time)
        return m
