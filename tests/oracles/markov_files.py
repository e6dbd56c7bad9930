"""Markov logic to stand beside a generated program, and what it means, instance by instance."""

from itertools import product
from typing import NamedTuple

NUMBERS = "1", "2"


class MarkovFiles(NamedTuple):
    model: str = ""
    evidence: str = ""
    meaning: str = ""  # as statements for the reference


def markov_files(rng):
    """`Mo` is open, `Mc` is closed, and `other` is a function that may lack a value."""
    is_functional, closed = rng.random() < 0.25, rng.sample(NUMBERS, rng.randint(1, 2))
    other = {number: rng.choice(NUMBERS) for number in rng.sample(NUMBERS, rng.randint(1, 2))}
    model = ["num = {1, 2}", "*Mc(num)", f"Mo(num{'!' * is_functional})", "num other(num)"]
    evidence = [f"Mc({n})" for n in closed] + [f"{v} = other({n})" for n, v in other.items()]
    meaning = [f"'Mc'({number})." for number in closed]
    if is_functional:
        meaning.append("0.5::'Mo'(1); 0.5::'Mo'(2).")
    else:
        mark, stated = rng.choice([("?", "0.5::"), ("", ""), ("!", None), ("0.8 ", "0.8::")])
        evidence.append(f"{mark}Mo(1)")
        meaning += [f"{stated}'Mo'(1)."] * (stated is not None) + ["0.5::'Mo'(2)."]
    for _ in range(rng.randint(1, 2)):
        text, instances = _clause(rng, other)
        weight = rng.choice(["1.2", "-0.7", "0.4", "inf"])
        model.append(f"{text}." if weight == "inf" else f"{weight} {text}")
        meaning += [f"{weight} :~ {instance}." for instance in instances]
    return MarkovFiles(*("\n".join(lines) + "\n" for lines in (model, evidence, meaning)))


def _clause(rng, other):
    """Its text, and each instance in a program's syntax."""
    second = rng.choice(["Mo", "Mc"]), rng.choice(["y", "y", "other(x)", "2"])
    literals = [(rng.random() < 0.5, *each) for each in (("Mo", "x"), second)]
    text = " v ".join(f"{'!' * is_negated}{name}({term})" for is_negated, name, term in literals)

    def spelled(x, y):
        values = {"x": x, "y": y, "other(x)": other.get(x), "2": "2"}
        parts = ["\\+ " * is_negated + f"'{n}'({values[t]})" for is_negated, n, t in literals]
        return " ; ".join(parts)

    if second[1] != "y":
        return text, [spelled(x, None) for x in NUMBERS if second[1] == "2" or x in other]
    if rng.random() < 0.3:
        return f"EXIST y {text}", [" ; ".join(spelled(x, y) for y in NUMBERS) for x in NUMBERS]
    return text, [spelled(x, y) for x, y in product(NUMBERS, repeat=2)]
