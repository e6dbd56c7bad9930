"""A quick slice of the generated programs, each held to the reference interpreter or to a law."""

import re
from collections import Counter
from random import Random

import pytest
from oracles import agreement
from oracles.generator import generate
from oracles.laws import LAWS
from oracles.meetings import MEETINGS

STATED_LIMITS = re.compile("in this negation|forced to be false|lists$|cycle through negation")


@pytest.fixture(autouse=True)
def quick_refusals(monkeypatch):
    monkeypatch.setattr("plang.ground.builtins.control._MOST_LISTS", 3000)


def outcomes_of(seeds, meeting=None):
    outcomes = Counter()
    for seed in seeds:
        try:
            outcome, reason = agreement.check(generate(seed, meeting), seed, agreement.TIERS)
        except agreement.Wrong as error:
            case, error = agreement.shrunk(generate(seed, meeting), seed, error)
            pytest.fail(f"seed {seed}: {error}\n{case.text}")
        assert reason is None or STATED_LIMITS.search(reason), f"seed {seed}: {reason}"
        outcomes[outcome] += 1
    return outcomes


@pytest.mark.parametrize("first", range(0, 600, 100))
def test_plang_agrees_with_the_reference(first):
    outcomes = outcomes_of(range(first, first + 100))
    assert outcomes["agrees"] >= 50
    assert outcomes["refused"] <= 5


@pytest.mark.parametrize("meeting", MEETINGS)
def test_each_meeting_agrees_by_itself(meeting):
    """Among the other programs, one may be too rare or too large to show a fault."""
    outcomes = outcomes_of(range(8), meeting)
    assert outcomes["agrees"] >= 2


@pytest.mark.parametrize("law", LAWS, ids=lambda law: law.__name__)
def test_plang_keeps_the_law(law):
    for seed in range(LAWS[law]):
        law(Random(seed))
