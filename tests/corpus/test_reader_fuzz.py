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
from tokpipe.corpus.batches import parse_chunks
from tokpipe.corpus.books import Books
from tokpipe.corpus.formats import csv as csv_format
from tokpipe.corpus.formats import json as json_format
from tokpipe.corpus.formats import text as text_format
from tokpipe.corpus.listing import list_corpus
from tokpipe.corpus.plan import plan_units
from tokpipe.corpus.reading import Findings, read_span

ROUNDS = 500 * int(os.environ.get("TOKPIPE_FUZZ", "1"))
TEXTS = [
    *awkward_texts(300, longest=12),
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


@pytest.fixture(autouse=True, params=["fast", "python"])
def parser(request, monkeypatch):
    for module in (csv_format, json_format, text_format):
        monkeypatch.setattr(module, "FEW", 0 if request.param == "fast" else 1 << 40)


def read(path, rng, **settings):
    """Rows of (text, id), through units and chunks of random sizes; None if the file is refused."""
    corpus, books, found = tokpipe.Corpus(path, **settings), Books(), []
    try:
        for unit in plan_units(list_corpus(corpus).sources, corpus, rng.choice([23, 150, 10**6])):
            chunks = read_span(unit.spans[0], corpus, rng.choice([1, 17, 200, 10**6]), Findings())
            for batch in parse_chunks(chunks, corpus, books):
                found += zip(batch.text.to_pylist(), batch.id.to_pylist(), strict=True)
    except tokpipe.TokpipeError as error:
        assert error.exit_code == 3 and path.name in str(error)
        return None
    assert books.read == len(found) + books.empty + books.rejected
    return [(text, None if identifier.startswith(path.name) else identifier) for text, identifier in found]


def damaged(content, rng, pieces, keep=0):
    for _ in range(rng.choice([0, 1, 1, 2])):
        place = rng.randint(keep, len(content))
        piece = rng.choice([*pieces, b"", b""])
        if piece.endswith(b",") and len(piece) > 2 and b"{" in content[place:]:
            place = content.index(b"{", place) + 1
        content = content[:place] + piece + content[place + (not piece) * rng.choice([1, 3, 10**6]) :]
    return content


def json_records(rng):
    def record():
        fields = {
            "text": rng.choice(TEXTS),
            "id": rng.choice(["a", "b", "c", 7]),
            "m": [{"text": rng.choice(TEXTS)}, 1.5],
        }
        kept = dict(item for item in rng.sample(list(fields.items()), 3) if item[0] == "text" or rng.random() < 0.7)
        return json.dumps(kept, ensure_ascii=rng.random() < 0.5).encode(errors="backslashreplace")

    return [record() for _ in range(rng.randint(1, 6))]


def document(record):
    if not isinstance(record, dict) or not isinstance(record.get("text"), str):
        raise ValueError
    return re.sub("[\ud800-\udfff]", "\ufffd", record["text"])


def texts(rows):
    return rows and [text for text, _ in rows]


def test_json_lines(tmp_path):
    rng, path, outcomes = random.Random(1), tmp_path / "f.jsonl", set()
    for _ in range(ROUNDS):
        content = damaged(rng.choice([b"\n", b"\r\n", b"\n \n"]).join(json_records(rng)) + b"\n", rng, JSON_DAMAGE, 2)
        path.write_bytes(content)
        good, bad = [], 0
        for line in (line for line in content.split(b"\n") if line.strip(b" \t\r")):
            try:
                good += filter(None, [document(json.loads(line.decode()))])
            except ValueError:
                bad += 1
        rows = read(path, rng)
        assert texts(rows) == (None if bad else good), content
        assert texts(read(path, rng, on_error="skip")) == good, content
        assert rows == read(path, rng), content  # ids too, however it is cut
        outcomes.add(bool(bad))
    assert outcomes == {True, False}


def random_json(rng, depth):
    """With keys that repeat, hold dots or are escaped, and blanks wherever they may stand."""
    blank = rng.choice(["", "", " ", "\t\r "])
    if depth and rng.random() < 0.4:
        keys = rng.choices(['"m"', '"id"', '"m.id"', '"\\u006d"', '"é"', '""', '"\\\\"', '"i\\"d"'], k=rng.randrange(5))
        members = (f"{blank}{key}{blank}:{random_json(rng, depth - 1)}" for key in keys)
        return f"{blank}{{{','.join(members)}{blank}}}{blank}"
    if depth and rng.random() < 0.1:
        return f"[{','.join(random_json(rng, depth - 1) for _ in range(rng.randrange(3)))}]"
    text = json.dumps(rng.choice(TEXTS[:300]) * rng.choice([0, 1, 1, 9]), ensure_ascii=rng.random() < 0.5)
    return blank + rng.choice([text, text, text, "null", "true", "-0", "-0.0", "1E+2", "7", '"}\\/\\\\"']) + blank


@pytest.mark.parametrize("field", ["id", "m.id", "m.m.é", "\\"])
def test_json_fields_are_found_as_python_finds_them(field, tmp_path, monkeypatch):
    rng, path, taken = random.Random(5), tmp_path / "f.jsonl", []
    columns = json_format.Json.columns
    monkeypatch.setattr(json_format.Json, "columns", lambda *given: taken.append(columns(*given)) or taken[-1])
    objects = (value for _ in range(8 * ROUNDS) if (value := random_json(rng, 3).strip()).startswith('{"'))
    path.write_text("".join(f'{value[:-1]},"text":{json.dumps(rng.choice(TEXTS[:300]))}}}\n' for value in objects))
    found = []
    for few in (0, 1 << 40):
        monkeypatch.setattr(json_format, "FEW", few)
        corpus, unit = (
            tokpipe.Corpus(path, id_field=field),
            plan_units(list_corpus(tokpipe.Corpus(path)).sources, None, 1 << 40),
        )
        batches = parse_chunks(read_span(unit[0].spans[0], corpus, 100, Findings()), corpus, Books())
        found.append([row for batch in batches for row in zip(batch.text, batch.id, strict=True)])
    assert found[0] == found[1] and any(not name.as_py().startswith("f.jsonl") for _, name in found[0])
    assert sum(one is not None for one in taken) > ROUNDS // 10


def test_json_array(tmp_path):
    rng, path, outcomes = random.Random(2), tmp_path / "f.json", set()
    for _ in range(ROUNDS):
        content = damaged(b"[" + rng.choice([b",", b",\n  "]).join(json_records(rng)) + b"\n]\n", rng, JSON_DAMAGE, 1)
        path.write_bytes(content)
        try:
            expected = list(filter(None, map(document, json.loads(content.decode()))))
        except ValueError:
            expected = None
        assert texts(read(path, rng)) == expected, content
        outcomes.add(expected is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize("quotes", [True, False])
def test_csv(tmp_path, quotes):
    rng, path, outcomes = random.Random(3), tmp_path / "f.csv", set()
    for _ in range(ROUNDS):
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\r\n", quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        writer.writerows([rng.choice(["a", "7", ""]), rng.choice(TEXTS)] for _ in range(rng.randint(1, 6)))
        content = damaged(b"id,text\n" + table.getvalue().encode(errors="replace"), rng, CSV_DAMAGE, 8)
        path.write_bytes(content)
        try:
            quoting = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
            rows = list(csv.reader(io.StringIO(content.decode(), newline=""), strict=True, quoting=quoting))[1:]
            fits = all(
                not any(row) or (len(row) == 1 and row[0].isspace()) or (len(row) > 1 and not any(row[2:]))
                for row in rows
            )
            expected = [(row[1], row[0] or None) for row in rows if any(row[1:])] if fits else None
        except (ValueError, csv.Error):
            expected = None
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
    rng, path = random.Random(4), tmp_path / "f.txt"
    for _ in range(ROUNDS // 2):
        content = "".join(
            rng.choices(["a", "é中", " ", "\t", "\n", "\n", "\r\n", "-", "--", "\u2028"], k=rng.randrange(40))
        )
        path.write_bytes(content.encode())
        assert texts(read(path, rng, **settings)) == list(filter(None, re.split(gap, content))), content
