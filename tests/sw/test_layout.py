"""Lists that are kept in several places agree, and the gateware stands apart from the rest."""

import ast
from pathlib import Path

import xcsfpga
import xcsfpga_hw
from xcsfpga.learners.estimator import Estimator
from xcsfpga.learners.registry import LEARNERS
from xcsfpga_hw.fingerprint import DEFINITIONS, gateware_fingerprint

PACKAGE = Path(xcsfpga.__file__).parent


def test_the_public_learners_are_those_of_the_registry():
    public = {name: getattr(xcsfpga, name) for name in xcsfpga.__all__}
    learners = {name for name, each in public.items() if hasattr(each, "from_model")}
    assert learners == {entry.class_name for entry in LEARNERS.values()}


def test_an_estimator_is_registered_under_the_name_that_it_saves():
    classes = {name: entry.imported() for name, entry in LEARNERS.items()}
    saved = {name: kind.algorithm for name, kind in classes.items() if issubclass(kind, Estimator)}
    assert saved and list(saved) == list(saved.values())


def test_type_checkers_see_every_public_name():
    tree = ast.parse((PACKAGE / "__init__.py").read_text())
    [type_checking] = [node for node in tree.body if isinstance(node, ast.If)]
    imported = {alias.name for line in type_checking.body for alias in line.names}
    assert imported == set(xcsfpga.__all__)


def imports_of(path):
    """The modules directly under `xcsfpga` that a file imports."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = ".".join(filter(None, (getattr(node, "module", ""), alias.name))).split(".")
                if parts[0] == "xcsfpga":
                    yield parts[1]


def test_the_gatewares_fingerprint_covers_all_that_it_imports():
    covered = [Path(module.__file__) for module in DEFINITIONS]
    sources = [*Path(xcsfpga_hw.__file__).parent.rglob("*.py"), *covered]
    imported = {name for path in sources for name in imports_of(path)}
    # Exceptions cannot change any logic.
    assert imported - {"errors"} == {path.stem for path in covered}


def test_code_changes_the_fingerprint_but_docstrings_and_comments_do_not(tmp_path):
    def fingerprint(about="Old.", comment="", width=8):
        lines = f'"""{about}"""', comment, "class Unit:", f'  "{about}"', "  def width(self):"
        (tmp_path / "unit.py").write_text("\n".join(lines) + f'\n    "{about}"\n    return {width}')
        return gateware_fingerprint([tmp_path / "unit.py"])

    assert fingerprint() == fingerprint("New.", "# Why.\n\n") != fingerprint(width=9)
