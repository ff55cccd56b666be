"""What a model file holds."""

from dataclasses import dataclass
from typing import Any

from xcsfpga.rules.ruleset import RuleSet
from xcsfpga.storage import documents, receipts
from xcsfpga.storage.files import PathLike


@dataclass(frozen=True)
class Model:
    algorithm: str
    settings: dict[str, Any]  # the estimator's parameters
    named_columns: bool  # whether the training rows came with column names
    label_type: str  # a NumPy dtype
    rules: RuleSet | None
    learned: Any  # whatever else the algorithm needs, as plain JSON
    board_tag: int = 0  # if it was pulled, the tag of the model that had been pushed

    def save(self, path: PathLike, *, force: bool = False) -> None:
        documents.write_document(path, "model", self, force)
        # XCS keeps its state in its progress, and the agent beside its policy.
        learned = self.learned or {}
        if state := learned.get("progress", learned).get("state"):
            receipts.note_saved(state, path)


def read_model(path: PathLike) -> Model:
    return documents.read_document(path, "model", Model)
