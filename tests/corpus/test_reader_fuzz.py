"""Seeded fuzzing of the readers against Python's json and csv modules. TOKPIPE_FUZZ multiplies the rounds."""

import csv
import io
import json
import os
import random
import re

import pytest
from support import awkward_texts

import tokpipe
from tokpipe.corpus import chunks
from tokpipe.corpus.batches import parse_chunks
from tokpipe.corpus.books import Books
from tokpipe.corpus.formats.json import JsonFramer
from tokpipe.corpus.listing import list_corpus
from tokpipe.corpus.plan import Span, SpanFacts, plan_units
from tokpipe.corpus.reading import read_span

ROUNDS = 500 * int(os.environ.get("TOKPIPE_FUZZ", "1"))
VALID_TEXTS = awkward_texts(300, longest=12)
TEXTS = [
    *VALID_TEXTS,
    '"',
    "\\",
    '\\"',
    "{",
    "}]",
    ",",
    "a,b",
    "\ufeff",
    "\ud800",
    "\udc00x",
    "NaN",
    "x" * 200,
]
JSON_DAMAGE = [
    *(bytes([byte]) for byte in b'"\\{}[],: \n\r\t\0\x0c\x1f\xff\xc3-+.0e1'),
    *[b"\\u", b"\\ud800", b"\\udc00", b"\\u0000", b"\\x", b"\xed\xa0\x80", b"\xc0\x80", b"/**/", b"}{", b"},{"],
    *(
        b'"x":%s,' % value
        for value in b"NaN -NaN Inf -Inf Infinity -Infinity 1e999 01 1. .5 -0 tru nul 1E+2 - 1e".split()
    ),
    *[b'"text":"again",', b'"text":null,', b'"id":1.50,', b'"id":-0,', b'"id":%s,' % (b"9" * 30), b'"te\\u0078t":"e",'],
    *[b'"x":"\\q",', b'"x":"\x01",', b'"x":[1,],', b'"x":{"a"},', b'"x":[1 2],', b'"x":"\\u12",', b'"x":{]},'],
]
CSV_DAMAGE = [b'"', b'""', b",", b"\n", b"\r", b"\r\n", b"\0", b"\xff", b" ", b"\xef\xbb\xbf", b',"', b'",', b"\\"]

# The sizes below which a chunk is parsed in Python: none, or all.
FAST_PATH = 0
PYTHON_PATH = 1 << 40


@pytest.fixture(autouse=True, params=[FAST_PATH, PYTHON_PATH], ids=["fast", "python"])
def parsing_path(request, monkeypatch):
    monkeypatch.setattr(chunks, "SMALL_CHUNK", request.param)


def read(path, rng, **settings):
    """Return rows of (text, id), read through units and chunks of random sizes; or None if the file is refused."""
    corpus = tokpipe.Corpus(path, **settings)
    books = Books()
    found = []
    try:
        for unit in plan_units(list_corpus(corpus).sources, corpus, rng.choice([23, 150, 10**6])):
            span_chunks = read_span(unit.spans[0], corpus, rng.choice([1, 17, 200, 10**6]), SpanFacts())
            for batch in parse_chunks(span_chunks, corpus, books):
                found += zip(batch.text.to_pylist(), batch.id.to_pylist(), strict=True)
    except tokpipe.TokpipeError as error:
        assert error.exit_code == 3
        assert path.name in str(error)
        return None
    assert books.read == len(found) + books.empty + books.rejected
    # An id that was made up depends on where the file was cut.
    return [(text, None if identifier.startswith(path.name) else identifier) for text, identifier in found]


def texts(rows):
    return None if rows is None else [text for text, _ in rows]


def damaged(content, rng, insertions, keep=0):
    """Return the content with up to two insertions or deletions, past its first `keep` bytes."""
    for _ in range(rng.choice([0, 1, 1, 2])):
        place = rng.randint(keep, len(content))
        insertion = rng.choice([*insertions, b"", b""])
        is_json_member = insertion.endswith(b",") and len(insertion) > 2
        if is_json_member and b"{" in content[place:]:
            place = content.index(b"{", place) + 1
        deletion = rng.choice([1, 3, 10**6])
        resume = place if insertion else place + deletion
        content = content[:place] + insertion + content[resume:]
    return content


def json_record(rng):
    fields = {
        "text": rng.choice(TEXTS),
        "id": rng.choice(["a", "b", "c", 7]),
        "m": [{"text": rng.choice(TEXTS)}, 1.5],
    }
    shuffled = rng.sample(list(fields), len(fields))
    kept = {name: fields[name] for name in shuffled if name == "text" or rng.random() < 0.7}
    return json.dumps(kept, ensure_ascii=rng.random() < 0.5).encode(errors="backslashreplace")


def json_records(rng):
    return [json_record(rng) for _ in range(rng.randint(1, 6))]


def expected_texts(records):
    """Return the texts that are not empty, or raise ValueError if a record has none."""
    found = []
    for record in records:
        if not isinstance(record, dict) or not isinstance(record.get("text"), str):
            raise ValueError
        if record["text"]:
            found.append(re.sub("[\ud800-\udfff]", "\ufffd", record["text"]))
    return found


def test_json_lines(tmp_path):
    rng = random.Random(1)
    path = tmp_path / "f.jsonl"
    outcomes = set()
    for _ in range(ROUNDS):
        line_break = rng.choice([b"\n", b"\r\n", b"\n \n"])
        content = damaged(line_break.join(json_records(rng)) + b"\n", rng, JSON_DAMAGE, keep=2)
        path.write_bytes(content)
        good = []
        has_bad = False
        for line in content.split(b"\n"):
            if not line.strip(b" \t\r"):
                continue
            try:
                good += expected_texts([json.loads(line.decode())])
            except ValueError:
                has_bad = True
        rows = read(path, rng)
        assert texts(rows) == (None if has_bad else good), content
        assert texts(read(path, rng, on_error="skip")) == good, content
        assert rows == read(path, rng), content  # ids too, however it is cut
        outcomes.add(has_bad)
    assert outcomes == {True, False}


def random_json(rng, depth):
    """Return a value with keys that repeat, hold dots or are escaped, and with blanks wherever they may stand."""
    blank = rng.choice(["", "", " ", "\t\r "])
    if depth and rng.random() < 0.4:
        keys = rng.choices(['"m"', '"id"', '"m.id"', '"\\u006d"', '"é"', '""', '"\\\\"', '"i\\"d"'], k=rng.randrange(5))
        members = (f"{blank}{key}{blank}:{random_json(rng, depth - 1)}" for key in keys)
        return f"{blank}{{{','.join(members)}{blank}}}{blank}"
    if depth and rng.random() < 0.1:
        return f"[{','.join(random_json(rng, depth - 1) for _ in range(rng.randrange(3)))}]"
    text = json.dumps(rng.choice(VALID_TEXTS) * rng.choice([0, 1, 1, 9]), ensure_ascii=rng.random() < 0.5)
    return blank + rng.choice([text, text, text, "null", "true", "-0", "-0.0", "1E+2", "7", '"}\\/\\\\"']) + blank


def random_json_lines(rng):
    """Return lines of random objects, each with a text as its last member."""
    lines = []
    for _ in range(8 * ROUNDS):
        value = random_json(rng, 3).strip()
        if value.startswith('{"'):
            text = json.dumps(rng.choice(VALID_TEXTS))
            lines.append(f'{value.removesuffix("}")},"text":{text}}}\n')
    return "".join(lines)


@pytest.mark.parametrize("field", ["id", "m.id", "m.m.é", "\\"])
def test_json_fields_are_found_as_python_finds_them(field, tmp_path, monkeypatch):
    path = tmp_path / "f.jsonl"
    path.write_text(random_json_lines(random.Random(5)))
    corpus = tokpipe.Corpus(path, id_field=field)
    span = Span.whole(list_corpus(corpus).sources[0])
    parse_all = JsonFramer.parse_all
    parsed_at_once = []

    def parse_and_note(framer, chunk):
        columns = parse_all(framer, chunk)
        parsed_at_once.append(columns is not None)
        return columns

    def read_rows(small_chunk):
        monkeypatch.setattr(chunks, "SMALL_CHUNK", small_chunk)
        batches = parse_chunks(read_span(span, corpus, 100, SpanFacts()), corpus, Books())
        return [row for batch in batches for row in zip(batch.text.to_pylist(), batch.id.to_pylist(), strict=True)]

    monkeypatch.setattr(JsonFramer, "parse_all", parse_and_note)
    rows = read_rows(FAST_PATH)
    assert rows == read_rows(PYTHON_PATH)
    assert any(not identifier.startswith("f.jsonl") for _, identifier in rows)
    assert sum(parsed_at_once) > ROUNDS // 10


def test_json_array(tmp_path):
    rng = random.Random(2)
    path = tmp_path / "f.json"
    outcomes = set()
    for _ in range(ROUNDS):
        comma = rng.choice([b",", b",\n  "])
        content = damaged(b"[" + comma.join(json_records(rng)) + b"\n]\n", rng, JSON_DAMAGE, keep=1)
        path.write_bytes(content)
        try:
            expected = expected_texts(json.loads(content.decode()))
        except ValueError:
            expected = None
        assert texts(read(path, rng)) == expected, content
        outcomes.add(expected is None)
    assert outcomes == {True, False}


def expected_csv_rows(content, quotes):
    """Return rows of (text, id) as the csv module reads a file of ids and texts, or None if it is to be refused."""
    quoting = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    try:
        _header, *rows = csv.reader(io.StringIO(content.decode(), newline=""), strict=True, quoting=quoting)
    except (ValueError, csv.Error):
        return None
    for row in rows:
        is_blank = not any(row) or (len(row) == 1 and row[0].isspace())
        has_two_cells = len(row) > 1 and not any(row[2:])
        if not is_blank and not has_two_cells:
            return None
    return [(row[1], row[0] or None) for row in rows if any(row[1:])]


@pytest.mark.parametrize("quotes", [True, False])
def test_csv(tmp_path, quotes):
    rng = random.Random(3)
    path = tmp_path / "f.csv"
    header = b"id,text\n"
    outcomes = set()
    for _ in range(ROUNDS):
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\r\n", quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        writer.writerows([rng.choice(["a", "7", ""]), rng.choice(TEXTS)] for _ in range(rng.randint(1, 6)))
        content = damaged(header + table.getvalue().encode(errors="replace"), rng, CSV_DAMAGE, keep=len(header))
        path.write_bytes(content)
        expected = expected_csv_rows(content, quotes)
        assert read(path, rng, quotes=quotes) == expected, content
        outcomes.add(expected is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("settings", "gap"),
    [
        ({"text_unit": "line"}, r"\r?\n"),
        ({"text_unit": "paragraph"}, r"\A(?:[ \t]*\r?\n)+|\r?\n(?:[ \t]*\r?\n)+|\r?\n\Z"),
        ({"separator": r"--\n"}, r"--\r?\n"),
    ],
)
def test_plain_text(tmp_path, settings, gap):
    rng = random.Random(4)
    path = tmp_path / "f.txt"
    alphabet = ["a", "é中", " ", "\t", "\n", "\n", "\r\n", "-", "--", "\u2028"]
    for _ in range(ROUNDS // 2):
        content = "".join(rng.choices(alphabet, k=rng.randrange(40)))
        path.write_bytes(content.encode())
        expected = [text for text in re.split(gap, content) if text]
        assert texts(read(path, rng, **settings)) == expected, content
