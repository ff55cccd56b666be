"""The Wishbone slave under cocotbext-wishbone's master. test_c_driver.py runs it."""

import struct

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotbext.wishbone.driver import WBOp, WishboneMaster
from driver_host import Host, Result

from xcsfpga import protocol
from xcsfpga.export.c_image import pack_image
from xcsfpga.export.trials import trials
from xcsfpga.protocol import Opcode, Status
from xcsfpga_boards.custom import custom_preset
from xcsfpga_hw.wishbone import MAILBOX_BYTES, Register, StatusBit

BUILD = custom_preset("icebreaker", inputs=37, rules=16, actions=3, lanes=2, cores=2).build
DONE, REFUSED, TRUNCATED, PENDING, LEARNING, IDLE = (1 << bit for bit in StatusBit)
PINS = {name: name for name in ("cyc", "stb", "we", "adr", "ack")}


class Bus:
    @classmethod
    async def after_reset(cls, dut):
        bus, pins = cls(), PINS | {"datwr": "dat_w", "datrd": "dat_r"}
        Clock(dut.clk, 10, "ns").start()
        bus.dut, bus.master = dut, WishboneMaster(dut, "wb", dut.clk, timeout=2, signals_dict=pins)
        await bus.reset()
        return bus

    async def reset(self):
        self.dut.rst.value = 1
        await ClockCycles(self.dut.clk, 4)
        self.dut.rst.value = 0

    async def read(self, offset, words=None):
        """One word, or a block of them in one cycle."""
        asked = [WBOp(offset // 4 + n, acktimeout=2) for n in range(words or 1)]
        values = [int(each.datrd) for each in await self.master.send_cycle(asked)]
        return values if words else values[0]

    async def write(self, offset, *words, select=0xF):
        await self.master.send_cycle(
            [WBOp(offset // 4 + n, word, idle=n % 2, sel=select) for n, word in enumerate(words)]
        )

    async def submit(self, opcode, sequence=0, count=0):
        await self.write(Register.REQUEST, sequence | opcode << 8, count)
        await self.write(Register.REQUEST_LENGTH, protocol.HEADER_BYTES)

    async def reply(self):
        while not await self.read(Register.STATUS) & DONE:
            pass
        length = await self.read(Register.REPLY_LENGTH)
        words = await self.read(Register.REPLY, (length + 3) // 4)
        return struct.pack(f"<{len(words)}I", *words)[:length]

    async def identity(self):
        await self.submit(Opcode.OPEN)
        return protocol.unpack(protocol.IDENTITY_FIELDS, (await self.reply())[1:-1])


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def registers_obey_byte_selects_and_reads_change_nothing(dut):
    bus = await Bus.after_reset(dut)
    assert await bus.read(Register.ID) == int.from_bytes(b"XCS%c" % protocol.VERSION, "little")
    await bus.write(Register.IRQ_ENABLE, 0xFFFFFFFF, select=0b1110)
    for read_only in Register.ID, Register.REPLY_LENGTH, Register.REPLY, 0x7FC:
        await bus.write(read_only, 0xFFFFFFFF)
    assert await bus.read(Register.STATUS, 8) == [IDLE, *[0] * 7]
    await bus.write(Register.REQUEST, 0x0F0F, 0)
    await bus.write(Register.REQUEST, 0xFF5A, select=0b0001)
    await bus.write(Register.REQUEST, Opcode.IDENTIFY << 8 | 0xFF, select=0b0010)
    await bus.write(Register.REQUEST_LENGTH, 0xFFFFFF00 | protocol.HEADER_BYTES, select=0b0001)
    reply = await bus.reply()
    assert (reply[:4], reply[-1]) == (b"\x5aXCS", Status.IDENTITY)
    assert await bus.reply() == reply


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def the_interrupt_lasts_from_the_reply_until_it_is_cleared(dut):
    bus = await Bus.after_reset(dut)
    await bus.identity()
    assert not dut.irq.value
    await bus.submit(Opcode.READ_REGISTERS)
    await bus.write(Register.IRQ_ENABLE, DONE)
    assert await bus.read(Register.STATUS) == PENDING and not dut.irq.value
    await with_timeout(RisingEdge(dut.irq), 10, "us")
    assert len(await bus.reply()) == protocol.byte_count(BUILD.register_fields) + 2
    assert dut.irq.value
    await bus.write(Register.STATUS, DONE)
    assert await bus.read(Register.STATUS) == IDLE and not dut.irq.value


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def bad_lengths_and_early_writes_are_refused(dut):
    bus = await Bus.after_reset(dut)
    lengths = 0, protocol.HEADER_BYTES - 1, MAILBOX_BYTES + 1, 1 << 16 | protocol.HEADER_BYTES
    for length in lengths:
        await bus.write(Register.REQUEST_LENGTH, length)
        assert await bus.read(Register.STATUS) == DONE | REFUSED | IDLE
        assert await bus.read(Register.REPLY_LENGTH) == 0
    assert (await bus.identity())["damaged_frames"] == len(lengths)
    for sequence, early in enumerate([Register.REQUEST + 4, Register.REQUEST_LENGTH]):
        await bus.submit(Opcode.READ_ROWS, sequence, count=3)
        await bus.write(early, 9)
        assert len(await bus.reply()) == 3 * protocol.byte_count(BUILD.row_fields) + 2
        assert await bus.read(Register.STATUS) == DONE | REFUSED | IDLE


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_reply_that_is_too_long_is_cut_and_the_next_is_whole(dut):
    bus = await Bus.after_reset(dut)
    await bus.identity()
    await bus.submit(Opcode.READ_ROWS, count=BUILD.capacity.slots)
    assert len(await bus.reply()) == MAILBOX_BYTES
    assert await bus.read(Register.STATUS) == DONE | TRUNCATED | IDLE
    assert (await bus.identity())["next_sequence"] == 1
    assert await bus.read(Register.STATUS) == DONE | IDLE


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def the_c_driver_teaches_the_second_core(dut):
    async def call(command, data=b"", number=0, expect=Result.OK):
        host.start(command, data, number)
        while (line := host.stdout.readline()).startswith("bus"):
            offset, *written = map(int, line.split()[1:])
            if written:
                await bus.write(offset, *written)
            else:
                print(await bus.read(offset), file=host.stdin)
        answer = host.parse(line)
        assert answer.result == expect
        return answer

    bus, [(_, trial)] = await Bus.after_reset(dut), trials(BUILD)
    with Host(cocotb.plusargs["host"]) as host:
        await call("open")
        await call("predict", expect=Result.NO_MODEL)
        await call("select", number=1)
        await call("load", pack_image(BUILD, trial.start))
        for situation, label in zip(*trial.samples, strict=True):
            await call("learn", situation.tobytes(), label)
        answers = [await call("predict", each.tobytes()) for each in trial.questions]
        assert [each.label for each in answers] == trial.predictions.actions.tolist()
        assert [each.matched for each in answers] == trial.predictions.matched.tolist()
        await call("save", expect=Result.WRONG_BUILD)
        await call("call", bytes(MAILBOX_BYTES), Opcode.LEARN, expect=Result.BAD_ARGUMENT)
        assert (await call("select", number=0)).inputs == 0

        await bus.reset()
        await call("select", number=1, expect=Result.WAS_RESET)
        await call("open")
        assert (await call("select", number=1)).inputs == 0
