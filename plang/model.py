"""The public API: one thin method for each command. Each task is imported on use."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO, Unpack

from plang.budget import grounding_within
from plang.errors import (
    ImpossibleEvidence,
    OutOfReach,
    PlangError,
    Untrustworthy,
)
from plang.files import FilePath, write_whole
from plang.formats.networks.files import suffix_of
from plang.infer.solver import SAMPLING, USUAL_DRAWS
from plang.tasks.run import Answers, run
from plang.theory.formulas import Queries
from plang.theory.job import Job
from plang.theory.options import (
    Options,
    assignments,
    budget_of,
    check_options,
    formula_text,
    listed,
    strategy_of,
)
from plang.theory.theory import Theory

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from plang.tasks.check import Findings
    from plang.tasks.decisions.decide import Advice
    from plang.tasks.decisions.planning import Planned
    from plang.tasks.distribution import Distribution
    from plang.tasks.draw import Picture
    from plang.tasks.expectation import Expectation
    from plang.tasks.export import Export
    from plang.tasks.gradient import Gradient
    from plang.tasks.learning import Fit
    from plang.tasks.likeliest import Likeliest
    from plang.tasks.logic.beliefs import Coherence
    from plang.tasks.logic.entails import Entailment
    from plang.tasks.logic.explanation import Explanation
    from plang.tasks.logic.independent import Independence
    from plang.tasks.logic.joint import Names
    from plang.tasks.logic.table import JointTable
    from plang.tasks.sample import Samples
    from plang.tasks.steps.draws import Draws
    from plang.tasks.steps.elimination import Elimination


class Model:
    """A program or a network, with all that has been compiled for it so far.

    Every method takes the shared `Options` as keyword arguments.
    """

    def __init__(self, theory: Theory, paths: Sequence[FilePath] = ()) -> None:
        self.paths = tuple(paths)  # the files that no output may replace
        self._theory, self._is_spoilt = theory, False
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        from plang.stored import VERSION

        paths = [os.fspath(path) for path in self.paths]
        return {"version": VERSION, "theory": self._theory.description(), "paths": paths}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from plang.stored import current, theory_of

        state = current(state)
        Model.__init__(self, theory_of(state["theory"]), state["paths"])

    @contextmanager
    def job(
        self, options: Options, *asked: object, varies: bool = False, **changes: bool
    ) -> Iterator[Job]:
        """The start of every task. `changes` are to the `Setting` in which a program is grounded.
        A task `varies` the probabilities if it learns them, or differentiates by them.

        A failure may leave grounding half done, so that is redone.
        """
        budget = budget_of(options)
        if address := options.get("cluster"):
            from plang.tasks.cluster import cluster_executor

            with (
                cluster_executor(address) as executor,
                self.job(
                    options | {"executor": executor, "cluster": None},
                    *asked,
                    varies=varies,
                    **changes,
                ) as job,
            ):
                yield job
            return
        with self._lock, grounding_within(budget):
            if self._is_spoilt:
                self._theory, self._is_spoilt = self._theory.regrounded(), False
            try:
                theory = self._theory.asking([*map(str, asked)])
                theory = theory.under(assignments(options.get("do")), changes)
                yield Job(theory.to_vary() if varies else theory, options, budget)
            except (ImpossibleEvidence, Untrustworthy):
                raise
            except BaseException as error:
                self._is_spoilt = True
                if isinstance(error, RecursionError):
                    raise OutOfReach("a formula or a term is nested too deeply") from None
                raise

    def query(self, *queries: str, **options: Unpack[Options]) -> Answers:
        """The probabilities of these queries, or else of the model's own."""
        with self.job(options, *queries) as job:
            return _answers(job, job.queries(queries))

    def run(self, *queries: str, **options: Unpack[Options]) -> Answers:
        """As the command does it: a program's own queries, and these as well."""
        with self.job(options, *queries) as job:
            return _answers(job, job.queries(queries, also_own=True))

    def steps(
        self,
        *queries: str,
        order: Sequence[str] = (),
        first: int = 10,
        plot: FilePath | None = None,
        also_own: bool = False,
        **options: Unpack[Options],
    ) -> Elimination | Draws:
        """The working for these queries, or else for the model's own.

        It is variable elimination, starting in this `order`. With `draws` or a method that samples,
        it is the `first` draws and the course of the estimates; `plot` is a .svg file for that.
        """
        from plang.tasks.steps import draws, elimination

        check_options(options)
        if options.get("draws") is None and options.get("method") in SAMPLING:
            options = options | {"draws": USUAL_DRAWS}
        if strategy_of(options).draws:
            draws.check_call(order, first, plot)
            with self.job(options, *queries) as job:
                drawn = draws.show_draws(job, job.queries(queries, also_own), first)
            if plot is not None:
                drawn.save(plot, self._inputs(options))
            return drawn
        if plot is not None:
            raise PlangError("only sampling has a plot", help="add `--draws 1000`")

        def eliminate(is_whole: bool) -> Elimination:
            with self.job(options, *queries) as job:
                asked = job.queries(queries, also_own)
                return elimination.eliminate(job, asked, listed(order, "`order`"), is_whole)

        # What the queries do not need must not stand in their way.
        with suppress(PlangError):
            return eliminate(is_whole=True)
        return eliminate(is_whole=False)

    def sample(
        self,
        *queries: str | int,
        n: int = 1,
        output: FilePath | None = None,
        **options: Unpack[Options],
    ) -> Samples:
        """`n` worlds from the posterior, over a program's own queries and these as well.

        The number may also come first, as in `model.sample(1000)`. `output` is a table's file.
        """
        from plang.formats.tables.files import write_table
        from plang.tasks.sample import sample

        if queries and not isinstance(queries[0], str):
            n, queries = queries[0], queries[1:]
        if (draws := options.pop("draws", None)) is not None:
            n = draws
        with self.job(options, *queries) as job:
            job.require_method("sample", *SAMPLING)
            worlds = sample(job, job.queries([*map(str, queries)], also_own=True), n)
        if output is not None:
            write_table(output, worlds.csv(), self._inputs(options))
        return worlds

    def mpe(self, *queries: str, **options: Unpack[Options]) -> Likeliest:
        """The likeliest values of all the atoms that the queries and the evidence depend on."""
        from plang.tasks.likeliest import most_probable_explanation

        with self.job(options, *queries, verbatim=True) as job:
            job.require_method("mpe", *SAMPLING)
            return most_probable_explanation(job, job.queries(queries, also_own=True))

    def map(self, *queries: str, **options: Unpack[Options]) -> Likeliest:
        """The likeliest joint value of the model's own queries and these."""
        from plang.tasks.likeliest import maximum_a_posteriori

        with self.job(options, *queries) as job:
            job.require_method("map", *SAMPLING)
            return maximum_a_posteriori(job, job.queries(queries, also_own=True))

    def expect(self, number: str, goal: str, **options: Unpack[Options]) -> Expectation:
        """The expected sum of a number over the true instances of a goal."""
        from plang.tasks.expectation import expect

        with self.job(options, goal) as job:
            return expect(job, str(number), formula_text(goal))

    def distribution(self, variable: str, **options: Unpack[Options]) -> Distribution:
        """The mean, quantiles and histogram of a `~` variable, or of any numeric one."""
        from plang.tasks.distribution import distribution

        with self.job(options, variable) as job:
            return distribution(job, formula_text(variable))

    def gradient(
        self, parameters: Mapping[str, ArrayLike], *queries: str, **options: Unpack[Options]
    ) -> Gradient:
        """The queries' probabilities and their derivatives, for a batch of facts' probabilities."""
        from plang.tasks.gradient import gradient

        with self.job(options, *queries, varies=True) as job:
            return gradient(job, parameters, job.queries(queries))

    def decide(
        self, *, all: bool = False, value_of: Sequence[str] = (), **options: Unpack[Options]
    ) -> Advice:
        """The best decisions; with `all` a ranking, and with `value_of` the worth of observing."""
        from plang.tasks.decisions.decide import decide

        with self.job(options) as job:
            job.require_method("decide")
            return decide(job, all, listed(value_of, "`value_of`"))

    def plan(self, discount: float = 0.9, **options: Unpack[Options]) -> Planned:
        """The value and the best action of each state of a Markov decision process."""
        from plang.tasks.decisions.planning import plan

        with self.job(options) as job:
            job.require_method("plan")
            return plan(job, options, discount)

    def why(self, goal: str, proofs: int = 3, **options: Unpack[Options]) -> Explanation:
        """The likeliest proofs of a goal, and what its probability is sensitive to."""
        from plang.tasks.logic.why import why

        with self.job(options, goal, verbatim=True) as job:
            job.require_method("why", "enumerate")
            return why(job, goal, proofs)

    def table(self, *atoms: str, given: Names = (), **options: Unpack[Options]) -> JointTable:
        """The joint table of some atoms, for each value of those that are given."""
        from plang.tasks.logic.table import table

        with self.job(options, *atoms, given) as job:
            job.require_method("table", "enumerate")
            return table(job, atoms, given)

    def independent(
        self, a: Names, b: Names, given: Names = (), **options: Unpack[Options]
    ) -> Independence:
        """Whether two atoms, or lists of them, are independent for each value of those given."""
        from plang.tasks.logic.independent import independent

        with self.job(options, a, b, given) as job:
            job.require_method("independent", "enumerate")
            return independent(job, a, b, given)

    def entails(
        self, formula: str, open: bool = False, refutation: bool = False, **options: Unpack[Options]
    ) -> Entailment:
        """Whether a formula holds in every possible world. `open` frees undefined atoms."""
        from plang.tasks.logic.entails import entails

        with self.job(options, formula, open_world=open, verbatim=refutation) as job:
            job.require_method("entails")
            return entails(job, formula, refutation)

    def beliefs(self, *queries: str, **options: Unpack[Options]) -> Coherence:
        """Whether the `belief` facts are coherent, and the bounds that they put on the queries."""
        from plang.tasks.logic.beliefs import beliefs

        with self.job(options, *queries, open_world=True) as job:
            job.require_method("beliefs")
            return beliefs(job, queries)

    def draw(
        self,
        *queries: str,
        output: FilePath | None = None,
        factor_graph: bool = False,
        **options: Unpack[Options],
    ) -> Picture:
        """The network with its posteriors, or the factor graph. `output` is .svg, .png or .dot."""
        from plang.tasks.draw import draw

        with self.job(options, *queries) as job:
            picture = draw(job, queries, factor_graph)
        if output is not None:
            picture.save(output, self._inputs(options))
        return picture

    def names(self) -> list[str]:
        """A program's predicates, or a network's variables and their states."""
        with self.job({}) as job:
            return job.theory.names()

    def __repr__(self) -> str:
        names = [name for name in self.names() if "=" not in name]
        return f"<Model of {', '.join(names[:10]) or 'nothing'}{', ...' * (len(names) > 10)}>"

    def _repr_svg_(self) -> str | None:
        """In a notebook, a model is its picture where that is quick to make."""
        try:
            return self.draw(time_limit=2, method="exact").svg()
        except PlangError:
            return None

    def check(self, open: bool = False) -> Findings:
        """Errors and likely mistakes, found without any query. `open` frees undefined atoms."""
        from plang.tasks.check import check_theory

        with self.job({}) as job:
            return check_theory(job.theory, open)

    def export(
        self,
        output: FilePath | None = None,
        format: str | None = None,
        queries: Sequence[str] = (),
        **options: Unpack[Options],
    ) -> Export:
        """The model as `pl`, `cnf` or a network, written to `output` if one is given."""
        from plang.tasks.export import export

        with self.job(options, *queries) as job:
            return export(job, queries, output, format, self._inputs(options))

    def learn(
        self,
        *data: Any,
        output: FilePath | None = None,
        prior: float | None = None,
        skip_impossible: bool = False,
        iterations: int | None = None,
        queries: Sequence[str] = (),
        deviation: float | None = None,
        **options: Unpack[Options],
    ) -> LearnedModel:
        """The model whose `t(...)` parameters, or whose tables, fit the data best.

        Data is a file of examples or of a table, a data frame, a list of dicts or a dict of lists.
        With `queries`, those are predicted from the rest. `deviation` is of a prior on each weight.
        """
        from plang.tasks.learning import learn

        with self.job(options, varies=True) as job:
            job.require_method("learn")
            fit = learn(
                job,
                data,
                prior,
                skip_impossible,
                iterations,
                listed(queries, "`queries`"),
                deviation,
            )
        for note in fit.notes:
            warnings.warn(note, stacklevel=2)
        inputs = self._inputs(options, *data)
        learned = LearnedModel(fit, inputs)
        if output is not None:
            write_whole(output, fit.source(suffix_of(output)), inputs)
        return learned

    def score(
        self,
        data: Any,
        *queries: str,
        output: FilePath | TextIO | None = None,
        **options: Unpack[Options],
    ) -> Any:
        """The probabilities of a program's own queries and of these, for each row of a table.

        A data frame comes back with new columns, and other data gives `Scores`. With `output`, the
        table is written there, as CSV row by row, and `Scores` has only the summary.
        """
        from plang.formats.tables.files import write_table
        from plang.tasks.score import Scoring, with_scores

        with self.job(options, *queries) as job:
            job.require_method("score")
            scoring = Scoring(job, data, queries)
            for note in scoring.scores.notes:
                warnings.warn(note, stacklevel=2)
            if output is None:
                scores = scoring.collected()
                return with_scores(data, scores) if hasattr(data, "columns") else scores
            if hasattr(output, "writelines"):
                output.writelines(scoring.csv())
            else:
                write_table(output, scoring.csv(), self._inputs(options, data), scoring.data.table)
            return scoring.scores

    def _inputs(self, options: Options, *data: Any) -> list[FilePath]:
        """The files that a call reads, which its output must not replace."""
        named = [*self.paths, options.get("evidence_file"), *data]
        return [path for path in named if isinstance(path, str | os.PathLike)]


def _answers(job: Job, queries: Queries) -> Answers:
    if not job.strategy.draws:
        return run(job, queries)
    from plang.tasks.steps.draws import estimate

    return estimate(job, queries)


class LearnedModel(Model):
    """What `Model.learn` gives. `fit` has more on how the numbers were reached."""

    def __init__(self, fit: Fit, paths: Sequence[FilePath]) -> None:
        super().__init__(fit.theory, paths)
        self.fit = fit

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"fit": self.fit.description()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from plang.stored import current
        from plang.tasks.learning import Fit

        super().__setstate__(state := current(state))
        self.fit = Fit.described(self._theory, state["fit"])

    def _repr_html_(self) -> str:
        from plang.formats.display import blocks_of, html

        return html(blocks_of(self.fit))

    @property
    def parameters(self) -> list[float]:
        """In source order, or a network's entries table by table."""
        return self.fit.parameters

    @property
    def log_likelihood(self) -> float:
        return self.fit.log_likelihood
