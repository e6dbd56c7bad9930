"""Errors and likely mistakes, found without running a program."""

from plang.tasks.check.findings import Findings, check_sources, check_theory, likely_mistakes

__all__ = ["Findings", "check_sources", "check_theory", "likely_mistakes"]
