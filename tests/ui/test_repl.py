import io
import os
import signal
import subprocess
import sys

import pexpect
import pytest

import plang
from plang.ui.cli import main
from plang.ui.repl.interpreter import is_complete, split_words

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
