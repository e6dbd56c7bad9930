"""`:help`, and the REPL's spelling of the hints that were written for the shell."""

from __future__ import annotations

import re

from plang.errors import PlangError, did_you_mean
from plang.formats.layout import aligned
from plang.ground.builtins import BUILTINS
from plang.ui.arguments import parser_for
from plang.ui.commands import ALIASES, COMMANDS
from plang.ui.glossary import DECLARATIONS, OPERATORS

OWN_COMMANDS = {
    "observe": ("FORMULA", "add evidence: `a`, `\\+ a`, `a ; b` or `Variable=state`"),
    "withdraw": ("[FORMULA|N|all]", "take back evidence, by default the latest"),
    "set": ("FACT=P", "give a fact another probability"),
    "delete": ("CLAUSE|NAME/N", "take out a clause, or a whole predicate"),
    "edit": ("[FILE|NAME]", "open the typed clauses, or a file, in your editor"),
    "fix": ("", "do what the latest note offers"),
    "undo": ("", "take back the latest change"),
    "list": ("[FILE|NAME]", "show the session, a file or a predicate"),
    "unwatch": ("", "stop showing the earlier queries after each change"),
    "load": ("FILE...", "add programs or a network, as `consult(FILE).` does"),
    "reload": ("", "read the files again"),
    "save": ("FILE", "write the session as a program; `:save!` replaces a file"),
    "reset": ("", "forget everything"),
    "help": ("[NAME]", "this list, or help on a command, a built-in or an operator"),
    "quit": ("", "leave, as Ctrl-D does"),
}
_IN_THE_SHELL = {"explore": "explore FILE", "fmt": "fmt FILE", "lsp": "lsp"}
_ELSEWHERE = {  # what other systems call it
    **dict.fromkeys(("listing", "show", "ls"), ":list"),
    **dict.fromkeys(("retract", "remove", "rm"), ":delete"),
    **dict.fromkeys(("consult", "open"), ":load"),
    **dict.fromkeys(("exit", "halt", "q"), ":quit"),
    "evidence": ":observe",
    "clear": ":reset",
    "query": "?- GOAL.",
    "ask": "?- GOAL.",
}


def overview() -> str:
    rows = [
        ("0.6::cavity :- sugar.", "add a clause"),
        ("?- cavity | toothache.", "ask, and watch the answer as the evidence changes"),
        ("listing.", "show all the clauses"),
        *((f":{name} {usage}", summary) for name, (usage, summary) in OWN_COMMANDS.items()),
        (),
        *((f":{name}", command.summary) for name, command in COMMANDS.items()),
    ]
    return "\n".join(aligned(rows, "  "))


def help_on(topic: str) -> str:
    name = topic if topic in OPERATORS else topic.removeprefix(":")
    name = ALIASES.get(name, name)
    predicate, _, arity = name.rpartition("/") if re.search(r"/\d+$", name) else (name, "", "")
    same_name = [(n, builtin) for (known, n), builtin in BUILTINS.items() if known == predicate]
    builtins = [own for n, own in same_name if arity == str(n)] or [own for _, own in same_name]
    found = [f"{builtin.signature}\n    {builtin.help}" for builtin in builtins]
    if entry := (DECLARATIONS | OPERATORS).get(predicate):
        found.append(f"{entry.example}\n    {entry.help}")
    if own := OWN_COMMANDS.get(command := "list" if name == "listing" else name):
        found.append(":{} {}\n    {}".format(command, *own))
    if name in COMMANDS:
        text = parser_for(name, COMMANDS[name], with_files=False).format_help().rstrip()
        found.append(re.sub(rf"plang {name} \S+\.\w+", f":{name}", text))
    if not found:
        known = [*(n for n, _ in BUILTINS), *DECLARATIONS, *OWN_COMMANDS, *COMMANDS]
        raise PlangError(f"there is no help on `{topic}`", help=did_you_mean(predicate, known))
    return "\n".join(found)


def no_command(name: str) -> PlangError:
    hint = did_you_mean(f":{name}", [f":{known}" for known in [*OWN_COMMANDS, *COMMANDS]])
    if name in _ELSEWHERE:
        hint = f"did you mean `{_ELSEWHERE[name]}`?"
    elif name in _IN_THE_SHELL:
        hint = f"it works on files: `:save FILE`, and in a shell run plang {_IN_THE_SHELL[name]}"
    return PlangError(f"there is no command `:{name}`", help=hint or "`:help` lists them")


def respelled(hint: str, prefix: str = ":") -> str:
    """`plang why FILE GOAL` is `:why GOAL`."""
    hint = hint.replace("`--functions` in `plang run --help`", "how to supply them in the manual")

    def command(match: re.Match[str]) -> str:
        if match[1] in COMMANDS:
            return f"`{prefix}{match[1]}"
        return f"`:load {match[1]}" if "." in match[1] and prefix == ":" else match[0]

    return re.sub(r"`plang ([\w.]+)(?: FILE(?:\.\.\.)?)?", command, hint)


def respelled_for_query(hint: str) -> str:
    """`?-` takes no options, so a hint that names one says where it goes."""
    hint = respelled(hint).replace("as evidence, with -e", "as evidence, with `:observe`")
    return f"{hint} (options go after `:run -q GOAL`)" if "`--" in hint else hint
