"""One whole learner."""

from typing import Annotated, Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.wiring import Out

from xcsfpga.formats import PENDING_ENTRIES, Voting
from xcsfpga_hw.build import Build
from xcsfpga_hw.core import records
from xcsfpga_hw.core.counters import Counters
from xcsfpga_hw.core.discovery.breeder import Breeder
from xcsfpga_hw.core.discovery.commit_offspring import CommitOffspring
from xcsfpga_hw.core.discovery.deletion_pass import DeletionPass
from xcsfpga_hw.core.discovery.deletion_selector import DeletionSelector
from xcsfpga_hw.core.discovery.insertion import Insertion
from xcsfpga_hw.core.discovery.masks import Masks
from xcsfpga_hw.core.discovery.tournament import Tournament
from xcsfpga_hw.core.discovery.variation import Variation
from xcsfpga_hw.core.feed.action_selector import ActionSelector
from xcsfpga_hw.core.feed.agent import Agent
from xcsfpga_hw.core.feed.feeder import Feeder
from xcsfpga_hw.core.feed.rehearsal import Rehearsal
from xcsfpga_hw.core.match.match import Match
from xcsfpga_hw.core.match.scanner import Scanner
from xcsfpga_hw.core.memory.action_sets import ActionSets
from xcsfpga_hw.core.memory.micro_table import MicroTable
from xcsfpga_hw.core.memory.pending import Pending
from xcsfpga_hw.core.memory.population import Population, read_latency
from xcsfpga_hw.core.memory.stamp_sets import StampSets
from xcsfpga_hw.core.predict.ensemble_vote import EnsembleVote
from xcsfpga_hw.core.predict.prediction import Prediction
from xcsfpga_hw.core.registers import chain_registers
from xcsfpga_hw.core.update.accuracy_sum import AccuracySum
from xcsfpga_hw.core.update.fitness_pass import FitnessPass
from xcsfpga_hw.core.update.ga_trigger import GaTrigger
from xcsfpga_hw.core.update.scorer import Scorer
from xcsfpga_hw.core.update.stamper import Stamper
from xcsfpga_hw.core.update.update_fitness import UpdateFitness
from xcsfpga_hw.core.update.update_pass import SetSummary, UpdatePass
from xcsfpga_hw.core.update.update_set import UpdateSet
from xcsfpga_hw.lib.buffer import Buffer
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import (
    FlagIn,
    FlagOut,
    Input,
    Output,
    Sink,
    Source,
    Unit,
    connect,
    copy,
    feed,
    feed_shards,
    fields_of,
    fill,
    fires,
    merge,
)


def row_latency(build: Build) -> int:
    """The cycles from `host_row` to `row`. A lean build must sweep its match index for a value."""
    return 2 * (1 << build.chunk_bits) + 9 if build.lean else read_latency(build) + 1


class Core(Unit):
    """XCS. Any logic can drive `samples`, once the registers have been loaded.

    In: `samples`, to learn from or to `predict`; `run` and `table`, if there is a feeder;
    `observations`, if there is an agent. Out: `forecasts`; the agent's `action`; `busy`;
    `inputs_in_use` and `highest_action`. A persistent build also gives `stepped`, a pulse for each
    step; its register `save_every`; and `rows_in_use`, enough rows for its state.

    While it is not busy, the host may move the whole state. `shift` pushes `byte_in` into the
    register chain and `byte_out` out of it. While `hosted`, `row` shows the row at `host_row`
    `row_latency` cycles later, and `write_row` replaces it; rows must be written in order from 0.
    In a build that rehearses, `table_row` shows the table's row at `table.count` as soon, and rows
    that are written `from_flash` empty the window.

    This class only wires units together. docs/architecture.md shows them at work.
    """

    samples: Sink[records.Sample]
    forecasts: Source[records.Forecast]
    run: Sink[records.Count]
    table: Sink[records.TableRow]
    observations: Sink[records.Observation]
    action: Output
    busy: FlagOut
    inputs_in_use: Output
    highest_action: Output
    stepped: FlagOut
    save_every: Output
    rows_in_use: Output
    shift: FlagIn
    byte_in: Input
    byte_out: Output
    hosted: FlagIn
    host_row: Input
    row: Annotated[records.Row, Out, None]
    write_row: Sink[records.Row]
    table_row: Annotated[records.Labelled, Out, None]
    from_flash: FlagIn

    def __init__(self, build: Build) -> None:
        super().__init__(build)
        # The stages, in a step's order, and the buffer after each. Unless the build is overlapped
        # most buffers are wires, and those stages work in turn.
        overlap = build.overlapped
        queue = overlap * (4 if build.step_queues else 1)
        self.sampled = Buffer(build, records.Sample, overlap)
        self.selector = ActionSelector(build)
        self.scanner = Scanner(build)
        self.scanned = Buffer(build, records.Step, 4 if overlap else 1)
        self.commit = CommitOffspring(build)
        self.update_pass = UpdatePass(build)
        self.read = Buffer(build, records.CommittedStep, min(queue, 2))
        self.summary = SetSummary(build)
        self.fitness_pass = FitnessPass(build)
        self.shared = Buffer(build, records.UpdatedStep, overlap)
        self.deletion_pass = DeletionPass(build)
        self.selected = Buffer(build, records.SelectedStep, queue)
        self.masks = Masks(build)
        self.masked = Buffer(build, records.MaskedStep, overlap)
        self.breeder = Breeder(build)
        self.bred = Buffer(build, records.BredStep, queue)
        self.insertion = Insertion(build)

        # What they send rules through.
        self.match = Match(build)
        self.hits = [Buffer(build, records.Hit, 16 * queue) for _ in range(build.shards)]
        self.update = UpdateSet(build)
        self.trigger = GaTrigger(build)
        self.accuracy = AccuracySum(build)
        self.totals = Buffer(build, records.Totals, 4 * overlap)
        self.fitness = UpdateFitness(build)
        self.stamper = Stamper(build)
        self.tournament = Tournament(build)
        self.deletion = DeletionSelector(build)
        self.prediction = Prediction(build)
        # Several predictors lie far apart, and must not wait for the link's answer.
        self.answers = Buffer(build, records.Forecast, 2 * (build.ensemble and build.pipelined))

        self.population = Population(build)
        self.micro_table = MicroTable(build)
        self.action_sets = ActionSets(build)
        self.stamp_sets = StampSets(build) if build.stamps_early else None
        self.pending = Pending(build)
        self.counters = Counters(build)
        self.variation = Variation(build) if build.supervised else None
        self.scorer = Scorer(build) if build.supervised else None
        self.feeder = Feeder(build) if build.table_rows else None
        self.rehearsal = Rehearsal(build) if build.longest_window else None
        self.ensemble = EnsembleVote(build) if build.ensemble else None
        self.agent = Agent(build) if build.multi_step else None

    @property
    def units(self) -> dict[str, Unit]:
        single = {name: unit for name, unit in vars(self).items() if isinstance(unit, Unit)}
        return single | {f"hits_{shard}": hits for shard, hits in enumerate(self.hits)}

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, unit in self.units.items():
            m.submodules[name] = unit
        self._registers, byte_out = chain_registers(
            m, self.build, self.units.values(), self.shift, self.byte_in
        )
        m.d.comb += self.byte_out.eq(byte_out)
        self._voting = self._registers.get("voting", Const(Voting.MEAN))
        self._wire_sources(m)
        self._wire_stages(m)
        self._wire_interlocks(m)
        self._wire_commit(m)
        self._wire_updates(m)
        self._wire_discovery(m)
        self._wire_points(m)
        self._wire_prediction(m)
        self._wire_host(m)
        self._wire_counters(m)
        if self.build.persistent:
            self._wire_saving(m)
        return m

    def _wire_sources(self, m: Module) -> None:
        sources: list[Any] = [self.samples]
        if self.feeder:
            sources.append(self.feeder.samples)
            merge(m, [self.run], self.feeder.run)
            merge(m, [self.table], self.feeder.table)
        if self.agent:
            sources.append(self.agent.samples)
            merge(m, [self.observations], self.agent.observations)
            m.d.comb += self.action.eq(self.agent.action)
            # A new population must not be paid for an earlier one's action.
            m.d.sync += self.agent.forget.eq(self.write_row.valid & self.hosted)
        merge(m, sources, self.sampled.taken)
        connect(m, self.sampled.given, self.selector.samples)
        if self.feeder and self.rehearsal:
            self._wire_rehearsal(m, self.rehearsal, self.feeder, sources[1:])

    def _wire_rehearsal(
        self, m: Module, rehearsal: Rehearsal, feeder: Feeder, others: list[Any]
    ) -> None:
        """Samples to learn from go to it and not to the stages. Those to predict wait for it."""
        learning = rehearsal.active & ~self.samples.payload.predict
        connect(m, rehearsal.recall, feeder.recall)
        m.d.comb += [
            rehearsal.samples.valid.eq(self.samples.valid & learning),
            *fill(rehearsal.samples, self.samples),
            copy(feeder.stored, rehearsal.row),
            copy(feeder.stored, self.table_row),
            feeder.drawn_elsewhere.eq(rehearsal.drawing),
        ]
        m.d.sync += rehearsal.forget.eq(self.from_flash & self.write_row.valid)
        with m.If(learning | rehearsal.busy):
            m.d.comb += [
                self.samples.ready.eq(rehearsal.samples.ready),
                self.sampled.taken.valid.eq(Cat(each.valid for each in others).any()),
            ]
        with m.If(rehearsal.busy):
            m.d.comb += feeder.table.valid.eq(rehearsal.store)
            m.d.comb += fill(feeder.table, self.samples, count=rehearsal.place)

    def _wire_stages(self, m: Module) -> None:
        connect(m, self.selector.steps, self.scanner.steps)
        self.scanned.between(m, self.scanner.scanned, self.commit.steps)
        connect(m, self.commit.committed, self.update_pass.steps)
        self.read.between(m, self.update_pass.read, self.summary.steps)
        connect(m, self.summary.updated, self.fitness_pass.steps)
        self.shared.between(m, self.fitness_pass.read, self.deletion_pass.steps)
        self.selected.between(m, self.deletion_pass.selected, self.masks.steps)
        self.masked.between(m, self.masks.masked, self.breeder.steps)
        self.bred.between(m, self.breeder.bred, self.insertion.steps)

    def _wire_interlocks(self, m: Module) -> None:
        """All that keeps one step from overtaking another at a memory."""
        before_windows = Cat(self.read.occupied, self.shared.occupied)
        after_windows = Cat(self.selected.occupied, self.masked.occupied, self.bred.occupied)
        m.d.comb += [
            self.scanner.retired.eq(fires(self.insertion.steps)),
            self.commit.windows_read.eq(~before_windows.any()),
            self.update_pass.stamps_are_due.eq(self.trigger.falling_due),
            copy(self.stamper.stamping, self.update_pass.stamping),
            self.update_pass.drained.eq(~Cat(before_windows, after_windows).any()),
            self.update_pass.room.eq(self.action_sets.room),
            self.action_sets.oldest.eq(self.breeder.oldest),
            self.fitness_pass.windows_read.eq(~self.shared.occupied | self.deletion_pass.finishing),
            self.deletion_pass.making_way.eq(self.fitness.making_way),
            self.deletion_pass.settling.eq(self.fitness.settling),
            self.update_pass.pause.eq(self.insertion.pause),
            self.action_sets.pause.eq(self.insertion.pause),
        ]

    def _wire_commit(self, m: Module) -> None:
        commit, population, micro_table = self.commit, self.population, self.micro_table
        connect(m, self.pending.oldest, commit.children)
        feed(m, commit.read_micro, micro_table.read)
        feed(m, micro_table.replaced, commit.replaced)
        feed(m, commit.write_micro, micro_table.write)
        feed(m, commit.read_numerosity, population.read_numerosity)
        feed(m, population.for_numerosity, commit.counted)
        feed(m, commit.write_numerosity, population.write_numerosity)

    def _wire_updates(self, m: Module) -> None:
        population, action_sets = self.population, self.action_sets
        connect(m, self.scanner.query, self.match.query)
        for shard, hits in enumerate(self.hits):
            hits.between(m, self.match.hits[shard], self.update_pass.hits[shard])
        feed_shards(m, self.update_pass.to_update, population.read_update)
        feed_shards(m, population.for_update, self.update.rules, self.trigger.rules)
        feed_shards(m, self.update.updated, population.write_estimates)
        feed_shards(m, self.update.accuracies, self.accuracy.accuracies)
        feed_shards(m, self.update.members, action_sets.members)
        feed(m, action_sets.recorded, self.summary.recorded)
        # A set's last rule comes back from its read a cycle after the step has moved on.
        step = Stage(m, fields_of(self.update_pass.steps.payload)).then(self.build.pipelined)
        m.d.comb += [
            self.update.reward.eq(step.reward),
            population.label.eq(step.action),
            self.trigger.time_stamp.eq(step.time_stamp),
            self.accuracy.set_size.eq(self.trigger.verdict.set_size),
            copy(self.trigger.verdict, self.summary.verdict),
        ]

        feed(m, self.accuracy.totals, self.totals.taken)
        connect(m, self.totals.given, self.fitness.totals)
        connect(m, self.fitness_pass.span, action_sets.to_share)
        feed_shards(m, action_sets.shared, self.fitness.members)
        feed_shards(m, self.fitness.read, population.read_fitness)
        feed_shards(m, population.for_fitness, self.fitness.rules)
        feed_shards(m, self.fitness.updated, population.write_share)
        self._wire_stamps(m, step.then())

    def _wire_stamps(self, m: Module, updated: Stage) -> None:
        stamper, without_points = self.stamper, ~self._registers.get("points", Const(0))
        feed_shards(m, stamper.stamp, self.population.write_stamp)
        if sets := self.stamp_sets:
            feed_shards(m, self.population.for_update, sets.rules)
            feed_shards(m, sets.members, stamper.members)
            m.d.comb += [
                sets.action.eq(updated.action),
                sets.time_stamp.eq(updated.time_stamp),
                sets.due.eq(self.trigger.verdict.due & without_points),
                sets.pause.eq(self.insertion.pause),
                copy(sets.stamps, stamper.stamps),
                stamper.played.eq(sets.played),
                stamper.due.eq(1),
            ]
        else:
            step = self.fitness_pass.steps.payload
            feed_shards(m, self.action_sets.shared, stamper.members)
            m.d.comb += [
                stamper.stamps.action.eq(step.action),
                stamper.stamps.time_stamp.eq(step.time_stamp),
                stamper.played.eq(fires(self.fitness_pass.span)),
                stamper.due.eq(step.due & without_points),
            ]

    def _wire_discovery(self, m: Module) -> None:
        population, breeder, insertion = self.population, self.breeder, self.insertion
        feed_shards(m, self.fitness.candidates, self.tournament.candidates)
        m.d.comb += copy(self.tournament.parents, self.deletion_pass.parents)
        m.d.comb += self.tournament.entered.eq(self.update.entered)
        connect(m, self.deletion_pass.read, self.micro_table.read_window)
        feed(m, self.micro_table.window, population.read_vote)
        feed(m, population.for_vote, self.deletion.rules)
        feed(m, self.deletion.picks, self.pending.picks)

        connect(m, breeder.span, self.action_sets.to_search)
        feed(m, breeder.read_parent, population.read_parent)
        feed(m, population.for_parent, breeder.parents)
        feed_shards(m, self.action_sets.searched, population.read_condition)
        feed_shards(m, population.for_condition, breeder.rules)
        if variation := self.variation:
            connect(m, breeder.mating, variation.parents)
            m.d.comb += [
                breeder.care_0.eq(variation.care_0),
                breeder.care_1.eq(variation.care_1),
                self.masks.drawn_elsewhere.eq(variation.drawing),
            ]

        connect(m, insertion.read_link, population.read_link)
        feed(m, population.for_link, insertion.link)
        connect(m, insertion.write, population.write_slot)
        connect(m, insertion.edit, self.match.edit)
        feed(m, insertion.children, self.pending.children)

    def _wire_points(self, m: Module) -> None:
        if not (scorer := self.scorer):
            return
        feed_shards(m, self.population.addends, scorer.rules)
        # A weak step has the fitness bank to itself until its deletion windows have been read.
        windows = self.deletion_pass.steps
        # A step with no children leaves two cycles before a read would find its corrections.
        left = Stage(m, {"valid": fires(windows) & ~windows.payload.safe}).after(2)
        judged = scorer.summed & ~scorer.weak | left.valid
        m.d.comb += [
            scorer.reward.eq(self.summary.steps.payload.reward),
            self.summary.summed.eq(scorer.summed),
            self.summary.weak.eq(scorer.weak),
            self.summary.breeds.eq(scorer.breeds),
            copy(scorer.correction, self.fitness.correction),
            self.tournament.falling.eq(scorer.correction.falling),
            self.update_pass.judged.eq(judged),
        ]

    def _wire_prediction(self, m: Module) -> None:
        population, prediction = self.population, self.prediction
        feed(m, self.update_pass.to_predict, population.read_prediction)
        feed(m, population.for_prediction, prediction.rules)
        predictors, answered = [prediction.forecasts], fires(prediction.forecasts)
        if ensemble := self.ensemble:
            by_vote = Signal()
            feed(m, population.for_prediction, ensemble.rules)
            m.d.sync += by_vote.eq(self._voting != Voting.MEAN)
            m.d.comb += [
                self.selector.by_vote.eq(by_vote),
                self.update_pass.by_vote.eq(by_vote),
                prediction.rules.valid.eq(population.for_prediction.valid & ~by_vote),
                ensemble.rules.valid.eq(population.for_prediction.valid & by_vote),
                ensemble.situation.eq(self.update_pass.steps.payload.situation),
            ]
            predictors.append(ensemble.forecasts)
            answered |= fires(ensemble.forecasts) & ensemble.forecasts.payload.last
        if scorer := self.scorer:
            predictors.append(scorer.forecasts)
            answered |= fires(scorer.forecasts) & scorer.forecasts.payload.last
        m.d["sync" if self.build.pipelined else "comb"] += self.update_pass.answered.eq(answered)
        merge(m, predictors, forecasts := self.answers.taken)
        merge(m, [self.answers.given], self.forecasts)
        offered = Cat(each.valid for each in predictors).any()
        heard = pipeline(m, forecasts).then(valid=offered)
        for asker in (unit for unit in (self.agent, self.rehearsal) if unit):
            heard.drive(asker.forecasts)
            with m.If(asker.predicting):
                m.d.comb += [forecasts.valid.eq(0), *(p.ready.eq(1) for p in predictors)]

    def _wire_host(self, m: Module) -> None:
        population, micro_table, pending = self.population, self.micro_table, self.pending
        row, slot, edit = self.write_row.payload, self.host_row, self.match.edit
        stored = fields_of(pending.oldest.payload)
        if self.build.has_sparse_rows:
            in_ring = Stage(m, {}).then(in_ring=slot < PENDING_ENTRIES).in_ring
            stored = {name: Mux(in_ring, field, 0) for name, field in stored.items()}
        stored |= fields_of(population.row)
        stored["micro_slot"] = micro_table.replaced.payload.slot
        stored["guide"] = self.variation.guide if self.variation else 0
        if variation := self.variation:
            m.d.comb += [
                variation.host_row.eq(slot),
                variation.write_guide.valid.eq(self.hosted & self.write_row.valid),
                *fill(variation.write_guide, self.write_row, slot=slot),
            ]
        if self.build.lean:
            stored["value"] = self.match.recalled_value
        m.d.comb += [
            self.inputs_in_use.eq(self._registers["inputs"]),
            self.highest_action.eq(self._registers["last_action"]),
            *(unit.host_row.eq(slot) for unit in (population, micro_table, pending)),
            *(each.eq(self.hosted) for each in (micro_table.hosted, pending.hosted)),
            self.match.recall.eq(self.hosted),
            pending.write_row.eq(self.hosted & self.write_row.valid),
            *(field.eq(getattr(row, name)) for name, field in fields_of(pending.row).items()),
            *(field.eq(stored[name]) for name, field in fields_of(self.row).items()),
        ]
        with m.If(self.hosted):
            # An edit takes longer than the other writes, which may just as well be repeated.
            m.d.comb += [
                *(
                    port.valid.eq(self.write_row.valid)
                    for port in (edit, population.write_slot, micro_table.write)
                ),
                self.write_row.ready.eq(edit.ready),
                *fill(
                    edit,
                    self.write_row,
                    slot=slot,
                    care=Mux(self._voting == Voting.NEAREST, 0, row.care),
                    any_action=(self._voting != Voting.MEAN) | self._registers.get("supervised", 0),
                    fresh=1,
                    # A row that was read from beyond the slots in use may hold an old rule.
                    occupied=row.occupied & (slot < self._registers["slots_used"]),
                ),
                *fill(
                    population.write_slot,
                    self.write_row,
                    slot=slot,
                    fresh=1,
                    experienced=row.experience > self._registers["theta_del"],
                ),
                *fill(micro_table.write, index=slot, slot=row.micro_slot),
            ]

    def _wire_saving(self, m: Module) -> None:
        slots = self._registers["population_size"] + PENDING_ENTRIES
        guide = self.build.capacity.inputs * self.build.supervised
        m.d.comb += self.save_every.eq(self._registers["save_every"])
        m.d.sync += [
            self.stepped.eq(fires(self.insertion.steps)),
            self.rows_in_use.eq(Mux(slots < guide, guide, slots)),
        ]

    def _wire_counters(self, m: Module) -> None:
        buffers = (unit for unit in self.units.values() if isinstance(unit, Buffer))
        sources = (unit.busy for unit in (self.feeder, self.agent) if unit)
        working = Cat(self.sampled.taken.valid, *sources, *(b.occupied for b in buffers)).any()
        if rehearsal := self.rehearsal:
            m.d.sync += rehearsal.drained.eq(~working)
            working |= rehearsal.busy | rehearsal.samples.valid
        events, shared = self.counters.events, self.action_sets.shared
        m.d.comb += [
            # The counters lag, and must be still before the chain shifts.
            self.busy.eq(working | self.counters.busy),
            events.cycles.eq(working),
            events.scan_cycles.eq(self.match.busy & ~self.hosted),
            events.join_cycles.eq(self.commit.busy),
            events.update_cycles.eq(self.update_pass.busy),
            events.fitness_cycles.eq(Cat(each.valid for each in shared).any()),
            events.deletion_cycles.eq(self.deletion_pass.read.valid),
            events.mask_cycles.eq(self.masks.busy),
            events.breeding_cycles.eq(self.breeder.busy),
            events.insertion_cycles.eq(self.insertion.busy),
            events.ga_runs.eq(fires(self.insertion.steps) & self.insertion.steps.payload.due),
            events.set_members.eq(sum(p.valid & ~p.payload.end for p in self.update.accuracies)),
        ]
