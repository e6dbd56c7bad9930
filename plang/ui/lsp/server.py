"""The protocol. Each change starts a check and then inference, and cancels those of the last."""

from __future__ import annotations

import asyncio
import json
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

import plang
from plang.errors import PlangError, Source
from plang.files import line_end_of, with_plain_line_ends
from plang.ui.lsp.document import Document, Loaded
from plang.ui.lsp.fixes import Fix
from plang.ui.lsp.project import Project

_GRACE = 0.5  # seconds that a job nobody wants any more may hold up the next
_LONGEST_REPLY = 1 << 26  # bytes
_PAUSE = 0.15  # seconds without typing before inference starts
_PATIENCE = 20.0  # seconds for a job that overruns its own limit, as when kernels are compiled


class Worker:
    def __init__(self, patience: float) -> None:
        self._patience = patience  # seconds
        self._turn = asyncio.Lock()
        self._process: Process | None = None
        self._reply: asyncio.Task[bytes] | None = None

    async def ask(self, job: str, name: str, text: str) -> Any:
        """What the function `job` of `analysis.py` makes of a text, or None if it never says."""
        async with self._turn:
            if self._reply and not await self._finishes(self._reply, _GRACE):
                self.stop()
            process = await self._running()
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps([job, name, text]).encode() + b"\n")
            reply = self._reply = asyncio.create_task(process.stdout.readline())
            if await self._finishes(reply, self._patience):
                return json.loads(reply.result())
            self.stop()
            return None

    async def start(self) -> None:
        async with self._turn:
            await self._running()

    def stop(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
        self._process = self._reply = None

    async def _running(self) -> Process:
        if self._process is None or self._process.returncode is not None:
            # -P, so that a Python file beside the user's program is never imported.
            command = sys.executable, "-P", "-m", "plang.ui.lsp.analysis"
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, limit=_LONGEST_REPLY
            )
        return self._process

    @staticmethod
    async def _finishes(reply: asyncio.Task[bytes], seconds: float) -> bool:
        await asyncio.wait([reply], timeout=seconds)
        return reply.done() and not reply.exception() and reply.result().endswith(b"\n")


class Server(LanguageServer):
    def __init__(self) -> None:
        full = types.TextDocumentSyncKind.Full
        super().__init__("plang", plang.__version__, text_document_sync_kind=full)
        self.checker, self.solver = Worker(_PATIENCE), Worker(_PATIENCE)
        self.documents: dict[str, Document] = {}
        self.analyses: dict[str, asyncio.Task[list[types.InlayHint]]] = {}

    def update(self, uri: str) -> None:
        text, codec = self.workspace.get_text_document(uri).source, self.workspace.position_codec
        source = Source(to_fs_path(uri) or uri, with_plain_line_ends(text.removeprefix("\ufeff")))
        document = Document(uri, source, codec)
        document.mark = codec.client_num_units("\ufeff") if text.startswith("\ufeff") else 0
        if uri in self.documents:
            document.loaded = self.documents[uri].loaded
            document.loaded_constants = self.documents[uri].loaded_constants
            self.analyses[uri].cancel()
        self.documents[uri] = document
        self.analyses[uri] = asyncio.create_task(self._analyse(document))

    def at(self, params: Any) -> tuple[Project, int]:
        document = self.documents[params.text_document.uri]
        uris = [folder.uri for folder in self.workspace.folders.values()]
        folders = [to_fs_path(uri) for uri in uris] or [self.workspace.root_path]
        project = Project(document, self.documents.values(), list(filter(None, folders)))
        return project, document.offset(params.position)

    async def _analyse(self, document: Document) -> list[types.InlayHint]:
        name, text = document.source.name, document.source.text
        checked = await self.checker.ask("diagnose", name, text) or {}
        diagnostics = checked.get("diagnostics", [])
        self.publish(document, diagnostics)
        document.loaded_constants = {(n, at): c for (n, at), c in checked.get("constants", ())}
        if loaded := checked.get("loaded"):
            document.loaded = {(name, arity): Loaded(*rest) for name, arity, *rest in loaded}
        if any(diagnostic["is_error"] for diagnostic in diagnostics):
            return []
        document.loaded = document.loaded if loaded else {}
        await asyncio.sleep(_PAUSE)
        solved = await self.solver.ask("answer", name, text) or {"unanswered": "it took too long"}
        if "diagnostics" in solved:
            self.publish(document, [*solved["diagnostics"], *diagnostics])
        hints = solved.get("hints", [])
        if reason := solved.get("unanswered"):
            queries = (c for c in document.names.clauses if c.text.startswith(("query(", "?-")))
            hints = [(query.start, "not answered here", reason) for query in queries]
        return [
            types.InlayHint(document.position(clause.end), label, tooltip=more, padding_left=True)
            for start, label, more in hints
            if (clause := document.names.clause_at(start))
        ]

    def publish(self, document: Document, diagnostics: list[dict[str, Any]]) -> None:
        severity = types.DiagnosticSeverity
        shown = [
            types.Diagnostic(
                range=document.range(*found["place"]),
                message=found["message"],
                severity=severity.Error if found["is_error"] else severity.Warning,
                source="plang",
                related_information=[
                    types.DiagnosticRelatedInformation(
                        types.Location(document.uri, document.range(start, end)), note
                    )
                    for note, start, end in found["related"]
                ],
            )
            for found in diagnostics
        ]
        document.actions = [
            _quick_fix(document, diagnostic, Fix(*found["fix"]), self.line_end(document))
            for diagnostic, found in zip(shown, diagnostics, strict=True)
            if found["fix"]
        ]
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, shown))

    def line_end(self, document: Document) -> str:
        return line_end_of(self.workspace.get_text_document(document.uri).source)


def _quick_fix(
    document: Document, diagnostic: types.Diagnostic, fix: Fix, line_end: str
) -> types.CodeAction:
    change = types.TextEdit(document.range(fix.start, fix.end), fix.text.replace("\n", line_end))
    edit = types.WorkspaceEdit({document.uri: [change]})
    kind = types.CodeActionKind.QuickFix
    return types.CodeAction(fix.title, kind, [diagnostic], is_preferred=True, edit=edit)


server = Server()


def serve() -> None:
    try:
        # pygls closes its output at the end, and the command still has to flush its own.
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            server.start_io(stdout=output)
    finally:
        server.checker.stop()
        server.solver.stop()


@server.feature(types.INITIALIZED)
async def initialized(_: types.InitializedParams) -> None:
    await server.checker.start()
    await server.solver.start()


@server.feature(types.SHUTDOWN)
def shutdown(_: None) -> None:
    for analysis in server.analyses.values():
        analysis.cancel()
    server.checker.stop()
    server.solver.stop()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def did_open(params: types.DidOpenTextDocumentParams) -> None:
    server.update(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def did_change(params: types.DidChangeTextDocumentParams) -> None:
    server.update(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def did_save(params: types.DidSaveTextDocumentParams) -> None:
    """Other open files may consult the one that was saved."""
    for uri, document in list(server.documents.items()):
        if uri != params.text_document.uri and ":-" in document.source.text:
            server.update(uri)
    workspace = server.client_capabilities.workspace
    if workspace and workspace.inlay_hint and workspace.inlay_hint.refresh_support:
        server.workspace_inlay_hint_refresh(None)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(params: types.DidCloseTextDocumentParams) -> None:
    server.analyses.pop(params.text_document.uri).cancel()
    server.publish(server.documents.pop(params.text_document.uri), [])


@server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
async def inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint]:
    """Waits for the answers of the newest text."""
    while analysis := server.analyses.get(params.text_document.uri):
        await asyncio.wait([analysis])
        if analysis is server.analyses.get(params.text_document.uri):
            lines = range(params.range.start.line, params.range.end.line + 1)
            hints = [] if analysis.cancelled() else analysis.result()
            return [hint for hint in hints if hint.position.line in lines]
    return []


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    project, offset = server.at(params)
    text = project.hover(offset)
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text)) if text else None


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def definition(params: types.DefinitionParams) -> list[types.Location]:
    project, offset = server.at(params)
    return project.definitions(offset)


@server.feature(types.TEXT_DOCUMENT_REFERENCES)
def references(params: types.ReferenceParams) -> list[types.Location]:
    project, offset = server.at(params)
    return project.references(offset, params.context.include_declaration)


@server.feature(types.TEXT_DOCUMENT_RENAME)
def rename(params: types.RenameParams) -> types.WorkspaceEdit:
    project, offset = server.at(params)
    try:
        return types.WorkspaceEdit(project.rename(offset, params.new_name))
    except PlangError as error:
        raise JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed) from None


@server.feature(types.TEXT_DOCUMENT_COMPLETION)
def completion(params: types.CompletionParams) -> list[types.CompletionItem]:
    project, offset = server.at(params)
    return list(project.document.completions(offset))


@server.feature(
    types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix])
)
def quick_fixes(params: types.CodeActionParams) -> list[types.CodeAction]:
    """Those of the lines in question, since some editors ask for no more than the cursor."""
    first, last = params.range.start.line, params.range.end.line
    return [
        action
        for action in server.documents[params.text_document.uri].actions
        for found in action.diagnostics or ()
        if found.range.start.line <= last and first <= found.range.end.line
    ]


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    """A refusal is only logged: it must not stand in the way of saving a half-typed program."""
    uri = params.text_document.uri
    try:
        return server.documents[uri].formatting(server.workspace.get_text_document(uri).source)
    except PlangError as error:
        message = f"not formatted: {error}"
        server.window_log_message(types.LogMessageParams(types.MessageType.Warning, message))
        return None


@server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def symbols(params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    return server.documents[params.text_document.uri].symbols()
