"""Language labels are found where corpora keep them."""

import csv
import gzip
import io
import json

import datasets
import pyarrow as pa
import pyarrow.dataset
import pytest
from layouts import DE, EN, advice, labels, parquet_of, plain, tar_of
from support import jsonl, manifest, refused, rows, warned, write

import tokpipe

FIELDS = {
    "FineWeb-2": ({"language": "deu", "language_score": 0.9, "language_script": "Latn"}, "deu_Latn"),
    "FineWeb": ({"language": "de"}, "de"),
    "a script twice": ({"language": "deu_Latn", "language_script": "Latn"}, "deu_Latn"),
    "FLORES+": ({"iso_639_3": "deu", "iso_15924": "Latn", "glottocode": "stan1295"}, "deu_Latn"),
    "HPLT 1": ({"document_lang": "de", "langs": ["en", "de"]}, "de"),
    "HPLT 2": ({"lang": ["deu_Latn", "ltz_Latn"], "prob": [0.9, 0.1]}, "deu_Latn"),
    "OSCAR": ({"metadata": {"identification": {"label": "de", "prob": 0.9}}}, "de"),
    "RedPajama": ({"meta": {"language": "de", "url": "u"}}, "de"),
    "RedPajama's GitHub": ({"meta": {"language": [{"name": "C", "bytes": "12"}]}}, "und"),
    "the Pile": ({"meta": {"pile_set_name": "Books"}}, "und"),
    "JSON in a string": ({"metadata": json.dumps({"url": "u", "language": "de"})}, "de"),
    "broken JSON in a string": ({"metadata": '{"language": "de"'}, "und"),
    "lang comes first": ({"language": "fr", "lang": "de"}, "de"),
    "an empty lang": ({"language": "de", "lang": ""}, "de"),
    "an empty list": ({"language": "de", "lang": []}, "de"),
    "a number is no label": ({"language": 3}, "und"),
}
SAVERS = {"jsonl": jsonl, "json": lambda records: json.dumps(records, indent=1), "parquet": parquet_of}


def csv_of(records):
    table = io.StringIO()
    writer = csv.DictWriter(table, records[0])
    writer.writeheader()
    writer.writerows(records)
    return table.getvalue()


# A file of three records is parsed one by one, and one of 1,500 by the fast path.
@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize("extension", SAVERS)
def test_the_usual_fields(extension, copies, encode, tmp_path, caplog):
    for number, (fields, _) in enumerate(FIELDS.values()):
        write(tmp_path / f"c/{number:02}.{extension}", SAVERS[extension](plain(DE * copies, **fields)))
    found = {row["source"]: row["lang"] for row in rows(encode(tmp_path / "c"))}
    assert dict(zip(FIELDS, found.values(), strict=True)) == {title: label for title, (_, label) in FIELDS.items()}
    assert warned(caplog) == []


@pytest.mark.parametrize("copies", [1, 500])
def test_records_of_one_file_may_differ(copies, encode, tmp_path):
    records = [{"text": "a few words", **fields} for fields, _ in FIELDS.values()] * copies
    assert labels(encode(write(tmp_path / "a.jsonl", records))) == [label for _, label in FIELDS.values()] * copies


@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize(
    "title", ["FineWeb-2", "FLORES+", "HPLT 2", "JSON in a string", "an empty list", "a number is no label"]
)
def test_the_usual_fields_in_csv(title, copies, encode, tmp_path):
    fields, label = FIELDS[title]
    assert set(labels(encode(write(tmp_path / "a.csv", csv_of(plain(DE * copies, **fields)))))) == {label}


@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize("extension", [*SAVERS, "csv"])
def test_any_field_may_be_in_json_that_a_string_holds(extension, copies, encode, tmp_path):
    records = [{"info": json.dumps({"body": text, "key": 7, "tongue": {"code": ["de"]}})} for text in DE * copies]
    path = write(tmp_path / f"a.{extension}", SAVERS.get(extension, csv_of)(records))
    out = encode(path, text_field="info.body", id_field="info.key", lang_field="info.tongue.code")
    assert [(row["text"], row["id"], row["lang"]) for row in rows(out)] == [(text, "7", "de") for text in DE * copies]


def test_a_map_of_metadata(encode, tmp_path):
    metadata = pa.array([{"language": "de"}, {"url": "u"}, None], pa.map_(pa.string(), pa.string()))
    path = write(tmp_path / "a.parquet", parquet_of(pa.table({"text": DE, "metadata": metadata})))
    assert labels(encode(path)) == ["de", "und", "und"]


@pytest.mark.parametrize("is_list", [False, True])
def test_class_labels(is_list, encode, tmp_path):
    classes = datasets.ClassLabel(names=["de", "en"])
    features = datasets.Features(text=datasets.Value("string"), language=datasets.List(classes) if is_list else classes)
    numbers = [[1, 0], [0], []] if is_list else [1, 0, -1]
    dataset = datasets.Dataset.from_dict({"text": DE, "language": numbers}, features)
    dataset.to_parquet(tmp_path / "a.parquet")
    dataset.save_to_disk(tmp_path / "saved")
    for corpus in (tmp_path / "a.parquet", tmp_path / "saved", dataset, dataset.to_iterable_dataset()):
        assert labels(encode(corpus)) == ["en", "de", "und"]
    assert labels(encode(tmp_path / "a.parquet", lang_field="language")) == ["en", "de", "und"]


@pytest.mark.parametrize("file_format", ["parquet", "csv", "arrow"])
def test_key_value_folders_are_fields(file_format, encode, tmp_path, caplog):
    table = pa.table({"text": DE, "lang": ["de", "de/AT", None], "region": ["x", "y", "y"]})
    pa.dataset.write_dataset(
        table, tmp_path / "c", format=file_format, partitioning=["lang", "region"], partitioning_flavor="hive"
    )

    def by_text(out):
        return [row["lang"] for row in sorted(rows(out), key=lambda row: DE.index(row["text"]))]

    assert by_text(encode(tmp_path / "c")) == ["de", "de/AT", "und"]
    assert by_text(encode(tmp_path / "c", lang_field="region")) == ["x", "y", "y"]
    assert by_text(encode(tmp_path / "c", lang="fr")) == ["fr"] * 3
    assert labels(encode(tmp_path / "c/lang=de")) == ["de"]
    assert warned(caplog) == []


def test_a_records_own_label_comes_before_its_folders(encode, tmp_path):
    write(tmp_path / "c/language=de/a.jsonl", [{"text": "a", "lang": "en"}, {"text": "b"}])
    assert labels(encode(tmp_path / "c")) == ["en", "de"]


@pytest.mark.parametrize("name", ["src_lang", "detectedLanguage", "locale", "lang_id"])
@pytest.mark.parametrize("extension", [*SAVERS, "csv"])
def test_a_field_that_looks_like_a_label_is_named(extension, name, encode, tmp_path, caplog):
    records = plain(DE, language_score="0.9", slang="yes", **{name: "de"})
    path = write(tmp_path / f"a.{extension}", SAVERS.get(extension, csv_of)(records))
    assert set(labels(encode(path))) == {"und"}
    (warning,) = warned(caplog)
    assert advice(warning) == ["--lang-field", name]
    assert set(labels(encode(path, lang_field=name))) == set(labels(encode(path, lang="de"))) == {"de"}
    assert warned(caplog) == []


@pytest.mark.parametrize(
    "template",
    [
        "multilingual/c4-{}.tfrecord-00000-of-00002.json.gz",
        "{0}/{0}_part_00000.jsonl.gz",
        "20231101.{}/train-00000-of-00001.jsonl.gz",
        "{}_part_1.jsonl.gz",
        "{}.jsonl.gz",
        "{}/train/000.jsonl.gz",
    ],
)
def test_paths_that_name_languages_are_pointed_out(template, encode, tmp_path, caplog):
    for lang, texts in (("de", DE), ("en", EN)):
        write(tmp_path / "c" / template.format(lang), gzip.compress(jsonl(plain(texts))))
    encode(tmp_path / "c")
    (warning,) = warned(caplog)
    flag, rule = advice(warning)
    assert flag == "--lang-from-path"
    assert labels(encode(tmp_path / "c", lang_from_path=rule)) == ["de"] * 3 + ["en"] * 3


def test_other_paths_that_name_languages(encode, tmp_path, caplog):
    for name in ("deu", "eng", "misc"):
        write(tmp_path / f"codes/{name}/a.jsonl", plain([name]))
        write(tmp_path / f"hive/locale={name}/a.jsonl", plain([name]))
        write(tmp_path / f"packed/{name}.tar.gz", tar_of({"x/a.txt": name}, "w:gz"))
    write(tmp_path / "one.tar", tar_of({f"{name}/a.txt": name for name in ("deu", "eng", "misc")}))
    for corpus in ("codes", "hive", "packed", "one.tar"):
        encode(tmp_path / corpus)
        flag, value = advice(*warned(caplog))
        assert labels(encode(tmp_path / corpus, **{flag[2:].replace("-", "_"): value})) == ["deu", "eng", "misc"]


def test_names_that_are_codes_by_chance_are_not(encode, tmp_path, caplog):
    write(tmp_path / "c/web.jsonl", plain(DE))
    write(tmp_path / "c/law.jsonl", plain(EN))
    encode(tmp_path / "c")
    assert warned(caplog) == []


def test_labels_are_renamed_and_joined(encode, small, tmp_path, caplog):
    path = write(
        tmp_path / "a.jsonl", [{"text": "some words", "lang": lang} for lang in ("deu", "ger", "de", "en", "")]
    )
    for lang_map in ("deu=de, ger=de,und=x,en=deu", {"deu": "de", "ger": "de", "und": "x", "en": "deu"}):
        assert labels(encode(path, lang_map=lang_map)) == ["de", "de", "de", "deu", "x"]
    assert set(tokpipe.report(path, small, lang_map="deu=de,ger=de")["lang"]) == {"de", "en", "und"}
    assert warned(caplog) == []
    encode(path, lang_map="dutch=nl")
    assert "no document has the label 'dutch'" in warned(caplog)[0]
    for wrong in ("de", "de=", "de=a,de=b"):
        with refused(2, "--lang-map"):
            encode(path, lang_map=wrong)


def test_another_lang_map_is_another_recipe(small, tmp_path):
    path = write(tmp_path / "a.jsonl", plain(DE, lang="deu"))
    tokpipe.encode(path, small, tmp_path / "out", report=False)
    assert "lang_map" not in manifest(tmp_path / "out")["recipe"]
    with refused(2, "--lang-map was [] and is"):
        tokpipe.encode(path, small, tmp_path / "out", lang_map="deu=de")


def flores_plus(folder):
    for name, texts in (("deu_Latn", DE), ("eng_Latn", EN), ("eng_Latn_scot1243", EN[::-1])):
        fields = {"iso_639_3": name[:3], "iso_15924": "Latn"}
        write(folder / f"{name}.jsonl", [{"id": k, **fields, "text": text} for k, text in enumerate(texts)])
    return folder


def moses(folder, stem="Tales.de-en"):
    for lang, texts in (("de", DE), ("en", EN)):
        write(folder / f"{stem}.{lang}", "".join(text + "\n" for text in texts))
    return folder


def premiums(corpus, tokenizer, **settings):
    return dict(tokpipe.report(corpus, tokenizer, **settings).select("lang", "premium").rows())


def test_parallel_corpora_align(small, tmp_path):
    premium = pytest.approx(sum(len(small.encode(text)) for text in DE) / sum(len(small.encode(text)) for text in EN))
    by_id = premiums(flores_plus(tmp_path / "plus"), small, align="id", reference="eng_Latn")
    assert by_id == {"deu_Latn": premium, "eng_Latn": 1, "eng_Latn_scot1243": 1}
    write(tmp_path / "opus/Tales.de-en.ids", "1\n2\n3\n")
    assert premiums(moses(tmp_path / "opus"), small, reference="en") == {"de": premium, "en": 1}
    wmt = f"{moses(tmp_path / 'wmt', 'train')}/train.*"
    assert premiums(wmt, small, reference="en") == {"de": premium, "en": 1}
    assert premiums(wmt, small, reference="eng", lang_map="de=deu,en=eng") == {"deu": premium, "eng": 1}


@pytest.mark.parametrize("layout", [flores_plus, moses])
def test_parity_takes_them(layout, tmp_path, caplog):
    corpus = write(tmp_path / "a.jsonl", plain(DE, lang="de") + plain(EN, lang="en"))
    parallel = layout(tmp_path / "parallel")
    (parallel / "eng_Latn_scot1243.jsonl").unlink(missing_ok=True)
    with caplog.at_level("INFO"):
        tokpipe.train(corpus, vocab_size=270, parity=parallel)
    assert "Parity: 2 languages on 3 texts" in caplog.text
