"""What units pass to each other. Every field has one name and one width.

A *stream* has a handshake. A *flow* is a stream that is always ready. A set of rules travels as
one item for each rule and then one item with `end` set, whose other fields mean nothing.
"""

from functools import cache
from typing import TYPE_CHECKING, Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib import stream as streams
from amaranth.lib.wiring import In, Out

from xcsfpga import formats, protocol
from xcsfpga_hw.build import Build

LOG_BITS = 9
FLAGS = (
    "end last predict directed any_action alive fresh due up emptied second varied single matched "
    "merged_0 merged_1 could_subsume_0 could_subsume_1"
)


@cache
def widths(build: Build) -> dict[str, int]:
    capacity = build.capacity
    fields = build.register_fields + build.row_fields + protocol.FEED_FIELDS + formats.AGENT_FIELDS
    groups = {
        FLAGS: 1,
        "byte": 8,
        "slot index parent_0 parent_1 merge_slot_0 merge_slot_1": capacity.slot_bits,
        "situation care_0 care_1 mask_0 mask_1 swap": capacity.inputs,
        "label": capacity.action_bits,
        "phase voting": 2,
        # Without episodes a reward is all or nothing.
        "reward": formats.PAYOFF_BITS if build.multi_step else 1,
        "payoff": formats.PAYOFF_BITS,
        "penalty": formats.PENALTY_BITS,
        "log_numerosity": LOG_BITS,
        "log_sum": formats.PENALTY_BITS + 1,
        "count": 16,
    }
    return {
        **{field.name: field.bits for field in fields},
        **{name: bits for names, bits in groups.items() for name in names.split()},
    }


def layout(build: Build, names: str) -> data.StructLayout:
    return data.StructLayout({name: widths(build)[name] for name in names.split()})


def stream(build: Build, names: str = "") -> wiring.Signature:
    return streams.Signature(layout(build, names))


def flow(build: Build, names: str = "") -> wiring.Signature:
    return streams.Signature(layout(build, names), always_ready=True)


def csr(build: Build, name: str) -> wiring.Member:
    """A control and status register: its unit changes it, and the host may load it when idle."""
    bits = widths(build)[name]
    return Out(wiring.Signature({"value": Out(bits), "load": In(1), "loaded": In(bits)}))


def load_csrs(m: Module, *registers: Any) -> None:
    """Let the host load these CSRs. Call it last, since Amaranth's last assignment wins."""
    for register in registers:
        with m.If(register.load):
            m.d.sync += register.value.eq(register.loaded)


class Unit(wiring.Component):
    """A component whose ports are named arguments. `reads` names the registers that it needs."""

    def __init__(self, build: Build, reads: str = "", **ports: wiring.Member) -> None:
        self.build = build
        self.reads = reads.split()
        registers = {name: In(widths(build)[name]) for name in self.reads}
        super().__init__({**registers, **ports})

    if TYPE_CHECKING:

        def __getattr__(self, port: str) -> Any: ...


def fields_of(port: Any) -> dict[str, Any]:
    return {name: port.payload[name] for name, _ in port.payload.shape()}


def fill(port: Any, *sources: Any, **values: Any) -> list[Any]:
    """Assignments to every field of a port, from `values` or else the first source that has it."""
    for source in sources:
        values = fields_of(source) | values
    return [field.eq(values[name]) for name, field in fields_of(port).items()]


def join(m: Module, source: Any, *sinks: Any, **values: Any) -> None:
    """Wire a port to sinks that take some of its fields. Only one sink may have a handshake."""
    for sink in sinks:
        m.d.comb += [sink.valid.eq(source.valid), *fill(sink, source, **values)]
        if isinstance(source.ready, Signal):
            m.d.comb += source.ready.eq(sink.ready)


def merge(m: Module, sources: list[Any], sink: Any) -> None:
    """Wire ports that are never valid together to one sink."""
    join(m, sources[0], sink)
    for source in sources[1:]:
        with m.If(source.valid):
            m.d.comb += [sink.valid.eq(1), *fill(sink, source)]
        if isinstance(source.ready, Signal):
            m.d.comb += source.ready.eq(sink.ready)


def fires(port: Any) -> Any:
    """Whether the handshake completes in this cycle."""
    return port.valid & port.ready


def wire(m: Module, value: Any, name: str = "wire") -> Any:
    """A signal for an expression, which Amaranth would otherwise build again at each use."""
    signal = Signal(Value.cast(value).shape(), name=name)
    m.d.comb += signal.eq(value)
    return signal


def smaller(value: Any, limit: Any) -> Any:
    return Mux(value > limit, limit, value)
