"""report.html in a real browser."""

import contextlib
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support import HOSTILE, published, read_records, shared, write

import tokpipe

TOKENIZERS = ["gpt2.tokenizer.json", "smollm2.tokenizer.json", "olmo2-dolma2.tokenizer.json"]
TOKENIZERS += ["cl100k_base.tiktoken", "o200k_base.tiktoken", "llama3.tiktoken"]


@contextlib.contextmanager
def opened(folder, width=1200):
    """Fails if the page asks for anything but itself, or logs an error."""
    program = shutil.which("chromium") or pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page, events, address = (
            browser.new_page(viewport={"width": width, "height": 800}),
            [],
            (folder / "report.html").as_uri(),
        )
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", events.append)
        page.goto(address)
        yield page
        browser.close()
    assert events == [address]


def numbers(elements, expression):
    """Evaluate JavaScript for `one` of the elements after another, in a single call of the browser."""
    return elements.evaluate_all(f"all => all.map(one => Number({expression}))")


@pytest.fixture(scope="module")
def flores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flores")
    records = [r for r in read_records(shared("parallel/flores200-devtest.jsonl.zst")) if r["id"].endswith("00")]
    tokpipe.report(write(folder / "a.jsonl", records), map(published, TOKENIZERS), folder, align="id", reference="en")
    return folder


@pytest.mark.slow
def test_findings_come_first_and_name_causes(flores):
    with opened(flores) as page:
        assert page.locator("h2").first.inner_text() == "Findings"
        text = page.locator(".findings section").first.inner_text()
        assert all(words in text for words in ("Shan (shn_Mymr) pays", "partial characters", "marks", "Myanmar script"))


@pytest.mark.slow
def test_tables_sort_and_the_tokenizer_can_be_chosen(flores):
    with opened(flores) as page:
        assert page.locator(".heat tbody td").count() == 204 * 6 and page.locator("svg:visible").count() == 1
        for descending in (True, False):
            page.locator(".heat thead button").nth(5).click()
            values = list(map(float, page.locator(".heat tbody td:nth-child(6)").all_text_contents()))
            assert values == sorted(values, reverse=descending)
        page.select_option("#picker", label="llama3")
        assert page.locator(".chart:visible h2").inner_text() == "Premium under llama3"
        widths = numbers(page.locator(".fill:visible"), "one.getBoundingClientRect().width")
        assert len(widths) == 25 and widths == sorted(widths, reverse=True) and widths[0] > widths[-1] > 20


@pytest.mark.slow
def test_the_curve_can_be_read_off_its_axis(flores):
    with opened(flores) as page:
        chart, table = page.locator("svg:visible"), page.locator("table.curve:visible tbody td")
        values = numbers(chart.locator(".end"), "one.textContent")
        heights = numbers(chart.locator(".end"), "one.getAttribute('y')")
        dots = numbers(chart.locator("circle"), "one.getAttribute('cy')")
        read = np.exp(np.polyval(np.polyfit(heights, np.log(values), 1), dots))
        assert read == pytest.approx(list(map(float, table.all_text_contents())), rel=0.01)
        assert len(values) > 3 and len(dots) > 40 and chart.locator("polyline").count() == 204 + 7


@pytest.mark.slow
def test_a_narrow_screen_and_right_to_left_text(flores):
    with opened(flores, width=360) as page:
        page.evaluate("document.querySelectorAll('details:not(.example)').forEach(one => one.open = true)")
        example = page.locator(".example", has=page.locator("summary", has_text="heb_Hebr"))
        example.locator("summary").click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        tokens = example.locator("h3 + .tokens").nth(4).locator("i")
        assert tokens.nth(0).bounding_box()["x"] > tokens.nth(1).bounding_box()["x"]
        ids = list(map(int, tokens.locator("u").all_text_contents()))
        assert published(TOKENIZERS[4]).decode(ids) == example.locator("p").inner_text()


def test_labels_and_text_stay_text(small, tmp_path):
    corpus = write(tmp_path / "a.jsonl", [{"text": label * 2, "lang": label} for label in HOSTILE])
    small.save(tmp_path / "<img src=x>")
    tokpipe.report(corpus, [small, tmp_path / "<img src=x>"], tmp_path / "r")
    with opened(tmp_path / "r") as page:
        assert (page.locator("script").count(), page.locator("img").count()) == (1, 0) and page.title() != "run"
        text = page.locator("body").text_content()
        assert (
            HOSTILE[0] * 2 in text and "\u202e" not in text and page.locator(".heat tbody tr").count() == len(HOSTILE)
        )
