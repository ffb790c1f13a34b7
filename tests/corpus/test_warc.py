"""WARC and WET, as warcio writes them."""

import gzip
import io
import sys

import pytest
from corpus_files import rejected_places, texts
from layouts import DE, advice
from support import refused, rows, warned, write
from warcio import StatusAndHeaders, WARCWriter


def wet(documents, compress=True):
    sink = io.BytesIO()
    writer = WARCWriter(sink, gzip=compress)
    writer.write_record(writer.create_warcinfo_record("a.warc.wet.gz", {"software": "tests"}))
    for number, text in enumerate(documents):
        headers = {"WARC-Record-ID": f"<urn:uuid:{number}>", "WARC-Identified-Content-Language": "deu,eng"}
        payload = io.BytesIO(text.encode() if isinstance(text, str) else text)
        url = f"https://example.org/{number}"
        writer.write_record(
            writer.create_warc_record(url, "conversion", payload, None, "text/plain", warc_headers_dict=headers)
        )
    return sink.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.warc.wet.gz", wet(DE)),
        ("a.wet", wet(DE, compress=False)),
        ("one-member.wet.gz", gzip.compress(wet(DE, compress=False))),
        ("no-extension", wet(DE)),
    ],
    ids=range(4),
)
def test_a_record_is_a_document(name, content, encode, tmp_path):
    path = write(tmp_path / name, content)
    found = [(row["id"], row["lang"], row["text"]) for row in rows(encode(path))]
    assert found == [(f"<urn:uuid:{number}>", "deu", text) for number, text in enumerate(DE)]
    assert rows(encode(path, id_field="WARC-Target-URI"))[0]["id"] == "https://example.org/0"


def test_many_records_make_many_shards(encode, tmp_path):
    out = encode(write(tmp_path / "c/a.wet.gz", wet(DE * 300)).parent, shard_size="5KB", workers=2)
    assert texts(out) == DE * 300
    assert len(list(out.glob("shards/*"))) > 3


def test_responses_give_their_text_without_headers_or_tags(encode, tmp_path):
    page = '<html><head><meta charset="latin-1"><script>x()</script></head><body><p>Wäsche &amp; Tor</p></body></html>'
    sink = io.BytesIO()
    writer = WARCWriter(sink)
    for status, headers, body in [
        ("200 OK", {"Content-Type": "text/html"}, page.encode("latin-1")),
        ("404 Not Found", {"Content-Type": "text/html"}, b"<p>Gone</p>"),
        ("200 OK", {"Content-Type": "image/png"}, b"\x89PNG"),
        ("200 OK", {"Content-Type": "text/plain; charset=utf-8", "Content-Encoding": "gzip"}, gzip.compress(b"<a>")),
    ]:
        http = StatusAndHeaders(status, list(headers.items()), protocol="HTTP/1.1")
        writer.write_record(
            writer.create_warc_record("http://a.test/", "response", io.BytesIO(body), http_headers=http)
        )
    assert texts(encode(write(tmp_path / "a.warc.gz", sink.getvalue()))) == ["Wäsche & Tor", "<a>"]


def test_bad_records(encode, tmp_path):
    path = write(tmp_path / "a.wet.gz", wet(["good", b"\xff", "x" * 2000, "last"]))
    with refused(3, "a.wet.gz, record 3", "--encoding"):
        encode(path)
    out = encode(path, on_error="skip", max_document_size=1000)
    assert texts(out) == ["good", "last"]
    assert rejected_places(out) == [("a.wet.gz", 3), ("a.wet.gz", 4)]


def test_a_file_that_is_cut_anywhere_within_a_record_is_refused(encode, tmp_path):
    whole = wet(DE, compress=False)
    for size in range(whole.rindex(b"WARC/1.0") + 3, len(whole) - 4, 23):
        with refused(3, "a.wet"):
            encode(write(tmp_path / "a.wet", whole[:size]), on_error="skip")


@pytest.mark.parametrize(
    "content",
    [
        b"plain text\n",
        wet(DE, compress=False).replace(b"Length: 35", b"Length: 30"),
        b"WARC/1.0\r\n" + b"x" * 9_000_000,
    ],
    ids=["no WARC", "a wrong length", "an endless header"],
)
def test_other_damage(content, encode, tmp_path):
    with refused(3, "a.wet"):
        encode(write(tmp_path / "a.wet", content), on_error="skip")


def test_reading_it_as_text_gets_a_warning(encode, tmp_path, caplog):
    encode(write(tmp_path / "a.wet.gz", wet(DE)), input_format="text")
    assert advice(*warned(caplog)) == ["--input-format", "warc"]


def test_without_the_library_the_extra_is_named(encode, tmp_path, monkeypatch):
    path = write(tmp_path / "a.wet.gz", wet(DE))
    monkeypatch.setitem(sys.modules, "warcio.archiveiterator", None)
    with refused(2, "tokpipe[warc]"):
        encode(path)
