"""Errors and likely mistakes, found without running a program."""

from typing import TYPE_CHECKING, Any

from plang.tasks.check.slips import likely_mistakes

if TYPE_CHECKING:
    from plang.tasks.check.findings import Findings, check_sources, check_theory

__all__ = ["Findings", "check_sources", "check_theory", "likely_mistakes"]


def __getattr__(name: str) -> Any:
    """Every run looks for likely mistakes, and must not wait for the rest."""
    if name not in __all__:
        raise AttributeError(name)
    from importlib import import_module

    return getattr(import_module("plang.tasks.check.findings"), name)
