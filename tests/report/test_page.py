"""The page in a real browser."""

import json
import shutil

import numpy as np
import pytest
from report.fabricated import AWKWARD, fabricate, fabricate_anomaly, shade_of

from bustle.report.comparison import compare
from bustle.report.discovery import find

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not BROWSER, reason="no Chromium on PATH")
GREY = """async (image) => {
  await image.decode();
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, 1, 1).data[0];
}"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    hostile = {"notes": [AWKWARD[0]], "dataset": AWKWARD[4]}
    truth = fabricate(folder / "a <i>", AWKWARD, skill=1, record=hostile)
    fabricate(folder / "b", AWKWARD, skill=9, metrics={"synthetic": True})
    fabricate_anomaly(folder / "c", skill=2)
    gallery = json.loads((file := folder / "b/gallery/thumbnails.json").read_text())
    file.write_text(json.dumps({key: one | {"webp": '" onerror="window.injected=1'} for key, one in gallery.items()}))
    compare(find([str(folder)])).write_page(folder)
    return folder, *truth


@pytest.fixture(scope="module")
def page(runs):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page, trouble = playwright.chromium.launch(executable_path=BROWSER).new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: request.url.startswith("data:") or trouble.append(request.url))
        page.goto(address := (runs[0] / "report.html").as_uri())
        page.wait_for_selector("body.ready")
        yield page
        assert trouble == [address], "no error, nothing blocked, and no request but for the page itself"


def drawn(page, kind):
    (area := page.locator(f".{kind} .area").first).scroll_into_view_if_needed()
    area.and_(page.locator(".drawn")).wait_for()
    return area


def test_a_click_on_a_heading_sorts_by_the_figures(page):
    names, accuracy = page.locator("#table-1 td:first-child"), page.locator("#table-1 th").get_by_text("accuracy")
    accuracy.click()
    assert names.all_inner_texts() == ["b (simulated)", "c", "a <i>"]
    accuracy.click()
    assert names.all_inner_texts() == ["a <i>", "c", "b (simulated)"]


def test_a_click_on_a_cell_shows_its_clips(page, runs):
    _, labels, predicted = runs
    guess = int(next(p for p in predicted[labels == 0] if p))
    box = drawn(page, "confusion").locator(".nsewdrag").bounding_box()
    page.mouse.click(box["x"] + box["width"] * (guess + 0.5) / 5, box["y"] + box["height"] * 0.1, delay=50)
    assert page.locator("#drawer h2").inner_text() == f"{AWKWARD[0]} taken for {AWKWARD[guess]}"
    shown = {
        card.locator("figcaption").get_attribute("title"): card.locator("img").evaluate(GREY)
        for card in page.locator("#drawer .clip").all()
    }
    assert shown == {f"c{i}": shade_of(i) for i in np.flatnonzero((labels == 0) & (predicted == guess))}
    page.keyboard.press("Escape")
    assert page.locator("#drawer").is_hidden()


def test_a_point_shows_its_own_thumbnail_and_the_legend_picks_classes(page):
    area = drawn(page, "tsne")
    area.locator(".trace").nth(3).locator(".point").nth(1).hover(force=True)
    clip = int(page.locator("#tip figcaption").get_attribute("title")[1:])
    assert (page.locator("#tip b").inner_text(), clip % 5) == (AWKWARD[3], 3)
    assert page.locator("#tip img").evaluate(GREY) == shade_of(clip)
    page.locator(".tsne .legend").get_by_text(AWKWARD[1]).click()
    assert area.locator(".point").count() == 8


def test_mistakes_have_overlays_that_can_be_hidden(page):
    scores = [float(text.split()[1]) for text in page.locator("#mistakes small:first-of-type").all_inner_texts()]
    assert scores == sorted(scores, reverse=True)
    assert page.locator("#mistakes .heat:visible").count() == len(scores) == 6
    page.get_by_label("Overlay").click()
    assert page.locator("#mistakes .heat:visible").count() == 0
    page.locator("#mistakes select").select_option("b (simulated)")
    assert page.locator(".mistakes").inner_text() == "None of the test clips was mistaken."


def test_names_stay_text(page):
    ticks = drawn(page, "confusion").locator(".ytick text").all_text_contents()
    assert ticks == ["<script>window.in… 1", "=1+1 2", "50%_a&b $x^ 3", "군중 4", '<a href="//x.inva… 5']
    assert AWKWARD[0] in page.locator(".notes").inner_text()
    assert drawn(page, "charts").locator(".shapelayer path").count() == 2, "the level and the shade"
    assert page.evaluate("window.injected") is None
    assert page.locator("main a, main i, main script").count() == 0
    assert "partly simulated footage" in page.title()
