"""What a model file holds."""

from dataclasses import dataclass
from typing import Any

from xcsfpga.errors import InputError
from xcsfpga.learners.registry import restore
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

    def save(self, path: PathLike, *, force: bool = False, tried: bool = True) -> None:
        """If `tried`, it is first opened as `load` would open it, which imports its learner."""
        documents.write_document(path, "model", self, force, _try_to_open if tried else None)
        # XCS keeps its state in its progress, and the agent beside its policy.
        learned = self.learned or {}
        if state := learned.get("progress", learned).get("state"):
            receipts.note_saved(state, path)


def _try_to_open(model: Model) -> None:
    try:
        restore(model, "it")
    except InputError:
        raise InputError(
            "`load` could not open it. Look for an infinite value, or a parameter that was set "
            "after `fit` or added by a subclass. Or use pickle."
        ) from None


def read_model(path: PathLike) -> Model:
    return documents.read_document(path, "model", Model)
