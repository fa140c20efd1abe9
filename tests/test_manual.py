"""The manual's links lead somewhere, and its examples run."""

import re
from pathlib import Path

import pytest

from leanset.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/usage.md").read_text(), re.S):
        exec(example, names)
    assert (len(names["X_small"]), len(names["subset"]), len(names["predicted"])) == (500, 2000, 10)
    assert set(names["search"].best_params_) == {"num_leaves", "learning_rate"}


def test_the_demo_beats_random_and_ends_by_naming_its_report(tmp_path, capsys):
    assert main(["demo", "--folder", str(tmp_path)]) == 0
    printed = capsys.readouterr().out

    assert "better than a random sample" in printed
    assert Path(printed.splitlines()[-1].removeprefix("Report: ")).stat().st_size > 0
