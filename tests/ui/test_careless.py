"""Whatever a careless user does gets the right answer or a clear refusal, and loses nothing."""

import gzip
import json
import math
import os
import pickle
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from random import Random

import numpy as np
import pytest

import plang
from plang.errors import Source
from plang.files import write_whole
from plang.theory.options import Options
from plang.ui import calls
from plang.ui.cli import main
from plang.ui.commands import COMMANDS
from plang.ui.lsp import analysis

ROOT = Path(__file__).parents[2]
LAWN = "0.3::rain. 0.4::hose. wet :- rain ; hose. 0.2::sky(grey); 0.8::sky(blue). query(wet).\n"
WET = 1 - 0.7 * 0.6
NETWORK = """network n {}
variable A { type discrete [2] { yes, no }; }
variable B { type discrete [2] { <5, >=5 }; }
probability (A) { table 0.2, 0.8; }
probability (B | A) { (yes) 0.5, 0.5; (no) 0.25, 0.75; }
"""
ENDLESS = "n(0). n(Y) :- n(X), Y is X + 1.\n:- n(X), X < 0.\n"
# What each command needs after its file.
ARGUMENTS = {name: [] for name, command in COMMANDS.items() if command.infers} | {
    "check": [],
    "expect": ["1", "{a}"],
    "why": ["{a}"],
    "distribution": ["{a}"],
    "entails": ["{a}"],
    "table": ["{a}", "{b}"],
    "independent": ["{a}", "{b}"],
    "learn": ["rows.csv", "-n", "2"],
    "score": ["rows.csv"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lawn.pl").write_text(LAWN)
    Path("n.bif").write_text(NETWORK)
    Path("seen.pl").write_text("evidence(wet).")
    Path("rows.csv").write_text("rain\n1\n0\n")


@pytest.fixture
def call(capsys):
    def run(words):
        return main(shlex.split(words) if isinstance(words, str) else words), *capsys.readouterr()

    return run


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def assert_answers_or_refuses(call, command, file, a, b):
    words = [word.format(a=a, b=b) for word in ARGUMENTS[command]]
    status, out, err = call([command, file, *words, "--json"])
    assert f"`plang {command}`" not in err  # no hint names the command that was just used
    if status == 0 or command == "check":
        assert isinstance(strict_json(out), dict) if out else "error: " in err
    else:
        assert (status, out, "error: " in err) == (1, "", True)


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("lawn.pl lawn.pl ./lawn.pl", {"wet": WET}),
        ("lawn.pl main.pl", {"wet": WET}),
        ("main.pl lawn.pl", {"wet": WET}),
        ("lawn.pl -q rain=false", {"\\+rain": 0.7}),
        ("lawn.pl -e rain=yes", {"wet": 1}),
        ("lawn.pl -e 'hose;rain=false'", {"wet": 0.4 / (1 - 0.6 * 0.3)}),
        ("lawn.pl -e 'sky=grey,rain=false'", {"wet": 0.4}),
        ("lawn.pl --do sky=grey -q sky=blue", {"sky(blue)": 0}),
        ("lawn.pl --set rain=1/2", {"wet": 0.7}),
        ("n.bif -e 'A=yes;B=<5' -q A=yes", {"A=yes": 0.2 / (0.2 + 0.8 * 0.25)}),
        ("n.bif --do B=>=5 -q A=yes -q B=<5", {"A=yes": 0.2, "B=<5": 0}),
    ],
)
def test_a_plausible_spelling_gets_the_right_number(call, words, wanted):
    Path("main.pl").write_text(":- consult(lawn). :- consult(main).")
    found = strict_json(call(f"{words} --json")[1])["probabilities"]
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize(("file", "atom", "p"), [("lawn.pl", "rain", 0.3), ("n.bif", "A=yes", 0.2)])
def test_a_long_formula_is_answered_and_a_deep_one_refused(file, atom, p):
    model = plang.load(file)
    assert list(model.query(";".join([atom] * 2000)).values()) == pytest.approx([p])
    with pytest.raises(plang.PlangError, match="too deeply"):
        model.query("\\+ " * 30_000 + atom)


@pytest.mark.parametrize(
    ("words", "status", "wanted"),
    [
        ("lawn.pl -q rain=maybe", 1, "true or false"),
        ("lawn.pl --do sky=gray", 1, "did you mean `sky(grey)`"),
        ("n.bif -q " + ",".join("A" * 30), 1, "more than 4,096"),
        ("why lawn.pl wet -q rain", 2, "-q"),
        ("decide lawn.pl -q rain", 2, "-q"),
        ("entails lawn.pl wet --method sample", 1, "cannot use"),
        ("export lawn.pl --method gibbs", 1, "cannot use"),
        ("lawn.pl mpe", 2, "comes first"),
        (". --json", 1, "directory"),
        ("sample lawn.pl -o lawn.pl", 1, "is an input"),
        ("sample lawn.pl --evidence-file seen.pl -o seen.pl", 1, "is an input"),
        ("learn lawn.pl rows.csv -o nowhere/a.pl", 1, "no such folder"),
        ("export lawn.pl -o .", 1, "is a folder"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_no_file(call, words, status, wanted):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    found, out, err = call(words)
    assert (found, out, wanted in err) == (status, "", True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_program_without_queries_says_so(call):
    Path("p.pl").write_text("0.5::a.")
    status, out, err = call("p.pl")
    assert (status, out, "nothing is queried" in err) == (0, "", True)


@pytest.mark.parametrize("words", ["sample lawn.pl -o a.csv", "draw lawn.pl -o a.dot"])
def test_json_names_the_file_that_was_written(call, words):
    assert Path(strict_json(call(f"{words} --json")[1])["path"]).exists()


def test_a_dash_is_standard_output(call):
    assert call("sample lawn.pl -e wet -o -") == (0, "wet\ntrue\n", "")


@pytest.mark.parametrize(
    "program",
    [
        "",
        "0.3::a. 0.4::b.",
        "0.3::a. 0.4::b. 1.5 :~ a => b. query(a).",
        "t ~ normal(20, 3). a :- t > 21. 0.4::b. query(a).",
        "?::a. 0.4::b. c :- a, b. utility(c, 3). query(c).",
        "t(_)::a. t(0.4)::b. query(a).",
        "0.3::a. 0.4::b. a :- b. b :- a. query(a).",
        "belief(a, 10^400). 10^400 :~ a => b. 0.3::a. 0.4::b. query(a).",
        "0.3::a. b :- a. evidence(b). evidence(\\+a). query(b).",
    ],
)
def test_every_command_on_every_kind_of_model(call, program):
    Path("p.pl").write_text(program)
    Path("rows.csv").write_text("a,b\n1,0\n0,\n")
    for command in ARGUMENTS:
        assert_answers_or_refuses(call, command, "p.pl", "a", "b")


JUNK = ["X", "_", "0", "1", "-1", "2.5", "[]", "[a|_]", "fail", '"s"', "t(_)", "?", "1/0", "'é x'"]


def mutated(text, rng):
    words = re.findall(r"\s+|[\d.]*\d|\w+|[^\w\s]", text)
    place = rng.choice([i for i, word in enumerate(words) if word[0].isalnum()])
    words[place] = rng.choice([rng.choice(JUNK), rng.choice(words), ""])
    return "".join(words[: rng.randrange(len(words))] if rng.random() < 0.1 else words)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.pl")), ids=lambda path: path.stem)
def test_mutated_programs(call, path):
    rng, text = Random(path.stem), re.sub(r"%.*", "", path.read_text(encoding="utf-8"))
    atoms = re.findall(r"(?:::\s*|^)([a-z]\w*(?:\([\w, ]*\))?)", text, re.MULTILINE)
    for command in rng.choices(sorted(ARGUMENTS), k=12):
        Path("p.pl").write_text(mutated(text, rng), encoding="utf-8")
        Path("rows.csv").write_text(f'"{rng.choice(atoms)}"\n1\n0\n')
        assert_answers_or_refuses(call, command, "p.pl", *rng.choices(atoms, k=2))


@pytest.mark.parametrize("suffix", ["bif", "net", "xdsl", "xml", "uai", "cnf"])
def test_mutated_and_cut_files(call, suffix):
    rng, text = Random(suffix), plang.load("n.bif").export(format=suffix).content
    packed = gzip.compress(text.encode())
    files = [(f"m.{suffix}", mutated(text, rng).encode()) for _ in range(40)]
    files += [(f"m.{suffix}", rng.randbytes(200)), (f"m.{suffix}.gz", packed[: len(packed) // 2])]
    for name, data in files:
        Path(name).write_bytes(data)
        assert_answers_or_refuses(call, "run", name, "", "")


@pytest.mark.parametrize(
    "value", [5, -1.5, "", b"a", [None], [["a"]], {"rain": [1]}, {1: 2}, object(), "a\0"], ids=type
)
def test_any_argument_gives_an_answer_or_a_plang_error(value):
    model = plang.load("lawn.pl")
    calls = [
        *(plang.load, plang.parse, model.query, model.why, model.gradient, model.export),
        lambda value: plang.parse("a.", facts=value),
        lambda value: model.table("wet", given=value),
        lambda value: model.draw(output=value),
        lambda value: model.query(likelihood={"rain": value}),
        *(
            lambda value, name=name: model.query(**{name: value})
            for name in Options.__optional_keys__ - {"cluster"}
        ),
    ]
    refused = 0
    for function in calls:
        try:
            function(value)
        except plang.PlangError:
            refused += 1
    assert refused > len(calls) / 2
    assert model.query()["wet"] == pytest.approx(WET)


def test_evidence_as_a_table_holds_it():
    answers = plang.load("lawn.pl").query(evidence={"rain": np.float64(0), "hose": math.nan})
    copy = pickle.loads(pickle.dumps(answers))
    assert (copy["wet"], copy.log_evidence) == pytest.approx((0.4, math.log(0.7)))


def test_an_endless_directive_keeps_the_time_limit(monkeypatch):
    with pytest.raises(plang.OutOfReach, match="time limit"):
        plang.parse(ENDLESS, time_limit=0.05)
    monkeypatch.setitem(analysis._OPTIONS, "time_limit", 0.05)
    assert "time limit" in analysis.answer(Source("p.pl", ENDLESS))["unanswered"]


def test_an_earlier_time_limit_does_not_linger():
    model = plang.parse("n(0). n(N) :- N > 0, M is N - 1, n(M). :- n(20000). 0.5::a. 0.5::b.")
    model.query("a", time_limit=0.2)
    time.sleep(0.2)
    assert model.query("a", do="b")["a"] == 0.5


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_work_that_consults_no_budget_is_cut_off(monkeypatch):
    monkeypatch.setattr(calls, "_GRACE", 0)
    with pytest.raises(plang.OutOfReach, match="time limit"), calls.stopping_after(0.01):
        time.sleep(60)


def test_an_interrupted_write_leaves_the_old_file():
    def chunks():
        yield "half"
        raise KeyboardInterrupt

    before = sorted(Path().iterdir())
    with pytest.raises(KeyboardInterrupt):
        write_whole("lawn.pl", chunks())
    assert (sorted(Path().iterdir()), Path("lawn.pl").read_text()) == (before, LAWN)


def test_a_pipe_is_utf8_in_any_locale():
    Path("p.pl").write_bytes("\ufeff0.5::'猫'.\r\nquery('猫').\r\n".encode())
    command, settings = [sys.executable, "-m", "plang", "p.pl"], {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, check=True)
    assert done.stdout.decode().split() == ["猫:", "0.5"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "plang", "lawn.pl"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (1, b"error: No space left on device\n")


@pytest.mark.parametrize("path", sorted(ROOT.glob("stdlib/*.pl")), ids=lambda path: path.stem)
def test_check_raises_no_alarm_on_a_library(call, path):
    assert call(["check", str(path)])[:2] == (0, "no problems found\n")
