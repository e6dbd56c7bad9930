"""Features that seldom meet by chance.

Each function adds clauses to a writer, and returns the queries that show them. It may use `goal`,
which calls the predicate `source` for `X`, and `value`, which `X` may have.
"""

MEETINGS = {}


def meeting(write):
    MEETINGS[write.__name__] = write
    return write


@meeting
def calls(writer, source, goal, value):
    bodies = [f"once({goal})", f"({goal} -> true)", f"var(X), {goal} ; X == {value}"]
    writer.lines += [f"z(X) :- {writer.rng.choice(bodies)}.", f"z :- z(X), X = {value}."]
    return ["z", f"z({value})", "z(_)"]


@meeting
def order(writer, source, goal, value):
    writer.lines += [f"{writer.weight()}::y({v})." for v in "123"]
    writer.lines += [writer.rng.choice(["z(X) :- once(y(X)).", "z(L) :- findall(X, y(X), L)."])]
    writer.do[f"y({value})"] = True
    return ["z(_)"]


@meeting
def late(writer, source, goal, value):
    """An answer is certain, but only by a later proof."""
    writer.lines += [f"y(1) :- {goal}.", "y(2).", "y(1).", "z(X) :- once(y(X))."]
    return ["z(_)"]


@meeting
def distributions(writer, source, goal, value):
    """One distribution stands both before and after another."""
    writer.lines += ["0.3::y.", "w0 ~ uniform(0, 4) :- y.", f"w0 ~ normal(1, 1) :- {goal}."]
    writer.lines += ["w0 ~ uniform(0, 4).", "z :- w0 > 1.5."]
    return ["z"]


@meeting
def alias(writer, source, goal, value):
    branch = writer.rng.choice(["X = Y, \\+ y(X)", "X = Y -> \\+ y(X)"])
    writer.lines += [f"y(X) :- {goal}.", f"z(Y) :- ({branch} ; Y = {value}), t(Y)."]
    return ["z(_)"]


@meeting
def loop(writer, source, goal, value):
    again = writer.rng.choice(["y(X, Y), z(Y, Z)", "z(X, Y), y(Y, Z)"])
    writer.lines += ["y(1, 2).", "0.5::y(2, 1).", "y(2, 3).", f"z(X, Z) :- {again}."]
    writer.lines.insert(len(writer.lines) - writer.rng.randrange(2), "z(X, Z) :- y(X, Z).")
    writer.lines += ["v(X, L) :- findall(Y, z(X, Y), L).", "v(Y) :- once(z(2, Y))."]
    return ["v(1,_)", "v(2,_)", "v(_)"]


@meeting
def loose(writer, source, goal, value):
    writer.lines += [writer.rng.choice(["y(_).", "y(1)."]), f"0.5::z :- y(Y) ; {goal}."]
    return ["z"]


@meeting
def closure(writer, source, goal, value):
    again = writer.rng.choice(["z(X, Y), z(Y, Z)", "z(X, Y), y(Y, Z)"])
    writer.lines += [f"y(Y, X) :- once(({goal}, t(Y), X \\== Y))."]
    writer.lines += ["z(X, Z) :- y(X, Z).", f"z(X, Z) :- {again}."]
    return [f"z(_,{value})", f"z({value},_)"]


@meeting
def general(writer, source, goal, value):
    writer.lines += [f"y(X) :- {writer.rng.choice(['var(X)', 'true'])}, {writer.atom(source)}."]
    writer.lines += [f"z :- y(X), X = {value}.", "0.3::y(2) :- t(2)."]
    writer.lines += ["y(X) :- X == 2."] * writer.chance(0.7)
    writer.do |= {f"y({value})": False} if writer.chance(0.3) else {}
    return ["z"] if writer.do else ["z", "y(_)"]


@meeting
def none(writer, source, goal, value):
    """A negation has no instance."""
    writer.lines.append(f"y(X, {value}) :- {goal}, t(X).")
    return ["\\+y(4,_)"]


@meeting
def variable(writer, source, goal, value):
    writer.lines += ["0.4::z(1); 0.6::z(2).", f"y :- z(2) ; z(X), {goal}."]
    writer.lines += ["v :- findall(X, z(X), L), length(L, N), 1 / N > 0, y."]
    if writer.chance(0.5):
        writer.do["z(1)"] = True
    elif not writer.decides:
        writer.lines.append("evidence(z=1).")
    return ["v", "z(_)"]


@meeting
def cycle(writer, source, goal, value):
    writer.lines += ["0.0::y.", f"z :- y, {goal}, \\+ z."]
    writer.lines += ["inf :~ (z ; \\+ y)."] * (not writer.decides and writer.chance(0.3))
    writer.changed = {"y": 0.5} if writer.chance(0.5) else {}
    return ["z"]


@meeting
def sub(writer, source, goal, value):
    writer.lines += ["0.3::y.", "z :- subquery(y, P), P > 0.4137.", "2 :~ y." * writer.chance(0.5)]
    writer.changed = {"y": 0.9} if writer.chance(0.5) else {}
    return ["z"]


@meeting
def aggregated(writer, source, goal, value):
    """An aggregate's goal has a solution twice, or not where that holds when called alone."""
    rng = writer.rng
    inner = rng.choice(["once(y(X))", "(y(X) -> true)", "(var(X), y(X))"])
    what = rng.choice(["count", "sum(X)", "sum(X)", "max(X)"])
    writer.lines += [f"{writer.weight()}::y({v})." for v in rng.sample("123", 2)]
    writer.lines.append(f"z(N) :- aggregate_all({what}, {inner}, N).")
    writer.lines.append(f"v(N) :- aggregate_all({what}, (y(X) ; X = {value}), N).")
    return ["z(_)", "v(_)"]


@meeting
def rewriting(writer, source, goal, value):
    """A recursion changes what it has read."""
    change = writer.rng.choice(["assertz(y(X))", "assertz(y(X)), assertz(y(3))", "add(X)"])
    writer.lines += [f"y({value}).", "add(X) :- assertz(y(X)).", f"z :- y(X), {change}."]
    writer.lines += [f"{writer.weight()}::v.", "z :- v, z."]
    return ["z"]


@meeting
def repeated(writer, source, goal, value):
    """A call that changes the program is made twice."""
    writer.lines += [":- dynamic y/0.", f"add :- assertz(({writer.weight()}::y))."]
    writer.lines += writer.rng.choice([[":- add, add.", "z :- y."], ["z :- add, add, y."]])
    return ["z"]


@meeting
def rounded(writer, source, goal, value):
    """Both sides of a comparison are equal at some count, but for rounding."""
    rng = writer.rng
    writer.lines.append(f"w0 ~ binomial(9, {writer.weight()}).")
    for count in rng.sample(range(1, 10), 5):
        side, operator = rng.choice(["w0 / 10", "w0 * 0.1"]), rng.choice(["<", "=<", ">", ">="])
        writer.lines.append(f"z({count}) :- {side} {operator} 0.{count}.")
    return ["z(_)"]


@meeting
def given(writer, source, goal, value):
    """One query's condition is impossible."""
    writer.lines += [f"y :- {goal}.", "z :- y, \\+ y."]
    return ["y | z", "y"]
