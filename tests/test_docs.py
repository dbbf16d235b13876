import re
import runpy
import shlex
from pathlib import Path

import click
import numpy as np
import pytest
import stand_ins
from click.testing import CliRunner

import lodmesh
from lodmesh.cli import main
from lodmesh.view import viewer
from lodmesh.view.graphics import Graphics, graphics

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    return [text for language, text in found if language in languages]


def examples(page):
    return blocks(page, "python")


def commands(page):
    lines = "".join(blocks(page, "", "sh")).replace("\\\n", "").replace("*", "a").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("lodmesh ")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples(page):
        exec(example, names)


@pytest.mark.filterwarnings("ignore:No display")
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, tmp_path, monkeypatch):
    """On stand-ins for their inputs. Those that need minutes, or a cluster, are only parsed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(viewer, "graphics", lambda: min(graphics(), Graphics.OFF_SCREEN))
    for name, *words in commands(page):
        command = main.get_command(None, name)
        values = command.make_context(name, list(words)).params
        if (
            name == "study"
            or "--scheduler" in words
            or ("--screenshot" in words and not graphics())
        ):
            continue
        for argument in (each for each in command.params if isinstance(each, click.Argument)):
            for path in np.atleast_1d(values[argument.name]):
                if not path.exists():
                    stand_ins.write(path)
        result = CliRunner().invoke(main, [name, *words], catch_exceptions=False)
        assert result.exit_code == 0, (words, result.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), (link, anchor)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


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
