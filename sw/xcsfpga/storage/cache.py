"""Where compiled code, simulators and Verilator are kept between runs."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    return Path(
        os.environ.get("XCSFPGA_CACHE") or platformdirs.user_cache_dir("xcsfpga")
    ).absolute()


def fingerprint(files: Iterable[Path], *settings: object) -> str:
    """A short name that changes whenever the files' contents or the settings do."""
    digest = hashlib.sha256(repr(settings).encode())
    for path in sorted(files):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
