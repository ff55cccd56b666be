"""XCS and other rule learners, on a laptop or on a small FPGA."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xcsfpga.episodes.agent import XCSAgent
    from xcsfpga.errors import XcsfpgaError
    from xcsfpga.learners import load
    from xcsfpga.learners.covering.classifier import BoostedCoveringClassifier, CoveringClassifier
    from xcsfpga.learners.gep.classifier import GEPClassifier
    from xcsfpga.learners.gep.regressor import GEPRegressor
    from xcsfpga.learners.rough_sets.reducer import MinCostReducer
    from xcsfpga.learners.rough_sets.three_way import ThreeWayClassifier
    from xcsfpga.learners.tuning.classifier import RuleTuningClassifier
    from xcsfpga.learners.xcs.classifier import XCSClassifier
    from xcsfpga.rules.ruleset import RuleSet

__all__ = [
    "BoostedCoveringClassifier",
    "CoveringClassifier",
    "GEPClassifier",
    "GEPRegressor",
    "MinCostReducer",
    "RuleSet",
    "RuleTuningClassifier",
    "ThreeWayClassifier",
    "XCSAgent",
    "XCSClassifier",
    "XcsfpgaError",
    "load",
]

# Imported on first use, because scikit-learn alone takes longer than learning a small problem.
_HOMES = {
    "BoostedCoveringClassifier": "learners.covering.classifier",
    "CoveringClassifier": "learners.covering.classifier",
    "RuleTuningClassifier": "learners.tuning.classifier",
    "GEPClassifier": "learners.gep.classifier",
    "GEPRegressor": "learners.gep.regressor",
    "MinCostReducer": "learners.rough_sets.reducer",
    "ThreeWayClassifier": "learners.rough_sets.three_way",
    "RuleSet": "rules.ruleset",
    "XCSAgent": "episodes.agent",
    "XCSClassifier": "learners.xcs.classifier",
    "XcsfpgaError": "errors",
    "load": "learners",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'xcsfpga' has no attribute {name!r}")
    return getattr(import_module(f"xcsfpga.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
