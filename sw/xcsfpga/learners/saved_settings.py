"""An estimator's parameters as JSON, and back."""

import json
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Any

import numpy as np
import pandas as pd

from xcsfpga.io.column import as_written, show_value


def to_saved(settings: dict[str, Any]) -> dict[str, Any]:
    saved = {}
    for name, value in settings.items():
        pairs = {"pairs": list(value.items())} if isinstance(value, dict) else value
        # A random generator or another estimator is left out: the model holds what it led to.
        with suppress(TypeError):
            saved[name] = json.loads(json.dumps(pairs, default=_plain_setting))
    saved.pop("device", None)
    return saved


def from_saved(saved: dict[str, Any]) -> dict[str, Any]:
    return {name: _setting(value) for name, value in saved.items()}


def _plain_setting(value: Any) -> Any:
    """For what JSON cannot hold as it is. A date or a time becomes text, which reads back."""
    if isinstance(value, date | time | timedelta | np.datetime64 | np.timedelta64):
        span = isinstance(value, timedelta | np.timedelta64)
        seconds = pd.Timedelta(value).total_seconds() if span else 0  # type: ignore[arg-type]
        return None if pd.isna(value) else show_value("time", seconds) if span else str(value)
    if isinstance(value, np.generic):
        return as_written(value) if isinstance(value, np.floating) else value.item()
    if isinstance(value, np.ndarray | pd.Series | pd.Index | range | set):
        return list(value)
    raise TypeError


def _setting(saved: Any) -> Any:
    if isinstance(saved, dict):
        return dict(saved["pairs"])
    return tuple(saved) if isinstance(saved, list) else saved
