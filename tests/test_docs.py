"""The commands and code in the docs run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(f"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())


PRINTED = {
    "README.md": [
        r"It expects to give repaid to [78]\d.*, defaulted to [3-9].*, and no label to 1\d",
        r"No label \(rejected.*\n(.*\n)+Outside because:\n  purpose = solar was never seen",
    ],
    "docs/tutorial.md": [
        "N1,tall,covered.*\nN2,pebble,covered.*\nN3,.*,fallback",
        "Outside because:\n  mass_g = 37000",
    ],
    "docs/tutorial-2.md": [
        r"With at most 2% errors, it expects to answer [78]\d",
        r"2 of 5 columns moved:\n  income .*\n  purpose is a rare or new value",
    ],
}


@pytest.mark.parametrize("page", PRINTED)
def test_commands_run(page, covering, tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    lines = [line.removeprefix("uv run ") for line in "".join(blocks(page, "sh")).splitlines()]
    runs = [
        covering(*shlex.split(line, comments=True)[1:])
        for line in lines
        if line.startswith("covering")
    ]
    output = "".join(run.stdout + run.stderr for run in runs)
    assert [each for each in PRINTED[page] if not re.search(each, output)] == []


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_code_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks(page, "python")), {})
    assert "'covered' 'fallback'" in capsys.readouterr().out


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert [link for link in links if not link.exists()] == []


def test_the_page_on_decisions_runs(capsys):
    exec("".join(blocks("docs/decisions.md", "python")), {})
    assert re.search(r"covered +1\d\d\nrejected", capsys.readouterr().out)


def test_the_plugin_tutorial_prints_what_it_says(tutorial):
    assert tutorial["printed"] == "".join(blocks("docs/plugin-tutorial.md", "text"))
    assert len(blocks("docs/plugin-tutorial.md", "python")[0].splitlines()) <= 40
