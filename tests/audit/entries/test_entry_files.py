"""The files of vocab, and the page in a real browser."""

import contextlib
import csv
import json
import re
import shutil
import time

import pytest
from entries_support import word_list
from playwright.sync_api import sync_playwright
from support import HOSTILE, SAMPLE, cli, contents, make_records, model_folder, published, refused, write

import tokpipe
from tokpipe.text.showing import FORMULA_START, visible_token

FILES = {"entries.csv", "entries.html", "entries.json"}
NASTY = [*HOSTILE, "</script><img src=x>", "<!--<script>", "\t=1", "'=1", "a\0\r\nb", "\u0301x", "\\xf0", "__proto__"]


def without_state(folder):
    return {name: content for name, content in contents(folder).items() if not name.startswith(".tokpipe/")}


def test_the_csv_has_every_entry_exactly_and_no_formula(small, tmp_path):
    nasty = word_list(*NASTY)
    for own, other in ((small, nasty), (nasty, small)):
        assert len(tokpipe.vocab(own, tmp_path, against=other, search="@")) == 1
        with open(tmp_path / "entries.csv", newline="") as file:
            rows = list(csv.DictReader(file))
        assert [bytes.fromhex(row["hex"]) for row in rows] == list(map(own.token_bytes, range(own.vocab_size)))
        cells = [cell for row in rows for cell in row.values()]
        assert not any(re.match(FORMULA_START, cell) or re.search("[\0-\x1f\u202e]", cell) for cell in cells)
    assert without_state(tmp_path).keys() == FILES


def test_the_terminal_gets_no_control_codes_and_the_json_is_the_summary(tmp_path):
    folder = tmp_path / "[red]\x1b[2J"
    word_list(*NASTY).save(folder)
    for search in ([], ["--search", "\x1b"]):
        printed = cli("vocab", folder, "--against", folder, *search).stdout
        assert "[red]a<0x1B>[2J" in printed and not re.search("[\0\x1b\r\u202e]", printed)
    summary = json.loads(cli("vocab", folder, "-o", tmp_path / "out", "--json").stdout)
    assert summary.pop("output") == str(tmp_path / "out")
    assert (
        json.loads((tmp_path / "out/entries.json").read_bytes())
        == {"format": "tokpipe-entries", "format_version": 1, "tokpipe": tokpipe.__version__} | summary
    )


@pytest.mark.slow
def test_the_files_of_other_results_and_its_own_stay_apart(small, tmp_path):
    writers = {
        "tokenizer": lambda folder, size: tokpipe.train(SAMPLE, folder, vocab_size=300 + size, retrain=True),
        "report": lambda folder, size: tokpipe.report(SAMPLE, small, folder, context_window=size),
        "dataset": lambda folder, size: tokpipe.encode(make_records(size), small, folder, overwrite=True),
        "export": lambda folder, size: tokpipe.export(
            tmp_path / "dataset", folder, format="packed", length=size, overwrite=True
        ),
    }
    for name, write_result in writers.items():
        folder = tmp_path / name
        write_result(folder, 8)
        before = without_state(folder)
        tokpipe.vocab(small, folder)
        after = without_state(folder)
        assert after.keys() - before.keys() == FILES and before.items() <= after.items()
        write_result(folder, 16)
        assert all((folder / file).read_bytes() == after[file] for file in FILES)


@pytest.mark.parametrize("name", sorted(FILES))
def test_a_users_file_is_never_replaced(name, small, tmp_path):
    write(tmp_path / name, "mine")
    with refused(2, name, "was not written by tokpipe"):
        tokpipe.vocab(small, tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_copy_without_the_hidden_folder_is_still_its_own(small, tmp_path):
    tokpipe.vocab(small, tmp_path)
    shutil.rmtree(tmp_path / ".tokpipe")
    tokpipe.vocab(small, tmp_path, corpus=SAMPLE)
    assert "corpus" in json.loads((tmp_path / "entries.json").read_bytes())


def test_a_corpus_folder_does_not_read_the_files_as_data(small, tmp_path):
    corpus = shutil.copytree(SAMPLE, tmp_path / "corpus")
    before = tokpipe.count(corpus, small)
    for folder in (corpus, corpus / "listed"):
        tokpipe.vocab(small, folder)
    assert tokpipe.count(corpus, small) == before
    with refused(3, "is no corpus", "tokpipe vocab"):
        tokpipe.count(corpus / "listed", small)


# The page


@contextlib.contextmanager
def opened(folder, width=1200):
    """Fails if the page asks for anything but itself, or logs an error."""
    program = shutil.which("chromium") or pytest.skip("needs Chromium on PATH")
    address = (folder / "entries.html").as_uri()
    events = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page = browser.new_page(viewport={"width": width, "height": 800})
        for kind in ("request", "console", "pageerror"):
            page.on(kind, events.append)
        page.goto(address)
        yield page
        browser.close()
    assert [getattr(event, "url", event) for event in events] == [address]


def found_ids(page):
    return list(map(int, page.locator("#matches tbody td:first-child").all_text_contents()))


def test_entries_stay_text_in_the_page(tmp_path):
    word_list(*NASTY).save(tmp_path / "<img src=x>")
    tokpipe.vocab(tmp_path / "<img src=x>", tmp_path, against=tmp_path / "<img src=x>", corpus=[{"text": "a"}])
    with opened(tmp_path) as page:
        for number, text in enumerate(NASTY, 1):
            page.fill("#id", str(number))
            assert page.locator("#matches bdi").all_text_contents() == [visible_token(text.encode())]
        assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
        assert page.title() == "The vocabulary of <img src=x>"
        text = page.locator(".sections").last.text_content()
        assert HOSTILE[0] in text and "\u202e" not in text and "too small" in page.inner_text(".note")


@pytest.mark.slow
def test_the_page_fits_a_phone_and_paper(small, tmp_path):
    tokenizer = published("gpt-neox-olmo.tokenizer.json")  # with entries of 512 bytes, and many scripts
    frame = tokpipe.vocab(tokenizer, tmp_path, against=small, corpus=SAMPLE)
    scrolls = "[...document.querySelectorAll('body *')].some(one => /auto|scroll/.test(getComputedStyle(one).overflow))"
    with opened(tmp_path, width=360) as page:
        page.select_option("#group", "partial")
        assert page.inner_text("#status") == "369 entries found, of which 100 are shown."
        for _ in range(3):
            page.click("#more")
        assert found_ids(page) == frame.filter("partial")["id"].to_list() and page.is_hidden("#more")
        page.select_option("#group", "")
        page.fill("#text", 100 * " ")
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360 and not page.evaluate(scrolls)

        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = false)")
        assert page.pdf().startswith(b"%PDF")
        page.emulate_media(media="print")
        assert page.is_visible("#matches") and page.is_hidden("#more")
        assert page.locator("details[data-printed]:not([open])").count() == 0 < page.locator("details[open]").count()


@pytest.mark.slow
def test_the_search_is_quick_among_262_144_entries(tmp_path):
    frame = tokpipe.vocab(model_folder("gemma3", tmp_path), tmp_path, search=" river")
    with opened(tmp_path) as page:
        started = time.monotonic()
        for text in ("e", " ", " r", " river"):
            page.fill("#text", text)
        assert time.monotonic() - started < 4
        exact = frame.filter(token=" river")["id"].item()
        assert found_ids(page)[0] == exact and sorted(found_ids(page)) == frame["id"].to_list()
