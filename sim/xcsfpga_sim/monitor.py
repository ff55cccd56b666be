"""A core that watches its own stages for hazards, for the benches and the proofs."""

from collections.abc import Sequence
from itertools import combinations
from typing import Annotated, Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import Out

from xcsfpga.formats import TIME_STAMP_BITS
from xcsfpga_hw.core.core import Core
from xcsfpga_hw.core.memory.population import read_latency
from xcsfpga_hw.core.records import Hit
from xcsfpga_hw.lib.pipeline import Stage
from xcsfpga_hw.lib.ports import Flag, Port, Record, bits_of, fields_of, fires
from xcsfpga_hw.lib.ram import memory

STEP_BITS = 24
# The parts of a step, in the specification's order.
JOIN, UPDATE, SHARE, SELECT, STORE = range(5)


class Faults(Record):
    """What must never happen. The last six: a rule or entry was touched out of order."""

    port_shared: Flag
    totals_late_or_lost: Flag
    action_set_overwritten: Flag
    correction_changed_in_use: Flag
    numerosity: Flag
    estimates: Flag
    time_stamp: Flag
    fitness: Flag
    condition: Flag
    micro_table: Flag


class Hazards(Record):
    """Near misses, which a bench must bring about if it is to mean anything."""

    hit_on_a_rule_that_is_gone_or_pending: Flag
    edit_during_a_scan: Flag
    second_query_waits_for_the_first: Flag
    # Only where the stages overlap.
    five_steps_at_once: Flag
    scan_waits_for_a_step_to_retire: Flag
    join_waits_for_windows: Flag
    window_waits_for_a_join: Flag
    update_waits_for_stamps: Flag
    update_follows_the_stamps: Flag
    update_passes_another_actions_stamps: Flag
    update_waits_for_the_last_writes: Flag
    sharing_follows_the_last_writes: Flag
    one_shard_waits_for_the_other: Flag
    new_rule_waits_for_a_bank: Flag
    link_waits_for_a_search: Flag
    prediction_waits_for_steps: Flag
    # Only where the action sets can also fill their ring.
    update_waits_for_room: Flag
    # Only with points.
    sum_waits_for_a_correction: Flag
    sum_overtakes_a_safe_step: Flag
    forecasts_hold_up_the_scorer: Flag


class Access(NamedTuple):
    valid: Any
    slot: Any
    step: Any
    part: int


def _any(ports: Sequence[Port[Any]]) -> Any:
    return Cat(port.valid for port in ports).any()


def _members(ports: Sequence[Port[Any]]) -> Any:
    return Cat(port.valid & ~port.payload.end for port in ports).any()


def shared_port(core: Core) -> Any:
    """Whether two stages use one port of a memory."""
    population, micro_table = core.population, core.micro_table
    predicting, storing = population.read_prediction.valid, population.write_slot.valid
    updating, voting = _any(population.read_update), population.read_vote.valid
    groups: list[list[Any]] = [
        [updating & population.points, _members(population.read_fitness), voting],
        [updating, population.read_numerosity.valid, predicting],
        [_any(population.read_fitness), voting, predicting],
        [
            _any(population.read_condition),
            population.read_parent.valid,
            fires(population.read_link),
            predicting,
        ],
    ]
    if not core.build.overlapped:
        writers = population.write_estimates, population.write_share, population.write_stamp
        groups += [[_any(ports), storing] for ports in (*writers, [population.write_numerosity])]
        groups += [[micro_table.write.valid, micro_table.read.valid, micro_table.read_window.valid]]
        groups += [[core.action_sets.to_share.valid, core.action_sets.to_search.valid]]
    return Cat(a & b for group in groups for a, b in combinations(group, 2)).any()


class MonitoredCore(Core):
    """Each flag of `faults` and `hazards` stays high from the first time that it happens."""

    faults: Annotated[Faults, Out, None]
    hazards: Annotated[Hazards, Out, None]

    def elaborate(self, platform: Any) -> Module:
        m = super().elaborate(platform)
        for record, events in (self.faults, self._faults(m)), (self.hazards, self._hazards(m)):
            for name, flag in fields_of(record).items():
                with m.If(events[name] & ~self.hosted):
                    m.d.sync += flag.eq(1)
        return m

    def _faults(self, m: Module) -> dict[str, Any]:
        population, latency = self.population, read_latency(self.build)

        def count(event: Any) -> Signal:
            """The step that a port is at, given what ends each step there."""
            step = Signal(STEP_BITS, reset_less=True)
            m.d.sync += step.eq(step + event)
            return step

        def ends(port: Port[Any]) -> Any:
            return port.valid & port.payload.end

        def access(port: Port[Any], step: Any, part: int, only: Any = 1, late: int = 0) -> Access:
            """Reads are seen when they are answered, so a write is made as `late`."""
            fields = fields_of(port.payload)
            valid = fires(port) & only & ~self.hosted & (~fields["end"] if "end" in fields else 1)
            slot = fields.get("slot") if part != JOIN or "index" not in fields else fields["index"]
            stage = Stage(m, {"valid": valid, "slot": slot, "step": step}).after(late)
            return Access(stage.valid, stage.slot, stage.step, part)

        def earlier(step: Any, cycles: int) -> Any:
            return Stage(m, {"step": step}).after(cycles).step

        joining = count(fires(self.commit.steps) & ~self.commit.steps.payload.predict)
        selecting = earlier(count(fires(self.deletion_pass.steps)), self.build.ram_latency)
        updating = count(ends(self.update.accuracies[0]))
        storing, breeding = count(fires(self.insertion.steps)), count(fires(self.breeder.steps))
        rules, new = population.for_update, population.write_slot
        answering = earlier(joining, latency)
        updates = [access(rule, answering, UPDATE, ~rule.payload.searched_only) for rule in rules]
        store = access(new, storing, STORE, new.payload.occupied, latency)
        age = self.commit.time.value - self.stamper.stamps.time_stamp
        stamping = (joining - age[:TIME_STAMP_BITS])[:STEP_BITS]
        sharing, shared = (
            count(ends(self.fitness.rules[0])),
            count(ends(self.fitness.candidates[0])),
        )
        window, vote = self.micro_table.window, population.for_vote

        def written(ports: Sequence[Port[Any]], step: Any, part: int) -> list[Access]:
            return [*(access(port, step, part, late=latency) for port in ports), store]

        banks = {
            "numerosity": (
                [access(rule, answering, UPDATE) for rule in rules],
                [access(population.write_numerosity, joining, JOIN, late=latency)],
            ),
            "estimates": (updates, written(population.write_estimates, updating, UPDATE)),
            "time_stamp": (
                [
                    update._replace(valid=update.valid & ~rule.payload.wrong.any())
                    for update, rule in zip(updates, rules, strict=True)
                ],
                written(population.write_stamp, stamping, SHARE),
            ),
            "fitness": (
                [
                    *(each._replace(valid=each.valid & population.points) for each in updates),
                    *(access(port, sharing, SHARE) for port in population.for_fitness),
                    access(vote, earlier(selecting, latency), SELECT, vote.payload.full),
                ],
                written(population.write_share, shared, SHARE),
            ),
            "condition": (
                [
                    access(port, breeding, SELECT, self.breeder.steps.payload.due)
                    for port in (population.for_parent, *population.for_condition)
                ],
                [access(new, storing, STORE, late=latency)],
            ),
            "micro_table": (
                [
                    Access(
                        window.valid & window.payload.full, window.payload.index, selecting, SELECT
                    )
                ],
                [access(self.micro_table.write, joining, JOIN, late=self.build.ram_latency)],
            ),
        }
        totals = self.totals
        late = earlier(_any(self.fitness.read), 1) & ~totals.given.valid
        return {
            "port_shared": shared_port(self),
            "correction_changed_in_use": self._correction_changed(m),
            "action_set_overwritten": self._overwritten(m),
            "totals_late_or_lost": (late | totals.taken.valid & ~totals.taken.ready)
            & self.build.overlapped,
            **{name: self._out_of_order(m, *accesses) for name, accesses in banks.items()},
        }

    def _correction_changed(self, m: Module) -> Any:
        """Whether the scorer's results move while the second pass reads or writes a rule."""
        correction = bits_of(self.fitness.correction)
        in_use = _members(self.fitness.rules) | _any(self.fitness.updated)
        before = Stage(m, {}).then(correction=correction).correction
        return self.population.points & in_use & (correction != before)

    def _overwritten(self, m: Module) -> Any:
        """Whether the ring overflows, or plays back a set that is not in slot order."""
        sets = self.action_sets
        bits, wrong = self.build.ring_bits, []
        for shard, members in enumerate(sets.members):
            following = (sets.recorded.payload.stop.word_select(shard, bits) + 1)[:bits]
            wrong.append(_members([members]) & (following == sets.oldest.word_select(shard, bits)))
        ports: list[Port[Hit]] = [*sets.shared, *sets.searched]
        for port in ports:
            hit, lowest = port.payload, Signal(len(port.payload.slot) + 1)
            with m.If(port.valid):
                m.d.sync += lowest.eq(Mux(hit.end, 0, hit.slot + 1))
            wrong.append(port.valid & ~hit.end & (hit.slot < lowest))
        return Cat(wrong).any()

    def _out_of_order(self, m: Module, reads: Sequence[Access], writes: Sequence[Access]) -> Any:
        """Whether a word is read and written at once, or not in the specification's order."""
        wrong = [a.valid & b.valid & (a.slot == b.slot) for a in reads for b in writes]
        for accesses, others in (reads, writes), (writes, [*reads, *writes]):
            latest = memory(STEP_BITS + 3, 1 << self.build.capacity.slot_bits, "distributed")
            m.submodules += latest
            for access in accesses:
                port = latest.write_port()
                m.d.comb += [port.en.eq(access.valid), port.addr.eq(access.slot)]
                m.d.comb += port.data.eq(access.step << 3 | access.part)
            for access in others:
                port = latest.read_port(domain="comb")
                m.d.comb += port.addr.eq(access.slot)
                wrong.append(access.valid & (port.data > (access.step << 3 | access.part)))
        return Cat(wrong).any()

    def _hazards(self, m: Module) -> dict[str, Any]:
        def stalled(port: Port[Any]) -> Any:
            return port.valid & ~port.ready

        def lasts(condition: Any, cycles: int) -> Any:
            so_far = Signal(range(cycles + 1))
            m.d.sync += so_far.eq(Mux(condition, so_far + (so_far != cycles), 0))
            return so_far == cycles

        reader, scanner, population = self.update_pass, self.scanner, self.population
        update, hits = reader.to_update[0], reader.hits[0]
        asked = Stage(m, {"valid": update.valid & ~update.payload.predict})
        asked = asked.after(read_latency(self.build))
        buffers = self.scanned, self.read, self.shared, self.selected, self.masked, self.bred
        behind = reader.unstamped.bit_select(reader.steps.payload.action[0], 1)
        shards = [port.valid & ~port.payload.end for port in reader.to_update]
        return {
            "hit_on_a_rule_that_is_gone_or_pending": asked.valid & ~population.for_update[0].valid,
            "edit_during_a_scan": fires(self.match.edit) & ~self.match.query.ready,
            "second_query_waits_for_the_first": stalled(scanner.query)
            & scanner.steps.payload.mutated
            & update.valid
            & update.payload.searched_only,
            "five_steps_at_once": sum(b.occupied for b in buffers) >= 5,
            "scan_waits_for_a_step_to_retire": lasts(
                scanner.steps.valid & ~scanner.query.valid & ~scanner.scanned.valid, 2
            ),
            "join_waits_for_windows": lasts(
                self.commit.steps.valid & ~self.commit.busy & ~self.commit.committed.valid, 2
            ),
            "window_waits_for_a_join": stalled(self.deletion_pass.read),
            "update_waits_for_stamps": stalled(hits) & ~hits.payload.end & reader.reading & behind,
            "update_follows_the_stamps": shards[0] & behind,
            "update_passes_another_actions_stamps": shards[0] & ~behind & reader.unstamped.any(),
            "update_waits_for_the_last_writes": reader.steps.valid
            & ~reader.started
            & reader.resting.any(),
            "sharing_follows_the_last_writes": self.fitness.making_way
            & self.fitness_pass.span.valid,
            "one_shard_waits_for_the_other": stalled(hits) & hits.payload.end & shards[-1]
            if len(shards) > 1
            else 1,
            "new_rule_waits_for_a_bank": lasts(stalled(population.write_slot), 2),
            "link_waits_for_a_search": stalled(population.read_link),
            "prediction_waits_for_steps": reader.steps.valid
            & reader.steps.payload.predict
            & ~reader.drained,
            "update_waits_for_room": hits.valid & ~reader.room,
            "sum_waits_for_a_correction": reader.steps.valid
            & reader.summing
            & self.shared.occupied,
            "sum_overtakes_a_safe_step": population.points
            & _any(population.read_update)
            & _any(population.read_fitness),
            "forecasts_hold_up_the_scorer": lasts(stalled(self.scorer.forecasts), 3)
            if self.scorer
            else 0,
        }
