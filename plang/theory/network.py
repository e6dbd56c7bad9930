"""A network file as a theory. A handle is a literal of its graph, which only ever grows."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from plang.arrays import ints
from plang.errors import PlangError, Span, did_you_mean
from plang.files import read_source
from plang.formats.network import Network, Table
from plang.formats.networks.files import MODULES, network_text, read_uai_evidence
from plang.graph.edit import with_gates
from plang.graph.networks import graph_of_network, picks
from plang.ground.arithmetic import COMPARISONS
from plang.infer.cache import PlanCache
from plang.syntax import parse_goal, show
from plang.syntax.terms import Struct, Term, Var, unchain
from plang.theory.formulas import Column, Event, Observation, Queries
from plang.theory.grounded import GroundedNetwork
from plang.theory.options import formula_text
from plang.theory.theory import Theory

_MOST_INSTANCES = 4096
_NEGATION = "\\+"
_OPERAND = re.compile(r"(?:\\\+\s*|not\s+|[(\s])*")
_CONNECTIVE = re.compile(r"[)\s]*(?:<=>|=>|[,;&|]|\.?\s*$)")
_COMPARISON = re.compile(r"(.+?)\s*(=<|>=|<|>|=:=|=\\=)\s*(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)")


class NetworkTheory(Theory):
    """In a formula, `Variable=state` is one atom of that name, and a variable alone is another."""

    answers_everything = has_default_queries = True

    def __init__(self, network: Network) -> None:
        self.network = network
        self._graph = graph_of_network(network)
        self._gates: dict[tuple[tuple[int, ...], ...], int] = {}
        self.variable = network.spellings()
        pairs = zip(network.names, network.states, strict=True)
        self._names = [f"{name}={state}" for name, states in pairs for state in states]
        self._handle = {name: 2 * state for state, name in enumerate(self._names)}
        for name in self.variable.keys() - set(network.names):
            self._handle |= self._states(name)
        self._every_state = Queries(self._names, list(range(0, 2 * len(self._names), 2)), {})
        self._grounded: GroundedNetwork | None = None

    def grounded(self, probabilities: Mapping[str, float]) -> GroundedNetwork:
        graph, network, states = self._graph, self.network, self._every_state
        if self._grounded is None or self._grounded.graph is not graph:
            self._grounded = GroundedNetwork(graph, PlanCache(graph), network, states)
        if not probabilities:
            return self._grounded
        from plang.theory.probabilities import with_probabilities

        settings = {fact: (*self.weighted_entry(fact), p) for fact, p in probabilities.items()}
        graph = with_probabilities(graph, settings)
        return GroundedNetwork(graph, self._grounded.cache, network, states)

    def description(self) -> dict[str, Any]:
        return self.network._asdict() | {"tables": list(map(tuple, self.network.tables))}

    def source(self, suffix: str) -> str:
        network = self.network
        usual = ".xdsl" if any(picks(network)) else ".bif" if network.directed else ".uai"
        return network_text(network, suffix if suffix in MODULES else usual)

    def variables(self) -> dict[str, Sequence[str]]:
        return {name: self.network.states[v] for name, v in self.variable.items()}

    def names(self) -> list[str]:
        return [*self.variable, *self._names]

    def _states(self, name: str) -> dict[str, int]:
        """The handles of a variable's states, spelled with this one of its names."""
        variable = self.variable[name]
        states = enumerate(self.network.states[variable])
        return {f"{name}={state}": self._graph.literal(variable, i) for i, state in states}

    def read(self, text: str, label: str = "<query>") -> Term:
        if (text := formula_text(text)) in self._handle or text in self.variable:
            return text
        # Names may hold any character, so they are found by lookup and quoted for the parser.
        quoted, rest = "", re.sub(r"\s*(?<!<)=(?!>)\s*", "=", text)
        while rest:
            before = _OPERAND.match(rest)
            assert before
            rest = rest[before.end() :]
            name, after = self._leading_name(rest)
            quoted += f"{before[0]} {show(name)} {after}"
            rest = rest[len(name) + len(after) :]
        return parse_goal(quoted, label)

    def read_list(self, text: str) -> list[Term]:
        return unchain(self.read(text[1:-1]), ",") if text[1:-1].strip() else []

    def show(self, formula: Term) -> str:
        return show(formula) if isinstance(formula, Struct) else str(formula)

    def amounts(self, number: str, goal: str) -> list[tuple[float, int]]:
        """The goal is `Variable=N`, or the variable alone."""
        name = (
            goal.replace(" ", "").removesuffix(f"={number}").removesuffix(f"({number})").strip("'")
        )
        events = self.events(self.read(goal if goal in self.variable else name, "<goal>"))
        found = []
        for event in events:
            try:
                amount = float(event.name.rpartition("=")[2])
            except ValueError:
                amount = math.nan
            if not math.isfinite(amount):
                hint = "name a variable whose states are numbers, as in `N Age=N`"
                raise PlangError(f"the state in `{event.name}` is not a number", help=hint)
            found.append((amount, event.handle))
        return found

    def _leading_name(self, text: str) -> tuple[str, str]:
        """The longest name that starts the text, and the connective after it."""
        for end in range(min(len(text), self._longest_name), 0, -1):
            known = text[:end] in self._handle or text[:end] in self.variable
            if known and (after := _CONNECTIVE.match(text, end)):
                return text[:end], after[0]
        if (found := _COMPARISON.match(text)) and found[1] in self.variable:
            after = _CONNECTIVE.match(text, found.end())
            return found[0], after[0] if after else ""
        name, _, state = re.split(r"[,;&|)\s]", text)[0].partition("=")
        first = f"{name}={state}" if state else name
        rest = text[len(first) :].split()
        if rest and (first in self._handle or first in self.variable):
            hint = "write `Variable=state`, and join with `,` `;` `=>` or `|`"
            raise PlangError(f"`{rest[0]}` cannot follow `{first}`", help=hint)
        raise self._unknown(name, state)

    @cached_property
    def _longest_name(self) -> int:
        return max(map(len, self._handle))

    def _unknown(self, name: str, state: str) -> PlangError:
        if name not in self.variable:
            hint = did_you_mean(name, self.variable) or "write `Variable=state`, as in the file"
            return PlangError(f"the network has no variable `{name}`", help=hint)
        states = self.network.states[self.variable[name]]
        hint = did_you_mean(state, states) or "its states are " + ", ".join(states)
        return PlangError(f"`{name}` has no state `{state}`", help=hint)

    def events(self, formula: Term, span: Span | None = None) -> list[Event]:
        return [Event(name, handle) for name, handle, _ in self._instances(formula)]

    def _instances(self, formula: Term) -> list[tuple[str, int, bool]]:
        """Each instance's name and handle, and whether the name needs brackets as an operand."""
        if isinstance(formula, str) and formula in self._handle:
            return [(formula, self._handle[formula], False)]
        if isinstance(formula, str) and formula in self.variable:
            return [(name, handle, False) for name, handle in self._states(formula).items()]
        if isinstance(formula, str) and (test := _COMPARISON.fullmatch(formula)):
            return [("".join(test.groups()), self._compared(*test.groups()), False)]
        if not isinstance(formula, Struct):
            raise self._unknown(str(formula), "")
        if formula.name in self.variable and len(formula.args) == 1:
            state = formula.args[0]
            return self._instances(formula.name + ("" if isinstance(state, Var) else f"={state}"))
        operands = [formula.args[0]] if formula.name == _NEGATION else formula.args
        if formula.name in (",", ";"):
            operands = unchain(formula, formula.name)
        found, choices = [], [self._instances(operand) for operand in operands]
        if math.prod(map(len, choices)) > _MOST_INSTANCES:
            message = f"this formula stands for more than {_MOST_INSTANCES:,} formulas"
            raise PlangError(message, help="name a state of each variable: `Variable=state`")
        for parts in product(*choices):
            names = [f"({name})" if compound else name for name, _, compound in parts]
            handle = self._connect(formula.name, [handle for _, handle, _ in parts])
            if formula.name == _NEGATION:
                found.append((_NEGATION + names[0], handle, False))
            else:
                found.append((formula.name.join(names), handle, True))
        return found

    def _compared(self, name: str, operator: str, bound: str) -> int:
        """Where a variable's state is a number that passes a test."""
        test, states = COMPARISONS[operator], self.amounts("N", name)
        return self._connect(";", [h for value, h in states if test(value, float(bound))])

    def _connect(self, connective: str, parts: list[int]) -> int:
        if connective == _NEGATION:
            return parts[0] ^ 1
        first, last = (parts[0], parts[-1]) if parts else (0, 0)
        rules = {
            ",": (tuple(parts),),
            ";": tuple((part,) for part in parts),
            "=>": ((first ^ 1,), (last,)),
            "<=>": ((first, last), (first ^ 1, last ^ 1)),
        }.get(connective)
        if rules is None:
            raise PlangError(f"`{connective}` cannot stand here", help="use , ; \\+ => or <=>")
        if rules not in self._gates:
            self._graph = with_gates(self._graph, [rules])
            self._gates[rules] = self._graph.literal(self._graph.variable_count - 1)
        return self._gates[rules]

    def queries(self, formulas: Sequence[Term]) -> Queries:
        found = Queries([], [], {})
        for formula in formulas:
            conditions: Sequence[Event | None] = [None]
            if isinstance(formula, Struct) and formula.name == "|":
                conditions = self.events(formula.args[1])
                formula = formula.args[0]
            for condition, event in product(conditions, self.events(formula)):
                if condition:
                    found.conditions[len(found.names)] = condition
                found.names.append(f"{event.name}|{condition.name}" if condition else event.name)
                found.handles.append(event.handle)
        return found

    def own_queries(self) -> Queries:
        return self._every_state

    def own_evidence(self) -> list[Observation]:
        return []

    def observe(self, name: str, value: object) -> list[Observation]:
        is_bound = str(value).startswith("<") and f"{name}={value}" not in self._handle
        if name in self.variable and not (is_bound and _COMPARISON.fullmatch(f"{name}={value}")):
            state = self._state(name, value)
            return [Observation(state, self._handle[state])]
        if not isinstance(value, bool | np.bool_):
            return self.observe(f"{name}={value}", True)
        events = self.events(self.read(name, "<evidence>"))
        if len(events) > 1:
            raise PlangError(f"`{name}` does not say which state was seen")
        label = events[0].name if value else _NEGATION + events[0].name
        return [Observation(label, events[0].handle ^ (not value))]

    def _state(self, name: str, value: object) -> str:
        """The name of a state. Python's True and False stand for one spelled so in any case."""
        if f"{name}={value}" in self._handle:
            return f"{name}={value}"
        if name in self._handle and value is True:
            return name
        if name in self.variable and isinstance(value, bool | np.bool_):
            for state in self.network.states[self.variable[name]]:
                if state.lower() in (("true", "yes") if value else ("false", "no")):
                    return f"{name}={state}"
            hint = f"write `{name}={self.network.states[self.variable[name]][0]}`"
            raise PlangError(f"`{name}` needs one of its states", help=hint)
        raise self._unknown(name, str(value))

    def evidence_in(self, path: str) -> list[Observation]:
        """A UAI `.evid` file, or one observation on each line."""
        if path.lower().removesuffix(".gz").endswith(".evid"):
            seen = read_uai_evidence(path, self.network).items()
            states = [self._graph.literal(v, value) for v, value in seen]
            return [Observation(self._names[handle >> 1], handle) for handle in states]
        source, found = read_source(path), []
        for line in re.finditer(r"^[ \t]*([^%#\s].*?)[ \t\r]*$", source.text, re.MULTILINE):
            span = Span(source, *line.span(1))
            try:
                found += [seen._replace(span=span) for seen in self.observe(line[1], True)]
            except PlangError as error:
                raise PlangError(error.diagnostic.message, span, error.diagnostic.help) from None
        if not found:
            raise PlangError(
                f"`{path}` has no evidence", help="write `Variable=state` on each line"
            )
        return found

    def column(self, name: str) -> Column | None:
        if name not in self.variable:
            return None
        states = self.network.states[self.variable[name]]
        return Column(None, {state: self._handle[f"{name}={state}"] for state in states})

    def column_names(self) -> list[str]:
        return list(self.variable)

    def describe(self, observation: Observation) -> str:
        return str(observation.formula)

    def weighted_entry(self, fact: str) -> tuple[slice, int]:
        if fact not in self._handle:
            raise self._unknown(*fact.partition("=")[::2])
        state, start = self._handle[fact] >> 1, self._graph.tables.value_start
        variable = int(self._graph.state_owner[state])
        if not self.network.directed or len(self.network.tables[variable].scope) > 1:
            raise PlangError(
                f"`{fact}` has no probability of its own to set",
                help="only a variable without parents has one",
            )
        entry = start[variable] + state - self._graph.state_start[variable]
        return slice(start[variable], start[variable + 1]), int(entry)

    def intervened(self, interventions: Mapping[str, object]) -> Theory:
        if not self.network.directed:
            raise PlangError("an undirected network has no causes to cut")
        tables = list(self.network.tables)
        for name, value in interventions.items():
            state = self._handle[self._state(name, value)] >> 1
            variable = int(self._graph.state_owner[state])
            forced = self._graph.states_of(ints([variable])) == state
            tables[variable] = Table((variable,), forced * 1.0)
        return NetworkTheory(self.network._replace(tables=tuple(tables)))
