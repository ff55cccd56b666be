"""SPI mode 0, at a quarter of the clock."""

from typing import Any

from amaranth import Cat, Module, Signal

from xcsfpga_hw.lib.ports import Flag, FlagIn, FlagOut, LineOut, Number, Output, Record, Sink, Unit


class SpiOctet(Record):
    byte: Number
    last: Flag  # of its command


class FlashPins(Unit):
    """A unit through which the flash's pins pass."""

    flash_cs_n: LineOut
    flash_sck: FlagOut
    flash_copi: FlagOut
    flash_cipo: FlagIn

    def pass_pins(self, m: Module, inner: "FlashPins") -> None:
        m.d.comb += [
            self.flash_cs_n.eq(inner.flash_cs_n),
            self.flash_sck.eq(inner.flash_sck),
            self.flash_copi.eq(inner.flash_copi),
            inner.flash_cipo.eq(self.flash_cipo),
        ]


class Spi(FlashPins):
    """In: `octets`, each taken once it has been sent. Out: the `byte_in` that came meanwhile.

    Latency: 34 cycles, and after a command's last 8 more, in which the flash is deselected.
    """

    octets: Sink[SpiOctet]
    byte_in: Output

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        octet, shifter, tick = self.octets.payload, self.byte_in, Signal(5)
        m.d.comb += [self.flash_copi.eq(shifter[-1]), self.flash_sck.eq(tick[1])]
        rest = Signal(3)
        with m.FSM():
            with m.State("WAIT"), m.If(self.octets.valid):
                m.d.sync += [shifter.eq(octet.byte), self.flash_cs_n.eq(0)]
                m.next = "SHIFT"
            with m.State("SHIFT"):
                m.d.sync += tick.eq(tick + 1)
                # Sampling as the clock falls gives a bit four cycles to make the round trip.
                with m.If(tick[:2].all()):
                    m.d.sync += shifter.eq(Cat(self.flash_cipo, shifter))
                with m.If(tick.all()):
                    m.next = "SENT"
                    with m.If(octet.last):
                        m.next = "DESELECT"
            with m.State("DESELECT"):
                m.d.sync += [self.flash_cs_n.eq(1), rest.eq(rest + 1)]
                with m.If(rest.all()):
                    m.next = "SENT"
            with m.State("SENT"):
                m.d.comb += self.octets.ready.eq(1)
                m.next = "WAIT"
        return m
