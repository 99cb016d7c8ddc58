"""The dashboard in a real browser."""

import httpx
import pytest
from playwright.sync_api import expect

from ripemap_atlas.derive.advice import advice
from ripemap_atlas.derive.opening import open_atlas
from ripemap_atlas.store.address import Address
from ripemap_dashboard.server import serving
from tests.support.browser import CHROMIUM, DRAWN, chromium
from tests.support.commands import ripemap
from tests.support.needs import needs
from tests.support.orchards import record_and_derive
from tests.support.row_surveys import record_survey, save_row, statuses
from tests.support.sample_atlas import ODD_NAME, add_view, two_surveys
from tests.support.saved_figures import with_intervals

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    needs(CHROMIUM, "Chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def blank(browser):
    """Fails the test if the page throws, shows an alert, or asks anyone else for anything."""
    faults = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on(
            "request",
            lambda request: (
                "//127.0.0.1:" in request.url
                or request.url.startswith("data:")
                or faults.append(request.url)
            ),
        )
        yield page
    assert faults == []


@pytest.fixture
def page(blank, tmp_path):
    with serving(two_surveys(Address(tmp_path / "a.gpkg"))) as link:
        blank.goto(link)
        blank.wait_for_selector(DRAWN)
        yield blank


def search(page, text):
    page.get_by_role("button", name="Search").first.click()
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def test_it_opens_on_the_answer_and_compares_surveys(page):
    expect(page.locator("h1")).to_have_text("1 tree looks ready, in block A.")
    expect(page.locator("#subline")).to_contain_text("1 turned ready")
    expect(page.locator("#map")).to_have_attribute("data-drawn", "30")
    page.select_option("#colour", "fruit")
    expect(page.locator("#legend")).to_contain_text("20 fruit")
    page.select_option("#survey", "2026-08-01")
    expect(page.locator("h1")).to_have_text("No tree looks ready yet.")


def test_a_tree_shows_its_history_evidence_and_photos(page):
    page.get_by_role("button", name="Row 1, tree 6").click()
    detail = page.locator("#detail")
    expect(detail.locator("tr")).to_contain_text(
        ["Survey", "2026-09-14 Looks ready", "2026-08-01 Not ready"]
    )
    expect(detail.locator(".crops circle")).to_have_count(20)
    detail.locator(".crops button").click()
    expect(detail).to_contain_text("hay")
    expect(detail.locator("img")).to_have_js_property("naturalWidth", 320)


def test_a_tree_shows_its_likely_ranges_or_its_doubt_on_a_phone(blank, tmp_path):
    blank.set_viewport_size({"width": 360, "height": 700})
    detail = blank.locator("#detail")
    with serving(with_intervals(Address(tmp_path / "a.gpkg"))) as link:
        blank.goto(link)
        blank.get_by_role("button", name="Row 1, tree 1").click()
        expect(detail.locator(".figures div")).to_contain_text(
            ["84 fruit seen likely 70 to 98", "80% ripe likely 72% to 87%", "6 fallen"],
            use_inner_text=True,
        )
        expect(detail.locator("td")).to_have_text(
            [
                *("2026-09-14 Looks ready", "84 likely 70 to 98 6 fallen", "80% likely 72% to 87%"),
                *("2026-08-01 Not ready", "60", "10%"),
            ]
        )
        expect(detail.locator(".crops circle")).to_have_count(3)
        assert detail.evaluate("panel => panel.scrollWidth") == 360
        search(blank, "1-2")
        expect(detail.locator(".notice")).to_contain_text("Fly again in calmer air.")
        expect(detail).not_to_contain_text("likely")


def test_the_map_answers_the_mouse_and_the_keyboard(page):
    page.locator("#map canvas").focus()
    page.keyboard.press("Enter")
    expect(page.locator("#detail h2")).to_contain_text("Tree 1-1")
    page.keyboard.press("Escape")
    expect(page.locator("#pick")).to_be_visible()
    page.locator("#map canvas").click()
    expect(page.locator("#detail")).to_contain_text("Not seen")


def test_names_stay_text_and_labels_can_be_searched(page):
    page.get_by_role("button", name="Flights").click()
    expect(page.locator("#live .item")).to_contain_text([ODD_NAME, f"{ODD_NAME}empty file"])
    search(page, ODD_NAME)
    expect(page.locator("#detail h2")).to_have_text(f"Tree {ODD_NAME}")
    search(page, "HAY")
    expect(page.locator("#found")).to_contain_text("2 photos found")


def test_a_pick_is_remembered_and_the_list_prints_with_a_map(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    expect(page.locator("#sheet-map polyline")).to_have_count(2)
    expect(page.locator("#sheet-map")).to_be_visible()
    page.emulate_media(media="screen")
    page.get_by_label("Row 1, tree 6 picked").check()
    expect(page.locator(".picked")).to_have_count(1)
    page.reload()
    expect(page.get_by_label("Row 1, tree 6 picked")).to_be_checked()


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_empty_atlas_fills_in_live_and_outlasts_a_dropped_connection(blank, tmp_path):
    address = Address(tmp_path / "a.gpkg")
    with serving(address) as link:
        blank.goto(link)
        expect(blank.locator("#empty")).to_contain_text("ripemap run")
        with open_atlas(address, write=True) as atlas:
            add_view(atlas, 1, "september.jpg")
        expect(blank.locator("h1")).to_contain_text("no orchard map yet")
        blank.wait_for_selector(DRAWN)
    expect(blank.locator("#connection")).to_have_text("Reconnecting…")
    with open_atlas(two_surveys(address), write=True) as atlas:
        record_and_derive(atlas)
    with serving(address, port=httpx.URL(link).port):
        expect(blank.locator("h1")).to_contain_text("1 tree looks ready")


def test_ticking_one_tree_marks_it_alone_and_every_figure_follows(blank, tmp_path):
    with open_atlas(Address(tmp_path / "a.gpkg"), write=True) as atlas:
        save_row(atlas)
        record_survey(atlas, "2026-09-01", trees=[0, 2, 3])
        record_survey(atlas, "2026-09-02", trees=[1], ripeness=0.1)
    with serving(atlas.address) as link:
        blank.goto(link)
        expect(blank.locator("h1")).to_contain_text("3 trees look ready")
        blank.get_by_label("Row 1, tree 1 picked").check()
        expect(blank.locator("h1")).to_contain_text("2 trees look ready")
        expect(blank.locator("#legend li")).to_contain_text(["Looks ready2", "Picked1"])
        assert statuses(atlas.address) == "p.rr--"
        title = ripemap("picklist", "--atlas", atlas.address)[0].splitlines()[0]
        expect(blank.locator("#sheet-title")).to_have_text(title)
        assert title.startswith("2 of 6 trees look ready")

        blank.get_by_role("button", name="Flights").click()
        expect(blank.locator("#live .figures").first).to_contain_text("16%covered")
        expect(blank.locator("#live .notice")).to_have_text(advice_on(atlas.address))
        blank.get_by_role("button", name="Pick list").click()
        blank.get_by_label("Row 1, tree 1 picked").uncheck()
        expect(blank.locator("h1")).to_contain_text("3 trees look ready")


def advice_on(address):
    with open_atlas(address) as atlas:
        return advice(atlas)
