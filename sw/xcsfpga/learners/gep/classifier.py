"""Boolean expressions over the cuts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from xcsfpga.bits import pack_rows, unpack_rows
from xcsfpga.devices.base import Predictions
from xcsfpga.encoding.sampling import fair_sample
from xcsfpga.encoding.wording import describe, possible
from xcsfpga.learners import checks
from xcsfpga.learners.base import RankedRuleClassifier, plain_predictions
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.fitting import all_or_nothing
from xcsfpga.learners.gep import engine, expression
from xcsfpga.learners.gep.expression import Node
from xcsfpga.learners.gep.settings import Search, Settings
from xcsfpga.learners.model_file import Model
from xcsfpga.rules.ruleset import ranked_rule
from xcsfpga.storage import documents

FUNCTIONS = engine.NAMES[engine.AND :]


@dataclass(frozen=True)
class DecisionList:
    tests: tuple[tuple[int, Node], ...]  # the first that holds gives its class
    otherwise: int


@estimator
class GEPClassifier(Settings, RankedRuleClassifier):
    """Evolves an expression for each class but the commonest. docs/gep.md has the parameters."""

    algorithm = "gep"

    functions: Any = FUNCTIONS
    linker: str = "or"
    n_genes: int = 4
    population_size: int = 200
    n_generations: int = 1200
    symbol_price: float = 0.2

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        search = Search(self, FUNCTIONS)
        price = checks.check_real("symbol_price", self.symbol_price, 0)
        _, encoder, samples = self._first_samples(X, y, sample_weight)
        situations, labels = samples.take(fair_sample(samples.labels))
        bits = unpack_rows(situations, len(encoder.cuts)).T.astype(bool)
        *rarer, commonest = np.argsort(np.bincount(samples.labels), kind="stable").tolist()

        tests, undecided = [], np.ones(len(labels), bool)
        worth = 1 / len(labels)  # of one row
        for label in rarer:
            wanted = pack_rows([undecided & (labels == label), undecided & (labels != label)])
            task = engine.Task(
                np.empty((0, 0)), np.empty(0), 0.0, False, pack_rows(bits), wanted, (worth, worth)
            )
            root = expression.link(self.linker, search.run(task, price=price * worth)[0])
            tests.append((label, root))
            undecided &= ~expression.truth_values(root, bits)

        self.list_ = DecisionList(tuple(tests), commonest)
        conditions = [(label, expression.cubes(root)) for label, root in tests]
        conditions.append((commonest, [(0, 0)]))
        lowered = [
            ranked_rule(*cube, label, 1 - place / len(conditions))
            for place, (label, cubes) in enumerate(conditions)
            for cube in cubes
            if possible(encoder, *cube)
        ]
        return self._adopt(encoder, lowered, samples)

    @property
    def formulas_(self) -> dict[Any, str]:
        """Each class's expression, in the order in which they are tried."""
        return self._written_by(expression.text)

    def to_sympy(self) -> dict[Any, Any]:
        """Each class's expression in SymPy, with a symbol for each cut."""
        return self._written_by(expression.to_sympy)

    def _written_by(self, write: Callable[..., Any]) -> dict[Any, Any]:
        check_is_fitted(self)
        encoder, classes = self.rules_.encoder, self.rules_.classes
        names = [describe(encoder, 1 << bit, 1 << bit) for bit in range(len(encoder.cuts))]
        tests = self.list_.tests
        return {classes[label]: write(root, names, boolean=True) for label, root in tests}

    def _predict_in_software(self, X: Any) -> Predictions:
        encoder, table = self.rules_.encoder, self._table(X)
        bits = [encoder.passes(cut, table[cut.column]) for cut in encoder.cuts]
        actions = np.full(len(bits[0]), self.list_.otherwise, np.int32)
        for label, root in reversed(self.list_.tests):
            actions[expression.truth_values(root, bits)] = label
        return plain_predictions(actions, np.ones(len(actions), bool))

    def _rule_limit(self, rules: int) -> str:
        return "a smaller head_length or n_genes"

    def to_model(self) -> Model:
        check_is_fitted(self)
        return self._model_of_rules(documents.to_plain(self.list_))

    def _restore(self, model: Model) -> None:
        super()._restore(model)
        self.list_ = documents.from_plain(DecisionList, model.learned)
