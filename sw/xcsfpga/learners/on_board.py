"""Moving a model to a board's flash, and back."""

import json
import zlib
from dataclasses import astuple, replace
from typing import Any, NamedTuple

from xcsfpga.devices.board import FLASH_STATES, Board
from xcsfpga.devices.serial.requests import Tags
from xcsfpga.errors import InputError
from xcsfpga.learners.model_file import Model, read_model
from xcsfpga.learners.registry import load
from xcsfpga.protocol import NO_MODEL_TAG
from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.rules.schema import Schema
from xcsfpga.state import LearnerState
from xcsfpga.storage import documents, receipts
from xcsfpga.storage.files import PathLike


class Pushable(NamedTuple):
    """A model file, and the state that a board runs it as."""

    path: PathLike
    model: Model
    estimator: Any

    @classmethod
    def read(cls, path: PathLike) -> "Pushable":
        estimator = load(path)
        if not (hasattr(estimator, "board_state") or _has_ternary_rules(estimator)):
            raise InputError(
                f"{path} holds a {type(estimator).__name__}, which cannot run on a board alone."
            )
        return cls(path, read_model(path), estimator)

    @property
    def learns(self) -> bool:
        return hasattr(self.estimator, "board_state")

    @property
    def tag(self) -> int:
        """Never 0, which is the tag of a state that was not pushed."""
        content = documents.to_plain(replace(self.model, board_tag=0))
        return zlib.crc32(documents.checksum(content).encode()) or 1

    @property
    def tags(self) -> Tags:
        return Tags(self.tag, cuts_tag(self.estimator.rules_))

    def set_rehearsal(self, rehearsals: int | None, window: int | None) -> None:
        """In place of the model's own settings, where they are given. The tag stays."""
        given = {"rehearsals": rehearsals, "window": window}
        if self.learns:
            self.estimator.set_params(**{k: v for k, v in given.items() if v is not None})

    def state(self, frozen: bool) -> LearnerState:
        state: LearnerState = (
            self.estimator.rules_.to_state() if frozen else self.estimator.board_state()
        )
        return state

    def push(self, board: Board, frozen: bool, save_every: int = 0) -> None:
        board.push(state := self.state(frozen), self.tags, save_every, frozen)
        if board.keeps_backups:
            receipts.note_read(state)
            receipts.note_file(state.learning_registers(), state.population_sha256(), self.path)

    def pull(self, board: Board) -> tuple[Model, int]:
        """What the board has made of it, and the steps that this took."""
        board.check_persistent()
        return board.at_one_moment(lambda: self._pull(board))

    def _pull(self, board: Board) -> tuple[Model, int]:
        registers = board.registers()
        tag = registers["model_tag"]
        if not tag:
            status = FLASH_STATES[board.flash_status]
            raise InputError(f"{board.name} holds no pushed model. At present {status}.")
        if tag not in (self.tag, self.model.board_tag):
            raise InputError(
                f"{board.name} holds another model than {self.path}. Name the file that was "
                "pushed, or one that has been pulled since."
            )
        if registers["frozen"]:
            return self.model, 0
        how = self.state(frozen=False).parameters
        rehearsals, window = registers.get("rehearsals", 0), registers.get("window_limit", 0)
        if (rehearsals, window) != (how.rehearsals, how.window * how.rehearsing):
            self.set_rehearsal(rehearsals, window or None)
        origin = self.state(frozen=False)
        # After a power cut the board may be behind a model that was pulled from it.
        ahead = (registers["time"] - origin.steps) % 2**32
        behind = tag != self.tag and 0 < 2**32 - ahead <= min(origin.steps, 2**31)
        lost = (2**32 - ahead) * behind
        seen = max(origin.window.rows_seen - lost // origin.parameters.steps_a_row, 0)
        earlier = replace(origin.window, rows_seen=seen)
        state = board.held_state(replace(origin, steps=origin.steps - lost, window=earlier))
        # If the board has learned nothing, a power cycle must not cost the model its window.
        if replace(state, window=origin.window) == origin:
            return self.model, 0
        pulled = self.estimator.with_board_state(state).to_model()
        return replace(pulled, board_tag=tag), state.steps - origin.steps


def cuts_tag(schema: Schema) -> int:
    """Differs between two models whose inputs or labels mean other things. It is never 0."""
    columns = schema.encoder.columns
    cuts = [(columns[cut.column].name, cut.test, cut.value) for cut in schema.encoder.cuts]
    meaning = cuts, list(map(str, schema.classes)), schema.scale and astuple(schema.scale)
    return 1 + zlib.crc32(json.dumps(meaning).encode()) % (NO_MODEL_TAG - 1)


def _has_ternary_rules(estimator: Any) -> bool:
    return isinstance(getattr(estimator, "rules_", None), RuleSet)
