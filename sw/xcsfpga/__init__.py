"""XCS and other rule learners, on a laptop or on a small FPGA."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xcsfpga.errors import DataWarning, XcsfpgaError
    from xcsfpga.learners.agent.agent import XCSAgent
    from xcsfpga.learners.covering.classifier import BoostedCoveringClassifier, CoveringClassifier
    from xcsfpga.learners.gep.classifier import GEPClassifier
    from xcsfpga.learners.gep.regressor import GEPRegressor
    from xcsfpga.learners.registry import load
    from xcsfpga.learners.rough_sets.reducer import MinCostReducer
    from xcsfpga.learners.rough_sets.three_way import ThreeWayClassifier
    from xcsfpga.learners.tuning.classifier import RuleTuningClassifier
    from xcsfpga.learners.xcs.classifier import XCSClassifier
    from xcsfpga.learners.xcs.regressor import XCSRegressor
    from xcsfpga.rules.ruleset import RuleSet

__all__ = [
    "BoostedCoveringClassifier",
    "CoveringClassifier",
    "DataWarning",
    "GEPClassifier",
    "GEPRegressor",
    "MinCostReducer",
    "RuleSet",
    "RuleTuningClassifier",
    "ThreeWayClassifier",
    "XCSAgent",
    "XCSClassifier",
    "XCSRegressor",
    "XcsfpgaError",
    "load",
]
_HOMES = {
    "DataWarning": "errors",
    "RuleSet": "rules.ruleset",
    "XcsfpgaError": "errors",
    "load": "learners.registry",
}


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, so that the command line starts fast."""
    if name not in __all__:
        raise AttributeError(f"module 'xcsfpga' has no attribute {name!r}")
    if name in _HOMES:
        return getattr(import_module(f"xcsfpga.{_HOMES[name]}"), name)
    from xcsfpga.learners.registry import LEARNERS

    return next(entry for entry in LEARNERS.values() if entry.class_name == name).imported()


def __dir__() -> list[str]:
    return __all__
