"""Imports point one way: down this list, and never from one stage to another's function."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import leanset
from leanset.pipeline.stages import SELECTION, VERDICT

ORDER = [
    *("__main__", "__init__", "cli", "nightly", "api", "reducer", "spark"),
    *("workflows", "pipeline", "report", "evaluation", "store"),
    *("instance_selection", "engines", "learners", "features", "models", "genetic"),
    *("tables", "encoding", "io", "settings", "objects"),
    *("allocation", "display", "compiled", "arrays", "errors"),
]
SOURCE = Path(leanset.__file__).parent
FILES = sorted(SOURCE.rglob("*.py"))


def imported(path):
    """The dotted name of all that a file imports from leanset, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("leanset"):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name.startswith("leanset."))


def test_imports_point_down_the_list():
    upward = [
        (str(path.relative_to(SOURCE)), name)
        for path in FILES
        for name in imported(path)
        if ORDER.index(name.split(".")[1])
        < ORDER.index(path.relative_to(SOURCE).parts[0].removesuffix(".py"))
    ]
    assert upward == []


def test_only_the_list_of_stages_imports_a_stage():
    works = [getattr(stage.work, "func", stage.work) for stage in SELECTION + VERDICT]
    stages = {f"{work.__module__}.{work.__name__}" for work in works}
    assert [path.name for path in FILES if stages & set(imported(path))] == ["stages.py"]


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("leanset.cli", "numpy"), ("leanset.pipeline.stages", "sklearn lightgbm numba jinja2")],
)
def test_heavy_libraries_load_only_when_they_are_used(module, heavy):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert module in loaded.split()
    assert set(heavy.split()) & set(loaded.split()) == set()
