"""A table as a source."""

import hashlib

import numpy as np

from xcsfpga.parameters import Parameters
from xcsfpga.protocol import SourceKind
from xcsfpga.sources.base import Samples, Source


class TableSource(Source):
    """Rows drawn uniformly, with replacement."""

    kind: SourceKind | None = SourceKind.TABLE

    def __init__(self, name: str, inputs: int, actions: int, rows: Samples) -> None:
        self.name, self.inputs, self.actions, self.rows = name, inputs, actions, rows
        self.size = len(rows.labels) - 1

    def draw(self, rng: int, count: int) -> tuple[Samples, int]:
        from xcsfpga.reference.samples import draw_rows

        state = np.array([rng], np.uint64)
        chosen = np.empty(count, np.int32)
        draw_rows(state, self.size, chosen)
        return self.rows.take(chosen), int(state[0])

    def all_samples(self) -> Samples:
        return self.rows

    def digest(self) -> str:
        return hashlib.sha256(b"".join(part.tobytes() for part in self.rows)).hexdigest()

    def usual_settings(self) -> tuple[Parameters, int]:
        if self.inputs <= 8:
            return Parameters(), 20_000
        p_hash = round(
            min(0.75, 1 - 6 / self.inputs) if self.inputs <= 32 else 1 - 8 / self.inputs, 2
        )
        return Parameters(population_size=2000, p_hash=p_hash, mu=0.03), 100_000


class RowsInOrder(TableSource):
    """Each row once. In place of an RNG's state it keeps the next row's number."""

    kind = None
    tabular = False

    def draw(self, rng: int, count: int) -> tuple[Samples, int]:
        return self.rows.take(slice(rng, rng + count)), rng + count
