"""`plang fmt` on files as people save them."""

import codecs
import gzip
import io
import re
import sys
from pathlib import Path

import pytest

from plang.ui.cli import main

UNTIDY = "% café\n0.3::rain('é').\nwet:-\nrain(_).\n"
TIDY = "% café\n0.3 :: rain('é').\nwet :-\n    rain(_).\n"
SAVED = {
    "utf-8": str.encode,
    "mark": lambda text: text.encode("utf_8_sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16-le": lambda text: codecs.BOM_LE + text.replace("\n", "\r\n").encode("utf_16_le"),
    "utf-16-be": lambda text: codecs.BOM_BE + text.encode("utf_16_be"),
    "windows": lambda text: text.encode("cp1252"),
    "loose accents": lambda text: text.replace("é", "e\u0301").encode(),
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.pl").write_text(UNTIDY, encoding="utf-8")
    return tmp_path / "a.pl"


@pytest.mark.parametrize("way", SAVED)
def test_a_file_is_saved_as_it_was(way, path):
    path.write_bytes(SAVED[way](UNTIDY))
    assert main(["fmt", str(path)]) == 0
    assert path.read_bytes() == SAVED[way](TIDY)


def test_the_manual_s_example(path):
    page = (Path(__file__).parents[2] / "docs" / "editors.md").read_text(encoding="utf-8")
    before, after = re.findall(r"```prolog\n(.*?)```", page, re.DOTALL)
    path.write_text(before)
    assert (main(["fmt", str(path)]), path.read_text()) == (0, after)


def test_links_permissions_and_packing_survive(path):
    link, packed = path.with_name("link.pl"), path.with_name("b.pl.gz")
    link.symlink_to(path)
    path.chmod(0o750)
    packed.write_bytes(gzip.compress(UNTIDY.encode()))
    assert main(["fmt", str(link), str(packed)]) == 0
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o750
    assert path.read_bytes() == gzip.decompress(packed.read_bytes()) == TIDY.encode()


def test_check_writes_nothing_and_a_tidy_file_is_not_touched(path, capsys):
    assert main(["fmt", "--check", str(path)]) == 1
    assert capsys.readouterr().out == f"would format {path}\n"
    assert path.read_bytes() == UNTIDY.encode()
    main(["fmt", str(path)])
    assert capsys.readouterr().out == f"formatted {path}\n"
    written = path.stat().st_ino
    assert main(["fmt", "--check", str(path)]) == main(["fmt", str(path)]) == 0
    assert (path.stat().st_ino, capsys.readouterr().out) == (written, "")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("b.pl", "a:-b.\nc:-(d.\n", "b.pl:2:"),
        ("b.pl", "a:-b.\0", "NUL"),
        ("b.bif", "a:-b.", "a network"),
        ("b.cnf", "a:-b.", "CNF"),
        ("b.mln", "a(x)=>b(x).", "Markov logic"),
    ],
)
def test_a_refused_file_is_left_alone_and_stops_no_other(name, text, words, path, capsys):
    other = path.with_name(name)
    other.write_text(text)
    assert main(["fmt", str(other), str(path.with_name("missing.pl")), str(path)]) == 1
    errors = capsys.readouterr().err
    assert words in errors and "missing.pl" in errors
    assert (other.read_text(), path.read_bytes()) == (text, TIDY.encode())


@pytest.mark.parametrize("text", [UNTIDY, TIDY])
def test_standard_input(text, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert main(["fmt", "-"]) == 0
    assert capsys.readouterr().out == TIDY
