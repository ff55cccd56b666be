"""The commands of one core."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal

from xcsfpga.formats import Phase
from xcsfpga.protocol import SPARSE, SPARSE_GROUP, TABLE_START, Opcode, Status, byte_count
from xcsfpga_hw.core.core import Core, row_latency
from xcsfpga_hw.lib.buffer import Buffer
from xcsfpga_hw.lib.ports import (
    FlagIn,
    FlagOut,
    Output,
    Sink,
    Source,
    Unit,
    bits_of,
    connect,
    fill,
    fires,
    merge,
    wire,
)
from xcsfpga_hw.link.deserialiser import Deserialiser
from xcsfpga_hw.link.records import ReplyOctet, RequestOctet
from xcsfpga_hw.link.serialiser import Serialiser


class CommandHandler(Unit):
    """A core, and the state machine that carries out the host's requests on it.

    In: `requests`, from the opcode on. Out: `replies`, the payload and then the status; `busy`;
    `replacing`, while the registers are being written; and the core's four ports for saving.
    A request to learn is answered once its last sample has started, so the core never waits.
    Throughput: a byte every 2 cycles.
    """

    requests: Sink[RequestOctet]
    replies: Source[ReplyOctet]
    busy: FlagOut
    replacing: FlagOut
    stepped: FlagOut
    save_every: Output
    rows_in_use: Output
    from_flash: FlagIn

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        build = self.build
        m.submodules.core = core = Core(build)
        m.submodules.deserialiser = deserialiser = Deserialiser(build)
        m.submodules.serialiser = serialiser = Serialiser(build)
        m.submodules.inbox = inbox = Buffer(build, RequestOctet, 1)
        m.submodules.outbox = outbox = Buffer(build, ReplyOctet, 1)
        merge(m, [self.requests], inbox.taken)
        merge(m, [outbox.given], self.replies)
        connect(m, core.forecasts, serialiser.forecasts)
        request, reply = inbox.given, outbox.taken
        m.d.comb += [
            reply.valid.eq(serialiser.octets.valid),
            serialiser.octets.ready.eq(reply.ready),
            *fill(reply, serialiser.octets, last=0),
        ]

        register_bytes, row_bytes = byte_count(build.register_fields), byte_count(build.row_fields)
        opcode, start, count = Signal(4), Signal(16), Signal(16)
        # A request to learn may follow one of its kind at once. Others wait until the core is idle.
        may_follow = Signal()
        index = Signal(range(max(register_bytes, row_bytes, row_latency(build) + 1)))
        row, malformed = Signal(8 * row_bytes, reset_less=True), Signal()
        predicting, tabling, observing, core_busy = Signal(), Signal(), Signal(), Signal()
        arrived = wire(m, request.valid & ~request.payload.end, "arrived")
        ended = wire(m, request.valid & request.payload.end, "ended")

        m.d.sync += [
            predicting.eq(opcode.matches(Opcode.PREDICT, Opcode.PREDICT_PAYOFFS)),
            tabling.eq(opcode == Opcode.WRITE_TABLE),
            observing.eq((opcode >= Opcode.OBSERVE) & build.multi_step),
            core_busy.eq(core.busy),
            core.shift.eq(0),
            core.byte_in.eq(
                Mux(opcode == Opcode.READ_REGISTERS, core.byte_out, request.payload.byte)
            ),
        ]
        m.d.comb += [
            self.busy.eq(core_busy),
            self.stepped.eq(core.stepped),
            self.save_every.eq(core.save_every),
            self.rows_in_use.eq(core.rows_in_use),
            core.from_flash.eq(self.from_flash),
            serialiser.with_payoffs.eq(opcode == Opcode.PREDICT_PAYOFFS),
            deserialiser.inputs.eq(core.inputs_in_use),
            deserialiser.last_action.eq(core.highest_action),
            deserialiser.labelled.eq(~predicting & ~observing),
            deserialiser.octets.valid.eq(arrived),
            *fill(deserialiser.octets, request),
            deserialiser.samples.ready.eq(
                tabling | Mux(observing, core.observations.ready, core.samples.ready)
            ),
            core.samples.valid.eq(deserialiser.samples.valid & ~tabling & ~observing),
            *fill(core.samples, deserialiser.samples, predict=predicting, directed=0),
            core.observations.valid.eq(deserialiser.samples.valid & observing),
            *fill(
                core.observations,
                deserialiser.samples,
                reward=start,
                phase=opcode,
                negative=start[-1],
            ),
            core.table.valid.eq(deserialiser.samples.valid & tabling),
            *fill(core.table, deserialiser.samples, count=start),
            core.run.payload.count.eq(count),
            core.host_row.eq(start),
            bits_of(core.write_row.payload).eq(row),
        ]

        def after_bytes(moving: Any, last: Any, following: str) -> None:
            with m.If(moving):
                m.d.sync += index.eq(index + 1)
                with m.If(index == last):
                    m.d.sync += index.eq(0)
                    m.next = following

        def refuse(condition: Any) -> None:
            with m.If(condition):
                m.d.sync += malformed.eq(1)
                m.next = "FINISH"

        in_table = (start & TABLE_START).any() if build.longest_window else Const(0)
        # A bit for each of the next bytes of a row: whether it crosses the link.
        sparse: Any = Const(0)
        crossing: Any = Const(1)
        if build.has_sparse_rows:
            sparse, crossing = (count & SPARSE).any(), Signal(SPARSE_GROUP)

        def begin_row(state: str) -> None:
            m.next = state
            if build.has_sparse_rows:
                m.d.sync += crossing.eq(-1)
                with m.If(sparse):
                    m.next = f"{state}_FLAGS"

        # A row may span the chip. So it changes a cycle after it is told to, and the states wait.
        loading, shifting, late_byte = Signal(), Signal(), Signal(8)
        m.d.sync += Cat(loading, shifting).eq(0)
        with m.If(loading):
            m.d.sync += row.eq(bits_of(core.row))
            with m.If(in_table):
                m.d.sync += row[: build.table_bits].eq(bits_of(core.table_row))
        with m.Elif(shifting):
            m.d.sync += row.eq(Cat(row[8:], late_byte))
        row_is_still = ~loading & ~shifting

        def shift_row(state: str, moving: Any, byte: Any, last: Any, following: str) -> None:
            with m.If(moving):
                m.d.sync += [shifting.eq(1), late_byte.eq(byte)]
                if build.has_sparse_rows:
                    m.d.sync += crossing.eq(Cat(crossing[1:], 1))
                    with m.If(sparse & (index % SPARSE_GROUP == SPARSE_GROUP - 1)):
                        m.next = f"{state}_FLAGS"
            after_bytes(moving, last, following)

        # A flag for a byte past a sparse row's end must be 0.
        incoming: Any = Mux(crossing[0] & (opcode == Opcode.WRITE_ROWS), request.payload.byte, 0)
        if not build.has_sparse_rows:
            incoming = request.payload.byte
        next_item = [start.eq(start + 1), count.eq(count - 1)]
        with m.FSM():
            with m.State("OPCODE"):
                m.d.comb += request.ready.eq(1)
                m.d.sync += [index.eq(0), malformed.eq(0)]
                with m.If(request.valid):
                    m.d.sync += opcode.eq(request.payload.byte)
                    m.d.sync += may_follow.eq((opcode == request.payload.byte[:4]) & ~tabling)
                    m.next = "HEADER"
            with m.State("HEADER"):
                m.d.comb += request.ready.eq(1)
                with m.If(request.valid):
                    m.d.sync += Cat(start, count).eq(Cat(start[8:], count, request.payload.byte))
                after_bytes(request.valid, 3, "BEGIN")
            with m.State("BEGIN"), m.Switch(opcode):
                for moving_state in Opcode.WRITE_REGISTERS, Opcode.READ_REGISTERS:
                    with m.Case(moving_state), m.If(~core_busy):
                        m.next = moving_state.name
                with m.Case(Opcode.WRITE_ROWS, Opcode.READ_ROWS), m.If(~core_busy):
                    m.d.sync += core.hosted.eq(1)
                    m.next = "SEEK"
                with m.Case(
                    Opcode.LEARN, Opcode.PREDICT, Opcode.PREDICT_PAYOFFS, Opcode.WRITE_TABLE
                ):
                    with m.If(~core_busy | may_follow):
                        m.next = "SAMPLES"
                if build.multi_step:
                    with m.Case(*(Opcode.OBSERVE + phase for phase in Phase)), m.If(~core_busy):
                        m.next = "SAMPLES"
                    with m.Case(Opcode.READ_ACTION):
                        m.d.comb += [reply.valid.eq(1), reply.payload.byte.eq(core.action)]
                        with m.If(reply.ready):
                            m.next = "FINISH"
                if build.table_rows:
                    with m.Case(Opcode.RUN), m.If(~core_busy | may_follow):
                        m.d.comb += core.run.valid.eq(1)
                        with m.If(core.run.ready):
                            m.next = "FINISH"
                with m.Default():
                    refuse(1)

            with m.State("WRITE_REGISTERS"):
                m.d.comb += [request.ready.eq(arrived), self.replacing.eq(1)]
                m.d.sync += core.shift.eq(arrived)
                after_bytes(arrived, register_bytes - 1, "FINISH")
                refuse(ended)
            with m.State("READ_REGISTERS"):
                m.d.comb += [reply.valid.eq(1), reply.payload.byte.eq(core.byte_out)]
                m.d.sync += core.shift.eq(reply.ready)
                after_bytes(reply.ready, register_bytes - 1, "FINISH")

            with m.State("SEEK"):
                m.d.sync += loading.eq(1)
                with m.If(count[: len(count) - build.has_sparse_rows] == 0):
                    m.next = "FINISH"
                with m.Elif(opcode == Opcode.WRITE_ROWS):
                    begin_row("TAKE_ROW")
                with m.Else():
                    after_bytes(1, row_latency(build), "GIVE_ROW")
                    with m.If(index == row_latency(build)):
                        begin_row("GIVE_ROW")
            with m.State("TAKE_ROW"), m.If(row_is_still):
                m.d.comb += request.ready.eq(arrived & crossing[0])
                shift_row("TAKE_ROW", arrived | ~crossing[0], incoming, row_bytes - 1, "WRITE_ROW")
                refuse(ended & crossing[0])
            with m.State("WRITE_ROW"), m.If(row_is_still):
                m.d.comb += core.write_row.valid.eq(1)
                with m.If(core.write_row.ready):
                    m.next = "NEXT_ROW"
            with m.State("GIVE_ROW"), m.If(row_is_still):
                m.d.comb += [reply.valid.eq(crossing[0]), reply.payload.byte.eq(row)]
                last = Mux(in_table, build.table_bytes - 1, row_bytes - 1)
                shift_row("GIVE_ROW", reply.ready | ~crossing[0], incoming, last, "NEXT_ROW")
            if build.has_sparse_rows:
                with m.State("TAKE_ROW_FLAGS"):
                    m.d.comb += request.ready.eq(arrived)
                    m.d.sync += crossing.eq(request.payload.byte)
                    with m.If(arrived):
                        m.next = "TAKE_ROW"
                    refuse(ended)
                with m.State("GIVE_ROW_FLAGS"), m.If(row_is_still):
                    flags = Cat(row[8 * n : 8 * n + 8].any() for n in range(SPARSE_GROUP))
                    m.d.comb += [reply.valid.eq(1), reply.payload.byte.eq(flags)]
                    m.d.sync += crossing.eq(flags)
                    with m.If(reply.ready):
                        m.next = "GIVE_ROW"
            with m.State("NEXT_ROW"):
                m.d.sync += next_item
                m.next = "SEEK"

            with m.State("SAMPLES"):
                m.d.comb += request.ready.eq(arrived & deserialiser.octets.ready)
                m.d.sync += deserialiser.enabled.eq(1)
                with m.If(fires(deserialiser.samples)):
                    m.next = "NEXT_SAMPLE"
                with m.If(count == 0):
                    m.next = "FINISH"
                with m.Else():
                    refuse(ended & deserialiser.octets.ready)
            with m.State("NEXT_SAMPLE"):
                m.d.sync += [*next_item, deserialiser.enabled.eq(count != 1)]
                m.next = "SAMPLES"
                with m.If(count == 1):
                    m.next = "FINISH"

            with m.State("FINISH"):
                m.d.sync += [deserialiser.enabled.eq(0), core.hosted.eq(0)]
                with m.If(~(predicting & core_busy)):
                    m.d.comb += request.ready.eq(1)
                    refuse(arrived)
                    with m.If(ended):
                        m.next = "STATUS"
            with m.State("STATUS"):
                status = Mux(malformed, Status.MALFORMED, Status.DONE)
                m.d.comb += [reply.valid.eq(1), *fill(reply, byte=status, last=1)]
                with m.If(reply.ready):
                    m.next = "OPCODE"
        return m
