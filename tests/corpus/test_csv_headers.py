"""Finding the header of a CSV file."""

import pytest
from corpus_files import RECORDS, as_csv, texts
from support import stored, write


@pytest.mark.parametrize("title", ["Text", "text,,", "Corpus, text", "Exported Jan 5, 2024, noon", "text;export"])
def test_a_title_is_not_taken_for_the_header(title, encode, tmp_path):
    assert stored(encode(write(tmp_path / "a.csv", f"{title}\r\n{as_csv()}"))) == RECORDS


@pytest.mark.parametrize("header", ["text", "id,text", ",text"])
def test_a_row_that_says_text_is_not_taken_for_the_header(header, encode, tmp_path):
    lines = [f"{k},{word}" if "," in header else word for k, word in enumerate(["text", "a", "Text", "b"])]
    assert texts(encode(write(tmp_path / "a.csv", "\n".join([header, *lines])))) == ["text", "a", "Text", "b"]


def test_blanks_after_delimiters_stay_out_of_labels(encode, tmp_path):
    out = encode(write(tmp_path / "a.csv", "id, text, lang\n1, one, en\n   \n"))
    assert stored(out) == [{"id": "1", "text": " one", "lang": "en"}]
