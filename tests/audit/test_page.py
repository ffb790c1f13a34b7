"""report.html in a real browser."""

import contextlib
import shutil

import numpy as np
import pytest
from audit_support import BERT, XLM_R, saved_report
from playwright.sync_api import sync_playwright
from support import HOSTILE, from_hub, published, read_records, shared, write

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
    tokenizers = [from_hub(BERT), from_hub(XLM_R), *map(published, TOKENIZERS)]
    tokpipe.report(write(folder / "a.jsonl", records), tokenizers, folder, align="id", reference="en")
    return folder


@pytest.mark.slow
def test_the_scoreboard_comes_first_and_findings_name_causes(flores):
    report = saved_report(flores)
    with opened(flores) as page:
        assert page.locator("h2").all_inner_texts()[:2] == ["Scoreboard", "Findings"]
        assert page.locator(".verdict").inner_text() == report["verdict"]
        names = page.locator(".scoreboard tbody th bdi").all_inner_texts()
        assert names == [score["tokenizer"] for score in report["scoreboard"]] and names[0] == "o200k_base"
        assert page.locator(".findings section").last.locator("p").inner_text().startswith("It loses 9")
        text = page.locator(".findings section", has_text="gpt2").inner_text()
        assert all(words in text for words in ("Shan (shn_Mymr) pays", "partial characters", "marks", "Myanmar script"))


@pytest.mark.slow
def test_tables_sort_and_the_tokenizer_can_be_chosen(flores):
    with opened(flores) as page:
        assert page.locator(".heat tbody td").count() == 204 * 8 and page.locator("svg:visible").count() == 1
        for descending in (True, False):
            page.locator(".heat thead button").nth(5).click()
            values = list(map(float, page.locator(".heat tbody td:nth-child(6)").all_text_contents()))
            assert values == sorted(values, reverse=descending)
        page.select_option("#picker", label="llama3")
        assert page.locator(".chart:visible h2").inner_text() == "Premium under llama3"
        widths = numbers(page.locator(".fill:visible"), "one.getBoundingClientRect().width")
        assert len(widths) == 204 and widths == sorted(widths, reverse=True) and widths[0] > widths[-1] > 20


@pytest.mark.slow
def test_a_language_that_is_lost_is_never_among_the_best_cells(flores):
    with opened(flores) as page:
        khmer = page.locator(".heat tbody tr", has_text="khm_Khmr").locator("td")
        assert khmer.last.inner_text().endswith("% lost") and khmer.last.get_attribute("style") is None
        for _ in ("descending", "ascending"):
            page.locator(".heat thead button").last.click()
            are_lost = ["lost" in text for text in page.locator(".heat tbody td:last-child").all_text_contents()]
            assert are_lost == sorted(are_lost) and sum(are_lost) > 20


@pytest.mark.slow
@pytest.mark.parametrize(("media", "width"), [("screen", 1200), ("screen", 800), ("screen", 360), ("print", 700)])
def test_every_row_is_shown_and_nothing_sticks_out(media, width, flores):
    with opened(flores, width) as page:
        page.emulate_media(media=media)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for table in page.locator(".heat, .costs:visible, .metrics:visible").all():
            assert table.locator("tbody tr:visible").count() == 204
            assert table.evaluate("one => one.parentNode.scrollHeight <= one.parentNode.clientHeight + 1")


@pytest.mark.slow
def test_a_fragmented_word_has_one_space_before_it_at_most(flores):
    with opened(flores) as page:
        shown = "one => [...one.children].map(token => token.firstChild.textContent).join('')"
        words = page.locator(".words .tokens").evaluate_all(f"all => all.map({shown})")
        assert any(word.startswith("·") for word in words) and not any(word.startswith("··") for word in words)
        definition = page.locator("dt:text-is('Unknown tokens') + dd").inner_text()
        assert definition.startswith("The share of tokens that are the unknown token")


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
        example = page.locator(".example", has=page.locator("summary", has_text="heb_Hebr"))
        example.locator("summary").click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        tokens = example.locator("h3 + .tokens").first.locator("i")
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
