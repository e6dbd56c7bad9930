"""The commands on a model. A function's name is its command's, and its docstring the help."""

from __future__ import annotations

import math
import re
import sys
from argparse import Namespace
from typing import TYPE_CHECKING, Any, NamedTuple

from plang.errors import Diagnostic, PlangError
from plang.formats.networks.files import MODULES, is_dimacs_file, is_network_file, suffix_of
from plang.ui.arguments import Command, Decorator, above, argument, output_path, registering
from plang.ui.calls import Call, Report, Written, printing_warnings, show_progress, what_is_answered

if TYPE_CHECKING:
    from plang.theory.options import Options

COMMANDS: dict[str, Command] = {}
ALIASES = {"prob": "run", "dt": "decide", "lfi": "learn", "explain": "why"}  # ProbLog's names

_Z_95 = 1.96
command = registering(COMMANDS)


def _output(help: str) -> Decorator:
    return argument("-o", "--output", type=output_path, metavar="FILE", help=help)


def _steps(call: Call) -> Report:
    from plang.tasks.steps.draws import Draws

    args = call.args
    order = [name for text in args.order for name in re.split(r",(?![^(]*\))", text)]
    first = {} if args.first is None else {"first": args.first}
    steps = call.model.steps(
        *call.queries, order=order, plot=args.plot, also_own=True, **first, **call.options
    )
    for name, reason in steps.unanswered.items():
        print(Diagnostic(f"`{name}` has no answer: {reason}"), file=sys.stderr)
    is_shown = args.steps or args.first is not None
    return steps.answers if isinstance(steps, Draws) and not is_shown else steps


def _settle_run(args: Namespace) -> None:
    args.output = args.plot
    if (args.plot or args.first is not None) and args.method in (None, "auto"):
        args.method = "sample"


@command("probabilities of the queries", settle=_settle_run)
@argument("--steps", action="store_true", help="show variable elimination, or the sampling")
@argument(
    "--order", action="append", default=[], metavar="A,B", help="eliminate these variables first"
)
@argument("--first", type=above(-1, int), metavar="K", help="show so many draws; default: 10")
@argument("--plot", type=output_path, metavar="FILE.svg", help="the estimates against the draws")
def _run(call: Call) -> Report:
    """Print the probability of each query, given the evidence.

    plang run alarm.pl --steps
    plang run alarm.pl --steps --method rejection --draws 1000
    """
    args = call.args
    if args.steps or args.order or args.plot or args.first is not None:
        return _steps(call)
    answers = what_is_answered(call.model.run, *call.queries, **call.options)
    if not (answers or answers.unanswered or call.args.json):
        hint = "ask with `-q a`, or add `query(a).` to a program"
        print(f"note: nothing is queried; {hint}", file=sys.stderr)
    return answers


def _settle_sample(args: Namespace) -> None:
    if args.estimate:
        args.output, args.report = None, args.output


def _estimate(call: Call) -> Report:
    """As `run --method sample`, but more precisely if `-n` draws would give that."""
    from plang.infer.solver import Strategy

    options = call.options
    if options.get("draws") or options.get("method") == "rejection":
        draws: Options = {
            "draws": options.get("draws") or (call.args.n if call.args.n > 1 else None)
        }
        return what_is_answered(call.model.run, *call.queries, **(options | draws))
    widest = _Z_95 * 0.5 / math.sqrt(call.args.n)  # of an interval from that many draws
    precision = options.get("precision") or min(widest, Strategy().precision)
    changes: Options = {"method": options.get("method") or "sample", "precision": precision}
    return what_is_answered(call.model.run, *call.queries, **(options | changes))


@command("worlds drawn from the posterior, as CSV", writes=True, settle=_settle_sample)
@argument("-n", "-N", type=above(0, int), default=1, help="how many; default: 1")
@argument(
    "--estimate", action="store_true", help="print the queries' estimated probabilities instead"
)
@_output("write the table to this file")
def _sample(call: Call) -> Report | None:
    """Draw worlds from the posterior, and print them as CSV with a column for each query."""
    if call.args.estimate:
        return _estimate(call)
    worlds = call.model.sample(
        *call.queries, n=call.args.n, output=call.args.output, **call.options
    )
    show_progress("")
    if not worlds.exact and worlds.diagnostics:
        r_hat = worlds.diagnostics.r_hat
        how = f"{worlds.method}, R-hat {r_hat:.3f}" if r_hat else worlds.method
        print(f"note: these are draws from Markov chains ({how}), not exact ones", file=sys.stderr)
    if call.args.output:
        return Written(call.args.output)
    if call.args.json:
        return worlds
    sys.stdout.writelines(worlds.csv())
    return None


@command("the likeliest world, given the evidence")
def _mpe(call: Call) -> Report:
    """Print the likeliest truth values of all the atoms that the queries and the evidence depend
    on.

    The hidden coins of weighted rules are summed out.
    """
    return call.model.mpe(*call.queries, **call.options)


@command("the likeliest joint value of the queries")
def _map(call: Call) -> Report:
    """Print the likeliest joint value of the queries, with everything else summed out."""
    return call.model.map(*call.queries, **call.options)


@command("an expected value", asks=False)
@argument("number", metavar="N", help="arithmetic over the goal's variables")
@argument("goal", metavar="GOAL", help="for a network, Variable=N")
def _expect(call: Call) -> Report:
    """Print the expected sum of a number over the true instances of a goal.

    plang expect dice.pl N 'roll(N)'
    plang expect shop.pl 1 'sold(_)'
    """
    return call.model.expect(call.args.number, call.args.goal, **call.options)


@command("the mean, quantiles and histogram of a number", asks=False)
@argument("variable", metavar="VARIABLE", help="a ~ variable, or one whose values are numbers")
def _distribution(call: Call) -> Report:
    """Print the distribution of a number, given the evidence.

    plang distribution heat.pl temp -e 'temp > 20'
    plang distribution dice.pl 'total(_)'
    """
    return call.model.distribution(call.args.variable, **call.options)


@command("the decisions of highest expected utility", asks=False)
@argument("--all", action="store_true", help="rank the options")
@argument(
    "--value-of",
    action="append",
    default=[],
    metavar="ATOM",
    help="what observing this before deciding would add",
)
def _decide(call: Call) -> Report:
    """Print the decisions of highest expected utility, and the policy of each that sees
    something."""
    return call.model.decide(all=call.args.all, value_of=call.args.value_of, **call.options)


@command("the best policy for a Markov decision process", asks=False)
@argument(
    "--discount", type=float, default=0.9, metavar="G", help="from 0 to below 1; default: 0.9"
)
def _plan(call: Call) -> Report:
    """Solve a Markov decision process over `fluent` and `next`: each state's value and best
    action."""
    return call.model.plan(call.args.discount, **call.options)


class _Each(NamedTuple):
    explanations: list[Report]

    def json(self) -> dict[str, Any]:
        return {"explanations": [explanation.json() for explanation in self.explanations]}

    def text(self) -> str:
        return "\n\n".join(explanation.text() for explanation in self.explanations)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from plang.formats.display import blocks_of, html

        return html(block for each in self.explanations for block in blocks_of(each))


@command("proofs of a goal, and what its probability is sensitive to", 1, asks=False)
@argument(
    "goal",
    nargs="?",
    metavar="GOAL",
    help="a ground formula, or Variable=state; by default, each query",
)
@argument("--proofs", type=int, default=3, metavar="N", help="how many; default: 3")
def _why(call: Call) -> Report:
    """Show the likeliest proofs of a goal, or where its rules fail; which observations moved its
    probability; and the derivative of that probability by each fact's and rule's own."""
    if call.args.goal is not None:
        return call.model.why(call.args.goal, proofs=call.args.proofs, **call.options)
    with call.model.job(call.options) as job:
        queries = job.queries(call.queries)
        queries.refuse_conditions()
    if not queries.names:
        raise PlangError("there is no query to explain", help="name a goal: `plang why FILE GOAL`")
    goals = dict.fromkeys(queries.names)
    return _Each([call.model.why(goal, proofs=call.args.proofs, **call.options) for goal in goals])


@command("the joint table of some atoms", 1, asks=False)
@argument("atoms", nargs="+", metavar="ATOM", help="or a variable such as weather(_)")
@argument("--given", nargs="+", action="extend", default=[], metavar="ATOM")
def _table(call: Call) -> Report:
    """Print the joint table of some atoms, with the sums over the hidden ones and the normalising
    constant. With --given it is a conditional table."""
    return call.model.table(*call.args.atoms, given=call.args.given, **call.options)


@command("whether two atoms are independent", 1, asks=False)
@argument("a", metavar="A")
@argument("b", metavar="B")
@argument(
    "--given", nargs="+", action="extend", default=[], metavar="C", help="known, of any value"
)
def _independent(call: Call) -> Report:
    """Decide whether A and B are independent in the distribution, and if not, show values for
    which the product rule fails. Each is an atom, a variable such as weather(_), or a list such
    as [a,b]."""
    return call.model.independent(call.args.a, call.args.b, given=call.args.given, **call.options)


@command("whether a formula holds in every possible world", 1, asks=False)
@argument("formula", metavar="FORMULA")
@argument("--open", action="store_true", help="an atom that nothing defines is free")
@argument("--refutation", action="store_true", help="show a proof by resolution")
def _entails(call: Call) -> Report:
    """Decide by logic whether a formula holds in every possible world, and if not, show a world
    where it fails. The file may be DIMACS CNF, whose variable 7 is `x7`; `false` asks if it has
    no model."""
    args = call.args
    return call.model.entails(
        args.formula, open=args.open, refutation=args.refutation, **call.options
    )


@command("whether stated probabilities are coherent, and what follows")
def _beliefs(call: Call) -> Report:
    """Decide whether any distribution has all the probabilities stated as `belief(a | b, 0.8)`.
    If so, print the tight bounds on each query; if not, the bets that lose whatever happens."""
    return call.model.beliefs(*call.queries, **call.options)


@command("a picture of the network or of the factor graph", writes=True)
@_output("a .svg, .png or .dot file")
@argument("--factor-graph", action="store_true", help="variables, tables and gates")
def _draw(call: Call) -> Report:
    """Draw the network with its posteriors and the evidence marked, or the factor graph.

    It shows the whole model; with -q, only what the queries and the evidence depend on.
    Without -o, the picture is printed as DOT.
    """
    output, factor_graph = call.args.output, call.args.factor_graph
    picture = call.model.draw(
        *call.queries, output=output, factor_graph=factor_graph, **call.options
    )
    return Written(output) if output else picture


@command("errors and likely mistakes, without running", infers=False)
@argument("--json", action="store_true", help="print one JSON object")
@argument("--open", action="store_true", help="an atom that nothing defines is free")
def _check(call: Call) -> Report:
    """Find errors and likely mistakes, without answering any query. Only an error gives status
    1."""
    from plang.loading import source_of
    from plang.tasks.check import check_sources

    # A model is made only where it is needed, since making one stops at the first error.
    files = call.args.files
    is_text = not all(map(is_network_file, files)) and not any(map(is_dimacs_file, files))
    if is_text and not call.args.facts and not call.args.functions:
        return check_sources([source_of(path) for path in dict.fromkeys(files)], call.args.open)
    return call.model.check(open=call.args.open)


@command("a ground program, weighted CNF or a network, for other tools", writes=True)
@_output("default: standard output")
@argument(
    "-f",
    "--format",
    choices=["pl", "cnf", *(suffix[1:] for suffix in MODULES)],
    help="default: the output's suffix, or pl",
)
def _export(call: Call) -> Report:
    """Write the model for another tool: as a ground program, as weighted CNF, or as a network."""
    written = call.model.export(call.args.output, call.args.format, call.queries, **call.options)
    for note in written.notes:
        print(f"note: {note}", file=sys.stderr)
    return written


def _settle_learn(args: Namespace) -> None:
    if args.output_model:
        args.output, args.report = args.output_model, args.output


@command(
    "fit t(...) parameters, or a network's tables, to data", 1, writes=True, settle=_settle_learn
)
@argument("data", nargs="+", metavar="DATA", help="the examples; - is a table on standard input")
@_output("write the learned model here")
@argument(
    "-O",
    "--output-model",
    type=output_path,
    metavar="FILE",
    help="the same; beside it, -o takes the report, as in ProbLog",
)
@argument("--prior", type=float, metavar="COUNT", help="added to each count: 0, or 1 for a network")
@argument("--deviation", type=float, metavar="SD", help="of a Gaussian prior on each weight")
@argument("--skip-impossible", action="store_true", help="leave out examples that cannot happen")
@argument("-n", "--iterations", type=int, metavar="N", help="stop after this many")
def _learn(call: Call) -> Report | None:
    """Fit a program's t(...) parameters, or a network's tables, and print the learned model.

    DATA is a CSV, .xlsx or Parquet file in which an empty cell is unobserved, or a file of
    evidence in which a line of --- ends each example. For a .mln file it is a .db file.
    With -q, the weights of soft formulas are learned for those atoms given the rest.
    """
    args, model = call.args, call.model
    with printing_warnings():
        fit = model.learn(
            *args.data,
            output=args.output,
            prior=args.prior,
            skip_impossible=args.skip_impossible,
            iterations=args.iterations,
            queries=call.queries,
            deviation=args.deviation,
            **call.options,
        ).fit
    if args.json or args.output:
        return fit
    show_progress("")
    print(fit.source(suffix_of(model.paths[0]) if model.paths else "").rstrip("\n"))
    print(fit.text(), file=sys.stderr)
    return None


@command("the queries' probabilities for each row of a table, as CSV", files=1, writes=True)
@argument("data", metavar="DATA", help="a CSV, .xlsx or Parquet file; - is standard input")
@_output("write the scored table here")
def _score(call: Call) -> Report | None:
    """Add the probability of each query to each row of a table, given the row's own cells.

    A queried variable's own column is not evidence: the log-loss against it is reported.
    """
    args = call.args
    output = args.output or (None if args.json else sys.stdout)
    with printing_warnings():
        scores = call.model.score(args.data, *call.queries, output=output, **call.options)
    if output is not sys.stdout:
        return scores
    show_progress("")
    print(scores.text(), file=sys.stderr)
    return None
