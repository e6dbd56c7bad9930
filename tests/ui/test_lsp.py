"""`plang lsp`, through a real client."""

import asyncio
import re
import subprocess
import sys

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException

pytestmark = pytest.mark.asyncio(loop_scope="module")

COMMAND = [sys.executable, "-c", "from plang.ui.cli import entry; entry()", "lsp"]
LAWN = """\
% Whether it rained.
0.2::rain.
0.5::wet(Lawn) :- rain, lawn(Lawn).
lawn('\N{EVERGREEN TREE}'). lawn(rain). query(rain | wet(rain)).
query(wet(_)).
"""


TREE = "t('\N{EVERGREEN TREE}é'). "  # one character of it is two units of UTF-16


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("course")


@pytest_lsp.fixture(
    config=pytest_lsp.ClientServerConfig(COMMAND), scope="module", loop_scope="module"
)
async def client(lsp_client: pytest_lsp.LanguageClient, workspace):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    folders = [types.WorkspaceFolder(workspace.as_uri(), "course")]
    params = types.InitializeParams(capabilities, workspace_folders=folders)
    await lsp_client.initialize_session(params)
    yield
    await lsp_client.shutdown_session()


class Editor:
    def __init__(self, client, path):
        self.client, self.uri, self.version = client, path.as_uri(), 0
        self.file = types.TextDocumentIdentifier(self.uri)
        item = types.TextDocumentItem(self.uri, "plang", 0, "")
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def type(self, text):
        self.text, self.version = text, self.version + 1
        self.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(self.version, self.uri),
                [types.TextDocumentContentChangeWholeDocument(text)],
            )
        )
        return self

    def at(self, mark):
        """The file, and the position at which some text starts, in UTF-16."""
        *lines, last = self.text[: self.text.index(mark)].split("\n")
        position = types.Position(len(lines), len(last.encode("utf-16-le")) // 2)
        return {"text_document": self.file, "position": position}

    async def hints(self):
        everything = types.Range(types.Position(0, 0), types.Position(10_000, 0))
        params = types.InlayHintParams(self.file, everything)
        hints = await self.client.text_document_inlay_hint_async(params)
        return [(hint.position.line, hint.label) for hint in hints]

    async def diagnostics(self):
        await self.hints()  # which come last
        return [(place(found), found.message) for found in self.client.diagnostics[self.uri]]

    async def hover(self, mark):
        found = await self.client.text_document_hover_async(types.HoverParams(**self.at(mark)))
        return found and found.contents.value

    async def rename(self, mark, name):
        params = types.RenameParams(**self.at(mark), new_name=name)
        edit = await self.client.text_document_rename_async(params)
        return [place(change) for change in edit.changes[self.uri]]

    async def renamed(self, mark, name):
        """The edits, by the name of their file."""
        params = types.RenameParams(**self.at(mark), new_name=name)
        edit = await self.client.text_document_rename_async(params)
        return {uri.rpartition("/")[2]: edits for uri, edits in edit.changes.items()}

    async def definitions(self, mark):
        params = types.DefinitionParams(**self.at(mark))
        found = await self.client.text_document_definition_async(params)
        return [(each.uri.rpartition("/")[2], *place(each)) for each in found]

    async def formatted(self):
        params = types.DocumentFormattingParams(self.file, types.FormattingOptions(8, False))
        return edited(self.text, await self.client.text_document_formatting_async(params) or ())

    async def fixed(self):
        await self.hints()
        (found, *_) = diagnostics = self.client.diagnostics[self.uri]
        params = types.CodeActionParams(
            self.file, found.range, types.CodeActionContext(diagnostics)
        )
        actions = await self.client.text_document_code_action_async(params)
        assert actions, found.message
        return edited(self.text, actions[0].edit.changes[self.uri])

    async def constants(self, text):
        """Those offered at the `@`, best first."""
        at = self.type(text).at("@")
        await self.type(text.replace("@", "")).hints()
        items = await self.client.text_document_completion_async(types.CompletionParams(**at))
        constants = [item for item in items if item.kind == types.CompletionItemKind.Constant]
        return sorted(constants, key=lambda item: item.sort_text)


def edited(text, edits):
    """As an editor applies them: in UTF-16, from the last."""
    lines = [line.encode("utf-16-le") for line in text.splitlines(keepends=True)]
    data = b"".join(lines)
    for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
        ends = edit.range.start, edit.range.end
        start, end = (sum(map(len, lines[: at.line])) + 2 * at.character for at in ends)
        data = data[:start] + edit.new_text.encode("utf-16-le") + data[end:]
    return data.decode("utf-16-le")


def place(found):
    return found.range.start.line, found.range.start.character, found.range.end.character


@pytest.fixture
def editor(client, tmp_path):
    return Editor(client, tmp_path / "lawn.pl")


async def test_probabilities_follow_the_text(editor):
    tree = "wet('\N{EVERGREEN TREE}')"
    (given, both) = await editor.type(LAWN).hints()
    assert given == (3, "1")
    assert sorted(both[1].split("  ")) == [f"{tree}: 0.1", "wet(rain): 0.1"]
    assert await editor.type("0.3::a. b :- write(x), a.\nquery(\\+b).").hints() == [(1, "0.7")]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
async def test_line_ends_are_read_as_the_command_reads_them(editor, line_end):
    text = "% A name on two lines.\n0.3::p('a\\\nb').\nquery(p(ab)).\n"
    assert await editor.type(text.replace("\n", line_end)).hints() == [(3, "0.3")]
    ((where, _),) = await editor.type(f"a.{line_end}b :- oops.{line_end}query(b).").diagnostics()
    assert where == (1, 5, 9)


async def test_a_query_without_an_answer_leaves_the_others(editor):
    editor.type("0.3::a. 0::never.\nquery(a).\nquery(a | never).\n")
    assert await editor.hints() == [(1, "0.3"), (2, "no answer")]
    (((line, _, _), message),) = await editor.diagnostics()
    assert line == 2 and "its condition" in message


async def test_diagnostics_come_and_go(editor):
    ((where, message),) = await editor.type(LAWN.replace("(rain | ", "(rian | ")).diagnostics()
    assert where == (3, 30, 34) and "did you mean `rain" in message
    assert await editor.type(LAWN).diagnostics() == []
    ((_, message),) = await editor.type("0::a.\nevidence(a).\nquery(a).").diagnostics()
    assert "impossible" in message or "zero" in message


async def test_navigation(editor, client):
    editor.type(LAWN)
    assert "% Whether it rained.\n0.2::rain." in await editor.hover("rain, ")
    assert "probability" in await editor.hover("::wet")
    found = await client.text_document_definition_async(
        types.DefinitionParams(**editor.at("lawn(L"))
    )
    assert list(map(place, found)) == [(3, 0, 4), (3, 12, 16)]
    params = types.ReferenceParams(types.ReferenceContext(False), **editor.at("rain.\n"))
    found = await client.text_document_references_async(params)
    assert list(map(place, found)) == [(2, 18, 22), (3, 30, 34)]
    found = await client.text_document_document_symbol_async(
        types.DocumentSymbolParams(editor.file)
    )
    assert [symbol.name for symbol in found] == ["rain/0", "wet/1", "lawn/1"]


async def test_rename_spares_data_and_refuses_a_clash(editor):
    editor.type(LAWN)
    assert await editor.rename("rain, ", "storm") == [(1, 5, 9), (2, 18, 22), (3, 30, 34)]
    assert await editor.rename("Lawn)", "L") == [(2, 9, 13), (2, 29, 33)]
    for mark, name, words in [("wet(L", "lawn", "already"), ("Lawn)", "lawn", "capital")]:
        with pytest.raises(JsonRpcException, match=words):
            await editor.rename(mark, name)


async def test_libraries_and_completion(editor, client):
    text = ":- use_module(library(lists)).\nhas(Item) :- member(Item, [1]), length([], _)."
    await editor.type(text).hints()
    assert "is in List" in await editor.hover("member")
    assert "length(" in await editor.hover("length")
    params = types.DefinitionParams(**editor.at("member"))
    assert (await client.text_document_definition_async(params))[0].uri.endswith("lists.pl")
    editor.type(text + "\nnext(Other) :- ha")
    end = types.CompletionParams(editor.file, types.Position(2, 17))
    offered = {item.label for item in await client.text_document_completion_async(end)}
    assert offered >= {"Other", "has", "member", "findall", "query"} and "Item" not in offered


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.\n0.5::b('é🌲'):-a.\nc.\n", "a.\n0.5 :: b('é🌲') :- a.\nc.\n"),
        ("\ufeffa:-\r\nb('🌲').\r\n\r\n\r\n", "\ufeffa :-\r\n    b('🌲').\r\n"),
        ("a('🌲').", "a('🌲').\n"),
        ("a.\n\n", "a.\n"),
        ("\n\na.\n", "a.\n"),
        ("a.\n", "a.\n"),
        ("a:-b(.\n", "a:-b(.\n"),
    ],
)
async def test_formatting(editor, text, expected):
    assert await editor.type(text).formatted() == expected


SKY = "0.5::sky(sun); 0.5::sky('Grey day'). "
SLIPS = [  # the text, with what is wrong and what is meant
    "rain. query({rian/rain}).",
    "'Wet grass'(a). query({'Wet gras'/'Wet grass'}(a)).",
    "0.5::wet. {evidense/evidence}(wet). query(wet).",
    "p(a). q(Person) :- p({Persn/Person}), p(Person). query(q(_)).",
    SKY + "query(sky({snu/sun})).",
    SKY + "query(sky({'Grey dya'/'Grey day'})).",
    SKY + "do(sky({snu/sun})). query(sky(_)).",
    SKY + "a :- {sky = sun/sky(sun)}. query(a).",
    "0.5::wet. a :- {wet = true/wet}. query(a).",
    "a(X) :- X is 1 + {sqr/sqrt}(4). query(a(_)).",
    ":- use_module(library({list/lists})).",
    "x ~ {nromal/normal}(0, 1). a :- x < 1. query(a).",
    ":- csv_load('t.csv', row, [text({'Post cod'/'Post code'})]).",
    "a. b. c :- a {|/;} b. query(c).",
    "{P(rain) = 0.3./0.3::rain.}",
    "{30%::rain./0.3::rain.}\nquery(rain).",
    "rain. {wet :- 0.9::rain./0.9::wet :- rain.}",
    "rain. {0.9::wet | rain./0.9::wet :- rain.}",
]


@pytest.mark.parametrize("slip", SLIPS)
async def test_quick_fixes(editor, slip, tmp_path):
    (tmp_path / "t.csv").write_text("Post code,n\n01,2\n")
    before, wrong, meant, after = re.split("[{/}]", TREE + slip)
    assert await editor.type(before + wrong + after).fixed() == before + meant + after


async def test_a_quick_fix_adds_a_library(editor):
    fixed = await editor.type("% Title.\r\n\r\n% Of a.\r\na :- member(1, [1]).\r\n").fixed()
    assert fixed.startswith("% Title.\r\n\r\n:- use_module(library(lists)).\r\n% Of a.")


async def test_completion_of_constants(editor, tmp_path):
    async def labels(text):
        return [item.label for item in await editor.constants(text)]

    start = "at(ann, zoo). :- cpt(sky([sun, 'É 50%']), [], [[0.5, 0.5]]). "
    assert await labels(start + "query(sky(@") == ["'É 50%'", "sun", "ann", "zoo"]
    assert (await labels(start + "a :- at(f(1, '🌲'), z@"))[0] == "zoo"
    assert (await labels(start + "query(at(ann) = @"))[0] == "zoo"
    assert await labels(start + "a :- @") == await labels(start + "% sky(@") == []
    best, *_ = await editor.constants(start + "query(sky('É@')).")
    assert edited(editor.text, [best.text_edit]) == start + "query(sky('É 50%'))."
    (tmp_path / "n.bif").write_text(NETWORK)
    assert await labels(":- consult('n.bif').\nquery(smoke(@") == ["no", "yes"]


NETWORK = """network n {} variable smoke { type discrete [2] { yes, no }; }
probability (smoke) { table 0.5, 0.5; }"""
HEAT = """\
% Outdoors.
t('🌲'). température(a) ~ normal(24, 3).
température(b) ~ normal(8, 5).
cool(X) :- température(X) * 2 < 22, t(température(X)).
evidence(température(a) ~= 20).
:- cpt(sky([sun, grey]), [], [[0.5, 0.5]]).
query(sky=sun). query(sky(grey)).
"""


async def test_random_variables(editor):
    editor.type(HEAT)
    hover = await editor.hover("température(X) *")
    assert "température(b) ~ normal(8, 5)." in hover and "random variable" in hover
    assert "normal(Mean, Deviation)" in await editor.hover("normal")
    heads = [("lawn.pl", 1, 9, 20), ("lawn.pl", 2, 0, 11)]
    assert await editor.definitions("température(a) ~=") == heads
    renamed = edited(HEAT, (await editor.renamed("température(b)", "heat"))["lawn.pl"])
    assert renamed == HEAT.replace("température", "heat").replace("t(heat", "t(température")
    assert "cpt(sky" in await editor.hover("sky=")
    assert await editor.definitions("sky=") == [("lawn.pl", 5, 7, 10)]
    assert await editor.definitions("grey))") == [("lawn.pl", 5, 17, 21)]


async def test_rename_reaches_what_libraries_call_and_goals_assert(editor):
    text = """{0}(a, b). :- assertz({0}(b, c)). data(link). :- dynamic {0}/2.
    query(reachable({0}, a, c)). query(at_least(1, [{0}(a, b)])). query({0}(a)=b)."""
    edits = await editor.type(text.format("link")).renamed("link(a", "edge")
    assert edited(editor.text, edits["lawn.pl"]) == text.format("edge")


async def test_rename_across_files(client, workspace):
    files = {
        "lib/base.pl": TREE + "0.2::{0}.\r\nwet :- {0}.\r\n",
        "one.pl": ":- consult('lib/base').\n" + TREE + "own. query({0}). query(own).\n",
        "week2/two.pl": ":- ['../one.pl'].\nsun :- \\+ {0}.\n",
        "three.pl": ":- consult('lib/base.pl').\nown. taken. query({0} | own).\n",
        "apart.pl": "rain.\n",
    }
    for name, text in files.items():
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_bytes(text.format("rain").encode("utf_8_sig"))
    files["three.pl"] = "% Not yet saved.\n" + files["three.pl"] + "evidence({0}).\n"
    three = Editor(client, workspace / "three.pl").type(files["three.pl"].format("rain"))
    base = Editor(client, workspace / "lib/base.pl").type(files["lib/base.pl"].format("rain"))
    for start in three, base:
        edits = await start.renamed("rain", "pluie")
        assert set(edits) == {"base.pl", "one.pl", "two.pl", "three.pl"}
        for name, text in files.items():
            own = edits.get(name.rpartition("/")[2], ())
            assert edited(text.format("rain"), own) == text.format("pluie")
    assert set(await three.renamed("own", "mine")) == {"three.pl"}
    assert await three.definitions("rain") == [("base.pl", 0, 15, 19)]
    with pytest.raises(JsonRpcException, match=r"already a `taken/0`, at .*three\.pl"):
        await base.renamed("rain", "taken")
    (workspace / "one.pl").write_text(":- consult('lib/base').\na :- rain(.\n")
    with pytest.raises(JsonRpcException, match=r"mend the clause at .*one\.pl:2"):
        await base.renamed("rain", "pluie")


async def test_what_a_network_or_a_library_defines_is_not_renamed(editor, tmp_path):
    (tmp_path / "n.bif").write_text(NETWORK)
    editor.type(":- consult('n.bif').\n:- cpt(smoke([yes, no]), [], [[1, 0]]).\na :- length(_, 1).")
    for mark, words in [("smoke", "network"), ("length", "not defined")]:
        with pytest.raises(JsonRpcException, match=words):
            await editor.rename(mark, "other")


async def test_half_typed_programs(editor):
    for end in range(1, len(LAWN), 7):
        editor.type(LAWN[:end] + "\n")
        await editor.hover(LAWN[end - 1])
    assert await editor.type(LAWN).diagnostics() == []


async def test_an_endless_program_holds_nothing_up(editor):
    editor.type("n(0).\nn(M) :- n(N), M is N + 1.\nquery(n(_)).")
    waiting = asyncio.create_task(editor.hints())
    await asyncio.sleep(0.4)
    assert "n(0)." in await editor.hover("n(N)")
    editor.type("0.25::a. query(a).")
    assert await waiting == [(0, "0.25")]


async def test_a_query_for_another_command_is_no_error(editor):
    editor.type("?::go.\nwet :- go.\nquery(wet).")
    assert await editor.hints() == [(2, "not answered here")]
    assert await editor.diagnostics() == []


async def test_the_server_ends_quietly_with_its_input():
    done = subprocess.run(COMMAND, input=b"", capture_output=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
