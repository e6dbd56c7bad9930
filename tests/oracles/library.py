"""The built-ins and the libraries for the reference, as a textbook would define them."""

import math
import operator
from statistics import NormalDist

from oracles.terms import Var, as_list, items_of, name_of, order, unify, variables

RULES = r"""
member(X, [X|_]).  member(X, [_|T]) :- member(X, T).
memberchk(X, L) :- once(member(X, L)).
append([], L, L).  append([H|T], L, [H|R]) :- append(T, L, R).
select(X, [X|T], T).  select(X, [H|T], [H|R]) :- select(X, T, R).
last([X], X).  last([_|T], X) :- last(T, X).
nth1(1, [X|_], X).  nth1(N, [_|T], X) :- nth1(M, T, X), N is M + 1.
reverse([], []).  reverse([H|T], R) :- reverse(T, Q), append(Q, [H], R).
sum_list([], 0).  sum_list([H|T], S) :- sum_list(T, R), S is H + R.
max_list(L, X) :- msort(L, S), last(S, X).
min_list(L, X) :- msort(L, [X|_]).
maplist(_, []).  maplist(G, [X|T]) :- call(G, X), maplist(G, T).
maplist(_, [], []).  maplist(G, [X|T], [Y|U]) :- call(G, X, Y), maplist(G, T, U).
include(_, [], []).
include(G, [X|T], [X|U]) :- call(G, X), include(G, T, U).
include(G, [X|T], U) :- \+ call(G, X), include(G, T, U).
forall(C, G) :- none((C, none(G))).
some(G) :- none(none(G)).  some(C, G) :- some((C, G)).
none(G) :- (G -> fail ; true).
on_fail(G, _) :- G.  on_fail(G, H) :- none(G), H.
all(T, G, L) :- distinct(G, Gs), findall(T, member(G, Gs), L), L \= [].
aggregate_all(count, G, N) :- findall(x, G, L), length(L, N).
aggregate_all(sum(X), G, S) :- findall(X, G, L), sum_list(L, S).
aggregate_all(max(X), G, M) :- findall(X, G, L), max_list(L, M).
aggregate_all(min(X), G, M) :- findall(X, G, L), min_list(L, M).
aggregate_all(bag(X), G, L) :- findall(X, G, L).
aggregate_all(set(X), G, S) :- findall(X, G, L), sort(L, S).
grouped(F, X, Group, G, R) :-
    distinct(G, Gs), findall(Group, member(G, Gs), All), sort(All, Groups), member(Group, Groups),
    What =.. [F, X], aggregate_all(What, member(G, Gs), R).
bagof(X, G, L) :- findall(X, G, L), L \= [].  setof(X, G, S) :- bagof(X, G, L), sort(L, S).
how_many(G, N) :- distinct(G, L), length(L, N).
at_least(K, G) :- how_many(G, N), N >= K.
at_most(K, G) :- how_many(G, N), N =< K.
reachable(E, X, Y) :- call(E, X, Y).  reachable(E, X, Y) :- reachable(E, X, Z), call(E, Z, Y).
select_uniform(Id, L, X, R) :- length(L, N), uniform(Id-L, 1, N, K), taken(K, L, X, R).
sample_uniform1(Id, L, X) :- select_uniform(sample(Id), L, X, _).
taken(1, [X|T], X, T).  taken(K, [H|T], X, [H|R]) :- K > 1, J is K - 1, taken(J, T, X, R).
noisy_or(Id, Causes) :- nth1(K, Causes, P-G), G, bernoulli(or(Id, Causes, K), P).
P::bernoulli(_, P).
:- dynamic kept/2.
recordz(Key, X) :- assertz(kept(Key, X)).  recorded(Key, X) :- kept(Key, X).
"""


class Undefined(Exception):
    """In some world the program goes wrong, so it has no answer."""


_FUNCTIONS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "mod": operator.mod, "min": min, "max": max,
}  # fmt: skip
COMPARISONS = {
    "<": operator.lt, "=<": operator.le, ">": operator.gt, ">=": operator.ge,
    "=:=": operator.eq, "=\\=": operator.ne,
}  # fmt: skip


def evaluate(term):
    if type(term) in (int, float):
        return term
    if type(term) is not tuple or term[0] not in _FUNCTIONS:
        raise Undefined(f"{term} is no number")
    numbers = [0] * (len(term) == 2) + [evaluate(part) for part in term[1:]]
    try:
        return _FUNCTIONS[term[0]](*numbers)
    except ZeroDivisionError:
        raise Undefined("a division by zero") from None


TESTS = {
    ("true", 0): lambda: True,
    ("fail", 0): lambda: False,
    ("var", 1): lambda term: type(term) is Var,
    ("nonvar", 1): lambda term: type(term) is not Var,
    ("ground", 1): lambda term: not variables(term),
    ("==", 2): operator.eq,
    ("\\==", 2): operator.ne,
    ("\\=", 2): lambda left, right: unify(left, right, {}) is None,
}

# Each gives the rows with which its arguments may be unified.
RELATIONS = {
    ("=", 2): lambda left, _: [(left, left)],
    ("is", 2): lambda _, term: [(evaluate(term), term)],
    ("=..", 2): lambda _, parts: [(tuple(items_of(parts)), parts)],
    ("between", 3): lambda a, b, _: [(a, b, n) for n in range(evaluate(a), evaluate(b) + 1)],
    ("length", 2): lambda items, _: [(items, len(items_of(items)))],
    ("msort", 2): lambda items, _: [(items, as_list(sorted(items_of(items), key=order)))],
    ("sort", 2): lambda items, _: [(items, as_list(sorted(set(items_of(items)), key=order)))],
}


def masses(law):
    """The probabilities of 0, 1, 2 and so on, or None for a continuous distribution."""
    if name_of(law) != ("binomial", 2):
        return None
    n, p = law[1:]
    return [math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)]


def below(law, x):
    if law[0] == "normal":
        return NormalDist(*law[1:]).cdf(x)
    return min(max((x - law[1]) / (law[2] - law[1]), 0), 1)


def density(law, x):
    return (
        NormalDist(*law[1:]).pdf(x)
        if law[0] == "normal"
        else (law[1] <= x <= law[2]) / (law[2] - law[1])
    )
