"""The likeliest joint value of some formulas (`map`), or of all the atoms that matter (`mpe`).

`task` names them and reports. `proving` tries elimination and branch and bound, and where neither
ends, `searching` anneals.
"""

from plang.tasks.likeliest.task import Likeliest, maximum_a_posteriori, most_probable_explanation

__all__ = ["Likeliest", "maximum_a_posteriori", "most_probable_explanation"]
