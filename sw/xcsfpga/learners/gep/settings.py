"""From an estimator's parameters to a run of the engine."""

from collections.abc import Collection
from typing import Any

import numpy as np

from xcsfpga.errors import InputError
from xcsfpga.learners import checks
from xcsfpga.learners.estimator import estimator
from xcsfpga.learners.gep import engine, expression
from xcsfpga.learners.gep.engine import ARITIES, NAMES, Plan, Task
from xcsfpga.learners.gep.expression import Node

CONSTANT_RANGE = 5


@estimator
class Settings:
    """The parameters that both estimators have. Each gives the first five its own defaults."""

    functions: Any
    linker: str
    n_genes: int
    population_size: int
    n_generations: int
    head_length: int = 6
    decoding: str = "breadth"
    joint_levels: int = 2
    mutation: float | None = None
    recombination: Any = (0.2, 0.5, 0.1)
    transposition: Any = (0.1, 0.1, 0.1)
    random_state: Any = None


class Search:
    """Checks an estimator's settings, and runs the engine with them."""

    def __init__(self, settings: Settings, allowed: Collection[str]) -> None:
        functions, linker, decoding = settings.functions, settings.linker, settings.decoding
        if isinstance(functions, str):
            functions = functions.replace(",", " ").split()
        if not isinstance(functions, list | tuple) or not functions:
            raise InputError(f"functions must name some of {', '.join(allowed)}.")
        for name in functions:
            checks.check_choice("Each of the functions", name, allowed)
        checks.check_choice("linker", linker, [name for name in allowed if ARITIES[name] > 1])
        checks.check_choice("decoding", decoding, ("breadth", "depth", "joint"))
        head = checks.check_whole("head_length", settings.head_length, 1, 100)
        self._genes = checks.check_whole("n_genes", settings.n_genes, 1, 100)
        if (self._genes - 1) % (ARITIES[linker] - 1):
            raise InputError(f"The linker {linker} needs an odd n_genes, not {self._genes}.")
        self._length = head * max(ARITIES[name] for name in functions) + 1
        self._size = checks.check_whole("population_size", settings.population_size, 2, 100_000)
        self._generations = checks.check_whole("n_generations", settings.n_generations, 0)
        joint = checks.check_whole("joint_levels", settings.joint_levels, 1)
        mutation = settings.mutation
        if mutation is None:
            mutation = 2 / (self._genes * self._length)
        self._plan = Plan(
            functions=np.array([NAMES.index(name) for name in functions], np.int32),
            terminals=0,  # each run fills it in
            head=head,
            link=NAMES.index(linker),
            levels={"breadth": self._length, "depth": 1, "joint": joint}[decoding],
            mutation=checks.check_real("mutation", mutation, 0, 1),
            recombination=_rates("recombination", settings.recombination),
            transposition=_rates("transposition", settings.transposition),
        )
        self._seed = checks.seed_from(settings.random_state)
        self.restart()

    def restart(self) -> None:
        """Make the next run independent of those before it."""
        self._random = np.random.default_rng(self._seed)

    def run(
        self, task: Task, constants: int = 0, price: float = 0
    ) -> tuple[list[Node], int, float]:
        """The best individual's genes, the generations that it took, and its fitness."""
        inputs = len(task.numbers) + len(task.bits)
        plan = self._plan._replace(terminals=inputs + constants)
        population = np.empty((self._size, self._genes, self._length), np.int32)
        pool = self._random.uniform(-CONSTANT_RANGE, CONSTANT_RANGE, (self._size, constants))
        pool = pool.round(1)
        generations, fitness = engine.evolve(
            plan, task, population, pool, self._generations, float(price), self._random
        )
        terminals = [Node("input", (), index) for index in range(inputs)]
        terminals += map(expression.constant, pool[0])
        genes = [expression.express(gene, plan.levels, terminals) for gene in population[0]]
        return genes, generations, fitness


def _rates(name: str, given: Any) -> tuple[float, float, float]:
    if np.shape(given) != (3,):
        raise InputError(f"{name} must be three chances, not {given!r}.")
    first, second, third = (checks.check_real(f"Each {name} chance", rate, 0, 1) for rate in given)
    return first, second, third
