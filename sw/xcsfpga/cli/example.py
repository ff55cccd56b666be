"""`xcsfpga example`: the made-up readings that the tutorial uses."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from xcsfpga.cli import console
from xcsfpga.errors import InputError

# The vibration at which a pump needs service, in mm/s: when it is new, and once it is worn.
NEW, WORN = 7, 4
TOO_HOT, WRONG_LABELS = 85, 0.03
FILES = {
    "pump.csv": [NEW] * 2000,
    "later.csv": [NEW] * 1000 + [WORN] * 2000,
    "today.csv": [NEW] * 5,
}


def readings(limits: list[int], rng: np.random.RandomState) -> list[list[Any]]:
    rows = len(limits)
    temperature, vibration = rng.randint(20, 100, rows), rng.randint(0, 100, rows) / 10
    fluid = rng.choice(["water", "oil"], rows)
    # Oil is thicker, so a pump that moves it overheats sooner.
    hot = temperature > np.where(fluid == "oil", TOO_HOT - 10, TOO_HOT)
    advice = np.select([hot, vibration > limits], ["stop", "service"], "run")
    wrong = rng.random_sample(rows) < WRONG_LABELS
    advice[wrong] = rng.choice(["stop", "service", "run"], wrong.sum())
    return [list(row) for row in zip(temperature, vibration, fluid, advice, strict=True)]


def example(
    folder: Annotated[Path, typer.Argument(help="Where the files go.")] = Path(),
) -> None:
    """Write the tutorial's three tables, of a made-up pump."""
    rng, texts = np.random.RandomState(0), {}
    for name, limits in FILES.items():
        rows = [["temperature", "vibration", "fluid", "advice"], *readings(limits, rng)]
        columns = 3 if name == "today.csv" else 4
        texts[folder / name] = "".join(",".join(map(str, row[:columns])) + "\n" for row in rows)
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise InputError(f"{path} exists and holds something else. Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            path.write_bytes(text.encode())
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from None
    console.note(f"Wrote {', '.join(map(str, texts))}")
