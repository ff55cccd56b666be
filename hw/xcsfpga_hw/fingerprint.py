"""Telling whether the gateware has changed, without building it."""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from xcsfpga import bits, formats, parameters, protocol, state, window

DEFINITIONS = bits, formats, parameters, protocol, state, window


def gateware_fingerprint(more_sources: Iterable[Path], *settings: object) -> str:
    """A short name that changes with the code and the settings, but not with Python's comments."""
    definitions = (Path(str(module.__file__)) for module in DEFINITIONS)
    digest = hashlib.sha256(repr((settings, metadata.version("amaranth"))).encode())
    for path in *sorted(Path(__file__).parent.rglob("*.py")), *definitions, *sorted(more_sources):
        digest.update(_code(path.read_bytes()) if path.suffix == ".py" else path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def _code(source: bytes) -> bytes:
    def without_docstrings(node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            documented = ast.get_docstring(node, clean=False) is not None
            node.body = list(map(without_docstrings, node.body[documented:]))  # type: ignore[arg-type]
        return node

    return ast.dump(without_docstrings(ast.parse(source))).encode()
