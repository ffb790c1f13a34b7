"""Naming and matching language labels."""

from support import petrov_texts

from tokpipe.text.languages import closest_matching, language_name, matching, twin_labels


def test_labels_are_named_and_never_merged():
    labels = ["en", "en-GB", "zho_Hans", "zho_Hant", "arb_Arab", "arz_Arab", "aka_Latn", "twi_Latn", "sr", "code", "de"]
    expected = {
        "ENG": ["en", "en-GB"],
        "en_gb": ["en-GB"],
        "zh-Hant": ["zho_Hant"],
        "ar": ["arb_Arab"],
        "ak": ["aka_Latn"],
        "srp_Latn": [],
        "ger": ["de"],
        "CODE": ["code"],
    }
    assert {query: matching(query, labels) for query in expected} == expected
    assert closest_matching("eng", labels) == ["en"]
    names = [language_name(label) for label in ("cmn_hant", "kas_Deva", "el", "pt-BR", "code", "007", "")]
    assert names == [
        "Mandarin Chinese, Traditional",
        "Kashmiri, Devanagari",
        "Modern Greek",
        "Portuguese, BR",
        "",
        "",
        "",
    ]


def test_a_region_can_tell_the_script():
    labels = ["zh-TW", "zh-CN", "ko"]
    assert [matching(query, labels) for query in ("zho_Hant", "zho_Hans", "kor_Hang")] == [[one] for one in labels]


def test_no_two_languages_of_flores_are_taken_for_one():
    assert twin_labels(petrov_texts().keys()) == []
    assert twin_labels(["zh", "zho_Hans", "zho_Hant", "pt", "pt-BR", "code", "Code"]) == [
        ["zh", "zho_Hans"],
        ["code", "Code"],
    ]
