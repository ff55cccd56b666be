"""The rules' memories."""

from typing import Annotated, Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream
from amaranth.lib.wiring import Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.core import records
from xcsfpga_hw.lib.pipeline import Stage, pipeline
from xcsfpga_hw.lib.ports import (
    FlowIn,
    FlowOut,
    Input,
    Port,
    Setting,
    Sink,
    Unit,
    fields_of,
    fill,
    fires,
    layout,
    wire,
)
from xcsfpga_hw.lib.ram import Ram


def read_latency(build: Build) -> int:
    return build.ram_latency + build.pipelined


class Population(Unit):
    """Rules by slot, in banks. Each stage has banks of its own, so the stages can work at once.

    | Banks | Readers | Writers |
    | numerosity; prediction, error, experience; time stamp | update, numerosity | each its own |
    | fitness, set size | fitness, vote | share |
    | condition | condition, link | |

    `read_X` is answered by `for_X`. A prediction reads all the banks, as does `row` at `host_row`
    when nothing else is read. Updates and predictions leave out the rules with no numerosity.
    When `supervised`, a rule whose action is not the `label` is `wrong`, and predicts nothing.
    With `points`, an update reads the fitness too, and both it and a prediction give `addends`.
    There is no arbiter: the stages keep two readers of a line apart. Only `read_link` and
    `write_slot` wait, each bank for a cycle that is free. A slot's numerosity is written only if
    it is `fresh`, since a reader may be looking at it, and is else 0 already.

    Latency: 1 cycle, or 3 if pipelined. Throughput: a rule a cycle in each line.
    A read sees the writes of all earlier cycles.
    """

    read_update: FlowIn[records.UpdateRead]
    for_update: FlowOut[records.RuleToUpdate]
    read_numerosity: FlowIn[records.NumerosityRead]
    for_numerosity: FlowOut[records.CountedRule]
    read_fitness: FlowIn[records.Member]
    for_fitness: FlowOut[records.RuleToShare]
    read_vote: FlowIn[records.VoteRead]
    for_vote: FlowOut[records.Vote]
    read_condition: FlowIn[records.ConditionRead]
    for_condition: FlowOut[records.RuleToCompare]
    read_link: Sink[records.Slot]
    for_link: FlowOut[records.Care]
    read_prediction: FlowIn[records.PredictionRead]
    for_prediction: FlowOut[records.Voter]
    addends: FlowOut[records.Addend]
    write_numerosity: FlowIn[records.Numerosity]
    write_estimates: FlowIn[records.Estimates]
    write_stamp: FlowIn[records.Stamp]
    write_share: FlowIn[records.Share]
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
        actions = [self._bank(m, "action", None, new.occupied)] if build.supervised else []
        condition = condition.replace("action ", "") if actions else condition
        counted = self._line(
            m,
            [self.read_numerosity, self.read_update],
            self._bank(m, "numerosity", self.write_numerosity, new.fresh),
            self._bank(m, "prediction error experience", self.write_estimates, new.occupied),
            self._bank(m, "time_stamp", self.write_stamp, new.occupied),
            *actions,
        )
        summing: Any = stream.Signature(layout(build, records.Slot)).create()
        m.d.comb += summing.valid.eq(self.read_update.valid & self.points)
        m.d.comb += fill(summing, self.read_update)
        shared = self._line(
            m,
            [self.read_vote, self.read_fitness, summing],
            self._bank(m, "fitness set_size experienced", self.write_share, new.occupied),
        )
        conditions = {"value": 0} | self._line(
            m, [self.read_link, self.read_condition], self._bank(m, condition, None, 1)
        )
        m.d.comb += [
            self.read_link.ready.eq(~self.read_condition.valid),
            self.write_slot.ready.eq(~Cat(self._waits).any()),
        ]

        stored = conditions | shared | counted
        wrong = wire(m, self.supervised & (stored["action"] != self.label), "wrong")
        answers: list[tuple[Port[Any], Port[Any], dict[str, Any]]] = [
            (self.read_update, self.for_update, counted),
            (self.read_numerosity, self.for_numerosity, counted),
            (self.read_fitness, self.for_fitness, shared),
            (self.read_vote, self.for_vote, shared),
            (self.read_condition, self.for_condition, conditions),
            (self.read_link, self.for_link, conditions),
            (self.read_prediction, self.for_prediction, stored),
        ]
        for request, answer, fields in answers:
            stage = (
                pipeline(m, request).then(False, valid=fires(request)).after(read_latency(build))
            )
            valid = stage.valid
            if answer in (self.for_update, self.for_prediction):
                valid &= stage.end | counted["numerosity"].any()
            if answer is self.for_prediction:
                predicting, ending = valid, stage.ending
                valid &= (stage.end | ~wrong) & ~self.points
            if answer is self.for_update:
                fields = fields | {"wrong": wrong & ~stage.end, "action": stored["action"]}
            sent = fields_of(request.payload).keys() - {"slot"}
            stage.drive(answer, **{n: fields[n] for n in fields.keys() - sent}, valid=valid)
        updating = self.for_update
        m.d.comb += self.addends.valid.eq(self.points & (predicting | updating.valid))
        m.d.comb += fill(
            self.addends,
            updating,
            end=Mux(updating.valid, updating.payload.end, ending),
            predict=predicting,
            fitness=stored["fitness"],
        )
        m.d.comb += [field.eq(stored[name]) for name, field in fields_of(self.row).items()]
        return m

    def _line(self, m: Module, readers: list[Port[Any]], *banks: Ram) -> dict[str, Any]:
        """Give banks one address. Give the fields that come back, and the slot that they are of."""
        slot: Any = self.host_row
        for port in self.read_prediction, *readers:
            slot = Mux(port.valid, port.payload.slot, slot)
        stage = Stage(m, {}).then(self.build.pipelined, slot=slot)
        m.d.comb += [bank.address.eq(stage.slot) for bank in banks]
        fields = {name: value for bank in banks for name, value in fields_of(bank.data).items()}
        return fields | {"slot": stage.after(self.build.ram_latency).slot}

    def _bank(self, m: Module, names: str, writer: Port[Any] | None, wanted: Any) -> Ram:
        """A bank that `writer` writes, and otherwise `write_slot` if that is `wanted`."""
        build, fields = self.build, names.split()
        whole = layout(build, records.SlotWrite)
        shape = data.StructLayout({name: whole[name].shape for name in fields})
        ram = Ram(build, shape, build.capacity.slots, late_write=build.pipelined)
        m.submodules[f"{fields[0]}_bank"] = ram

        def write(port: Port[Any], enable: Any) -> None:
            m.d.comb += [ram.write.eq(enable), ram.write_address.eq(port.payload.slot)]
            m.d.comb += [ram.write_data[name].eq(port.payload[name]) for name in fields]

        write(self.write_slot, self.write_slot.valid & wanted)
        if writer:
            with m.If(writer.valid):
                write(writer, 1)
        if writer and build.overlapped:
            written = Signal(name=f"{fields[0]}_written")
            m.d.sync += written.eq(
                self.write_slot.valid & ~self.write_slot.ready & (written | ~writer.valid | ~wanted)
            )
            self._waits.append(~written)
        return ram
