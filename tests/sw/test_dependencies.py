"""What we rely on in other packages, and when they are loaded."""

import subprocess
import sys
import tomllib
from pathlib import Path

import numba
import numpy as np
import pytest

from xcsfpga.reference.compiled import compiled
from xcsfpga.storage.cache import cache_dir

FOR_ONE_FEATURE = {
    "amaranth",
    "cocotb",
    "distributed",
    "gymnasium",
    "matplotlib",
    "rattler",
    "sympy",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "also_unused"),
    [
        ("app(['--help'], standalone_mode=False)", {"numba", "pandas", "sklearn"}),
        ("app(['train', 'mux6', '--steps', '9'], standalone_mode=False)", set()),
        ("[getattr(xcsfpga, name) for name in xcsfpga.__all__ if name != 'XCSAgent']", set()),
    ],
)
def test_a_heavy_package_is_loaded_only_by_its_feature(tmp_path, work, also_unused):
    program = f"import sys, xcsfpga; from xcsfpga.cli import app; {work}; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    loaded = set(printed.splitlines()[-1].split())
    assert "xcsfpga.cli" in loaded and not loaded & (FOR_ONE_FEATURE | also_unused)


def test_numba_still_obeys_the_private_settings():
    def allocate():
        return np.zeros(3).sum()

    users_folder, function = numba.config.CACHE_DIR, compiled(allocate)
    assert Path(function.stats.cache_path).is_relative_to(cache_dir())
    assert users_folder == numba.config.CACHE_DIR
    with pytest.raises(numba.TypingError, match="zeros"):
        function()
    assert numba.njit(allocate)() == 0


def test_a_full_disk_does_not_stop_numba(monkeypatch):
    tried = []

    def full(*_):
        tried.append(True)
        raise OSError("No space left")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert compiled(lambda: 7)() == 7 and tried


def test_only_the_benches_extra_needs_cocotb():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    needs = str([project["dependencies"], project["optional-dependencies"]["all"]])
    assert "cocotb" not in needs and "benches" not in needs
