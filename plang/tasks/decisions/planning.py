"""Value iteration for a Markov decision process over `fluent` and `next`.

No transition matrix is made. The values are a potential on the `next` atoms, and one run of a plan
for the joint table of the fluents and the decisions is a Bellman backup of every state at once.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from plang.arrays import Bools, Floats, Ints, ints
from plang.budget import Budget
from plang.errors import OutOfReach, PlangError, Span
from plang.formats.display import Block, Grid, displayed
from plang.graph.problem import add_potential, add_repeaters
from plang.infer.plan import Numbers, Question
from plang.syntax import show
from plang.syntax.program import DECISION, Clause, Head
from plang.syntax.terms import Term, is_ground, struct
from plang.tasks.decisions.diagram import Decision, Diagram, program_of, read_diagram
from plang.tasks.decisions.evaluator import TIE, Colouring, Objective, gain, settings_at
from plang.theory.job import Job
from plang.theory.options import Options
from plang.theory.program import ProgramTheory

_MOST_PAIRS = 1 << 24  # of a state and an action
_PRECISION = 2e-10  # of a value, relative to the rewards and values that it is a sum of
_WORST_PRECISION = 1e-7  # beside the largest value, where rounding keeps the other out of reach
_WORST_TIE = 1e-4  # of the difference in two actions' rewards: the doubt that still makes a tie
_HARMLESS_SHIFT = 1e3  # by this many times the least of the values, all may be shifted
_STEPS_AT_ONCE = 10
_MOST_SLACK = 1e3  # by which the tolerances may be widened, where rounding keeps them out of reach

# From values by state, none negative, to the next state's expected value by [state, action].
LookAhead = Callable[[Floats], Floats]


@displayed
class Planned(NamedTuple):
    """Both by the list of fluents that hold."""

    values: dict[str, float]
    policy: dict[str, list[str]]  # the decisions to make true
    error: float  # no value is further than this from the true one

    def json(self) -> dict[str, Any]:
        return self._asdict()

    def blocks(self) -> list[Block]:
        rows = [
            [state, f"{value:.8g}", ", ".join(self.policy[state]) or "nothing"]
            for state, value in self.values.items()
        ]
        return [Grid([["state", "value", "best action"], *rows], has_titles=True)]

    def text(self) -> str:
        rows = zip(self.values.items(), self.policy.values(), strict=True)
        return "\n".join(
            f"{state}:\t{value:.8g}\t[{','.join(act)}]" for (state, value), act in rows
        )


def plan(job: Job, options: Options, discount: float) -> Planned:
    if not (isinstance(discount, int | float) and 0 <= discount < 1):
        raise PlangError(f"the discount must be at least 0 and below 1, not {discount}")
    fluents = _fluents(program_of(job))
    job = Job(job.theory.variant(_with_free_fluents), options, job.budget)
    diagram, states = _diagram(job, list(fluents))
    actions = [decision for decision in diagram.decisions if decision not in states]
    switches = ints([decision.variable for decision in states + actions])
    shape = diagram.problem.graph.sizes[switches].tolist()
    if math.prod(shape) > _MOST_PAIRS:
        raise OutOfReach(f"there are more than {_MOST_PAIRS:,} pairs of a state and an action")
    look_ahead = _look_ahead(diagram, switches, job)
    if look_ahead is None:
        raise job.impossible()
    rewards, constant = _rewards(diagram, switches, job)
    process = Process(rewards.reshape(1 << len(states), -1), look_ahead, discount)
    values, best, error = process.solve(job.budget)
    values += constant / (1 - discount)
    chosen = settings_at(best, shape[len(states) :]).tolist()
    holding = product(*((None, show(fluent)) for fluent in fluents))
    names = [f"[{','.join(filter(None, state))}]" for state in holding]
    policy = {name: _made_true(actions, own) for name, own in zip(names, chosen, strict=True)}
    return Planned(dict(zip(names, values.tolist(), strict=True)), policy, error)


def _made_true(actions: list[Decision], chosen: list[int]) -> list[str]:
    names = (action.options[option] for action, option in zip(actions, chosen, strict=True))
    return [name for name in names if name]


def _fluents(theory: ProgramTheory) -> dict[Term, Span]:
    spans = {fluent: span for (fluent,), span in theory.grounder.declared("fluent", 1)}
    if not spans:
        raise PlangError("the program has no state", help="declare one with `fluent(a).`")
    for fluent, span in spans.items():
        if not is_ground(fluent):
            raise PlangError(
                f"the fluent `{show(fluent)}` has a variable", span, "bind it in a body"
            )
    if 1 << len(spans) > _MOST_PAIRS:
        raise OutOfReach(f"{len(spans)} fluents make more than {_MOST_PAIRS:,} states")
    return spans


def _with_free_fluents(theory: ProgramTheory) -> ProgramTheory:
    """The program in which each fluent can be set like a decision."""
    spans = _fluents(theory)
    free = [Clause((Head(fluent, DECISION),), "true", span) for fluent, span in spans.items()]
    text = theory.text._replace(statements=[*theory.text.statements, *free])
    return ProgramTheory(text, theory.setting)


def _diagram(job: Job, fluents: list[Term]) -> tuple[Diagram, list[Decision]]:
    """The diagram that watches the `next` atoms, and those of its decisions that are fluents."""
    now = [job.theory.events(fluent)[0] for fluent in fluents]
    later = [job.theory.events(struct("next", (fluent,)))[0] for fluent in fluents]
    diagram = read_diagram(job, [*later, *now])
    by_literal = {diagram.problem.graph.literal(d.variable): d for d in diagram.decisions}
    states = []
    for event, literal in zip(now, diagram.watched[len(later) :].tolist(), strict=True):
        if literal not in by_literal or by_literal[literal].options != [None, event.name]:
            hint = f"say what it will be with rules for `next({event.name})`"
            raise PlangError(f"the fluent `{event.name}` cannot have facts or rules", help=hint)
        states.append(by_literal[literal])
    for decision in diagram.decisions:
        if decision.seen:
            raise PlangError(
                "in a plan, a decision sees the fluents and nothing else", decision.span
            )
    return diagram._replace(watched=diagram.watched[: len(later)]), states


def _rewards(diagram: Diagram, switches: Ints, job: Job) -> tuple[Floats, float]:
    """With an axis for each switch; and apart from those, what is paid whatever happens."""
    problem, gates = add_repeaters(diagram.problem, diagram.rewarded)
    objective = Objective(problem, switches, gates, diagram.utility, job)
    rewards = np.zeros(objective.sizes)
    tables = Colouring(objective).tables()
    constant = float(tables.pop(()).utility) if () in tables else 0.0
    for scope, table in tables.items():
        rewards += np.expand_dims(table.utility, tuple(set(range(len(switches))) - set(scope)))
    return rewards, constant


def _look_ahead(diagram: Diagram, switches: Ints, job: Job) -> LookAhead | None:
    """None where the evidence is impossible."""
    problem, later = add_repeaters(diagram.problem, diagram.watched)
    fixed, flat = problem.graph.values, np.ones(1 << len(later))
    graph, observed = add_potential(problem, later, flat).graph, problem.observed
    backup = job.plan(graph, Question(observed=observed, kept=switches))
    likelihood = problem.likelihood[graph.states_of(observed)][None]

    def weigh(potential: Floats) -> tuple[float, Floats]:
        return backup.joint(Numbers(np.append(fixed, potential)[None], likelihood), job.budget)

    plain_log_z = weigh(flat)[0]

    def look_ahead(values: Floats) -> Floats:
        largest = values.max()
        if not largest:
            return np.zeros((len(values), math.prod(graph.sizes[switches]) // len(values)))
        log_z, shares = weigh(values / largest)
        mean = largest * math.exp(log_z - plain_log_z)
        return shares.reshape(len(values), -1) * (shares.size * mean)

    return look_ahead if plain_log_z > -math.inf else None


class Solved(NamedTuple):
    values: Floats  # per state
    actions: Ints  # per state: the first that is best
    error: float  # no value is further than this from the true one


class _Backup(NamedTuple):
    """One step of Bellman's equation. All are per state, for its best action."""

    values: Floats
    change: Floats
    size: Floats  # of the reward and the value
    tolerance: Floats  # for the change
    fading: Bools  # whether the value shrinks as fast as one does that is really 0


class Process:
    """A Markov decision process, with its rewards by [state, action]."""

    def __init__(self, rewards: Floats, look_ahead: LookAhead, discount: float) -> None:
        best = rewards.max(axis=1)
        self._common = float(np.clip(0, best.min(), best.max()))  # what every state can earn
        self._rewards, self._look_ahead, self._discount = (
            rewards - self._common,
            look_ahead,
            discount,
        )
        self._least_reward = abs(self._rewards).min(where=self._rewards != 0, initial=np.inf)

    def solve(self, budget: Budget) -> Solved:
        """Every few steps, Anderson's extrapolation from them is taken if it beats the last."""
        count, horizon = len(self._rewards), self._discount / (1 - self._discount)
        values, size = np.zeros((2, count))
        slack, least_excess = 1.0, np.inf
        while True:
            steps = []
            for _ in range(_STEPS_AT_ONCE):
                budget.check("value iteration")
                steps.append(step := self._backup(values, size))
                # MacQueen's bounds: each true value is higher by something between these.
                low, high = horizon * step.change.min(), horizon * step.change.max()
                size = step.size
                if (
                    np.ptp(step.change) <= 2 * slack * step.tolerance[size.argmin()]
                    and not step.fading.any()
                ):
                    return self._solved(step.values + (low + high) / 2, size, (high - low) / 2)
                if (abs(step.change) <= slack * step.tolerance).all():
                    values = np.where(step.fading, 0.0, step.values)
                    return self._solved(
                        values, size, max(high, -low) + abs(values - step.values).max()
                    )
                values = step.values
            budget.progress(f"value iteration: the error is at most {max(high, -low):.2g}")
            excess = np.max(abs(step.change) / np.where(step.tolerance, step.tolerance, 1))
            if least_excess <= excess <= _MOST_SLACK:
                slack *= 2
            least_excess, values = min(excess, least_excess), self._extrapolated(steps)

    def _extrapolated(self, steps: list[_Backup]) -> Floats:
        """The mixture of some steps' values, plus a constant, whose change would be the least
        beside the tolerances. If that turns out no better, the last step's values."""
        last = steps[-1]
        tolerance = np.where(last.tolerance > 0, last.tolerance, np.inf)
        scale = tolerance.min() / tolerance
        # Adding a constant to all values lowers all changes, but would spoil a value that is 0.
        constant = np.full(len(scale), float(last.tolerance.all()))
        moves = [step.values - last.values for step in steps[:-1]] + [self._discount * constant]
        changes = [step.change - last.change for step in steps[:-1]]
        effects = scale * np.array([*changes, (self._discount - 1) * constant])
        lengths = abs(effects).max(axis=1)
        lengths[lengths == 0] = 1
        weights = np.linalg.lstsq(effects.T / lengths, -scale * last.change)[0] / lengths
        trial = self._backup(last.values + weights @ np.array(moves), last.size)
        is_better = np.linalg.norm(scale * trial.change) < np.linalg.norm(scale * last.change)
        return trial.values if is_better else last.values

    def _future(self, values: Floats, size: Floats) -> tuple[Floats, Floats]:
        """By [state, action]: the discounted next value, and the magnitude of what it sums.

        Shifting all values until none is negative saves a run, but costs the small ones digits.
        """
        shift = max(0.0, -values.min())
        if shift <= _HARMLESS_SHIFT * size.min():
            gains, losses = self._look_ahead(values + shift), np.array(shift)
        else:
            gains, losses = (self._look_ahead(side.clip(min=0)) for side in (values, -values))
        return self._discount * (gains - losses), self._discount * (gains + losses)

    def _backup(self, values: Floats, size: Floats) -> _Backup:
        future, magnitude = self._future(values, size)
        best = np.arange(len(values)), (self._rewards + future).argmax(axis=1)
        reward = self._rewards[best]
        new = reward + future[best]
        change, size = new - values, abs(reward) + abs(new)
        # A value that fades to nothing is never known to a share of itself.
        fading = (values != 0) & (2 * abs(change) > (1 - self._discount) * abs(values))
        floor = np.where(fading, self._least_reward, 0)
        wanted = _PRECISION * (1 - self._discount) * np.maximum(size, floor)
        tolerance = np.maximum(wanted, TIE * (size + magnitude[best]))
        return _Backup(new, change, size, tolerance, fading)

    def _solved(self, values: Floats, size: Floats, error: float) -> Solved:
        """Only rounding makes a tie: a small loss at each step adds up over the whole horizon."""
        common = self._common / (1 - self._discount)
        if error > _WORST_PRECISION * abs(values + common).max():
            raise OutOfReach(
                "with a discount this near 1, rounding leaves too few digits of the values",
                help="let one step stand for a longer time, with a smaller discount",
            )
        future, magnitude = self._future(values, size)
        terms = np.stack([self._rewards, future], axis=-1)
        errors = TIE * np.stack([abs(self._rewards + self._common), magnitude], axis=-1)
        best = np.arange(len(values))[:, None], (self._rewards + future).argmax(1, keepdims=True)
        errors, gaps = np.maximum(errors, errors[best]), terms - terms[best]
        is_open = abs(gaps.sum(axis=-1)) <= errors[..., 1]
        at_stake = abs(gaps[..., 0]) * (abs(gaps[..., 0]) > errors[..., 0])
        if (is_open & (at_stake > 0) & (errors[..., 1] > _WORST_TIE * at_stake)).any():
            raise OutOfReach(
                "the values are so large beside an action's own reward that rounding would choose",
                help="leave out the vast utilities that no action can change",
            )
        is_best = gain(terms, terms[best], errors) >= 0
        return Solved(values + common, is_best.argmax(axis=1), float(error))
