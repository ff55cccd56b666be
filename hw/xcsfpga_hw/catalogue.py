"""Every unit by name, for benches and for synthesis one at a time."""

from collections.abc import Callable, Iterator
from typing import Any

from amaranth import Signal, Value
from amaranth.lib import wiring

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.agent import Agent
from xcsfpga_hw.core.breeder import Breeder
from xcsfpga_hw.core.core import PARTS, Core
from xcsfpga_hw.core.ensemble_vote import EnsembleVote
from xcsfpga_hw.core.feeder import Feeder
from xcsfpga_hw.core.merge_search import MergeSearch
from xcsfpga_hw.core.tournament import Tournament
from xcsfpga_hw.link.command_handler import CommandHandler
from xcsfpga_hw.link.deframer import Deframer
from xcsfpga_hw.link.deserialiser import Deserialiser
from xcsfpga_hw.link.dispatcher import Dispatcher
from xcsfpga_hw.link.framer import Framer
from xcsfpga_hw.link.serialiser import Serialiser
from xcsfpga_hw.link.uart import UartReceiver, UartTransmitter
from xcsfpga_hw.ports import Unit

UNITS: dict[str, Callable[[Build], Unit]] = {
    # `genetic` only joins the three units that follow.
    **{name: part for name, part in PARTS.items() if name != "genetic"},
    "tournament": Tournament,
    "breeder": Breeder,
    "search": MergeSearch,
    "feeder": Feeder,
    "ensemble": EnsembleVote,
    "agent": Agent,
    "core": Core,
    "receiver": UartReceiver,
    "transmitter": UartTransmitter,
    "deframer": Deframer,
    "framer": Framer,
    "dispatcher": Dispatcher,
    "deserialiser": Deserialiser,
    "serialiser": Serialiser,
    "command_handler": CommandHandler,
}


def wires(unit: wiring.Component) -> Iterator[tuple[str, wiring.Flow, Any]]:
    """The name, direction and signal of each of a unit's wires."""
    for path, member, value in unit.signature.flatten(unit):
        if isinstance(signal := Value.cast(value), Signal) and len(signal):
            yield "__".join(map(str, path)), member.flow, signal
