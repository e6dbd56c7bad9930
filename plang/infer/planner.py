"""The planner: which engine answers a question, and how a graph that none fits is taken apart.

Every allowance is counted work (see `budget.py`), so the same question always gets the same plan.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from plang.arrays import Bools, Ints
from plang.budget import Budget
from plang.errors import OutOfReach
from plang.graph.edit import (
    halves,
    is_connected,
    is_lopsided,
    query_groups,
    relevant,
    share_of_a_query,
)
from plang.graph.factor_graph import FactorGraph
from plang.infer import engines
from plang.infer.adapters import ByCases, Groups, Product, Translated, part_of
from plang.infer.engines import (
    always,
    has_few_observations,
    has_rules,
    is_acyclic_logic,
    is_constrained,
    is_large_cycle,
    is_lineage,
    is_small_cycle,
)
from plang.infer.plan import Compile, Operation, Plan, Question
from plang.infer.searches import Overtaken, Search, Searches

ONCE, EVERY = Operation.ONCE, ~Operation(0)
SUMS = EVERY & ~Operation.DRAW & ~Operation.BEST
WORLDS = EVERY & ~Operation.BEST & ~Operation.JOINT
SEPARABLE = SUMS & ~Operation.JOINT  # whose queries can be answered apart


class Engine(NamedTuple):
    compile: Compile
    offers: Operation
    suits: Callable[[FactorGraph], bool]
    most: float = inf  # seconds of work
    rivalry: float = 0.0  # the work that the searches get meanwhile, for each second of its own


class Searcher(NamedTuple):
    start: Callable[[FactorGraph, Question, Budget], Search]
    offers: Operation
    suits: Callable[[FactorGraph, Question], bool]
    share: float = 1.0  # of an engine's `rivalry`


def _as_cascades(graph: FactorGraph, question: Question, budget: Budget) -> Plan:
    from plang.infer.cascades import with_cascades

    if (new := with_cascades(graph, question)) is None:
        raise OutOfReach("few choices have many sides")
    keep = relevant(new.graph, *new.question[:4])
    plan = _on_part(partial(_cheapest, ENGINES), new.graph, new.question, keep, budget)
    return Translated(plan, new, graph, question)


def _by_cases(graph: FactorGraph, question: Question, budget: Budget) -> Plan:
    def plan_of(own: Question) -> Plan:
        untried = [row for row in (*ENGINES, CASCADES) if question.operation not in row.offers]
        searches = _searches(
            [r for r in SEARCHES if question.operation not in r.offers], graph, own, budget
        )
        return _cheapest(untried, graph, own, budget, searches)

    plan = ByCases(graph, question, plan_of)
    budget.check("weighing each case", plan.seconds)
    return plan


# fmt: off
ENGINES = (  # The cheapest plan wins. Once there is one, the rest get a third of its work.
    #      engine                 offers  suits             allowance
    Engine(engines.enumeration,   ONCE,   always,           most=60.0),
    Engine(engines.dtree,         SUMS,   is_lineage),
    Engine(engines.junction_tree, EVERY,  always,           rivalry=3.0),
    Engine(engines.frontier,      EVERY,  is_acyclic_logic, rivalry=4.0),
    Engine(engines.frontier,      EVERY,  is_small_cycle,   rivalry=1 / 2),
    Engine(engines.frontier,      EVERY,  is_large_cycle,   rivalry=1 / 32),
)
SEARCHES = (  # They run beside the engines, and then on their own. The first to finish wins.
    Searcher(engines.decision_diagram, SUMS,   has_few_observations),
    Searcher(engines.decision_dnnf,    WORLDS, is_constrained, share=0.125),
)
# For a connected graph that nothing fits, even query by query.
CASCADES = Engine(_as_cascades, EVERY,         has_rules)
BY_CASES = Engine(_by_cases,    EVERY & ~ONCE, always)
# fmt: on
ENUMERATION = (Engine(engines.enumeration, ONCE, always),)  # where it is asked for by name

_QUICK = 0.3  # seconds: a plan that is this quick is not worth trying to beat
_SEARCH_SHARE, _LOADING = 0.1, 0.05  # of a plan's work, for the searches; less their own start
_FIRST_SEARCH = 2.0  # seconds of work, before the problem is tried in parts
_READING = 1e-6  # seconds per literal: the least that an engine needs, just to take in the rules
# Queries go in groups if each needs less than this of the graph: after a brief trial of the whole,
# which has room for any method that is linear, and after a refusal.
_SMALL_SHARE, _LARGEST_SHARE = 0.5, 0.9
_BRIEF, _BRIEF_PER_LITERAL = 0.6, 4e-5


def plan_exact(graph: FactorGraph, question: Question, budget: Budget) -> Plan:
    """A plan for any numbers. Raises `OutOfReach` with each engine's reason."""
    plans = []
    for _, plan in plan_parts(graph, question, relevant(graph, *question[:4]), budget):
        if isinstance(plan, OutOfReach):
            raise plan
        plans.append(plan)
    return plans[0] if len(plans) == 1 else Product(plans)


def plan_parts(
    graph: FactorGraph,
    question: Question,
    keep: Bools,
    budget: Budget,
    rows: Sequence[Engine] = ENGINES,
) -> Iterator[tuple[Bools, Plan | OutOfReach]]:
    """Independent parts of the kept variables, each with its plan or the reason why it has none.

    They stay together for as long as that works, and the easier ones come first.
    """
    pending = [keep]
    while pending:
        keep = pending.pop()
        own = graph if keep.all() else part_of(graph, question, keep).graph
        if not (question.needs is ONCE and is_lopsided(own)):  # or a refusal would come twice
            try:
                yield keep, _on_part(partial(_by_any_means, rows), graph, question, keep, budget)
                continue
            except OutOfReach as refusal:
                if budget.is_used_up or is_connected(own):
                    yield keep, refusal.with_traceback(None)
                    continue
        for half in halves(own):
            pending.append(np.zeros_like(keep))
            pending[-1][keep] = half


def _on_part(
    compile: Compile, graph: FactorGraph, question: Question, keep: Bools, budget: Budget
) -> Plan:
    if keep.all():
        return compile(graph, question, budget)
    part = part_of(graph, question, keep)
    return Translated(compile(part.graph, part.question, budget), part, graph, question)


def _by_any_means(
    rows: Sequence[Engine], graph: FactorGraph, question: Question, budget: Budget
) -> Plan:
    """Where a connected whole is out of reach, its queries or another form of it may not be."""
    budget = budget.within(inf)
    searches = _searches(SEARCHES if rows is ENGINES else (), graph, question, budget)
    whole = partial(_cheapest, rows, graph, question, searches=searches)
    asked, observed = question[:2]
    may_group = question.operation in SEPARABLE and len(asked) > 1
    if (
        may_group
        and share_of_a_query(graph, asked, observed) < _SMALL_SHARE
        and is_connected(graph)
    ):
        brief = _BRIEF + _BRIEF_PER_LITERAL * len(graph.gates.body)
        if plan := budget.attempt(partial(whole, searching=0.0), brief):
            return plan
        if groups := query_groups(graph, asked, observed, _SMALL_SHARE):
            return _by_groups(rows, graph, question, groups, budget)
    try:
        return whole(budget)
    except _Refusal as refusal:
        if not is_connected(graph):
            raise
        reason = refusal.with_traceback(None)  # which would hold on to what the engines built
    if may_group and (groups := query_groups(graph, asked, observed, _LARGEST_SHARE)):
        return _by_groups(rows, graph, question, groups, budget)
    if rows is not ENGINES:
        raise reason
    cascades, by_cases = (
        partial(_cheapest, [row], graph, question) for row in (CASCADES, BY_CASES)
    )
    quiet = budget.quietly()
    if plan := quiet.attempt(cascades) or searches.run(budget) or quiet.attempt(by_cases):
        return plan
    raise _Refusal(reason.reasons, searches.refusals)


def _searches(
    rows: Sequence[Searcher], graph: FactorGraph, question: Question, budget: Budget
) -> Searches:
    offered = (row for row in rows if question.operation in row.offers)
    suited = (row for row in offered if row.suits(graph, question))
    makers = ((partial(row.start, graph, question), row.share) for row in suited)
    return Searches(makers, engines.lead_of_searches(graph, question) if rows else 0.0, budget)


def _by_groups(
    rows: Sequence[Engine],
    graph: FactorGraph,
    question: Question,
    groups: list[Ints],
    budget: Budget,
) -> Plan:
    budget.log(f"planner: {len(groups):,} groups of queries, one at a time")

    def plans() -> Iterator[Plan]:
        for done, asked in enumerate(groups):
            keep = relevant(graph, asked, question.observed)
            part = part_of(graph, question._replace(asked=asked), keep)
            # The hardest come first, and may take a few times their share of the work.
            allowed = budget.quietly().within(1 + 5 * budget.room / (len(groups) - done))
            plan = _cheapest(rows, part.graph, part.question, allowed)
            yield Translated(plan, part, graph, question)
            budget.spend(plan.seconds)

    return Groups(plans() if question.needs is ONCE else list(plans()))


def _cheapest(
    rows: Sequence[Engine],
    graph: FactorGraph,
    question: Question,
    budget: Budget,
    searches: Searches | None = None,
    searching: float = _FIRST_SEARCH,
) -> Plan:
    """If no engine has a plan, the searches go on alone for the work of `searching`."""
    budget, to_read = budget.within(inf), _READING * len(graph.gates.body)
    searches = searches or _searches(SEARCHES if rows is ENGINES else (), graph, question, budget)
    best: Plan | None = None
    refusals: dict[str, None] = {}
    for engine in rows:
        if question.operation not in engine.offers or not engine.suits(graph):
            continue
        try:
            own = searches.beside(budget.within(engine.most), engine.rivalry)
            plan = engine.compile(graph, question, own)
        except Overtaken as rival:
            plan = rival.plan
        except OutOfReach as refusal:
            budget.log(f"planner: {refusal.diagnostic.message}")
            refusals[refusal.diagnostic.message] = None
            continue
        budget.log(f"planner: {plan.method} needs about {plan.seconds:.2g} s")
        if best is None or plan.seconds < best.seconds:
            best, budget = plan, budget.within((plan.seconds - _QUICK) / 3)
        if best.seconds <= _QUICK or budget.room <= to_read or searches.is_over:
            return best
    searching = _SEARCH_SHARE * best.seconds - _LOADING if best else searching
    found = searches.run(budget.within(searching))
    if plans := [each for each in (best, found) if each]:
        return min(plans, key=lambda plan: plan.seconds)
    raise _Refusal(list(refusals), searches.refusals)


class _Refusal(OutOfReach):
    def __init__(self, reasons: list[str], of_searches: list[str]) -> None:
        listed = "".join(f"\n  - {reason}" for reason in reasons + of_searches)
        hint = "`--method auto` samples probabilities instead; `--memory` allows larger tables"
        super().__init__(f"exact inference is out of reach:{listed}", help=hint)
        self.reasons = reasons
