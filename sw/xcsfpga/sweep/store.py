"""A sweep's folder. Each finished run has a file of its own, so a sweep can be resumed."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from xcsfpga.errors import InputError
from xcsfpga.storage import documents
from xcsfpga.storage.files import write_text
from xcsfpga.storage.spreadsheet import to_csv
from xcsfpga.sweep.plan import Record, Trial

COLUMNS = (
    "seed accuracy system_error rules optimal_share steps steps_to_solve "
    "population_sha256 seconds error"
)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self._runs = folder, folder / "runs"

    def finished(self, trials: Sequence[Trial]) -> dict[str, Record]:
        """By key. A damaged file counts as a run not done."""
        records = {}
        for trial in trials:
            try:
                records[trial.key] = documents.read_document(
                    self._runs / f"{trial.key}.json", "run", Record
                )
            except InputError:
                continue
        return records

    def open(self) -> None:
        ours = self._runs.is_dir()
        if not ours and any(
            (self.folder / name).exists() for name in ("results.csv", "report.html")
        ):
            raise InputError(
                f"{self.folder} holds results that no sweep wrote. Choose another folder."
            )
        try:
            self._runs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {self._runs}: {error.strerror}.") from None

    def keep(self, trial: Trial, record: Record) -> None:
        if not record.error:
            documents.write_document(self._runs / f"{trial.key}.json", "run", record)

    def write_results(self, trials: Sequence[Trial], records: Mapping[str, Record]) -> None:
        def row(trial: Trial) -> list[object]:
            record = records[trial.key]
            steps, *scores = record.curve[-1] if record.curve else (None,) * 4
            optimal = record.optimal_shares[-1] if record.optimal_shares else None
            rest = (
                record.steps_to_solve,
                record.population_sha256,
                round(record.seconds, 6),
                record.error,
            )
            return [*trial.point.values(), trial.seed, *scores, optimal, steps, *rest]

        write_text(
            self.folder / "results.csv",
            to_csv([*trials[0].point, *COLUMNS.split()], map(row, trials)),
        )
