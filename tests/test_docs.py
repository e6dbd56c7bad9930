"""Each command in a page of the manual prints what the page says.

A `prolog` block whose first line is `% NAME` is a file that the later commands may read, and so
is what a block shows with `$ cat NAME`.
"""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

from plang.ui.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [
    "decisions.md",
    "sampling.md",
    "steps.md",
    "tutorial.md",
    "logic.md",
    "mistakes.md",
    "learning.md",
    "formats.md",
    "library.md",
    "language.md",
    "markov-logic.md",
    *(f"engines/{page.name}" for page in sorted(ROOT.glob("docs/engines/*.md"))),
]


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, commands = (ROOT / "docs" / page).read_text(encoding="utf-8"), 0
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "prolog" and (name := re.match(r"% (\S+)\n", block)):
            Path(name[1]).write_text(block, encoding="utf-8")
        for name, content in re.findall(r"^\$ cat (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            Path(name).write_text(content, encoding="utf-8")
        for session in re.split(r"^\$ plang ", block, flags=re.MULTILINE)[1:]:
            words, _, printed = session.partition("\n")
            main(shlex.split(words))
            assert "".join(capsys.readouterr()) == printed, words
            commands += 1
    assert commands


def test_the_python_session():
    failed, attempted = doctest.testfile(str(ROOT / "docs" / "usage.md"), module_relative=False)
    assert (failed, attempted > 0) == (0, True)
