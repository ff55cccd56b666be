"""The rules' memories."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.core import records
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import (
    FlowIn,
    FlowOut,
    Input,
    PerShard,
    Port,
    Setting,
    Sink,
    Unit,
    fields_of,
    fires,
    layout,
    wire,
)
from xcsfpga_hw.lib.ram import Ram
from xcsfpga_hw.lib.shards import is_in, of_shard, place_of

Fields = dict[str, Any]


def read_latency(build: Build) -> int:
    return build.ram_latency + build.pipelined


class _Line(NamedTuple):
    """What comes back from banks that share an address, with the `slot` that it is of."""

    shards: list[Fields]
    single: Fields  # for a read of one rule


class Population(Unit):
    """Rules by slot, in banks. Each stage has banks of its own, so the stages can work at once.

    | Banks | Readers | Writers |
    | numerosity; prediction, error, experience; time stamp | update, numerosity | each its own |
    | fitness, set size | fitness, vote | share |
    | condition | condition, parent, link | |

    Each shard has all these banks. A set uses the shards side by side, and a read of one rule takes
    them all.
    `read_X` is answered by `for_X`. A prediction reads all the banks, as does `row` at `host_row`
    when nothing else is read. Updates and predictions leave out the rules with no numerosity.
    When `supervised`, a rule whose action is not the `label` is `wrong`, and predicts nothing.
    With `points`, an update reads the fitness too, and gives `addends`; with `predict`, only those.
    There is no arbiter: the stages keep two readers of a line apart. Only `read_link` and
    `write_slot` wait, each bank for a cycle that is free. A slot's numerosity is written only if
    it is `fresh`, since a reader may be looking at it, and is else 0 already.

    Latency: 1 cycle, or 3 if pipelined. Throughput: a rule a cycle in each line and shard.
    A read sees the writes of all earlier cycles.
    """

    read_update: PerShard[FlowIn[records.UpdateRead]]
    for_update: PerShard[FlowOut[records.RuleToUpdate]]
    addends: PerShard[FlowOut[records.Addend]]
    read_numerosity: FlowIn[records.Slot]
    for_numerosity: FlowOut[records.Numerosity]
    read_fitness: PerShard[FlowIn[records.Member]]
    for_fitness: PerShard[FlowOut[records.RuleToShare]]
    read_vote: FlowIn[records.VoteRead]
    for_vote: FlowOut[records.Vote]
    read_condition: PerShard[FlowIn[records.Hit]]
    for_condition: PerShard[FlowOut[records.RuleToCompare]]
    read_parent: FlowIn[records.Slot]
    for_parent: FlowOut[records.Parent]
    read_link: Sink[records.Slot]
    for_link: FlowOut[records.Care]
    read_prediction: FlowIn[records.PredictionRead]
    for_prediction: FlowOut[records.Voter]
    write_numerosity: FlowIn[records.Numerosity]
    write_estimates: PerShard[FlowIn[records.Estimates]]
    write_stamp: PerShard[FlowIn[records.Stamp]]
    write_share: PerShard[FlowIn[records.Share]]
    write_slot: Sink[records.SlotWrite]
    supervised: Setting
    points: Setting
    label: Input
    host_row: Input
    row: Annotated[records.Rule, Out, None]

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build, new = self.build, self.write_slot.payload
        self._waits: list[Any] = []
        condition = "care action occupied" if build.lean else "care value action occupied"
        # A supervised update needs each rule's action, since the index then ignores actions.
        estimates = "prediction error experience" + " action" * build.supervised
        condition = condition.replace("action ", "") if build.supervised else condition
        counted = self._line(
            m,
            [[self.read_numerosity, update] for update in self.read_update],
            self._bank(m, "numerosity", [self.write_numerosity], new.fresh),
            self._bank(m, estimates, self.write_estimates, new.occupied),
            self._bank(m, "time_stamp", self.write_stamp, new.occupied),
        )
        summing = [
            pipeline(m, update).then(False, valid=update.valid & self.points)
            for update in self.read_update
        ]
        shared = self._line(
            m,
            [[self.read_vote, *each] for each in zip(self.read_fitness, summing, strict=True)],
            self._bank(m, "fitness set_size experienced", self.write_share, new.occupied),
        )
        conditions = self._line(
            m,
            [[self.read_link, self.read_parent, each] for each in self.read_condition],
            self._bank(m, condition, [], 1),
        )
        searching = Cat(self.read_parent.valid, *(port.valid for port in self.read_condition)).any()
        m.d.comb += [
            self.read_link.ready.eq(~searching),
            self.write_slot.ready.eq(~Cat(self._waits).any()),
        ]

        for shard in range(build.shards):
            rule = conditions.shards[shard] | shared.shards[shard] | counted.shards[shard]
            stage = self._answer(m, self.read_update[shard], rule)
            valid, wrong = self._judge(stage)
            stage.drive(self.for_update[shard], valid=valid & ~stage.predict, wrong=wrong)
            stage.drive(self.addends[shard], valid=valid & self.points, wrong=wrong)
            for request, answer, line in (
                (self.read_fitness, self.for_fitness, shared),
                (self.read_condition, self.for_condition, conditions),
            ):
                self._answer(m, request[shard], line.shards[shard]).drive(answer[shard])

        self._answer(m, self.read_numerosity, counted.single).drive(self.for_numerosity)
        self._answer(m, self.read_vote, shared.single).drive(self.for_vote)
        self._answer(m, self.read_parent, conditions.single).drive(self.for_parent)
        self._answer(m, self.read_link, conditions.single).drive(self.for_link)
        stored = {"value": 0} | conditions.single | shared.single | counted.single
        stage = self._answer(m, self.read_prediction, stored)
        valid, wrong = self._judge(stage)
        stage.drive(self.for_prediction, valid=valid & ~wrong)
        m.d.comb += [field.eq(stored[name]) for name, field in fields_of(self.row).items()]
        return m

    def _answer(self, m: Module, request: Port[Any], found: Fields) -> Stage:
        """A request when its rule comes back. Its own fields stay as they were."""
        sent = fields_of(request.payload).keys() - {"slot"}
        stage = pipeline(m, request).then(False, valid=fires(request))
        stage = stage.after(read_latency(self.build))
        return stage.then(False, **{name: found[name] for name in found if name not in sent})

    def _judge(self, stage: Stage) -> tuple[Any, Any]:
        """Whether an item of a set is to be passed on, and whether it is `wrong`."""
        wrong = self.supervised & (stage.action != self.label) & ~stage.end
        return stage.valid & (stage.end | stage.numerosity.any()), wrong

    def _line(self, m: Module, readers: Sequence[Sequence[Any]], *banks: list[Ram]) -> _Line:
        """Give each shard's banks one address, from the last of its readers that is valid."""
        shards = []
        for own, *rams in zip(readers, *banks, strict=True):
            slot: Any = self.host_row
            for reader in self.read_prediction, *own:
                wanted = reader if isinstance(reader, Stage) else reader.payload
                slot = Mux(reader.valid, wanted.slot, slot)
            stage = Stage(m, {}).then(self.build.pipelined, slot=slot)
            m.d.comb += [ram.address.eq(place_of(self.build, stage.slot)) for ram in rams]
            fields = {name: value for ram in rams for name, value in fields_of(ram.data).items()}
            shards.append(fields | {"slot": stage.after(self.build.ram_latency).slot})
        single = {
            name: wire(m, of_shard(shards[0]["slot"], [each[name] for each in shards]), name)
            for name in shards[0]
        }
        return _Line(shards, single)

    def _bank(self, m: Module, names: str, writers: Sequence[Port[Any]], wanted: Any) -> list[Ram]:
        """A memory for each shard. One writer writes them all, or each its own. Otherwise
        `write_slot` does, if that is `wanted`."""
        build, fields, new = self.build, names.split(), self.write_slot
        whole = layout(build, records.SlotWrite)
        shape = data.StructLayout({name: whole[name].shape for name in fields})
        rams, taken = [], []
        for shard in range(build.shards):
            ram = Ram(build, shape, build.shard_slots, late_write=build.pipelined)
            m.submodules[f"{fields[0]}_bank_{shard}"] = ram
            m.d.comb += _write(
                build, ram, new, new.valid & wanted & is_in(build, shard, new.payload.slot)
            )
            if writers:
                writer = writers[shard % len(writers)]
                own = len(writers) > 1 or is_in(build, shard, writer.payload.slot)
                taken.append(wire(m, writer.valid & own, "taken"))
                with m.If(taken[-1]):
                    m.d.comb += _write(build, ram, writer, 1)
            rams.append(ram)
        if writers and build.overlapped:
            written, free = Signal(name=f"{fields[0]}_written"), ~of_shard(new.payload.slot, taken)
            m.d.sync += written.eq(new.valid & ~new.ready & (written | free | ~wanted))
            self._waits.append(~written)
        return rams


def _write(build: Build, ram: Ram, port: Port[Any], enable: Any) -> list[Any]:
    return [
        ram.write.eq(enable),
        ram.write_address.eq(place_of(build, port.payload.slot)),
        *(field.eq(port.payload[name]) for name, field in fields_of(ram.write_data).items()),
    ]
