"""How long the page of `plang explore` takes to answer a click."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from statistics import median

from benchmarks.browser import chromium, exploring, opened
from benchmarks.harness import Settings, Table, duration

_NETWORKS = "alarm", "hepar2", "win95pts"
_CLICKS = 20
_TIMED_CLICK = """async ([place, shiftKey]) => {
  const stage = document.getElementById("stage");
  const card = document.querySelectorAll(".node")[place];
  const share = (row) => parseFloat(row.firstChild.style.width);
  const [row] = [...card.querySelectorAll(".value")].sort((a, b) => share(b) - share(a));
  const start = performance.now();
  await new Promise((done) => {
    new MutationObserver(() => stage.ariaBusy === "false" && done())
      .observe(stage, { attributeFilter: ["aria-busy"] });
    row.dispatchEvent(new MouseEvent("click", { shiftKey }));
  });
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  if (row.ariaPressed !== "true") throw new Error("the click was not taken");
  return (performance.now() - start) / 1000;
}"""


def tables(settings: Settings) -> Iterator[Table]:
    if settings.networks and find_spec("playwright") and shutil.which("chromium"):
        yield Table(
            "A click on the page",
            "From a click in headless Chromium until the frame with every bar's new number has been"
            f" drawn. The clicks are on {_CLICKS} different nodes in turn, from the first one after"
            " the page has opened, and each adds to those before it.",
            ("Network", "Nodes", "Observe, median", "Slowest", "Force, median", "Slowest"),
            _rows(settings),
        )


def _rows(settings: Settings) -> Iterator[list[object]]:
    assert settings.networks
    with chromium() as browser:
        for name in _NETWORKS:
            cells = []
            for forcing in False, True:
                with exploring(settings.networks / f"{name}.bif.gz") as address:
                    page = opened(browser, address)
                    count, times = page.locator(".node").count(), []
                    for click in range(_CLICKS):
                        page.wait_for_timeout(400)  # the bars come to rest
                        place = click * count // _CLICKS
                        times.append(page.evaluate(_TIMED_CLICK, [place, forcing]))
                    page.close()
                cells += [duration(median(times)), duration(max(times))]
            yield [name, count, *cells]
