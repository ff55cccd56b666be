"""The driver: a board, real or simulated, at the end of a link."""

from collections.abc import Mapping
from itertools import chain, zip_longest

from xcsfpga.bits import Words
from xcsfpga.devices.backups import Backup
from xcsfpga.devices.base import Device, Learner, OnSteps, Policy, Predictions, Residence, Sampler
from xcsfpga.devices.board_learner import BoardLearner
from xcsfpga.devices.connection import Connection
from xcsfpga.devices.safekeeping import Safekeeper
from xcsfpga.devices.serial import requests
from xcsfpga.devices.serial.link import Link, Request
from xcsfpga.devices.serial.requests import NO_TAGS, Tags
from xcsfpga.errors import InputError, LinkError
from xcsfpga.protocol import FlashStatus, Needs, Opcode
from xcsfpga.state import LearnerState
from xcsfpga.storage.signals import signals_deferred

FLASH_STATES = {
    FlashStatus.ABSENT: "this build does not use the flash",
    FlashStatus.BUSY: "the flash is busy",
    FlashStatus.BLANK: "the flash is blank, so the core started empty",
    FlashStatus.FOREIGN: "the flash holds foreign data, so the core started empty",
    FlashStatus.DAMAGED: "the state in the flash is damaged, so the core started empty",
    FlashStatus.LOADED: "the core started from the state in the flash",
    FlashStatus.SAVED: "the core has saved its state in the flash",
    FlashStatus.FAILED: "the last save failed; the flash may be write-protected or worn out",
}


class Board(Connection, Device):
    """With `keeps_backups`, a population found on a core is saved before it is replaced."""

    def __init__(self, link: Link, name: str, keeps_backups: bool = False) -> None:
        super().__init__(link, name, keeps_backups)
        self._keeper = Safekeeper(self)
        self.borrowed = self._keeper.borrowed

    def check_fit(self, needs: Needs) -> None:
        from xcsfpga_boards.presets import check_fit

        check_fit(needs, self.name, self.features)

    def start(
        self, state: LearnerState, sampler: Sampler | Policy | None = None, core: int = 0
    ) -> BoardLearner:
        self.check_fit(state.device_needs(isinstance(sampler, Policy), stream=sampler is None))
        self._keeper.take(core, state)
        learner = BoardLearner(self, core, state, sampler)
        learner.load()
        return learner

    def holding(self, residence: Residence | None) -> dict[str, int] | None:
        """The first core's registers, if it still holds the population that was left there."""
        if not (residence and self.features.persistent):
            return None
        registers = self.registers()
        found = registers["load_tag"], registers["time"]
        return registers if found == (residence.tag, residence.steps % 2**32) else None

    def predict(
        self, state: LearnerState, situations: Words, with_payoffs: bool = False
    ) -> Predictions:
        self.check_fit(state.device_needs())
        with self.borrowed([0]):
            return super().predict(state.without_window(), situations, with_payoffs)

    def load_backup(self, backup: Backup, core: int) -> None:
        state = backup.state()
        self.check_fit(state.device_needs())
        dump = backup.dump_for(self.features)
        self._keeper.take(core, state)
        with signals_deferred():
            self.restore(core, dump)

    @property
    def flash_status(self) -> FlashStatus:
        return FlashStatus(self.link.identify()["flash"])

    def check_persistent(self) -> None:
        if not self.features.persistent:
            raise InputError(
                f"{self.name} cannot keep a model in its flash. The ECP5 presets with one core can."
            )

    def push(
        self, state: LearnerState, tags: Tags = NO_TAGS, save_every: int = 0, frozen: bool = False
    ) -> None:
        """Load a state, and save it in the flash. It saves itself again every so many rows."""
        self.check_persistent()
        self.check_fit(state.device_needs(stream=True))
        dump = requests.standalone_dump(self.features, state, tags, save_every, frozen)
        self._keeper.take(0, state)
        self.restore(0, dump)
        self.save()

    def save(self) -> None:
        """Save what the core holds in the flash. It is loaded again whenever the board starts."""
        self.check_persistent()
        self.link.call(Request(Opcode.SAVE))
        if self.flash_status != FlashStatus.SAVED:
            raise LinkError(
                f"The flash of {self.name} did not take the state, and still has what it had. "
                "It may be write-protected or worn out."
            )

    def reload(self) -> FlashStatus:
        """Load the core from the flash, as when the board starts."""
        self.check_persistent()
        self.link.call(Request(Opcode.LOAD))
        return self.flash_status

    def advance(self, steps: Mapping[Learner, int], progress: OnSteps) -> None:
        learners = [learner for learner in steps if isinstance(learner, BoardLearner)]
        turns = zip_longest(*(learner.step_requests(steps[learner]) for learner in learners))
        # Reading no rows is the shortest request that waits until a core is idle.
        waits = (Request(Opcode.READ_ROWS, learner.core) for learner in learners)
        for request in self.link.exchange(chain(filter(None, chain.from_iterable(turns)), waits)):
            progress(0 if request.opcode == Opcode.WRITE_TABLE else request.count)
