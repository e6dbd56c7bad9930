import re
from xml.etree import ElementTree

import pytest
from IPython.core.interactiveshell import InteractiveShell

import plang
from plang.ui.cli import main

MOOD = """
0.7::weather(sunny); 0.3::weather(rain).
0.4::weekend.
0.9::happy :- weather(sunny), \\+ weekend.
evidence(weekend, false).
query(happy).
"""
HOSTILE = '<script>"&\\N$x$</b>'


def texts(svg):
    return ["".join(node.itertext()) for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_network_has_posteriors_links_and_marked_evidence():
    picture = plang.parse(MOOD).draw("weather(_)")
    assert {"weather(_)", "sunny", "0.7", "happy", "0.63"} <= set(texts(picture.svg()))
    assert len(re.findall("->", picture.dot)) == 2
    assert re.search(r'#ffd9a0.*<b>weekend', picture.dot)
    assert picture.png().startswith(b"\x89PNG")


def test_the_factor_graph_names_its_variables():
    picture = plang.parse(MOOD).draw(factor_graph=True)
    assert {"happy", "weekend", "coin"} <= set(texts(picture.svg()))


def test_users_text_stays_text():
    quoted = "'" + HOSTILE.replace("\\", "\\\\") + "'"
    model = plang.parse(f"0.5::{quoted}. query({quoted}).")
    assert quoted in texts(model.draw().svg())
    assert quoted in texts(model.draw(factor_graph=True).svg())
    assert quoted in ElementTree.fromstring(model.query()._repr_html_()).itertext()


def test_the_command_writes_a_file_but_not_over_its_input(tmp_path, capsys):
    program = tmp_path / "mood.dot"
    program.write_text(MOOD)
    assert main(["draw", str(program), "-o", str(tmp_path / "mood.svg")]) == 0
    assert "happy" in texts((tmp_path / "mood.svg").read_text(encoding="utf-8"))
    assert main(["draw", str(program), "-o", str(program)]) == 1
    assert program.read_text() == MOOD


def test_a_huge_picture_is_refused():
    with pytest.raises(plang.PlangError, match="limit"):
        plang.parse("0.5::a(X) :- between(1, 600, X). query(a(_)).").draw()


def test_the_magic_in_ipython(capsys, tmp_path):
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path))
    shell.run_line_magic("load_ext", "plang")
    answers = shell.run_cell(f"%%plang --as model -q weather(rain)\n{MOOD}").result
    assert dict(answers) == pytest.approx({"happy": 0.63, "weather(rain)": 0.3})
    assert "text/html" in shell.display_formatter.format(answers)[0]
    assert "image/svg+xml" in shell.display_formatter.format(shell.user_ns["model"])[0]
    for cell in "%%plang\nquery(nothing).", "%%plang check\nquery(nothing).":
        assert not shell.run_cell(cell).success
        shown = "".join(capsys.readouterr())
        assert "nothing defines" in shown and "Traceback" not in shown
    cell = shell.run_cell("%%plang\n0.3::a. 0::never. query(a). query(a | never).")
    assert cell.success and dict(cell.result) == pytest.approx({"a": 0.3})
    assert "`a|never` has no answer" in capsys.readouterr().err
    assert not shell.run_cell("%%plang\n0.3::a. 0::never. query(a | never).").success
    assert not shell.run_cell(f"%%plang --wrong\n{MOOD}").success
    assert shell.run_cell(f"%%plang --help\n{MOOD}").success
