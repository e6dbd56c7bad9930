"""The junction tree on dense tables.

Variable elimination (Dechter's buckets) is broken down into *contractions*: each multiplies two
tensors and sums over the axes that the result lacks, so a clique's table is never stored. The
backward pass is the derivative of the forward one (Darwiche, 2003), which is again contractions
and needs no division; a tensor times its derivative is a marginal.

`contractions` pairs the tensors, and `fusing` spares the largest products. `schedule` lists the
steps that an operation needs and places their results in memory. `execution` runs them, by `loops`.
`tree` is the plan that others see, and `compiling` makes one. `gates` first turns a program's rules
into tables, and `zeros` narrows a network by what its tables rule out.
"""

from plang.infer.junction.compiling import compile_junction_tree

__all__ = ["compile_junction_tree"]
