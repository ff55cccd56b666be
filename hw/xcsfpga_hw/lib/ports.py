"""Units, and their typed ports.

A unit declares its ports as annotations, from which both its signature and mypy's checks come. A
`Source` and a `Sink` have a handshake. A `FlowOut` and a `FlowIn` have none: the receiver is always
ready. Each carries a `Record`, and a sink takes any record that is derived from its own.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin, get_type_hints

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from xcsfpga_hw.build import Build
from xcsfpga_hw.lib.widths import widths

# A record's fields, and a unit's plain ports. A flag is one bit; others have their name's width.
Flag = Annotated[Value, 1]
Number = Annotated[Value, None]
FlagIn = Annotated[Signal, In, 1]
FlagOut = Annotated[Signal, Out, 1]
Input = Annotated[Signal, In, None]
Output = Annotated[Signal, Out, None]
# A serial line, which idles high.
LineIn = Annotated[Signal, In, 1, "idles high"]
LineOut = Annotated[Signal, Out, 1, "idles high"]
# An input that follows the register of the same name.
Setting = Annotated[Signal, In, None, "register"]
# A port for each shard. A set ends in all of them in the same cycle, except in `hits`.
PerShard = Sequence


class Record:
    """Named fields, the first one lowest. A base's fields come before a derived record's."""


R = TypeVar("R", bound=Record)
Given = TypeVar("Given", bound=Record, covariant=True)
Taken = TypeVar("Taken", bound=Record, contravariant=True)


class Port(Generic[Given]):
    """A port as the unit that declares it sees it. At run time it is an Amaranth stream."""

    valid: Signal
    ready: Signal
    payload: Given


class Source(Port[Given]): ...


class FlowOut(Port[Given]): ...


class Receiver(Generic[Taken]): ...


class FlowReceiver(Generic[Taken]): ...


class Sink(Port[R], Receiver[R]): ...


class FlowIn(Port[R], FlowReceiver[R]): ...


class Csr:
    """A control and status register: its unit changes it, and the host may load it when idle."""

    value: Signal
    load: Signal
    loaded: Signal


def _annotations(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def layout(build: Build, record: type[Record]) -> data.StructLayout:
    fields = _annotations(record).items()
    return data.StructLayout({n: get_args(hint)[1] or widths(build)[n] for n, hint in fields})


def member(build: Build, name: str, hint: Any) -> wiring.Member | None:
    """The member of a signature that an annotation stands for, if any. A list has one a core."""
    kind, arguments = get_origin(hint), get_args(hint)
    if hint is Csr:
        bits = widths(build)[name]
        return Out(wiring.Signature({"value": Out(bits), "load": In(1), "loaded": In(bits)}))
    if kind is Annotated:
        shape, direction, bits, *_ = arguments
        wide = layout(build, shape) if issubclass(shape, Record) else bits or widths(build)[name]
        port: wiring.Member = (
            direction(wide, init=1) if "idles high" in arguments else direction(wide)
        )
        return port
    if kind in (list, PerShard) and (each := member(build, name, arguments[0])):
        return each.array(build.cores if kind is list else build.shards)
    if kind in (Source, Sink, FlowOut, FlowIn) and not isinstance(arguments[0], TypeVar):
        shape = layout(build, arguments[0])
        signature = stream.Signature(shape, always_ready=kind in (FlowOut, FlowIn))
        return Out(signature) if kind in (Source, FlowOut) else In(signature)
    return None


class Unit(wiring.Component):
    """A component with a port for each annotation, and `more` whose shape depends on the build."""

    def __init__(self, build: Build, **more: wiring.Member) -> None:
        self.build = build
        hints = _annotations(type(self))
        self.reads = [name for name, hint in hints.items() if hint == Setting]
        members = {name: member(build, name, hint) for name, hint in hints.items()}
        super().__init__({name: port for name, port in members.items() if port} | more)


def load_csrs(m: Module, *registers: Csr) -> None:
    """Let the host load these CSRs. Call it last, since Amaranth's last assignment wins."""
    for each in registers:
        with m.If(each.load):
            m.d.sync += each.value.eq(each.loaded)


def count_up(m: Module, counter: Csr, enable: Any) -> None:
    """Make a CSR count. Adding `load` changes nothing, but fits each bit in one iCE40 cell."""
    step = Cat(1, counter.load.replicate(len(counter.value) - 1))
    with m.If(enable | counter.load):
        m.d.sync += counter.value.eq(Mux(counter.load, counter.loaded, counter.value + step))


def fields_of(record: Any) -> dict[str, Any]:
    return {name: record[name] for name, _ in record.shape()}


def bits_of(record: Any) -> Value:
    return Value.cast(record)


def copy(record: R, target: R) -> Any:
    return bits_of(target).eq(bits_of(record))


def fill(port: Port[Any], *sources: Port[Any], **values: Any) -> list[Any]:
    """Assignments to every field of a port, from `values` or else the first source that has it."""
    fields = fields_of(port.payload)
    if unknown := values.keys() - fields.keys():
        raise TypeError(f"The port has no field {', '.join(sorted(unknown))}.")
    for source in sources:
        values = fields_of(source.payload) | values
    return [field.eq(values[name]) for name, field in fields.items()]


def connect(m: Module, source: Source[R], sink: Receiver[R]) -> None:
    port: Any = sink
    m.d.comb += [port.valid.eq(source.valid), source.ready.eq(port.ready), *fill(port, source)]


def feed(m: Module, source: FlowOut[R], *sinks: FlowReceiver[R] | Receiver[R]) -> None:
    """Wire a flow to each sink. One with a handshake must never be full."""
    ports: tuple[Any, ...] = sinks
    for port in ports:
        m.d.comb += [port.valid.eq(source.valid), *fill(port, source)]


def feed_shards(
    m: Module, sources: PerShard[FlowOut[R]], *sinks: PerShard[FlowReceiver[R]]
) -> None:
    for source, *own in zip(sources, *sinks, strict=True):
        feed(m, source, *own)


def merge(m: Module, sources: list[Any], sink: Any) -> None:
    """Wire ports that are never valid together to one sink."""
    m.d.comb += [sink.valid.eq(sources[0].valid), *fill(sink, sources[0])]
    for source in sources[1:]:
        with m.If(source.valid):
            m.d.comb += [sink.valid.eq(1), *fill(sink, source)]
    m.d.comb += [each.ready.eq(sink.ready) for each in sources if isinstance(each.ready, Signal)]


def pass_on(m: Module, step: Sink[Any], passed: Source[Any], done: Any, **added: Any) -> None:
    """Once a stage is `done` with the step that it holds, offer it on with some fields added.

    The step is taken only when the offer is. With buffers between stages, each therefore works on
    a step of its own. With wires, they all work on the one step, in turn.
    """
    m.d.comb += [
        passed.valid.eq(step.valid & done),
        step.ready.eq(passed.ready & done),
        *fill(passed, step, **added),
    ]


def fires(port: Port[Any]) -> Value:
    """Whether the handshake completes in this cycle."""
    return port.valid & port.ready


def wire(m: Module, value: Any, name: str = "wire") -> Any:
    """A signal for an expression, which Amaranth would otherwise build again at each use."""
    signal = Signal(Value.cast(value).shape(), name=name)
    m.d.comb += signal.eq(value)
    return signal


def smaller(value: Any, limit: Any) -> Any:
    return Mux(value > limit, limit, value)


def wires(unit: wiring.Component) -> Iterator[tuple[str, wiring.Flow, Any]]:
    """The name, direction and signal of each of a unit's wires."""
    for path, port, value in unit.signature.flatten(unit):
        if isinstance(signal := Value.cast(value), Signal) and len(signal):
            yield "__".join(map(str, path)), port.flow, signal
