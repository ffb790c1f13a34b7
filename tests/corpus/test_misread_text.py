"""Text and tables that the plain command would misread: it says so, and its advice gives the right documents."""

import bz2
import csv
import io
import json
import lzma
import random

import pytest
from corpus_files import texts
from layouts import DE, EN, advice, plain
from support import SAMPLE, cli, published, refused, rows, shared, warned, write

import tokpipe

STORIES = [f"{text} Day {day}." for day, text in enumerate(EN * 10)]


@pytest.fixture
def stories(tmp_path):
    return write(tmp_path / "stories.txt", "".join(f"{story}\n<|endoftext|>\n" for story in STORIES))


def test_spelled_special_tokens_are_counted_by_every_verb(stories, encode, small, caplog):
    out = encode(stories)
    (warning,) = warned(caplog)
    assert all(part in warning for part in ("30 special tokens", r"--separator '\n<|endoftext|>\n'", "--allow-special"))
    for run in (
        lambda: tokpipe.encode(stories, small, out, report=False),  # which reads nothing
        lambda: tokpipe.count(stories, small),
        lambda: tokpipe.report(stories, small),
        lambda: tokpipe.train(stories, vocab_size=270),
    ):
        run()
        assert warned(caplog) == [warning]
    assert texts(encode(stories, separator=r"\n<|endoftext|>\n")) == STORIES
    assert texts(encode(write(stories, stories.read_text().rstrip()), separator=r"\n<|endoftext|>\n")) == STORIES
    encode(stories, allow_special=True, text_unit="file", eos="none")
    assert warned(caplog) == []


def test_a_rare_mention_of_one_is_no_warning(encode, tmp_path, caplog):
    encode(write(tmp_path / "a.jsonl", plain([*EN * 100, "GPT-2 ends a text with <|endoftext|>."])))
    assert warned(caplog) == []


@pytest.mark.parametrize("classic", [False, True])
def test_training_learns_their_pieces_only_if_classic(classic, stories):
    tokenizer = tokpipe.train(stories, vocab_size=400, classic=classic)
    assert (tokenizer.token_id("endoftext") is not None) == classic
    assert (tokenizer.token_id("<|") is not None) == classic


def test_a_file_of_many_documents(encode, tmp_path, caplog):
    path = write(tmp_path / "c/de.txt.xz", lzma.compress("\n\n".join(STORIES).encode()))
    assert len(texts(encode(path))) == 1
    assert "--text-unit paragraph" in warned(caplog)[0]
    write(tmp_path / "c/en.txt", "\n".join(STORIES))
    encode(tmp_path / "c")
    assert any("--text-unit paragraph" in warning for warning in warned(caplog))
    assert texts(encode(path, text_unit="paragraph")) == STORIES
    encode(path, text_unit="file")
    assert warned(caplog) == []
    with refused(3, "--text-unit"):
        encode(path, max_document_size=100)
    with refused(3, "--encoding", "--text-unit"):
        encode(write(tmp_path / "a.txt", "\n".join(DE).encode("cp1252")))


@pytest.mark.parametrize("names", [("train.txt", "extra.txt"), tuple(f"de_part_{k}.txt.xz" for k in range(5))])
def test_several_such_files(names, encode, tmp_path, caplog):
    for name in names:
        content = "\n".join([name, *STORIES]).encode()
        write(tmp_path / "c" / name, lzma.compress(content) if name.endswith("xz") else content)
    encode(tmp_path / "c")
    assert "--text-unit" in warned(caplog)[0]


def test_a_folder_of_books_is_right_as_it_is(encode, tmp_path, caplog):
    for title in ("Emma", "Kim"):
        write(tmp_path / f"c/{title}.txt", title + "\n\n".join(STORIES))
    encode(tmp_path / "c")
    assert warned(caplog) == []


ARTICLES = (
    '<doc id="12" url="https://example.org/?curid=12" title="Q&amp;A &quot;one&quot;">\nQ&amp;A\n\n'
    "Is 1 &lt; 2?\nYes.\n\n</doc>\n"
    '<doc id="25" url="https://example.org/?curid=25" title="Tor">\nTor\n\nNiemand öffnete es.\n\n</doc>\n'
)


@pytest.mark.parametrize("name", ["AA/wiki_00", "AB/wiki_17.bz2"])
def test_wikiextractor(name, encode, tmp_path):
    write(tmp_path / "c" / name, bz2.compress(ARTICLES.encode()) if name.endswith("bz2") else ARTICLES)
    found = [(row["id"], row["text"]) for row in rows(encode(tmp_path / "c"))]
    assert found == [("12", "Q&A\n\nIs 1 < 2?\nYes."), ("25", "Tor\n\nNiemand öffnete es.")]
    assert rows(encode(tmp_path / "c", id_field="title"))[0]["id"] == 'Q&A "one"'


def test_wikiextractor_in_other_forms(encode, tmp_path, caplog):
    assert texts(encode(write(tmp_path / "json/AA/wiki_00", plain(DE)).parent)) == DE
    assert len(texts(encode(write(tmp_path / "wiki_01", ARTICLES * 500), shard_size="20KB"))) == 1000
    with refused(3, "wiki_02, document 2", "</doc>"):
        encode(write(tmp_path / "wiki_02", ARTICLES[:-20]))
    encode(write(tmp_path / "all.txt", ARTICLES))
    assert advice(*warned(caplog)) == ["--input-format", "wikiextractor"]


def test_a_wikipedia_dump_is_refused_with_the_way_to_read_it(encode, tmp_path):
    dump = b'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">\n<page><text>[[a]]</text></page></mediawiki>'
    with refused(3, "WikiExtractor"):
        encode(write(tmp_path / "dewiki-pages-articles.xml.bz2", bz2.compress(dump)))


@pytest.mark.parametrize("copies", [1, 500])
def test_numbered_sentences(copies, small_folder, encode, tmp_path, caplog):
    sentences = [*DE, '"Nein", sagte sie.'] * copies
    path = write(tmp_path / "deu-sentences.txt", "".join(f"{k}\t{text}\n" for k, text in enumerate(sentences, 1)))
    encode(path, text_unit="line")
    cli("encode", path, "-t", small_folder, "-o", tmp_path / "out", "--no-report", *advice(*warned(caplog)))
    assert texts(tmp_path / "out") == sentences
    assert rows(encode(path, header=False, quotes=False, text_field="2", id_field="1"))[1]["id"] == "2"


def test_the_advice_names_the_column_with_the_text(encode, tmp_path, caplog):
    encode(write(tmp_path / "a.txt", "".join(f"{k}\tdeu\t{text}\n" for k, text in enumerate(DE))))
    assert advice(*warned(caplog))[-2:] == ["--text-field", "3"]


def test_a_list_of_words_is_not_cut_at_the_word_text(encode, tmp_path):
    with refused(3, "the fields found are 'word'"):
        encode(write(tmp_path / "a.csv", "word\nthe\ntext\nriver\n"))


def test_a_table_without_a_header(encode, tmp_path):
    path = write(tmp_path / "a.csv", '3,de,"a, b"\n4,en,c\n')
    with refused(3, "--no-header"):
        encode(path)
    found = rows(encode(path, header=False, text_field="3", lang_field="2"))
    assert [(row["text"], row["lang"], row["position"]) for row in found] == [("a, b", "de", 1), ("c", "en", 2)]
    with refused(3, "no column 4"):
        encode(path, header=False, text_field="4")
    with refused(2, "--text-field 2"):
        encode(path, header=False)


def test_escaped_line_breaks(encode, tmp_path, caplog):
    path = write(tmp_path / "de_clean_0000.jsonl", plain([r"\n".join(DE), r"Eins\nZwei\tC:\_neu, D:\\neu"]))
    encode(path)
    assert advice(*warned(caplog)) == ["--unescape"]
    assert texts(encode(path, unescape=True)) == ["\n".join(DE), "Eins\nZwei\tC:\\neu, D:\\neu"]


@pytest.mark.parametrize(
    "text", [r"$\nu \neq \alpha + \beta + \gamma$", 'puts("a\\n");\nputs("b\\n");', r'{"a": "\n\n"}']
)
def test_backslashes_that_are_meant(text, encode, tmp_path, caplog):
    encode(write(tmp_path / "a.jsonl", plain([text] * 30)))
    assert warned(caplog) == []


@pytest.mark.parametrize(
    "content",
    [
        ",type,content\n0,text,first\n1,image,second\n",
        ",,type,content\n0,a,text,first\n1,b,image,second\n",
        "type,content\n1,text,first\n2,image,second\n",
        "type,content,\ntext,first,\ntext,second,\n",
        "type,content,\ntext,hello there,x\nimage,a picture,y\n",
        "id;type;content\n1;image;first\n2;text;second\n",
    ],
)
def test_a_data_row_is_not_taken_for_the_header(content, encode, tmp_path):
    with refused(3, "no field 'text'", "'type', 'content'"):
        encode(write(tmp_path / "a.csv", content))


@pytest.mark.parametrize("rows_before", [0, 3000])
@pytest.mark.parametrize("delimiter", "\t,")
def test_quotes_that_swallow_rows(delimiter, rows_before, encode, tmp_path, caplog):
    sentences = [EN[0]] * rows_before + ['"The train is late', "Washing dries.", 'and so are we"', '"Hello"']
    lines = [f"{number}{delimiter}{text}" for number, text in [("id", "text"), *enumerate(sentences)]]
    path = write(tmp_path / "a.tsv", "\n".join(lines))
    encode(path)
    (warning,) = warned(caplog)
    assert f"line {rows_before + 2} " in warning and advice(warning) == ["--no-quotes"]
    assert texts(encode(path, quotes=False)) == sentences


@pytest.mark.parametrize("delimiter", "\t,")
def test_fields_that_span_lines_are_no_rows(delimiter, encode, tmp_path, caplog):
    table = io.StringIO()
    documents = ["def f():\n\treturn 1", "Dear all\nyes, we can", "a\n\nb"]
    csv.writer(table, delimiter=delimiter).writerows([("id", "text"), *zip("abc", documents, strict=True)])
    assert texts(encode(write(tmp_path / "a.csv", table.getvalue()))) == documents
    assert warned(caplog) == []


def as_spark_writes(text):
    if not any(character in text for character in '",\n'):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def test_backslash_escapes(encode, tmp_path):
    rng = random.Random(0)
    documents = ['She said "go" and left', *("x" + "".join(rng.choices('a\\",\n', k=12)) for _ in range(4000))]
    path = write(tmp_path / "a.csv", "id,text\n" + "".join(f"1,{as_spark_writes(text)}\n" for text in documents))
    with refused(3, "--backslash-escapes"):
        encode(path)
    assert texts(encode(path, backslash_escapes=True, shard_size="10KB")) == documents
    for cell in (r'"5\""', r'"a \", b"'):
        with refused(3, "--backslash-escapes"):
            encode(write(tmp_path / "b.csv", f"id,text\n1,{cell}\n"))


def test_bytes_that_a_stated_encoding_lacks_name_the_flag(encode, tmp_path):
    with refused(3, "line 1", "--encoding"):
        encode(write(tmp_path / "a.jsonl", b'{"text": "\x81"}'), encoding="cp1252")


def test_a_summary_has_warnings_only_if_there_are_some(stories, small_folder, tmp_path):
    def summary_of(corpus):
        return json.loads(cli("count", corpus, "-t", small_folder, "-q", "--json").stdout)

    assert "special tokens" in summary_of(stories)["warnings"][0]
    assert summary_of(stories)["warnings"] == tokpipe.count(stories, small_folder)["warnings"]
    assert "warnings" not in summary_of(SAMPLE)


@pytest.mark.slow
def test_the_real_corpus_gives_no_warning(gpt2, caplog):
    tokenizers = [gpt2, published("smollm2.tokenizer.json"), published("mistral-v1.sentencepiece.model")]
    assert "warnings" not in tokpipe.count(shared("corpus"), tokenizers, sample="1MB")
    assert warned(caplog) == []
