"""The magics and the displays, through IPython."""

import re
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell

import plang
from plang.ui.arguments import parser_for
from plang.ui.commands import COMMANDS

ROOT = Path(__file__).parents[2]
HOSTILE = "'<b>x</b>'"
PROGRAM = f"0.2::{HOSTILE}. 0.6::b :- {HOSTILE}. 0.5::n(1); 0.5::n(3). query(b). query({HOSTILE})."


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path))
    shell.reset()
    shell.run_line_magic("load_ext", "plang")
    return shell


def answers(shell, cell, **options):
    return dict(shell.run_cell(cell, **options).result)


def results():
    model, name = plang.parse(PROGRAM), HOSTILE
    deciding = plang.parse(f"?::{name}. 0.5::w :- {name}. utility(w, 4).")
    learned = plang.parse(f"t(_)::{name}.").learn([{name: True}, {name: False}])
    return {
        "table": model.table(name, "b"),
        "why": model.why("b"),
        "independent": model.independent(name, "b"),
        "entails": model.entails(f"b => {name}"),
        "mpe": model.mpe(),
        "sample": model.sample(30, seed=1),
        "gradient": model.gradient({name: [0.1, 0.2]}, "b"),
        "score": model.score([{"b": True}]),
        "export": model.export(),
        "beliefs": plang.parse(f"belief({name}, 0.3). belief(\\+{name}, 0.3).").beliefs(),
        "decide": deciding.decide(all=True),
        "plan": plang.parse(f"fluent({name}). ?::go. next({name}) :- go. utility(go, 1).").plan(),
        "fit": learned.fit,
        "learn": learned,
        "check": plang.parse(f"a :- {name}(X).").check(),
        "expect": model.expect("N", "n(N)"),
    }


def test_every_result_has_a_display_in_which_names_are_text(shell):
    for command, result in results().items():
        shown = shell.display_formatter.format(result)[0]
        assert "<b>" not in shown["text/html"], command
        assert ("2" if command == "expect" else "&lt;b&gt;x") in shown["text/html"], command
        assert not re.search(r"object at 0x|^\w+\(\w+=|Diagnostic\(", shown["text/plain"]), command


def test_steps_and_draws(shell):
    steps = shell.run_cell(f"%%plang --steps\n{PROGRAM}").result
    assert "Eliminate" in shell.display_formatter.format(steps)[0]["text/html"]
    drawn = shell.run_cell(f"%%plang --draws 400 --seed 1\n{PROGRAM}").result
    assert not drawn.exact and drawn["b"] == pytest.approx(0.12, abs=0.07)


def test_a_table_is_a_table(shell):
    page = shell.run_cell("%%plang table a, b\n0.2::a. 0.6::b :- a.").result._repr_html_()
    rows = [re.findall(r">([^<>]+)</t[dh]>", row) for row in page.split("<tr>")[1:]]
    assert rows[:2] == [["a", "b", "P(a, b)"], ["true", "true", "0.12"]]


def test_an_error_in_python_shows_its_message_and_the_call(shell, capsys):
    cell = "import plang\nmodel = plang.parse('wet :- rian. rain.')\nmodel.query('wet')"
    assert not shell.run_cell(cell).success
    shown = "".join(capsys.readouterr())
    assert "did you mean `rain`?" in shown and "line 3: model.query('wet')" in shown
    assert len(shown.splitlines()) < 10


def test_a_fault_in_the_users_function_keeps_its_frames(shell, capsys):
    cell = "import plang\ndef f(x):\n    return 1 / x\n"
    shell.run_cell(cell + "plang.parse('a :- f(0, _).', functions={'f': f}).query('a')")
    assert "return 1 / x" in "".join(capsys.readouterr())


def test_cells_build_on_each_other_and_can_be_run_again(shell):
    assert shell.run_cell("%%plang --as m\n0.2::a.", cell_id="1").result is None
    for weight in 0.5, 0.5, 0.9:
        cell = f"%%plang --with m --as m -q b\n{weight}::b :- a."
        assert answers(shell, cell, cell_id="2") == pytest.approx({"b": 0.2 * weight})
    assert answers(shell, "%plang -q a -e b --with m") == {"a": 1}


def test_two_models_share_what_both_build_on(shell):
    shell.run_cell("%%plang --as base\n0.2::a.")
    shell.run_cell("%%plang --with base --as left\nl :- a.")
    shell.run_cell("%%plang --with base --as right\nr :- a.")
    both = answers(shell, "%%plang --with left --with right\nboth :- l, r. query(both).")
    assert both == pytest.approx({"both": 0.2})


def test_a_cell_builds_on_a_loaded_network(shell):
    plang.parse("0.3::a. query(a).").export("n.bif")
    shell.run_cell("import plang; net = plang.load('n.bif')")
    state = shell.user_ns["net"].query()
    value = max(state, key=state.get).partition("=")[2]
    cell = f"%%plang --with net -q c\n0.5::c :- a('{value}')."
    assert answers(shell, cell) == pytest.approx({"c": 0.35})


def test_a_cell_is_told_where_its_predicate_is(shell, capsys):
    shell.run_cell("%%plang --as lawn\n0.2::rain.")
    assert not shell.run_cell("%%plang\nquery(rain).").success
    assert "--with lawn" in "".join(capsys.readouterr())
    assert not shell.run_cell("%%plang --with lwan\nquery(rain).").success
    assert "did you mean `lawn`?" in "".join(capsys.readouterr())


def test_a_cell_shows_its_own_likely_mistakes(shell, capsys):
    shell.run_cell("%%plang --as m\n0.2::wet. evidense(wet). query(wet).")
    assert capsys.readouterr().err.count("did you mean `evidence`?") == 1
    shell.run_cell("%%plang --with m\n0.5::cold.")
    assert capsys.readouterr().err == ""


def test_the_cells_of_the_manual(shell):
    text = (ROOT / "docs" / "repl.md").read_text(encoding="utf-8")
    cells = re.findall(r"^```cell\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    _, asked, explained = (shell.run_cell(cell).result for cell in cells)
    assert (asked["toothache"], explained.probability) == pytest.approx((0.12, 1))


@pytest.mark.parametrize("asked", ["temp", "'d(_)'"])
def test_a_commands_argument_is_not_the_name_of_the_model(shell, asked):
    shell.user_ns["temp"] = 21
    cell = f"%%plang distribution {asked} --as heat\ntemp ~ normal(0, 1). 0.5::d(1); 0.5::d(2)."
    assert shell.run_cell(cell).success
    assert (shell.user_ns["temp"], type(shell.user_ns["heat"])) == (21, plang.Model)


def test_no_command_has_an_argument_that_could_be_the_magics():
    for name, command in COMMANDS.items():
        for action in parser_for(name, command, with_files=False)._actions:
            assert action.dest[0] != "_" and not {"--as", "--with"} & {*action.option_strings}
