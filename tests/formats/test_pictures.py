import re
from xml.etree import ElementTree

import pytest
from IPython.core.interactiveshell import InteractiveShell

import plang
from plang.formats.pictures import ASKED
from plang.ui.cli import main

MOOD = """
0.7::weather(sunny); 0.3::weather(rain).
0.4::weekend.
0.9::happy :- weather(sunny), \\+ weekend.
evidence(weekend, false).
query(happy).
"""
NETWORK = """network n {} variable A { type discrete [2] {on, off}; }
variable B { type discrete [2] {on, off}; } probability (A) { table 0.2, 0.8; }
probability (B | A) { (on) 0.9, 0.1; (off) 0.1, 0.9; }"""
HOSTILE = '<script>"&\\N$x$</b>'


def texts(svg):
    return ["".join(node.itertext()) for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_network_has_posteriors_links_and_marked_evidence():
    picture = plang.parse(MOOD).draw("weather(_)")
    assert {"weather(_)", "sunny", "0.7", "happy", "0.63"} <= set(texts(picture.svg()))
    assert len(re.findall("->", picture.dot)) == 2
    assert re.search(r"#ffd9a0.*<b>weekend", picture.dot)
    assert picture.png().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("forced", "caption"),
    [
        ("a", "a"),
        ("\\+a", "\\+a"),
        ({"c(r)": False, "c(g)": True}, "c(g)"),
        ({"c(r)": False}, "\\+c(r)"),
    ],
)
def test_the_caption_says_what_is_forced_to_what(forced, caption):
    model = plang.parse("0.5::a. 0.2::c(r); 0.8::c(g).")
    assert f"forced: {caption}" in texts(model.draw(do=forced).svg())


def test_the_caption_of_a_network(tmp_path):
    (path := tmp_path / "n.bif").write_text(NETWORK)
    assert "forced: B=off" in texts(plang.load(path).draw(do={"B": "off"}).svg())
    picture = plang.load(path).draw("A=on | B=on")
    assert "P(A=on|B=on) = 0.692" in texts(picture.svg())  # 0.18 / 0.26
    assert ASKED not in picture.dot


def test_a_query_that_no_bar_answers_is_answered_in_the_caption():
    model = plang.parse("0.2::rain. 0.5::hose. wet :- rain ; hose. query(rain | wet).")
    assert "P(rain|wet) = 0.333" in texts(model.draw().svg()) and ASKED not in model.draw().dot
    shown = texts(model.draw("rain, hose", "hose", "rain | wet, \\+wet").svg())
    answers = [text for text in shown if text.startswith("P(")]
    assert answers == ["P(rain|wet) = 0.333", "P(rain,hose) = 0.1"]
    assert any("has no answer" in text for text in shown)
    assert "P(rain|wet) = 1" in texts(model.draw(evidence="\\+hose").svg())
    undecided = plang.parse("?::go. 0.5::a. b :- go, a. query(a | b).").draw()
    assert "`a|b` has no answer: depends on a decision" in texts(undecided.svg())


def test_a_bars_parts_meet_under_a_long_name():
    svg = ElementTree.fromstring(plang.parse(f"0.3::{'long' * 12}.").draw().svg())
    green, white = (
        [float(point.split(",")[0]) for point in part.get("points").split()]
        for fill in ("#2a9d8f", "white")
        for part in svg.findall(f".//{{*}}g[@class='node']/{{*}}polygon[@fill='{fill}']")
    )
    assert max(green) == pytest.approx(min(white))
    assert max(white) - min(green) == pytest.approx(70)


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
