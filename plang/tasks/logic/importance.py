"""The importance measures of risk analysis (Vesely and others 1983)."""

from __future__ import annotations

import math
from typing import NamedTuple

from plang.arrays import ints
from plang.tasks.logic.sensitivity import Sensitivity
from plang.theory.rules import RuleParameter

MEASURES = "Fussell-Vesely", "Birnbaum", "achievement worth", "reduction worth"
_ROUNDING = 1e-11


class Importance(NamedTuple):
    """The goal has probability P, but P1 if the cause were certain and P0 if it were impossible."""

    fussell_vesely: float  # 1 - P0 / P
    birnbaum: float  # P1 - P0
    risk_achievement_worth: float  # P1 / P
    risk_reduction_worth: float  # P / P0

    def json(self) -> dict[str, float | None]:
        """JSON has no infinity."""
        return {name: None if own == math.inf else own for name, own in self._asdict().items()}

    def cells(self) -> list[str]:
        return [f"{own:.4g}" for own in self]


def importance(
    parameters: list[RuleParameter], probability: float, sensitivity: Sensitivity
) -> dict[str, Importance]:
    """Without the causes that the evidence settles."""
    if not (probability and parameters):
        return {}
    found, extremes = {}, sensitivity.extremes(ints([own.entry for own in parameters]))
    for own, always, never in zip(parameters, *(side.tolist() for side in extremes), strict=True):
        if abs(always - never) <= _ROUNDING:
            always = never = 1.0
        if not math.isnan(always + never):
            worths = always, 1 / never if never else math.inf
            found[own.name] = Importance(1 - never, probability * (always - never), *worths)
    return dict(sorted(found.items(), key=lambda pair: -float(f"{pair[1][0]:.10g}")))
