"""The likeliest whole world, as a weighted constraint problem for toulbar2.

toulbar2 (de Givry, Schiex and others) searches by branch and bound under soft arc consistency. It
keeps global state and cannot be interrupted, so its `worker` is a process of its own. `costs`
writes the problem, and `search` runs the process.
"""

from plang.infer.wcsp.costs import network_of
from plang.infer.wcsp.search import NOTHING, Found, Search, is_offered

__all__ = ["NOTHING", "Found", "Search", "is_offered", "network_of"]
