import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import lodmesh
from lodmesh.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples(page):
        exec(example, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_datasets_are_what_their_script_makes(tmp_path):
    runpy.run_path(str(ROOT / "scripts" / "make_datasets.py"))["main"](tmp_path)
    for made in tmp_path.iterdir():
        kept = lodmesh.read(ROOT / "datasets" / made.name)
        assert np.allclose(lodmesh.read(made).points, kept.points, rtol=0, atol=0.011)


@pytest.mark.parametrize(
    "command", re.findall(r"`lodmesh (.*?)`", (ROOT / "datasets/README.md").read_text())
)
def test_the_datasets_build(command, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    result = CliRunner().invoke(main, [*shlex.split(command), "-o", str(tmp_path / "a.lodm")])
    assert result.exit_code == 0, result.output
    lod = lodmesh.load(tmp_path / "a.lodm")
    assert lod.goal_met
    assert lod.kind == ("surface" if "ring" in command else "terrain")
