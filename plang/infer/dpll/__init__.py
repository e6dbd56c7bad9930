"""Top-down knowledge compilation for wide logic, as in the model counters sharpSAT-TD and d4.

An exhaustive DPLL search splits what is left of the clauses into components, and solves each
distinct one once. Its trace is a decision-DNNF, which is written as an arithmetic circuit.

`encoding` turns rules and tables into a weighted `cnf`, `preprocessing` shrinks that, `gates` finds
the `definitions` in it, and `branching` ranks its variables. `search` then runs on top of the SAT
solver of `cdcl`, with the `components` of each branch. `engine` puts these together.
"""

from plang.infer.dpll.engine import compiling

__all__ = ["compiling"]
