"""Bottom-up compilation to binary decision diagrams, for rules of any treewidth, with recursion.

A diagram is as small as the function allows, whatever the rules that spell it. So it suits fault
trees, in which many gates share few causes, and dense recursion over few choices.

`formulas` finds the modules, `orders` ranks the choices, and `building` runs the `manager` on one
order. `engine` races a few, and `circuits` turns the winner into a plan.
"""

from plang.infer.bdd.engine import compiling

__all__ = ["compiling"]
