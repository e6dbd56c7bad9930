"""Decision diagrams, against a list of all worlds."""

from random import Random

import pytest
from oracles import graphs as oracle

from plang.budget import Budget
from plang.infer.bdd import building, compiling, engine, sifting
from plang.infer.bdd.manager import FALSE, Manager
from plang.infer.searches import finished

CHECKS = oracle.check_marginals, oracle.check_derivatives, oracle.check_joint


def compile_bdd(*arguments):
    return finished(compiling(*arguments))


def rules_over_choices(rng):
    return oracle.random_graph(rng, potentials=False, parents=False, blocks=10)


@pytest.mark.parametrize("check", CHECKS)
def test_on_random_graphs(check, tier):
    rng = Random(check.__name__ + tier)
    for _ in range(150):
        check(compile_bdd, rules_over_choices(rng), rng)


def test_with_every_order_and_much_collecting(monkeypatch):
    monkeypatch.setattr(building, "_LEAST_GARBAGE", -(1 << 30))
    orders, rng = engine.orders, Random(0)
    monkeypatch.setattr(engine, "orders", lambda formula: [rng.choice(list(orders(formula)))])
    for _ in range(150):
        oracle.check_marginals(compile_bdd, rules_over_choices(rng), rng)


def test_with_cycles_that_begin_anew_under_sifted_orders(monkeypatch, tier):
    for name, value in {"_FIRST_SIFTING": 1e-5, "_SIFTING": 1e4, "_TURN": 0}.items():
        monkeypatch.setattr(engine, name, value)
    monkeypatch.setattr(building, "_SHARE_TO_RESTART", 2)
    sifted, calls, rng = sifting.sifted, [], Random(tier)
    monkeypatch.setattr(sifting, "sifted", lambda *given: calls.append(0) or sifted(*given))
    for _ in range(150):
        oracle.check_marginals(compile_bdd, rules_over_choices(rng), rng)
    assert len(calls) > 10


def test_sifting_puts_the_two_of_each_product_side_by_side(tier):
    manager, total = Manager(12), FALSE

    def both(one, other):
        list(manager.conjoining(one, other))
        return manager.result

    for level in range(6):
        total = both(total ^ 1, both(manager.variable(level), manager.variable(level + 6)) ^ 1) ^ 1
    places, share = sifting.sifted(manager, [total], 12, Budget())
    assert (abs(places[:6] - places[6:]) == 1).all()
    assert share == 12 / (2**7 - 2)
