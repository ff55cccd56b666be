"""Every unit by name, for benches and for synthesis one at a time."""

from collections.abc import Callable

from xcsfpga_hw.build import Build
from xcsfpga_hw.core.core import Core
from xcsfpga_hw.core.counters import Counters
from xcsfpga_hw.core.discovery.breeder import Breeder
from xcsfpga_hw.core.discovery.commit_offspring import CommitOffspring
from xcsfpga_hw.core.discovery.deletion_pass import DeletionPass
from xcsfpga_hw.core.discovery.deletion_selector import DeletionSelector
from xcsfpga_hw.core.discovery.insertion import Insertion
from xcsfpga_hw.core.discovery.masks import Masks
from xcsfpga_hw.core.discovery.tournament import Tournament
from xcsfpga_hw.core.discovery.variation import Variation
from xcsfpga_hw.core.feed.action_selector import ActionSelector
from xcsfpga_hw.core.feed.agent import Agent
from xcsfpga_hw.core.feed.feeder import Feeder
from xcsfpga_hw.core.feed.rehearsal import Rehearsal
from xcsfpga_hw.core.match.match import Match
from xcsfpga_hw.core.match.scanner import Scanner
from xcsfpga_hw.core.memory.action_sets import ActionSets
from xcsfpga_hw.core.memory.micro_table import MicroTable
from xcsfpga_hw.core.memory.pending import Pending
from xcsfpga_hw.core.memory.population import Population
from xcsfpga_hw.core.memory.stamp_sets import StampSets
from xcsfpga_hw.core.predict.ensemble_vote import EnsembleVote
from xcsfpga_hw.core.predict.prediction import Prediction
from xcsfpga_hw.core.update.accuracy_sum import AccuracySum
from xcsfpga_hw.core.update.fitness_pass import FitnessPass
from xcsfpga_hw.core.update.ga_trigger import GaTrigger
from xcsfpga_hw.core.update.scorer import Scorer
from xcsfpga_hw.core.update.stamper import Stamper
from xcsfpga_hw.core.update.update_fitness import UpdateFitness
from xcsfpga_hw.core.update.update_pass import SetSummary, UpdatePass
from xcsfpga_hw.core.update.update_set import UpdateSet
from xcsfpga_hw.flash.storage import Storage
from xcsfpga_hw.lib.ports import Unit
from xcsfpga_hw.link.command_handler import CommandHandler
from xcsfpga_hw.link.deframer import Deframer
from xcsfpga_hw.link.deserialiser import Deserialiser
from xcsfpga_hw.link.dispatcher import Dispatcher
from xcsfpga_hw.link.framer import Framer
from xcsfpga_hw.link.line_switch import LineSwitch
from xcsfpga_hw.link.serialiser import Serialiser
from xcsfpga_hw.link.uart import UartReceiver, UartTransmitter

UNITS: dict[str, Callable[[Build], Unit]] = {
    "selector": ActionSelector,
    "scanner": Scanner,
    "match": Match,
    "join": CommitOffspring,
    "set_reader": UpdatePass,
    "summary": SetSummary,
    "update": UpdateSet,
    "trigger": GaTrigger,
    "scorer": Scorer,
    "accuracy": AccuracySum,
    "action_sets": ActionSets,
    "fitness_reader": FitnessPass,
    "stamp_sets": StampSets,
    "stamper": Stamper,
    "fitness": UpdateFitness,
    "tournament": Tournament,
    "window_reader": DeletionPass,
    "deletion": DeletionSelector,
    "masks": Masks,
    "breeder": Breeder,
    "variation": Variation,
    "insertion": Insertion,
    "population": Population,
    "micro_table": MicroTable,
    "pending": Pending,
    "prediction": Prediction,
    "counters": Counters,
    "feeder": Feeder,
    "rehearsal": Rehearsal,
    "ensemble": EnsembleVote,
    "agent": Agent,
    "core": Core,
    "receiver": UartReceiver,
    "transmitter": UartTransmitter,
    "line_switch": LineSwitch,
    "deframer": Deframer,
    "framer": Framer,
    "dispatcher": Dispatcher,
    "deserialiser": Deserialiser,
    "serialiser": Serialiser,
    "command_handler": CommandHandler,
    "storage": Storage,
}
