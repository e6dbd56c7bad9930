"""The page of `plang explore` in headless Chromium. `.ci/browser-test` runs this file."""

import re
from contextlib import ExitStack
from itertools import combinations

import pytest
from playwright.sync_api import expect

from benchmarks.browser import chromium, exploring, opened, settled

LAWN = "0.2::rain.\n0.5::hose.\nwet :- rain.\nwet :- hose.\n"
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def explore(browser, tmp_path):
    errors = []

    def start(text):
        (tmp_path / "model.pl").write_text(text)
        page = opened(browser, stack.enter_context(exploring(tmp_path / "model.pl")))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        stack.callback(page.close)
        return page

    with ExitStack() as stack:
        yield start
    assert not errors


def value(page, node, name="true"):
    return page.get_by_role("group", name=node, exact=True).get_by_title(name, exact=True)


def shows(page, node, figure, move=""):
    expect(value(page, node).locator(".figure")).to_have_text(figure)
    expect(value(page, node).locator(".move")).to_have_text(move)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def test_with_the_mouse(explore):
    page = explore(LAWN)
    value(page, "wet").click()
    shows(page, "rain", "0.333", "+.133")
    expect(page.locator("#moved li").first).to_contain_text("hose = true")
    page.get_by_label("Why rain?").click()
    expect(page.locator("#why")).to_contain_text("P(rain | wet) = 0.333")
    value(page, "hose", "false").click()
    shows(page, "rain", "1", "+.667")
    value(page, "rain", "false").click()
    expect(page.locator("#refusal")).to_contain_text(re.compile("not taken.*impossible", re.S))
    page.get_by_text("Step back", exact=True).click()
    shows(page, "rain", "0.333", "\N{MINUS SIGN}.667")
    value(page, "wet").click(modifiers=["Shift"])
    shows(page, "rain", "0.2", "\N{MINUS SIGN}.133")
    expect(page.locator(".link.cut")).to_have_count(2)


def test_with_the_keyboard(explore):
    page = explore(LAWN)
    for _ in range(10):
        if not page.locator(".node .value:focus").count():
            press(page, "Tab")
    press(page, "ArrowDown", "ArrowDown", "Enter")
    shows(page, "rain", "0.333", "+.133")
    press(page, "a", *"rain,hose", "Enter")
    expect(page.locator("#answers .figure")).to_have_text("0.1667")
    press(page, "Escape", "f")
    expect(page.locator("#answers .figure")).to_have_text("0.1")
    press(page, "u", "/", *"hos", "Enter", "w")
    expect(page.locator("#why")).to_contain_text("P(hose | wet) = 0.833")
    press(page, "Escape", "u")
    expect(page.locator("#why")).to_be_hidden()
    expect(page.locator("#settings")).to_contain_text("Nothing yet")


def test_it_follows_the_file_and_shows_names_as_text(explore, tmp_path):
    page, path = explore(LAWN), tmp_path / "model.pl"
    value(page, "wet").click()
    settled(page)
    path.write_text(LAWN + f"'{HOSTILE}' :- rian.")
    expect(page.locator("#error")).to_contain_text(re.compile(r"model.pl:5:.*<img", re.S))
    shows(page, "rain", "0.333")
    path.write_text(LAWN.replace("0.2", "0.5") + f"'{HOSTILE}' :- rain.")
    shows(page, "rain", "0.667", "+.333")
    expect(page.locator("#error")).to_be_hidden()
    value(page, f"'{HOSTILE}'").click()
    press(page, "w")
    for panel in "#why", "#settings", "#caption":
        expect(page.locator(panel)).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 0


def test_seventy_nodes_stay_readable(explore):
    causes = "".join(f"0.3::cause{n}.\n" for n in range(10))
    signs = "".join(f"0.8::sign{n} :- cause{n % 10} ; cause{n * n % 7}.\n" for n in range(60))
    page = explore(causes + signs + "cause0 :- sign0.")
    boxes = page.evaluate(
        "[...document.querySelectorAll('.node')].map((n) => n.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) == 70 and min(box["width"] for box in boxes) > 110
    assert all(box["left"] >= 0 and box["right"] <= 1300 for box in boxes)
    for a, b in combinations(boxes, 2):
        beside = a["right"] <= b["left"] or b["right"] <= a["left"]
        assert beside or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_clicks_outlast_a_save_that_lacks_their_nodes(explore, tmp_path):
    page, path = explore(LAWN), tmp_path / "model.pl"
    value(page, "wet").click()
    value(page, "hose", "false").click(modifiers=["Shift"])
    shows(page, "rain", "1", "+.667")
    path.write_text("0.2::rain.")
    expect(page.locator("#settings .idle")).to_contain_text(["wet = true", "hose = false"])
    page.get_by_label("Take back hose = false (forced)").click()
    settled(page)
    path.write_text(LAWN + "query(hose | rain).")
    shows(page, "rain", "0.333", "+.133")
    expect(page.locator("#settings .idle")).to_have_count(0)
    expect(page.locator("#asked .figure")).to_have_text("0.5")


def test_numbers_leave_room_for_names(explore):
    page = explore("0.0000123::a_cause_with_a_long_name. b :- a_cause_with_a_long_name. 0.5::c.")
    cut = """[...document.querySelectorAll('.name')]
        .filter((name) => name.scrollWidth > name.clientWidth).map((name) => name.textContent)"""
    for name in "true", "false", "false":
        value(page, "b", name).click()
        settled(page)
        assert page.evaluate(cut) == []
