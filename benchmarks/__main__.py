"""Time plang beside its peers, check that the answers agree, and print the tables.

The peers come with `pip install -e '.[peers]'`. Nothing else should be running.
"""

from __future__ import annotations

import re
import tempfile
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Settings, Table

BENCHMARKS = (
    "programs",
    "peers",
    "networks",
    "learning",
    "sampling",
    "calibration",
    "markov",
    "suites",
    "startup",
    "reading",
    "decisions",
    "proofs",
    "recursion",
    "grounding",
    "page",
)
PAGE = Path(__file__).parent.parent / "docs" / "performance.md"


def markdown(table: Table) -> Iterator[str]:
    yield f"## {table.title}\n"
    yield textwrap.fill(table.method, 100, break_on_hyphens=False) + "\n"
    yield "| " + " | ".join(table.columns) + " |"
    yield "|---" * len(table.columns) + "|"
    for row in table.rows:
        yield "| " + " | ".join(map(str, row)) + " |"
    yield ""


def write_section(name: str, lines: list[str]) -> None:
    """Replace what stands between the benchmark's two markers in the page."""
    start, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->\n"
    section = "\n".join([start + "\n".join(lines), end])
    page = PAGE.read_text(encoding="utf-8")
    page, found = re.subn(f"{start}.*{end}", lambda _: section, page, flags=re.DOTALL)
    PAGE.write_text(page if found else f"{page}\n{section}", encoding="utf-8")


def main() -> None:
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="all by default: " + ", ".join(BENCHMARKS))
    parser.add_argument("--networks", type=Path, help="a folder of networks with their evidence")
    parser.add_argument("--markov", type=Path, help="a folder with UW-CSE and Cora")
    parser.add_argument("--suites", type=Path, help="a folder with the public suites")
    parser.add_argument("--limit", type=float, default=30, help="seconds for one run of a peer")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    for name in args.names or BENCHMARKS:
        # A command's peak memory is at least that of the process which starts it.
        with ProcessPoolExecutor(1) as fresh:
            fresh.submit(measure, name, args).result()


def measure(name: str, args: Namespace) -> None:
    lines = []
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(
            Path(scratch), args.networks, args.limit, args.write, args.markov, args.suites
        )
        for table in import_module(f"benchmarks.{name}").tables(settings):
            for line in markdown(table):
                print(line, flush=True)
                lines.append(line)
    if args.write and lines:
        write_section(name, lines)


if __name__ == "__main__":
    main()
