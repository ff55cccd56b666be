"""The flash's two slots, as sequences of bytes."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal

from xcsfpga.protocol import FLASH_BLOCK_BYTES, FLASH_PAGE_BYTES, FLASH_SLOT_BYTES, FLASH_START
from xcsfpga_hw.flash.spi import FlashPins, Spi, SpiOctet
from xcsfpga_hw.lib.ports import Flag, Output, Sink

# The commands that ISSI's, Winbond's and Infineon's parts share.
PROGRAM_PAGE, READ, READ_STATUS, ENABLE_WRITE, ERASE_BLOCK = 0x02, 0x03, 0x05, 0x06, 0xD8
# After a failed write, Infineon's parts set one of these bits and stay busy until it is cleared.
# The others use the bits for settings, and ignore the command while they are busy.
CLEAR_STATUS, ERROR_BITS = 0x30, 0x60
POLL_CYCLES, LONGEST_ERASE_SECONDS = 80, 8


class SlotOctet(SpiOctet):
    writing: Flag
    upper: Flag  # which slot


class Slots(FlashPins):
    """Reads or writes a slot from its start, up to a byte that is the `last`.

    It erases all its blocks before it writes any, since on some parts one erase clears four.
    Each page has a command of its own. It stops waiting for a flash that stays busy, so that the
    save fails its check and the board goes on.
    In: `octets`, each taken when it is done. Out: the `byte_in` that was read, in that cycle.
    Throughput: a byte every 36 cycles, when the flash is not busy.
    """

    octets: Sink[SlotOctet]
    byte_in: Output

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.spi = spi = Spi(self.build)
        self.pass_pins(m, spi)
        m.d.comb += self.byte_in.eq(spi.byte_in)
        octet, sent, erasing = self.octets.payload, spi.octets.ready, Signal()
        offset = Signal(range(FLASH_SLOT_BYTES))
        most_polls = self.build.clock_hz * LONGEST_ERASE_SECONDS // POLL_CYCLES
        polls = Signal(most_polls.bit_length() + 1)
        block = offset[(FLASH_BLOCK_BYTES - 1).bit_length() :]
        address = Cat(offset, octet.upper, Const(FLASH_START // (2 * FLASH_SLOT_BYTES), 4))

        def send(byte: Any, last: Any, following: str) -> None:
            m.d.comb += [spi.octets.valid.eq(1), spi.octets.payload.byte.eq(byte)]
            m.d.comb += spi.octets.payload.last.eq(last)
            with m.If(sent):
                m.next = following

        with m.FSM():
            with m.State("CLOSED"), m.If(self.octets.valid):
                m.d.sync += erasing.eq(octet.writing & (offset == 0))
                m.next = "ASK_STATUS"
            with m.State("ASK_STATUS"):
                send(READ_STATUS, 0, "STATUS")
            with m.State("STATUS"):
                send(0, 1, "JUDGE")
            with m.State("JUDGE"):
                with m.If(~spi.byte_in[0]):
                    m.d.sync += polls.eq(0)
                with m.Elif(~polls[-1]):
                    m.d.sync += polls.eq(polls + 1)
                # All ones is a line that nothing drives. That must not keep the board busy.
                with m.If(spi.byte_in[0] & ~spi.byte_in.all() & ~polls[-1]):
                    m.next = "ASK_STATUS"
                    with m.If(spi.byte_in & ERROR_BITS):
                        m.next = "CLEAR"
                with m.Elif(octet.writing):
                    m.next = "ENABLE"
                with m.Else():
                    m.next = "COMMAND"
            with m.State("CLEAR"):
                send(CLEAR_STATUS, 1, "ASK_STATUS")
            with m.State("ENABLE"):
                send(ENABLE_WRITE, 1, "COMMAND")
            with m.State("COMMAND"):
                send(Mux(erasing, ERASE_BLOCK, Mux(octet.writing, PROGRAM_PAGE, READ)), 0, "HIGH")
            with m.State("HIGH"):
                send(address[16:], 0, "MIDDLE")
            with m.State("MIDDLE"):
                send(address[8:16], 0, "LOW")
            with m.State("LOW"):
                send(address[:8], erasing, "OPEN")
                with m.If(sent & erasing):
                    more = block != (self.build.image_bytes - 1) // FLASH_BLOCK_BYTES
                    m.d.sync += [erasing.eq(more), block.eq(Mux(more, block + 1, 0))]
                    m.next = "ASK_STATUS"
            with m.State("OPEN"), m.If(self.octets.valid):
                closing = octet.last | octet.writing & (~offset % FLASH_PAGE_BYTES == 0)
                send(octet.byte, closing, "OPEN")
                with m.If(sent):
                    m.d.comb += self.octets.ready.eq(1)
                    m.d.sync += offset.eq(Mux(octet.last, 0, offset + 1))
                    with m.If(closing):
                        m.next = "CLOSED"
        return m
