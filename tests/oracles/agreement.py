"""Checks plang's commands against the reference, on generated programs.

    python -m oracles.agreement FIRST_SEED COUNT        # from the folder `tests`

Each program is given to two models. One is asked a random run of commands, in a random order, and
the other only one query. They differ in the tier of the kernels and in how rules are run. Since all
must agree with the reference, no answer depends on any of that.
"""

import gc
import math
import re
import sys
import warnings
from collections import Counter
from contextlib import contextmanager
from random import Random

import plang
from oracles.generator import generate
from oracles.library import Undefined
from oracles.terms import TooLarge
from oracles.trial import COMMANDS, Trial, Wrong, model_of
from plang.ground import limits
from plang.ground.builtins import control
from plang.ground.slg import planning
from plang.kernel import forced_tier
from plang.syntax.terms import forget_unused

TIERS = "plain", "compiled"
_TURNS_OFF_SHORTCUTS = "\nnever_called :- assertz(never_called)."


@contextmanager
def _configured(rng, tiers):
    """A tier for the kernels, and rules that are compiled at once, when busy, or never."""
    before, planning.BUSY = planning.BUSY, rng.choice([0, 0, 2, math.inf])
    try:
        with forced_tier(rng.choice(tiers)), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield _TURNS_OFF_SHORTCUTS * (rng.random() < 0.1)
    finally:
        planning.BUSY = before


def check(case, seed, tiers=("plain",)):
    """How the case came out, in a word or with plang's reason to refuse it. Raises `Wrong`."""
    rng = Random(seed)
    try:
        trial = Trial(case, rng)
    except TooLarge:
        return "too large", None
    except Undefined:
        return _check_refused(case, rng, tiers)
    try:
        if not trial.worlds.total:
            return _check_impossible(trial)
        with _configured(rng, tiers) as more:
            model = model_of(case, more)
            steps = ["decide", "plan"] if case.utilities else ["query", *rng.sample(COMMANDS, 2)]
            for step in rng.sample(steps, len(steps)):
                getattr(trial, step)(model)
        with _configured(rng, tiers) as more:
            if not case.utilities:
                trial.query(model_of(case, more), [rng.choice(case.queries)])
    except TooLarge:
        return "too large", None
    except Undefined:  # under other probabilities, or for a further question
        return "agrees", None
    except plang.ImpossibleEvidence as error:
        raise Wrong(f"the evidence is possible: {error}") from None
    except plang.PlangError as error:
        return "refused", error.diagnostic.message
    return "agrees", None


def _check_refused(case, rng, tiers):
    if case.utilities:
        return "undefined", None
    options = {"evidence": dict(case.evidence), "do": case.do, "set": case.changed}
    with _configured(rng, tiers) as more:
        try:
            answers = model_of(case, more).query(*case.queries, *case.probes, **options)
        except plang.PlangError:
            return "undefined", None
    raise Wrong(f"some world leaves the program undefined, but plang gives {dict(answers)}")


def _check_impossible(trial):
    try:
        answers = model_of(trial.case).query(*trial.case.probes, **trial.options)
    except plang.PlangError:
        return "impossible", None
    raise Wrong(f"the evidence is impossible, but plang gives {dict(answers)}")


def shrunk(case, seed, error):
    """The case without any line or option that it does not need to go wrong, and its error."""
    at = len(case.text.splitlines()) - 1
    options = ["evidence", "do", "changed", "measured"]
    while at >= 0 or options:
        lines = case.text.splitlines()
        if options:
            option = options.pop()
            smaller = case._replace(**{option: type(getattr(case, option))()})
        else:  # the predicate stays defined
            head = re.match(r"(?:[\d.]+::)?([a-z]\w*(?:\(.*?\))?)(?: :-|\.$)", lines[at])
            kept = [f"{head[1]} :- fail."] if head and "<" not in head[1] else []
            smaller = case._replace(text="\n".join([*lines[:at], *kept, *lines[at + 1 :]]))
            at -= 1
        try:
            check(smaller, seed, TIERS)
        except Exception as other:
            if type(other) is type(error):
                case, error = smaller, other
    return case._replace(text=re.sub(r".* :- fail\.\n?", "", case.text)), error


def main(first, count):
    """Runs until so many programs have been checked, and prints each that goes wrong."""
    outcomes, refusals, seed = Counter(), Counter(), first
    control._MOST_LISTS, limits.RECURSION_SECONDS = 3000, 1  # so that such refusals are quick
    limits.GROUND_SIZE = 100_000
    while outcomes.total() - outcomes["too large"] < count:
        try:
            outcome, reason = check(generate(seed), seed, TIERS)
        except Exception as error:
            outcome, reason, (case, error) = "wrong", None, shrunk(generate(seed), seed, error)
            print(f"\nseed {seed}: {error!r}\n{case.text}\n{case[1:7]}\n{case.markov}", flush=True)
        outcomes[outcome] += 1
        refusals.update([re.sub(r"`.*?`|: .*|these \d+", "", reason)] if reason else [])
        seed += 1
        if seed % 200 == 0:
            gc.collect()
            forget_unused()
    print(f"\nseeds {first} to {seed - 1}: {dict(outcomes)}")
    print(*(f"{times:6} {reason}" for reason, times in refusals.most_common()), sep="\n")
    return outcomes["wrong"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
