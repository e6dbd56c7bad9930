"""The server of `plang explore`, as a client sees it. `in_browser.py` tests the page itself."""

import json
import threading
from http.client import HTTPConnection

import pytest

import plang
from plang.ui.cli import main
from plang.ui.explore.explorer import Explorer
from plang.ui.explore.server import Server

LAWN = "0.2::rain. 0.5::hose. wet :- rain. wet :- hose. run(G) :- call(G).\n"
NETWORK = """network n {} variable A { type discrete [2] {on, off}; }
variable B { type discrete [2] {on, off}; } probability (A) { table 0.2, 0.8; }
probability (B | A) { (on) 0.9, 0.1; (off) 0.1, 0.9; }"""


class Client:
    def __init__(self, server):
        self.server = server

    def send(self, name, body=None, token=None, **headers):
        connection = HTTPConnection(*self.server.server_address)
        path = f"/{self.server.token if token is None else token}/{name}"
        headers = {"Content-Type": "application/json"} | headers
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def view(self, *clicks, formulas=(), why=None):
        clicks = [dict(zip(("node", "value", "mode"), c.split(), strict=True)) for c in clicks]
        request = {"version": 0, "clicks": clicks, "formulas": formulas, "why": why}
        return json.loads(self.send("view", json.dumps(request)).body)

    def chances(self, *clicks):
        view = self.view(*clicks)
        pairs = zip(view["outline"]["nodes"], view["readings"], strict=True)
        return {node["title"]: round(own["bars"][0][0], 6) for node, own in pairs}


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(text, name="lawn.pl"):
        (path := tmp_path / name).write_text(text)
        servers.append(Server(Explorer(lambda: plang.load(path), [str(path)], [], [], {}), 0))
        threading.Thread(target=servers[-1].serve_forever, args=[0.01]).start()
        return Client(servers[-1])

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_observing_differs_from_forcing(serve):
    program, network = serve(LAWN), serve(NETWORK, "n.bif")
    assert program.chances("wet true observe")["rain"] == 0.333333
    assert program.chances("wet true force")["rain"] == 0.2
    assert network.chances("B on observe") == {"A": 0.692308, "B": 1}  # 0.18 / 0.26
    assert network.chances("B on force") == {"A": 0.2, "B": 1}
    assert network.view("B on force")["cut"] == [0]
    assert "impossible" in program.view("wet false observe", "rain true observe")["refusal"]


def test_each_value_of_a_variable_can_be_observed_and_forced(serve):
    client = serve("0.2::c(r); 0.5::c(g). 0.5::a :- c(r). 0.4::a :- \\+c(r), \\+c(g).")
    for mode in "observe", "force":
        found = [client.chances(f"c(_) {value} {mode}")["a"] for value in ("r", "g", "(none)")]
        assert found == [0.5, 0, 0.4]


def test_a_click_takes_the_place_of_the_files_evidence(serve):
    client = serve(LAWN + "evidence(wet).")
    clicks = [], ["wet false observe"], ["wet - free"], ["wet true force"]
    assert [client.chances(*own)["rain"] for own in clicks] == [0.333333, 0, 0.2, 0.2]
    assert "P(rain) = 0.2\n" in client.view("wet - free", why="rain")["why"]


def test_it_follows_consulted_files_through_errors(serve, tmp_path):
    client = serve(":- consult(more). b :- a.")
    assert "there is no file" in client.view()["error"]
    (tmp_path / "more.pl").write_text("0.3::a.")
    assert client.chances() == {"a": 0.3, "b": 0.3}
    (tmp_path / "more.pl").write_text("0.3::a :- .")
    assert "more.pl:1:" in client.view()["error"] and client.chances()["b"] == 0.3
    (tmp_path / "more.pl").write_bytes(b"\xef\xbb\xbf0.75::a.\r\n")
    assert client.chances("gone true observe")["b"] == 0.75 and not client.view()["error"]


@pytest.mark.parametrize(
    "formula",
    [
        "consult(FILE)",
        "[FILE]",
        "call(consult, FILE)",
        "run([FILE])",
        "G =.. [consult, FILE], run(G)",
        "G =.. [csv_load, FILE, row], run(G)",
        "assertz(rain), wet",
        "run(retractall(rain))",
    ],
)
def test_a_formula_only_asks(serve, tmp_path, formula):
    (other := tmp_path / "other.pl").write_text("private words\n")
    client, formula = serve(LAWN), formula.replace("FILE", f"'{other.as_posix()}'")
    view = client.view(formulas=[formula, "rain ; hose"], why=formula)
    assert "error" in view["answers"][0] and view["why"].startswith("error")
    assert "private" not in json.dumps(view)
    assert view["answers"][1]["bars"][0][1] == pytest.approx(0.6)


def test_it_serves_only_its_own_page(serve):
    client = serve(LAWN)
    assert client.server.server_address[0] == "127.0.0.1"
    assert "default-src 'none'" in client.send("").headers["Content-Security-Policy"]
    refused = [
        client.send("", token=""),
        client.send("version", token="guess"),
        client.send("version", Host="other.example"),
        client.send("view", "{}", Origin="http://other.example"),
        client.send("view", "{}", Origin="null"),
    ]
    assert {response.status for response in refused} == {403}
    assert {client.send(name).status for name in ("../cli.py", "server.py")} == {404}
    assert client.send("view", "{}", **{"Content-Type": "text/plain"}).status == 415
    good = {"version": 0, "clicks": [], "formulas": [], "why": None}
    wrong = [{"path": "a.pl"}, {"clicks": [1]}, {"formulas": [1]}, {"why": "\ud800"}]
    bodies = ["[", "[]", *(json.dumps(good | each) for each in wrong)]
    assert {client.send("view", body).status for body in bodies} == {400}


def test_a_wrong_call_is_told_in_the_terminal(serve, tmp_path, capsys):
    taken = serve(LAWN).server.server_address[1]
    for words in ["missing.pl"], ["-"], [str(tmp_path / "lawn.pl"), "--port", str(taken)]:
        assert main(["explore", *words, "--no-browser"]) == 1
        assert capsys.readouterr().err.startswith("error: ")


def test_a_conditional_query_has_its_own_answer(serve):
    client = serve(LAWN + "query(rain | wet).")
    assert client.view()["asked"]["bars"] == [["rain|wet", pytest.approx(1 / 3), "0.333"]]
    view = client.view("wet false observe")
    assert "has no answer" in view["asked"]["remarks"][0] and "refusal" not in view
    assert not any(node["asked"] for node in view["outline"]["nodes"])


def test_clicks_that_do_not_apply_are_named(serve):
    view = serve(LAWN).view("gone true observe", "rain heavy force", "wet true observe")
    assert view["idle"] == ["gone", "rain"]
