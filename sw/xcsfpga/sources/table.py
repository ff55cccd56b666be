"""A table as a source."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xcsfpga.formats import (
    EXPERIENCE_MAX,
    PAYOFF_MAX,
    PENDING_ENTRIES,
    POINTS_ADDITION_TRIALS,
    SAMPLE_RNG_BITS,
)
from xcsfpga.parameters import Learning, Parameters
from xcsfpga.protocol import SourceKind
from xcsfpga.sources.base import Samples, Settings, Source, Stretch

FEW_CUTS, SOME_CUTS, FEW_CLASSES, MANY_ROWS = 8, 40, 4, 6000
# What the widest preset holds.
WIDE_RULES = 4096
# With the pending rules' slots, so many fill a whole number of the match index's pages.
POINTS_RULES = WIDE_RULES - PENDING_ENTRIES
# A long table's window takes a block of new rows at a time. A longer table's takes them sooner, so
# that the longest default run sees every row twice.
WINDOW_ROWS, BLOCK_ROWS, MOST_STEPS_A_ROW, STEPS_A_PASS = 4096, 64, 20, 500_000
RNG_MASK = (1 << SAMPLE_RNG_BITS) - 1
_POINTS = Parameters(learning="points", chi=0, tau=0.2)


class TableSource(Source):
    """Rows drawn uniformly, with replacement. A long table passes through a window of its rows.

    The window is what a chip's table holds, so a board is sent a row for many steps. The state of
    a long table's RNG has the steps so far above its own bits.
    """

    kind: SourceKind | None = SourceKind.TABLE
    learning: Learning = "supervised"

    def __init__(self, name: str, inputs: int, actions: int, rows: Samples) -> None:
        self.name, self.inputs, self.actions, self.rows = name, inputs, actions, rows
        self.row_count = len(rows.labels)
        self.size = min(self.row_count, WINDOW_ROWS) - 1
        self._slides = self.row_count > WINDOW_ROWS
        steps_a_row = min(max(STEPS_A_PASS // self.row_count, 1), MOST_STEPS_A_ROW)
        self._block_steps = BLOCK_ROWS * steps_a_row

    def draw(self, rng: int, count: int) -> tuple[Samples, int]:
        from xcsfpga.reference.samples import draw_rows

        state = np.array([rng & RNG_MASK], np.uint64)
        places = np.empty(count, np.int32)
        draw_rows(state, self.size, places)
        steps = (rng >> SAMPLE_RNG_BITS) + np.arange(count)
        return self._held(places, steps), self.rng_after(rng, count, int(state[0]))

    def _held(self, places: NDArray[np.integer], steps: Any) -> Samples:
        """The rows at these places of the window, after so many steps."""
        if not self._slides:
            return self.rows.take(places)
        newest = WINDOW_ROWS - 1 + steps // self._block_steps * BLOCK_ROWS
        return self.rows.take(
            self._order[(newest - (newest - places & self.size)) % self.row_count]
        )

    @cached_property
    def _order(self) -> NDArray[np.integer]:
        return np.random.RandomState(0).permutation(self.row_count)

    @property
    def replay_rows(self) -> int:
        return self.size + 1

    def replayed(self, rng: int) -> Samples:
        return self._held(np.arange(self.replay_rows), rng >> SAMPLE_RNG_BITS)

    def stretches(self, rng: int, steps: int) -> Iterator[Stretch]:
        done = rng >> SAMPLE_RNG_BITS
        while self._slides and steps >= (count := self._block_steps - done % self._block_steps):
            place = done // self._block_steps * BLOCK_ROWS % WINDOW_ROWS
            done, steps = done + count, steps - count
            yield Stretch(count, place, self._held(place + np.arange(BLOCK_ROWS), done))
        yield Stretch(steps)

    def rng_after(self, rng: int, steps: int, chips_rng: int) -> int:
        return chips_rng | (self._slides * ((rng >> SAMPLE_RNG_BITS) + steps) << SAMPLE_RNG_BITS)

    def all_samples(self) -> Samples:
        return self.rows

    def digest(self) -> str:
        return hashlib.sha256(b"".join(part.tobytes() for part in self.rows)).hexdigest()

    def reinforcement_settings(self) -> Settings:
        # A step teaches one class, and most of what it teaches is where that class is wrong.
        growth = max(self.actions // 2, 1)
        if self.inputs <= FEW_CUTS:
            return Parameters(population_size=min(400 * growth, WIDE_RULES)), 20_000 * growth
        p_hash = round(
            min(0.75, 1 - 6 / self.inputs) if self.inputs <= 32 else 1 - 8 / self.inputs, 2
        )
        rules = min(2000 * growth, WIDE_RULES)
        return Parameters(population_size=rules, p_hash=p_hash, mu=0.03), 100_000 * growth

    def supervised_settings(self) -> Settings:
        usual, rows = (
            Parameters(learning="supervised", nu=10, alpha=1, max_tests=12),
            self.row_count,
        )
        if self.inputs <= FEW_CUTS and self.actions <= FEW_CLASSES:
            return usual.updated({"theta_ga": 100, "mu": 0.1}), 20_000
        # Many varied rules vote better than a few general ones, so none subsumes another.
        usual = usual.updated({"theta_sub": EXPERIENCE_MAX, "additions": 4, "mu": 0.2})
        if self.inputs <= SOME_CUTS and self.actions <= FEW_CLASSES:
            return usual.updated({"population_size": 2000, "theta_ga": 100}), 100_000
        # More classes make more niches, and each waits longer for its GA. A stream of few classes
        # can then follow a drift quickly.
        theta_ga = min(50 * self.actions, 600)
        usual = usual.updated({"population_size": WIDE_RULES, "theta_ga": theta_ga})
        if rows > MANY_ROWS:
            # Now the population is what is scarce, so less of it goes on wild children.
            usual = usual.updated({"additions": 1.5, "mu": 0.07, "theta_ga": 2 * theta_ga})
        return usual, min(max(100 * rows, 300_000), 1_200_000)

    def points_settings(self) -> Settings:
        """Specific rules, for a table whose labels can be trusted."""
        usual = _POINTS.updated(
            {
                "population_size": POINTS_RULES,
                "mu": 0.35,
                "additions": min(self.inputs / 4, POINTS_ADDITION_TRIALS),
                "max_tests": 11,
                # With few classes many rules gain at once, and one step must not cross the margin.
                "margin": 250 + 1500 // self.actions,
            }
        )
        if self.inputs <= FEW_CUTS and self.actions <= FEW_CLASSES:
            return usual.updated({"population_size": 400}), 20_000
        return usual, min(max(100 * self.row_count, 200_000), 1_000_000)


class TargetSource(TableSource):
    """Rows whose labels are payoffs, for a learner with one action. ε0 is left to the caller."""

    learning = "reinforcement"

    def __init__(self, inputs: int, rows: Samples) -> None:
        super().__init__("the table", inputs, 1, rows)

    def reinforcement_settings(self) -> Settings:
        few = self.inputs <= FEW_CUTS
        steps = 30_000 if few else min(max(100 * self.row_count, 100_000), 1_000_000)
        # Errors differ by degree, and a steep or greedy GA would give up the noisier niches. Many
        # varied rules average better than a few general ones, so none subsumes another.
        return Parameters(
            population_size=800 if few else WIDE_RULES,
            beta=0.12,
            alpha=1,
            nu=2,
            tau=0.2,
            chi=1,
            theta_sub=EXPERIENCE_MAX,
            theta_ga=min(max(steps // 1000, 50), 400),
            p_hash=round(max(1 - 8 / self.inputs, 0.33), 3),
            mu=round(min(2 / self.inputs, 0.06), 4),
        ), steps

    def points_settings(self) -> Settings:
        margin = min(max(round(2 * float(self.rows.labels.std())), 1), PAYOFF_MAX)
        rules = 800 if self.inputs <= FEW_CUTS else POINTS_RULES // 2
        usual = {"population_size": rules, "mu": 0.4, "max_tests": 8, "margin": margin}
        return _POINTS.updated(usual), min(max(60 * self.row_count, 20_000), 400_000)
