"""Estimates with honest error bars, for when exact inference is out of reach.

No number is given that the diagnostics do not support.

    parts        takes a problem apart where it gets no answer as a whole
    race         chooses among the samplers, and stops them; `estimates` has what they share
    weighting    likelihood weighting, on the bit-sliced draws of `forward`
    counted      a fixed number of those draws or of the chains', and rejection sampling
    chains       runs Markov chains, which a `walk` moves, until `diagnostics` believes them;
                 `verdicts` saves what it can of the rest, and `partition` weighs all worlds
    starts       spreads half of the chains out, and aims the others at narrow modes, by their
                 `causes`, and by `witnesses` where that takes a SAT solver
    gibbs        walks on tables (`tabled`, `potentials`) and `conjunctions`, by `collapse`,
                 `blocks`, a `schedule` and its `sweep`, started by `walksat`; `moves` adds to it
    guided       offers them whole worlds, from mini-buckets
    tempering    trades their worlds with warmer replicas
    metropolis   walks on the choices of a recursive program, by `upkeep`
    weighing     weighs the modes between which no walk moves
    importance   weighs a rare event, by proposals that it finds
    annealing    cools the same walks, to find likely worlds
"""

from __future__ import annotations

from plang.budget import Budget
from plang.graph.problem import Problem
from plang.infer.sampling.estimates import Estimate, Sampling
from plang.infer.sampling.lanes import Values
from plang.infer.sampling.parts import estimate_by_parts
from plang.infer.sampling.potentials import with_evidence
from plang.infer.sampling.race import Race

__all__ = ["Estimate", "Sampling", "draw_chains", "estimate_by_parts"]


def draw_chains(
    problem: Problem, count: int, sampling: Sampling, budget: Budget
) -> tuple[Values, Estimate]:
    """At least `count` posterior worlds by [chain, draw, asked variable], and how they were got."""
    rough = sampling._replace(precision=0.1, relative=False, least_reach=count)
    graph, asked = with_evidence(problem), problem.asked_variables
    sampler, report = Race(graph, 2 * graph.states_of(asked), rough, budget).finish()
    return sampler.draw(asked, count, budget), report
