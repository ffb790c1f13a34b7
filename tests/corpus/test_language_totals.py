"""The sums per language."""

import numpy as np
import pyarrow as pa
from support import refused

from tokpipe.corpus.totals import MOST_LANGUAGES, LanguageTotal, Totals


def test_documents_and_stored_lists_add_up():
    totals = Totals()
    texts = pa.array(["été", "a", "où"], pa.large_string())
    totals.add_documents(pa.array(["fr", "en", "fr"]), texts, np.array([True, False, False]), np.array([2, 1, 4]))
    assert totals["fr"] == LanguageTotal(documents=2, bytes=8, characters=5, guessed=1, tokens=6)
    assert totals["de"] == LanguageTotal()
    totals.add({"en": [1, 2, 3, 4, 5]})
    assert list(totals.as_lists().items()) == [("en", [2, 3, 4, 4, 6]), ("fr", [2, 8, 5, 1, 6])]


def test_too_many_labels_are_refused():
    with refused(3, f"such as '{MOST_LANGUAGES}'", "--lang-field"):
        Totals().add({str(number): LanguageTotal() for number in range(MOST_LANGUAGES + 1)})
