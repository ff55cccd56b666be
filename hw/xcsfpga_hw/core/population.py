"""The population's memories."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib.wiring import In, Out

from xcsfpga.formats import LARGEST, rule_fields
from xcsfpga_hw.build import Build
from xcsfpga_hw.pipeline import Stage, pipeline
from xcsfpga_hw.ports import Unit, fields_of, flow, layout
from xcsfpga_hw.ram import Ram

# Fields that are written together share a bank. Banks that are read together share an address.
BANK_GROUPS = (
    ("care value action", "numerosity"),
    ("prediction error experience", "fitness set_size", "time_stamp"),
)
RULE = " ".join(field.name for field in rule_fields(LARGEST))
ROW = f"{RULE} micro_slot free"

# For each reader: what it sends along with a slot, and the fields that it gets back.
READERS = {
    "update": ("end", "numerosity prediction error experience time_stamp"),
    "fitness": ("end penalty", "numerosity fitness set_size"),
    "prediction": ("end last", "numerosity prediction fitness care value action experience"),
    "parent": ("second", "care prediction error experience fitness"),
    "search": ("end", "care"),
    "vote": ("index last", "experience fitness set_size"),
    "numerosity": ("up", "numerosity"),
}
WRITERS = {
    "rule": RULE,
    "update": "prediction error experience",
    "fitness": "fitness set_size",
    "stamp": "time_stamp",
    "numerosity": "numerosity",
}


def request(build: Build, reader: str) -> Any:
    return flow(build, f"slot {READERS[reader][0]}")


def answer(build: Build, reader: str) -> Any:
    return flow(build, f"slot {' '.join(READERS[reader])}")


def change(build: Build, writer: str) -> Any:
    return flow(build, f"slot {WRITERS[writer]}")


def read_latency(build: Build) -> int:
    return build.ram_latency + build.pipelined


class Population(Unit):
    """The rules by slot, the micro-classifier table, and the stack of free slots.

    In: `read_X` and `write_X` for each reader and writer above; `read_micro_slot`,
    `write_micro_slot` and `write_free`. There is no arbiter: the order of a step keeps apart two
    readers of a bank group, and two writers of a bank.
    Out: `for_X`, the answer to `read_X`; `micro_slot`; `free_top`; and, while `hosted`, the `row`
    at `host_row`.
    Latency: 1 cycle, or 3 if pipelined (2 for `micro_slot`). Throughput: a rule a cycle in each
    group. A read sees the writes of all earlier cycles.
    """

    def __init__(self, build: Build) -> None:
        super().__init__(
            build,
            "free_count",
            **{f"read_{name}": In(request(build, name)) for name in READERS},
            **{f"for_{name}": Out(answer(build, name)) for name in READERS},
            **{f"write_{name}": In(change(build, name)) for name in WRITERS},
            read_micro_slot=In(flow(build, "index last")),
            micro_slot=Out(request(build, "vote")),
            write_micro_slot=In(flow(build, "index slot")),
            write_free=In(flow(build, "index slot")),
            free_top=Out(build.capacity.slot_bits),
            hosted=In(1),
            host_row=In(build.capacity.slot_bits),
            row=Out(layout(build, ROW)),
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build = self.build
        stored: dict[str, Any] = {}
        slots: dict[str, Any] = {}
        for group in BANK_GROUPS:
            fields = set(" ".join(group).split())
            readers = [name for name in READERS if fields & set(READERS[name][1].split())]
            address = self.host_row
            for port in (getattr(self, f"read_{name}") for name in readers):
                address = Mux(port.valid, port.payload.slot, address)
            stage = Stage(m, {}).then(build.pipelined, slot=address)
            slots |= dict.fromkeys(readers, stage.then().then(build.pipelined).slot)
            for bank in group:
                ram = self._bank(m, bank)
                m.d.comb += ram.address.eq(stage.slot)
                stored |= {field: ram.data[field] for field in bank.split()}

        for name in READERS:
            stage = pipeline(m, getattr(self, f"read_{name}"))
            for _ in range(read_latency(build)):
                stage = stage.then()
            stage.drive(getattr(self, f"for_{name}"), slot=slots[name], **stored)

        micro_slots = self._slot_list(m, "micro_slots", self.write_micro_slot)
        m.d.comb += micro_slots.address.eq(
            Mux(self.hosted, self.host_row, self.read_micro_slot.payload.index)
        )
        pipeline(m, self.read_micro_slot).then().then(build.pipelined).drive(
            self.micro_slot, slot=micro_slots.data
        )

        free = self._slot_list(m, "free", self.write_free)
        m.d.comb += [
            free.address.eq(Mux(self.hosted, self.host_row, self.free_count - 1)),
            self.free_top.eq(free.data),
        ]
        stored |= {"micro_slot": micro_slots.data, "free": free.data}
        m.d.comb += [self.row[field].eq(value) for field, value in stored.items()]
        return m

    def _ram(self, shape: Any) -> Ram:
        return Ram(self.build, shape, self.build.capacity.rules, late_write=self.build.pipelined)

    def _bank(self, m: Module, bank: str) -> Ram:
        fields = bank.split()
        ram = self._ram(layout(self.build, bank))
        m.submodules[f"{fields[0]}_bank"] = ram
        ports = [getattr(self, f"write_{name}") for name in WRITERS]
        for index, port in enumerate(port for port in ports if fields[0] in fields_of(port)):
            with m.If(port.valid if index else 1):
                m.d.comb += [ram.write.eq(port.valid), ram.write_address.eq(port.payload.slot)]
                m.d.comb += [ram.write_data[field].eq(port.payload[field]) for field in fields]
        return ram

    def _slot_list(self, m: Module, name: str, writer: Any) -> Ram:
        m.submodules[name] = ram = self._ram(self.build.capacity.slot_bits)
        m.d.comb += [
            ram.write.eq(writer.valid),
            ram.write_address.eq(writer.payload.index),
            ram.write_data.eq(writer.payload.slot),
        ]
        return ram
