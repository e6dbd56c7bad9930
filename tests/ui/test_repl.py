import io
import math
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

import plang
from plang.ui.cli import main
from plang.ui.repl.typed import command_words, is_complete, split_words

# P(rain | wet) = 0.2 / (1 - 0.8 * 0.5) = 1/3.
LAWN = "0.2::rain.\n0.5::sprinkler.\nwet :- rain.\nwet :-\n    sprinkler.\n"
NETWORK = """network n {}
variable Age { type discrete [2] { <5, 12+ }; }
variable Ill { type discrete [2] { yes, no }; }
probability (Age) { table 0.25, 0.75; }
probability (Ill | Age) { (<5) 0.6, 0.4; (12+) 0.2, 0.8; }
"""


@pytest.fixture
def script(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(text, *files):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        status = main(["repl", *files])
        out, err = capsys.readouterr()
        return status, out.splitlines(), err

    return run


def test_answers_move_with_the_evidence(script):
    steps = (
        "?- rain.\n:observe wet\nevidence(sprinkler, false).\n:withdraw wet\n:undo\n:withdraw all\n"
    )
    status, lines, _ = script(LAWN + steps)
    assert status == 0
    assert lines == [f"rain:\t{p}" for p in ("0.2", "0.33333333", "1", "0.2", "1", "0.2")]


def test_evidence_that_leaves_a_query_without_an_answer_is_kept(script):
    steps = "?- wet.\n?- wet | rain.\n:observe \\+ rain\n?- wet | (rain, wet).\n:withdraw\n"
    status, lines, err = script(LAWN + steps)
    before = ["wet:\t0.6", "wet|rain:\t1"]
    assert (status, lines) == (1, [*before, "wet:\t0.5", *before])
    assert "`wet|rain` has no answer" in err


def test_a_new_value_replaces_the_old_one(script):
    _, lines, err = script(LAWN + "?- wet.\n:observe rain\n:observe \\+ rain\n")
    assert (lines, err) == (["wet:\t0.6", "wet:\t1", "wet:\t0.5"], "")


def test_an_error_changes_nothing_and_names_its_line(script):
    status, lines, err = script(LAWN + "wet :- (a.\n:observe rain\n:observe \\+ wet\n?- wet.\n")
    assert (status, lines) == (1, ["wet:\t1"])
    assert "<input>:6:" in err
    assert "impossible" in err


def test_save_keeps_the_answers_and_never_overwrites_unasked(script, tmp_path):
    (tmp_path / "taken.pl").write_text("mine.")
    steps = "?- rain, wet.\n:observe wet ; rain\n:save taken.pl\n:save new.pl\n"
    status, _, err = script(LAWN + steps)
    assert (status, (tmp_path / "taken.pl").read_text()) == (1, "mine.")
    assert "exists" in err
    assert dict(plang.load("new.pl").query()) == pytest.approx({"rain,wet": 1 / 3})


def test_a_network_can_be_observed_extended_and_saved(script, tmp_path):
    (tmp_path / "n.bif").write_text(NETWORK)
    steps = "?- Age=<5\n:observe Ill=yes\n0.5::home :- 'Ill'(yes).\n?- home.\n:save s.pl\n"
    status, lines, err = script(steps, "n.bif")
    assert (status, err) == (0, "")
    assert lines == ["Age=<5:\t0.25", "Age=<5:\t0.5", "home:\t0.5"]
    assert list(plang.load("s.pl").query().values()) == pytest.approx([0.5, 0.5])


def test_a_session_on_markov_logic_is_saved_as_a_program_to_name_beside_it(script, tmp_path):
    (tmp_path / "m.mln").write_text("p = {Ann}\nIll(p)\nAway(p)\nIll(x) => Away(x).")
    steps = "0.5::cover :- 'Away'(_).\n:observe !Ill(Ann)\n?- cover.\n:save s.pl\n"
    status, lines, err = script(steps, "m.mln")
    assert (status, lines[-1], err) == (0, "cover:\t0.25", "")
    assert "m.mln" in (tmp_path / "s.pl").read_text()
    assert dict(plang.load("m.mln", "s.pl").query()) == pytest.approx({"cover": 0.25})


def test_reload_and_shell_commands(script, tmp_path):
    (tmp_path / "lawn.pl").write_text(LAWN)
    status, lines, _ = script(":load lawn.pl\n:reload\n:observe wet\n:run -q rain --set rain=0.5\n")
    assert (status, lines) == (0, ["rain:\t0.66666667"])


def test_help_knows_built_ins_operators_and_commands(script):
    status, lines, _ = script("help\n:help between/3\n:help :~\n:help draw\n")
    assert status == 0
    assert all(
        word in "\n".join(lines) for word in (":observe", "between(", "soft", "--factor-graph")
    )


@pytest.mark.parametrize(
    ("text", "complete"),
    [("a :- b", False), ("a. % c", True), ("a('.", False), ("?- a,", False), ("?- a", True)],
)
def test_is_complete(text, complete):
    assert is_complete(text.replace("('.", "('.'")) == complete


def test_words_keep_a_goal_whole():
    assert split_words("path(a, b) -e \\+ x -q 'a ; b'") == [
        "path(a, b)",
        "-e",
        "\\+ x",
        "-q",
        "a ; b",
    ]


def test_on_a_terminal(tmp_path):
    own = {"XDG_STATE_HOME": str(tmp_path), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    repl = pexpect.spawn(
        sys.executable,
        ["-m", "plang"],
        env=os.environ | own,
        encoding="utf-8",
        timeout=60,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # off in background jobs
    )

    def type_and_see(keys, wanted):
        repl.expect("plang>")
        repl.send(keys)
        repl.expect_exact(wanted)

    type_and_see("0.2::toothache.\r", "\n")
    type_and_see("0.6::cavity :-\rtoothache.\r", "toothache")
    type_and_see("?- cav\t", "ity")
    repl.send(".\r")
    repl.expect_exact("0.12")
    type_and_see(":observe toothache\r", "+0.48")
    type_and_see("half(typed\x03", "interrupted")
    type_and_see("\x1b[A", "typed")
    repl.send(").\r")
    type_and_see("n(0). n(Y) :- n(X), between(1, 9999, _), Y is X + 1.\r", "\n")
    type_and_see("?- n(_).\r", "\n")
    repl.expect([pexpect.TIMEOUT], timeout=0.5)
    repl.sendintr()
    repl.expect_exact("interrupted")
    type_and_see("?- half(typed), cavity.\r", "0.6")
    type_and_see("\x04", "not saved")
    type_and_see("\x04", pexpect.EOF)
    repl.close()
    assert repl.exitstatus == 0
    assert "toothache" in (tmp_path / "plang" / "history").read_text()


def test_the_repl_takes_facts_and_functions(tmp_path):
    (tmp_path / "sizes.csv").write_text("size\n2\n")
    (tmp_path / "eighth.py").write_text("def eighth(x):\n    return x / 8\n")
    words = ["repl", "--facts", "size=sizes.csv", "--functions", "eighth.py"]
    typed = "P::a :- size(X), eighth(X, P).\n?- a.\n"
    command = [sys.executable, "-m", "plang", *words]
    done = subprocess.run(command, input=typed, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout + done.stderr == "a:\t0.25\n"


@pytest.fixture
def terminal(tmp_path):
    """Types entries into one REPL, and gives what each printed."""
    own = {"XDG_STATE_HOME": str(tmp_path), "TERM": "dumb", "NO_COLOR": "1"}
    (tmp_path / "editor.py").write_text(
        "import pathlib, sys\n"
        "file = pathlib.Path(sys.argv[1])\n"
        "old, new = pathlib.Path('change').read_text().split('>')\n"
        "file.write_text(file.read_text().replace(old, new))\n"
    )
    own["VISUAL"] = shlex.join([sys.executable, "editor.py"])
    repl = pexpect.spawn(
        sys.executable, ["-m", "plang"], env=os.environ | own, cwd=tmp_path, encoding="utf-8"
    )
    repl.delaybeforesend = None
    repl.expect("plang> ")

    def enter(entry):
        repl.send(f"{entry}\r")
        repl.expect(r"\n(\r|\x1b\[[0-9;?]*[a-zA-Z])*plang> ")
        shown = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]|\r", "", repl.before)
        return f"{shown}\n".rpartition(f"{entry}\n")[2].strip("\n")

    yield enter
    repl.close()


@pytest.mark.parametrize("page", ["repl.md", "tutorial.md"])
def test_the_sessions_of_the_manual(page, terminal, tmp_path):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    for program, name in re.findall(r"^```prolog\n(% (\S+)\n.*?)^```", text, re.M | re.DOTALL):
        (tmp_path / name).write_text(program, encoding="utf-8")
    blocks = re.findall(r"^```repl\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks
    for step in "".join(blocks).split("plang> ")[1:]:
        entry, _, printed = step.partition("\n")
        assert terminal(entry) == printed.rstrip("\n"), entry
    terminal("0.99999999999999::a(X) :- between(1, 3, X). b :- a(_).")
    assert "█" in terminal("?- b.")  # it rounds to 1, but is not certain


def test_edit_changes_the_typed_clauses_or_a_file_and_loses_nothing(terminal, tmp_path):
    def edit(change, what=""):
        (tmp_path / "change").write_text(change)
        return terminal(f":edit {what}".strip())

    terminal("0.2::a.")
    terminal("?- a.")
    assert "+0.2" in edit("0.2>0.4")
    assert "error" in edit("0.4::a.>0.7::a(.")
    assert terminal("listing.") == "0.4::a."
    assert "+0.3" in edit("(.>.")
    (tmp_path / "f.pl").write_text("0.5::b :- a.\n")
    terminal("consult(f).")
    terminal("?- b.")
    assert "0.07" in edit("0.5>0.1", "b")
    assert (tmp_path / "f.pl").read_text() == "0.1::b :- a.\n"


@pytest.mark.parametrize(
    ("first", "second", "both", "fixed"),
    [
        ("0.2::a.", "0.3::a.", 1 - 0.8 * 0.7, 0.3),
        ("b(1). 0.2::a :- b(X), X > 0.", "0.3::a :- b(Y), Y>0.", 1 - 0.8 * 0.7, 0.3),
        ("0.2::a; 0.8::b.", "0.3::a; 0.7::b.", 1 - 0.8 * 0.7, 0.3),
        ("a.", "0.3::a.", 1, 0.3),
        ("a :- x > 1. x ~ uniform(0, 2).", "x ~ uniform(0, 4).", 0.5, 0.75),
        ("0.5::a. 1 :~ a.", "2 :~ a.", 1 / (1 + math.exp(-3)), 1 / (1 + math.exp(-2))),
    ],
)
def test_a_correction_is_a_second_cause_until_it_is_fixed(script, first, second, both, fixed):
    status, lines, err = script(f"{first}\n{second}\n?- a.\n:fix\n:undo\n?- a.\n")
    assert [float(line.split()[1]) for line in lines] == pytest.approx([both, fixed, both])
    assert (status, "`:fix`" in err) == (0, True)


def test_a_question_without_its_mark_is_a_fact_until_it_is_fixed(script):
    _, lines, err = script(LAWN + "wet.\n?- wet.\n:fix\nrain, wet.\n:fix\n")
    assert lines == ["wet:\t1", "wet:\t0.6", "rain,wet:\t0.2"]
    assert "makes `wet` certain" in err


def test_ordinary_clauses_draw_no_remark(script):
    typed = "p(X, Y) :- e(X, Z), p(Z, Y).\np(X, X).\ne(a, b).\ne(b, c).\n0.5::e(c, d).\n"
    assert script(typed + "0.3::w :- e(a, b).\n0.3::w :- e(c, d).\n") == (0, [], "")


def test_an_offer_lapses_when_the_clauses_change(script):
    status, lines, err = script("0.2::a.\n0.3::a.\nb.\n:fix\nlisting(a).\n")
    assert (status, lines, "nothing to fix" in err) == (1, ["0.2::a.", "0.3::a."], True)


@pytest.mark.parametrize(
    ("named", "left"),
    [
        ("0.2 :: rain.", "0.5::sprinkler. wet :- rain. wet :- sprinkler."),
        ("rain", "0.5::sprinkler. wet :- rain. wet :- sprinkler."),
        ("wet:-sprinkler", "0.2::rain. 0.5::sprinkler. wet :- rain."),
        ("wet/0", "0.2::rain. 0.5::sprinkler."),
        ("wet", None),
        ("0.3::rain", None),
    ],
)
def test_delete(script, named, left):
    status, lines, _ = script(f"{LAWN}:delete {named}\nlisting.\n")
    assert (status, " ".join(lines).split()) == (int(not left), (left or LAWN).split())


def test_a_files_clauses_change_in_the_session_alone(script, tmp_path):
    (tmp_path / "lawn.pl").write_bytes(b"\xef\xbb\xbf" + LAWN.replace("\n", "\r\n").encode())
    before = (tmp_path / "lawn.pl").read_bytes()
    steps = "?- wet.\n:set rain=0.4\n:delete wet :- sprinkler\n0.1::rain.\n:fix\n:save new.pl\n"
    status, lines, _ = script(f"consult(lawn).\n{steps}:reload\n?- wet.\n")
    assert (status, lines) == (0, [f"wet:\t{p}" for p in (0.6, 0.7, 0.4, 0.1, 0.6)])
    assert (tmp_path / "lawn.pl").read_bytes() == before
    assert dict(plang.load("new.pl").query()) == pytest.approx({"wet": 0.1})


def test_a_session_is_not_saved_where_it_would_mean_something_else(script, tmp_path):
    (tmp_path / "a.pl").write_text("0.2::a.")
    (tmp_path / "b.pl").write_text(":- consult(a). b :- a.")
    status, lines, _ = script(":set a=0.5\n?- b.\n:save s.pl\n", "a.pl", "b.pl")
    assert (status, lines, (tmp_path / "s.pl").exists()) == (1, ["b:\t0.5"], False)


def test_set_reaches_a_network_and_gives_way_to_a_new_clause(script, tmp_path):
    (tmp_path / "n.bif").write_text(NETWORK)
    _, lines, _ = script("?- Ill=yes\n:set Age=<5=0.5\n:list Age\n", "n.bif")
    assert lines == ["Ill=yes:\t0.3", "Ill=yes:\t0.4", "0.25::'Age'('<5'); 0.75::'Age'('12+')."]
    _, lines, _ = script("0.2::a; 0.8::b.\n?- b.\n:set a 0.6\n0.1::a; 0.9::b.\n:fix\n")
    assert lines == ["b:\t0.8", "b:\t0.4", "b:\t0.9"]


def test_listing_shows_operators_and_markov_logic_as_written(script, tmp_path):
    typed = [":- op(700, xfx, likes).", "ann likes bo."]
    assert script("\n".join([*typed, "listing.\n"]))[1] == typed
    assert script(f"{typed[0]}\n:delete {typed[0]}\nlisting.\n")[1] == ["% empty"]
    (tmp_path / "m.mln").write_text("p = {Ann}\nIll(p)\nAway(p)\n1.5 Ill(x) => Away(x)")
    assert script("listing.\n", "m.mln")[1][-1] == "1.5 Ill(x) => Away(x)"


def test_steps_and_draws(script):
    status, lines, _ = script(LAWN + ":run wet --steps\n:run wet --draws 50 --seed 1\n")
    assert (status, "wet:\t0.6" in lines, "+-" in lines[-1]) == (0, True, True)
    assert any("Eliminate" in line for line in lines)


def test_listing_and_consult(script, tmp_path):
    (tmp_path / "lawn.pl").write_text(f"% a lawn\n{LAWN}")
    status, lines, _ = script("[lawn].\n?- consult('lawn.pl').\nlisting(rain).\n:list lawn.pl\n")
    assert (status, lines) == (0, ["0.2::rain.", "% a lawn", *LAWN.splitlines()])
    _, lines, _ = script("listing(house).\nhouse.\nlisting(flat).\n?- listing(X).\n")
    assert lines == ["listing(house):\t1", "listing(flat):\t1"]


@pytest.mark.parametrize(
    ("command", "text", "words"),
    [
        ("entails", "a ; not b --open", ["a ; not b", "--open"]),
        ("entails", "a, b => c -e x > 3", ["a, b => c", "-e", "x > 3"]),
        ("why", "'Ill'(yes)", ["'Ill'(yes)"]),
        ("table", "a, p(1, 2) | c, d -e e, f", ["a", "p(1, 2)", "--given", "c", "d", "-e", "e, f"]),
        ("expect", "N * 2 roll(N) -o -", ["N * 2", "roll(N)", "-o", "-"]),
    ],
)
def test_formulas_need_no_quotes(command, text, words):
    assert command_words(command, text) == words


def test_tables_fit_80_columns(script):
    names = [f"a_rather_long_name_{n}" for n in range(5)]
    program = "".join(f"0.123::{name}.\n" for name in names) + f"b :- {'; '.join(names[:3])}.\n"
    steps = f":table {' '.join(names)}\n:table b -e {names[3]}\n:why b\n:help\n"
    status, lines, _ = script(program + steps)
    assert (status, max(map(len, lines)) <= 80) == (0, True)
    assert f"A is {names[0]}" in lines


def test_a_likely_mistake_is_shown_once(script):
    _, _, err = script(LAWN + "evidense(wet).\ncold :- snow.\n?- wet.\n:why wet\n:delete rain\n")
    assert err.count("did you mean `evidence`?") == 1
    assert "snow" not in err


def test_check_sees_the_typed_clauses_beside_a_file(script, tmp_path):
    (tmp_path / "lawn.pl").write_text(LAWN)
    _, lines, _ = script("cold :- snow.\n:check\n", "lawn.pl")
    assert "nothing defines `snow`" in lines[0]


def test_a_percentage_ends_its_entry(script):
    _, lines, err = script("30%::rain.\n0.5::a.\n?- a.\n")
    assert (lines, "0.3::rain" in err) == (["a:\t0.5"], True)


def test_hints_use_the_repls_spelling(script):
    _, _, err = script("?::go.\n:why\n?- go.\n")
    assert "`:why GOAL`" in err and "`:decide`" in err and "plang" not in err


@pytest.mark.parametrize("load", [":load w.pl", "consult(w).", ":- consult(w).", ":load outer"])
def test_a_saved_file_takes_the_place_of_what_it_holds(script, tmp_path, load):
    (tmp_path / "outer.pl").write_text(":- consult(w).")
    steps = f"0.2::rain.\n:save w.pl\n0.5::a.\n{load}\n?- rain, a.\n:undo\n{load}\n?- rain.\n"
    status, lines, err = script(steps)
    assert (status, lines) == (0, ["rain,a:\t0.1", "rain:\t0.2"])
    assert "takes the place" in err and "second cause" not in err


def test_a_saved_file_takes_the_place_of_a_changed_one(script, tmp_path):
    (tmp_path / "lawn.pl").write_text(LAWN)
    steps = ":set rain=0.5\n:save a.pl\n:set sprinkler=0.1\n:load a.pl\n:fix\n?- rain.\n?- wet.\n"
    assert script(steps, "lawn.pl")[:2] == (0, ["rain:\t0.5", "wet:\t0.55"])


@pytest.mark.parametrize(
    ("steps", "both", "fixed"),
    [
        ("0.3::sprinkler.\n:load lawn", 0.65, 0.5),
        (":load lawn\n:load more", 0.65, 0.3),
        ("0.5::sprinkler.\n:save! w.pl\n:set sprinkler=0.3\n:load w.pl", 0.65, 0.3),
        (":load lawn\n0.3::sprinkler. a.", 0.65, 0.3),
        (":load lawn\n:delete sprinkler\n0.3::sprinkler.\n:reload", 0.65, 0.3),
    ],
)
def test_a_load_tells_of_a_second_cause(script, tmp_path, steps, both, fixed):
    (tmp_path / "lawn.pl").write_text(LAWN)
    (tmp_path / "more.pl").write_text("0.3::sprinkler.")
    status, lines, err = script(f"{steps}\n?- sprinkler.\n:fix\n")
    assert (status, lines) == (0, [f"sprinkler:\t{both}", f"sprinkler:\t{fixed}"])
    assert "second cause of `sprinkler`" in err
    assert script(f"{steps}\n:reload\n")[2].count("second cause") == 1


def test_loading_editing_and_saving_on_a_terminal(terminal, tmp_path):
    terminal("0.2::rain. 0.5::cold.")
    terminal(":save w.pl")
    terminal("?- rain.")
    terminal("?- cold.")
    (tmp_path / "change").write_text("0.2>0.3")
    assert "0.3  +0.1" in terminal(":edit w.pl")
    assert terminal(":reload") == ""
    (tmp_path / "w.pl").write_text("0.7::rain. 0.5::cold.")
    shown = terminal(":reload")
    assert "+0.4" in shown and "cold" not in shown
    shown = terminal(":save w.pl")
    assert "error" in shown and "Replace" not in shown


def test_a_draft_outlasts_later_entries(terminal, tmp_path):
    terminal("0.2::a. 0.5::b.")
    (tmp_path / "change").write_text("0.5::b.>0.5::b.\n0.7::d(.")
    assert "your text is kept" in terminal(":edit")
    terminal("0.4::c.")
    terminal(":set a=0.9")
    (tmp_path / "change").write_text("(.>.")
    terminal(":edit")
    assert terminal("listing.").split() == ["0.5::b.", "0.7::d.", "0.9::a.", "0.4::c."]


@pytest.mark.parametrize("back", [":withdraw all", ":withdraw wet"])
@pytest.mark.parametrize("clause", ["", "0.5::cold."])
def test_evidence_that_shares_a_line_can_be_withdrawn(script, clause, back):
    steps = f"{clause} evidence(wet). evidence(sprinkler, false).\n?- rain.\n{back}\n"
    assert script(LAWN + steps) == (0, ["rain:\t1", "rain:\t0.2"], "")


def test_a_second_utility_adds_until_it_is_fixed(script, tmp_path):
    (tmp_path / "u.pl").write_text("?::go. utility(go, -20). 0.5::a. utility(a, 1).")
    steps = ":delete utility(go, 3)\nutility(go,-5).\n:fix\nlisting(utility).\n"
    _, lines, err = script(steps, "u.pl")
    assert lines == ["utility(go,-5).", "utility(a, 1)."]
    assert "second utility of `go`" in err and "there is no clause" in err
