"""Where training samples come from: the built-in problems, and tables."""

from xcsfpga.sources.base import Problem, Samples, Source
from xcsfpga.sources.custom import CustomProblem
from xcsfpga.sources.problems import Multiplexer, Parity, find_problem
from xcsfpga.sources.table import TableSource, TargetSource

__all__ = [
    "CustomProblem",
    "Multiplexer",
    "Parity",
    "Problem",
    "Samples",
    "Source",
    "TableSource",
    "TargetSource",
    "find_problem",
]
