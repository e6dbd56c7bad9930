"""The model as a diagram of its variables, which `draw` and `explore` both show.

`parts.py` is the description, `programs.py` and `networks.py` make one, and `readings.py` puts a
job's numbers on it. `asked.py` answers the queries that those numbers do not.
"""

from __future__ import annotations

from collections.abc import Sequence

from plang.tasks.diagram.networks import network_diagram
from plang.tasks.diagram.parts import Diagram
from plang.tasks.diagram.programs import program_diagram
from plang.theory.job import Job
from plang.theory.program import as_program


def diagram_of(job: Job, queries: Sequence[str] = ()) -> Diagram:
    """The whole model; with queries, only what all that is asked or observed depends on."""
    if theory := as_program(job.theory):
        return program_diagram(job, theory, queries)
    return network_diagram(job, queries)
