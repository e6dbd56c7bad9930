"""Each grammar in the engine that runs it, on every operator of the table. See test.sh."""

import json
import subprocess
from pathlib import Path

import pytest

from plang.syntax import Operators
from plang.ui.glossary import DECLARATIONS

HERE = Path(__file__).parent
KEYWORDS = (":-", "<-", "-->", "?-", "::", ":~")

# What stands before, the text in question, what stands after, and the kind of the text.
SAMPLES = [
    *(
        ("a ", name, " b.", "keyword" if name in KEYWORDS else "operator")
        for name in Operators().by_name
        if name != ","
    ),
    *(("", name, "(a).", "keyword") for name in DECLARATIONS),
    *(("p(", text, ").", "number") for text in ["12", "0.5", ".5", "1e-4", "0xff", "0'a", "0'%"]),
    *(("p(", text, ").", "string") for text in ["'a % b'", "'10'", r"'a\'b'", '"it\'s"']),
    *(("p(", text, ").", "variable") for text in ["X", "_", "_rest", "Été2"]),
    *(("p(", text, ").", "plain") for text in ["a1", "island", "camelCase", "query", "a_B", "été"]),
    ("0.5::", "subquery", "(a).", "functor"),
    ("a:-", "\\+", "b.", "operator"),
    ("a. ", "% it's 0.5::b", "", "comment"),
    ("a :- ", "/* 'b */", " c.", "comment"),
]
STYLES = {  # in TextMate, Vim and Emacs
    "keyword": ("keyword.control", "Neck Declaration", "keyword"),
    "operator": ("keyword.operator", "Operator WordOperator", "builtin"),
    "number": ("constant.numeric", "Number", "constant"),
    "string": ("string.quoted", "String", "string"),
    "variable": ("variable.other", "Variable", "variable-name"),
    "functor": ("entity.name.function", "Functor", "function-name"),
    "comment": ("comment", "Comment", "comment comment-delimiter"),
    "plain": ("meta.atom", "Atom", "nil"),
}
FILES = {  # by name: the text, and whether it is ours
    "a.plang": ("a.\n", True),
    "weighted.pl": ("% rain\n0.3 :: rain.\n", True),
    "decision.pl": ("?::go.\n", True),
    "table.pl": (":- joint([a], [[t, 1]]).\n", True),
    "perl.pl": ("use strict;\nList::Util::sum(1, 2);\n", False),
    "prolog.pl": (":- module(a, []).\nquery(X) :- b(X).\n", False),
}


def run(*command):
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def vim(program, path, expression):
    """The value of an expression, with the file open."""
    out = path.with_name("out.json")
    run(
        *(program, "-es", "-N", "-u", "NONE", "-i", "NONE"),
        *("--cmd", f"set encoding=utf-8 | set runtimepath^={HERE / 'vim'}"),
        *("--cmd", "filetype plugin on | syntax on", str(path)),
        *("-c", f"call writefile([json_encode({expression})], '{out}')", "-c", "qa!"),
    )
    return json.loads(out.read_text())


def emacs(path, form):
    mode = HERE / "emacs" / "plang-mode.el"
    return run("emacs", "-Q", "--batch", "-l", str(mode), str(path), "--eval", form)


@pytest.fixture
def sample(tmp_path):
    path = tmp_path / "sample.plang"
    path.write_text("".join("".join(parts) + "\n" for *parts, _ in SAMPLES), encoding="utf-8")
    return path


def check_styles(lines, engine):
    """`lines` give the style of each character."""
    for (before, text, _, kind), styles in zip(SAMPLES, lines, strict=True):
        found = set(styles[len(before) : len(before) + len(text)])
        assert found and found <= set(STYLES[kind][engine].split()), text


def test_textmate(tmp_path):
    lines = ['%% SYNTAX TEST "source.plang"']
    for before, text, after, kind in SAMPLES:
        scope = {"string": "string.quoted.{quote}", "operator": "keyword.operator{word}"}.get(
            kind, STYLES[kind][0]
        )
        scope = scope.format(
            quote="single" if text[0] == "'" else "double", word=".word" * text.isalpha()
        )
        if kind == "comment":
            scope += ".line.percentage" if text[0] == "%" else ".block"
        lines += [
            f"  {before}{text}{after}",
            f"%%{' ' * len(before)}{'^' * len(text)} {scope}.plang",
        ]
    path = tmp_path / "sample.plang"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    tester = HERE / "vscode/node_modules/.bin/vscode-tmgrammar-test"
    assert "successfuly" in run(tester, "--config", HERE / "vscode/package.json", path)


@pytest.mark.parametrize("program", ["vim", "nvim"])
def test_vim(program, sample):
    style = "synIDattr(synID(row + 1, byteidx(line, i) + 1, 1), 'name')[5:]"
    styles = f"map(getline(1, '$'), {{row, line -> map(range(strchars(line)), {{i -> {style}}})}})"
    check_styles(vim(program, sample, styles), 1)


def test_emacs(sample):
    printed = emacs(
        sample,
        """(progn (font-lock-ensure)
             (while (not (eobp))
               (princ (if (eolp) "\\n" (format "%s " (get-text-property (point) 'face))))
               (forward-char)))""",
    )
    lines = printed.replace("font-lock-", "").replace("-face", "").splitlines()
    check_styles([line.replace("(", "").replace(")", "").split() for line in lines], 2)


def test_emacs_indents(tmp_path):
    text = "a :-\n    b(1,\n      2), % two.\n    c.\nd.\n"
    path = tmp_path / "a.plang"
    path.write_text("".join(f" {line.strip()}\n" for line in text.splitlines()))
    assert emacs(path, "(progn (indent-region 1 (point-max)) (princ (buffer-string)))") == text


@pytest.mark.parametrize("name", FILES)
def test_perl_and_prolog_keep_their_files(name, tmp_path):
    text, is_ours = FILES[name]
    path = tmp_path / name
    path.write_text(text)
    assert (vim("vim", path, "&filetype") == "plang") == is_ours
    assert (vim("nvim", path, "&filetype") == "plang") == is_ours
    assert (emacs(path, "(princ major-mode)") == "plang-mode") == is_ours


@pytest.mark.parametrize(
    ("text", "expected"),
    [("\n\n0.5::é:-\nb.\n\n", "0.5 :: é :-\n    b.\n"), ("a:-b(.\n", "a:-b(.\n")],
)
def test_formatting_without_the_server(text, expected, tmp_path):
    path = tmp_path / "a.plang"
    path.write_text(text, encoding="utf-8")
    for program in "vim", "nvim":
        lines = vim(program, path, "[execute('PlangFormat'), getline(1, '$')][1]")
        assert lines == expected.splitlines()
    form = "(progn (ignore-errors (plang-format)) (write-region nil nil buffer-file-name))"
    emacs(path, form)
    assert path.read_text(encoding="utf-8") == expected


def test_neovim_formats_and_renames_through_the_server(tmp_path):
    if not vim("nvim", tmp_path / "a.txt", "has('nvim-0.10')"):
        pytest.skip("only Neovim 0.10 and later starts the server")
    (tmp_path / ".git").mkdir()
    (tmp_path / "lib").mkdir()
    (tmp_path / "main.pl").write_text(":- consult('lib/base.plang').\nquery(rain).\n")
    (path := tmp_path / "lib/base.plang").write_text("rain:-true.\n")
    (script := tmp_path / "steps.lua").write_text(
        """vim.wait(30000, function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end)
        vim.lsp.buf.format({ timeout_ms = 30000 })
        vim.lsp.buf.rename("storm")
        vim.wait(30000, function() return vim.fn.getline(1):match("storm") end)
        vim.cmd("wall")"""
    )
    vim("nvim", path, f"execute('luafile {script}')")
    assert path.read_text() == "storm :- true.\n"
    assert (tmp_path / "main.pl").read_text().endswith("query(storm).\n")
