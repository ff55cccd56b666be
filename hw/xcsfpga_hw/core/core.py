"""One whole learner."""

from typing import Any

from amaranth import Const, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from xcsfpga.formats import Voting
from xcsfpga_hw.build import Build
from xcsfpga_hw.core.accuracy_sum import AccuracySum
from xcsfpga_hw.core.action_selector import SAMPLE, ActionSelector
from xcsfpga_hw.core.action_set import ActionSet
from xcsfpga_hw.core.agent import OBSERVATION, Agent
from xcsfpga_hw.core.counters import Counters
from xcsfpga_hw.core.covering import Covering
from xcsfpga_hw.core.deletion_selector import DeletionSelector
from xcsfpga_hw.core.ensemble_vote import EnsembleVote
from xcsfpga_hw.core.feeder import TABLE_ROW, Feeder
from xcsfpga_hw.core.ga_trigger import GaTrigger
from xcsfpga_hw.core.genetic import Genetic
from xcsfpga_hw.core.insertion import Insertion
from xcsfpga_hw.core.masks import Masks
from xcsfpga_hw.core.match import Match
from xcsfpga_hw.core.population import ROW, Population
from xcsfpga_hw.core.prediction import FORECAST, Prediction
from xcsfpga_hw.core.registers import chain_registers
from xcsfpga_hw.core.sequencer import Sequencer
from xcsfpga_hw.core.update_fitness import UpdateFitness
from xcsfpga_hw.core.update_numerosity import UpdateNumerosity
from xcsfpga_hw.core.update_set import UpdateSet
from xcsfpga_hw.ports import Unit, fill, fires, join, layout, merge, stream

PARTS = {
    "selector": ActionSelector,
    "sequencer": Sequencer,
    "match": Match,
    "population": Population,
    "prediction": Prediction,
    "update": UpdateSet,
    "trigger": GaTrigger,
    "accuracy": AccuracySum,
    "action_set": ActionSet,
    "fitness": UpdateFitness,
    "masks": Masks,
    "genetic": Genetic,
    "covering": Covering,
    "deletion": DeletionSelector,
    "numerosity": UpdateNumerosity,
    "insertion": Insertion,
    "counters": Counters,
}


class Core(Unit):
    """XCS. Any logic can drive `samples`, once the registers have been loaded.

    In: `samples`, to learn from or to `predict`; `run` and `table`, if there is a feeder;
    `observations`, if there is an agent. Out: `forecasts`; the agent's `action`; `busy`;
    `inputs_in_use` and `highest_action`.

    While it is not busy, the host may move the whole state. `shift` pushes `byte_in` into the
    register chain and `byte_out` out of it. While `hosted`, `row` shows the row at `host_row` four
    cycles later, and `write_row` replaces it; rows must be written in order from 0.
    """

    def __init__(self, build: Build) -> None:
        self.parts: dict[str, Any] = {name: part(build) for name, part in PARTS.items()}
        if build.table_rows:
            self.parts["feeder"] = Feeder(build)
        if build.ensemble:
            self.parts["ensemble"] = EnsembleVote(build)
        if build.multi_step:
            self.parts["agent"] = Agent(build)
        super().__init__(
            build,
            samples=In(stream(build, SAMPLE)),
            forecasts=Out(stream(build, FORECAST)),
            run=In(stream(build, "count")),
            table=In(stream(build, TABLE_ROW)),
            observations=In(stream(build, OBSERVATION)),
            action=Out(build.capacity.action_bits),
            busy=Out(1),
            inputs_in_use=Out(build.capacity.inputs.bit_length()),
            highest_action=Out(build.capacity.action_bits),
            shift=In(1),
            byte_in=In(8),
            byte_out=Out(8),
            hosted=In(1),
            host_row=In(build.capacity.slot_bits),
            row=Out(layout(build, ROW)),
            write_row=In(stream(build, ROW)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, part in self.parts.items():
            m.submodules[name] = part
        self._registers, byte_out = chain_registers(
            m, self.build, self._units(), self.shift, self.byte_in
        )
        m.d.comb += self.byte_out.eq(byte_out)
        self._voting = self._registers.get("voting", Const(Voting.MEAN))
        self._feeding = Signal()
        self._join_matching(m)
        self._join_prediction(m)
        self._join_updates(m)
        self._join_discovery(m)
        self._join_host(m)
        return m

    def _units(self) -> list[Unit]:
        genetic = self.parts["genetic"]
        return [*self.parts.values(), genetic.tournament, genetic.breeder]

    def _parts(self, names: str) -> list[Any]:
        return [self.parts[name] for name in names.split()]

    def _join_matching(self, m: Module) -> None:
        selector, sequencer, match = self._parts("selector sequencer match")
        sources = [self.samples]
        if feeder := self.parts.get("feeder"):
            sources.append(feeder.samples)
            join(m, self.run, feeder.run)
            join(m, self.table, feeder.table)
            m.d.comb += self._feeding.eq(feeder.busy)
        if agent := self.parts.get("agent"):
            sources.append(agent.samples)
            join(m, self.observations, agent.observations)
            m.d.comb += self.action.eq(agent.action)
        merge(m, sources, selector.samples)
        join(m, selector.trials, sequencer.trials)
        join(m, sequencer.query, match.query)
        join(m, match.hits, sequencer.hits)

    def _join_prediction(self, m: Module) -> None:
        selector, sequencer, population, prediction = self._parts(
            "selector sequencer population prediction"
        )
        join(m, sequencer.to_predict, population.read_prediction)
        join(m, population.for_prediction, prediction.rules)
        predictors, answered = [prediction.forecasts], fires(prediction.forecasts)
        if ensemble := self.parts.get("ensemble"):
            by_vote = Signal()
            join(m, population.for_prediction, ensemble.rules)
            m.d.sync += by_vote.eq(self._voting != Voting.MEAN)
            m.d.comb += [
                selector.one_trial.eq(by_vote),
                prediction.rules.valid.eq(population.for_prediction.valid & ~by_vote),
                ensemble.rules.valid.eq(population.for_prediction.valid & by_vote),
                ensemble.situation.eq(sequencer.trial.situation),
                ensemble.capture.eq(sequencer.to_predict.valid),
            ]
            predictors.append(ensemble.forecasts)
            answered |= fires(ensemble.forecasts) & ensemble.forecasts.payload.last
        forecasts = stream(self.build, FORECAST).create()
        merge(m, predictors, forecasts)
        join(m, forecasts, self.forecasts)
        if agent := self.parts.get("agent"):
            m.d.comb += [
                agent.forecasts.valid.eq(forecasts.valid),
                *fill(agent.forecasts, forecasts),
            ]
            with m.If(agent.predicting):
                m.d.comb += [self.forecasts.valid.eq(0), forecasts.ready.eq(1)]
        candidates = self.parts["fitness"].candidates
        m.d.comb += sequencer.finished.eq(answered | candidates.valid & candidates.payload.end)

    def _join_updates(self, m: Module) -> None:
        sequencer, population, update, trigger, accuracy, action_set, fitness = self._parts(
            "sequencer population update trigger accuracy action_set fitness"
        )
        join(m, sequencer.to_update, population.read_update)
        join(m, population.for_update, update.rules, trigger.rules)
        join(m, update.updated, population.write_update)
        join(m, trigger.verdict, sequencer.verdict)
        join(m, update.accuracies, accuracy.accuracies, action_set.members)
        join(m, action_set.again, population.read_fitness)
        join(m, population.for_fitness, fitness.rules)
        join(m, fitness.updated, population.write_fitness)
        m.d.comb += [
            update.reward.eq(sequencer.trial.reward),
            fitness.log_sum.eq(accuracy.log_sum),
            fitness.set_size.eq(trigger.verdict.payload.set_size),
        ]

    def _join_discovery(self, m: Module) -> None:
        sequencer, population, trigger, fitness = self._parts(
            "sequencer population trigger fitness"
        )
        masks, genetic, covering, deletion, numerosity, insertion = self._parts(
            "masks genetic covering deletion numerosity insertion"
        )
        join(m, sequencer.mask_order, masks.order)
        join(m, fitness.candidates, genetic.candidates)
        join(m, genetic.stamp, population.write_stamp)
        join(m, genetic.read_parent, population.read_parent)
        join(m, population.for_parent, genetic.for_parent)
        join(m, sequencer.to_search, population.read_search)
        join(m, population.for_search, genetic.for_search)
        merge(m, [genetic.offspring, covering.offspring], insertion.offspring)
        join(m, insertion.deletion_order, deletion.order)
        join(m, deletion.read, population.read_micro_slot)
        join(m, population.micro_slot, population.read_vote)
        join(m, population.for_vote, deletion.rules)
        join(m, deletion.deletions, insertion.deletions)
        join(m, insertion.recount, numerosity.order)
        join(m, numerosity.read, population.read_numerosity)
        join(m, population.for_numerosity, numerosity.rules)
        join(m, numerosity.updated, population.write_numerosity)
        join(m, numerosity.counted_out, insertion.counted_out)
        m.d.comb += [
            genetic.due.eq(trigger.verdict.payload.due),
            genetic.set_size.eq(trigger.verdict.payload.set_size),
            genetic.masks.eq(masks.drawn),
            covering.start.eq(masks.order.valid & ~masks.order.payload.varied),
            covering.masks.eq(masks.drawn),
            covering.masks_ready.eq(masks.ready),
            insertion.situation.eq(sequencer.trial.situation),
            insertion.expect.eq(genetic.chosen),
            insertion.recount_busy.eq(numerosity.busy),
            insertion.free_top.eq(population.free_top),
            sequencer.offspring_action.eq(masks.drawn.action),
            sequencer.action_ready.eq(masks.action_ready),
            sequencer.masks_ready.eq(masks.ready),
            sequencer.fetched.eq(genetic.fetched),
            sequencer.inserted.eq(insertion.offspring.ready),
        ]

    def _join_host(self, m: Module) -> None:
        selector, sequencer, match, population, insertion, counters = self._parts(
            "selector sequencer match population insertion counters"
        )
        m.d.comb += [
            self.inputs_in_use.eq(self._registers["inputs"]),
            self.highest_action.eq(self._registers["last_action"]),
            population.hosted.eq(self.hosted),
            population.host_row.eq(self.host_row),
            self.row.eq(population.row),
        ]

        join(m, insertion.write_rule, population.write_rule)
        join(m, insertion.write_micro_slot, population.write_micro_slot)
        join(m, insertion.write_free, population.write_free)
        join(m, insertion.edit, match.edit)
        row, slot = self.write_row.payload, self.host_row
        with m.If(self.hosted):
            join(
                m,
                self.write_row,
                match.edit,
                slot=slot,
                care=Mux(self._voting == Voting.NEAREST, 0, row.care),
                any_action=self._voting != Voting.MEAN,
                alive=row.numerosity.any(),
                fresh=1,
            )
            for port, values in (
                (population.write_rule, {"slot": slot}),
                (population.write_micro_slot, {"index": slot, "slot": row.micro_slot}),
                (population.write_free, {"index": slot, "slot": row.free}),
            ):
                m.d.comb += [
                    port.valid.eq(self.write_row.valid),
                    *fill(port, self.write_row, **values),
                ]

        working = selector.samples.valid | self._feeding | sequencer.busy | insertion.edit.valid
        if agent := self.parts.get("agent"):
            working |= agent.busy
        # The counters run a cycle late, so stay busy for one more: the host may then read them.
        lately = Signal()
        m.d.sync += lately.eq(working)
        m.d.comb += [
            counters.working.eq(working),
            counters.events.eq(sequencer.events),
            self.busy.eq(working | lately),
        ]
