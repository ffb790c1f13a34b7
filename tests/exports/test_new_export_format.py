"""A format needs only a class, a line in the table and a name in the settings, and it is given every token column."""

import contextlib
import dataclasses
import itertools

import numpy as np
import pyarrow as pa
import pytest
from exported import FILE_TOKENS, FORMAT_NAMES, LONG_TEXT, RECORDS, export_record, exported_numbers
from support import refused, write

import tokpipe
from tokpipe.dataset import column_values, layout
from tokpipe.errors import UsageError
from tokpipe.exports import spilling
from tokpipe.exports.formats import FORMATS
from tokpipe.exports.formats.base import Format
from tokpipe.exports.trace import trace
from tokpipe.settings.exporting import FORMAT_SETTINGS, Exporting, Tracing
from tokpipe.settings.kinds import choice


class Toy(Format):
    """A line of text for each token: its value in each token column, then 1 if a document starts there, or else 0."""

    file_name = "{split}_{number:05}.txt"

    def __init__(self, request):
        super().__init__(request)
        if request.settings.validation:
            raise UsageError("A toy is not validated.")

    @contextlib.contextmanager
    def writer(self, file, tokens):
        def write_batch(batch):
            starts_document = np.zeros(len(self.ids_of(batch)), int)
            starts_document[batch.document_starts] = 1
            np.savetxt(file, np.column_stack([*batch.columns.values(), starts_document]), fmt="%d")

        yield write_batch

    def instructions(self, export):
        return [f"toy {export.folder}"]

    def companions(self):
        return {".count": lambda file: [str(file.documents).encode()]}

    @classmethod
    def read_ids(cls, file, start, stop, dtype):
        return np.loadtxt(file, dtype, usecols=0, ndmin=1)[start:stop]


class StraddlingToy(Toy):
    documents_straddle_files = True


@pytest.fixture(params=[Toy, StraddlingToy])
def toy(request, monkeypatch):
    """A class that is registered as the format "toy"."""
    monkeypatch.setitem(FORMATS, "toy", request.param)
    monkeypatch.setitem(FORMAT_SETTINGS, "toy", ("file_tokens",))
    # The choices of --format were taken from FORMAT_SETTINGS on import.
    (field,) = [field for field in dataclasses.fields(Exporting) if field.name == "format"]
    monkeypatch.setattr(field, "metadata", field.metadata | {"kind": choice(*FORMAT_SETTINGS)})
    return request.param


def places_in_documents(batch):
    return np.concatenate([np.arange(length, dtype=np.int32) for length in np.diff(batch.bounds)])


@pytest.fixture(scope="module")
def data_with_places(small, tmp_path_factory):
    """A dataset with a second token column, which holds each token's place in its document."""
    folder = tmp_path_factory.mktemp("places")
    column = layout.Column("place", pa.int32(), since=1, per_token=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "COLUMNS", (*layout.COLUMNS, column))
        patch.setitem(column_values.VALUES, "place", places_in_documents)
        patch.setattr("tokpipe.dataset.shard_writer.ROW_GROUP_TOKENS", 2000)
        corpus = write(folder / "corpus.jsonl", RECORDS)
        yield tokpipe.encode(corpus, small, folder / "data", shard_size="60KB", report=False)


def test_the_table_and_the_settings_list_the_same_formats():
    assert list(FORMATS) == list(FORMAT_SETTINGS) == FORMAT_NAMES


def test_a_new_format_is_checked_written_and_traced(toy, data_with_places, tmp_path, caplog):
    with refused(2, "A toy is not validated."):
        tokpipe.export(data_with_places, tmp_path, format="toy", validation=0.1)

    with caplog.at_level("INFO", "tokpipe"):
        summary = tokpipe.export(data_with_places, tmp_path, format="toy", file_tokens=FILE_TOKENS)
    assert caplog.messages[-1] == f"toy {tmp_path}"
    assert summary["train"]["tokens"] == data_with_places.tokens
    assert sum(int(path.read_text()) for path in tmp_path.glob("train_*.count")) == len(RECORDS)

    for record in (RECORDS[0], RECORDS[LONG_TEXT], RECORDS[-1]):
        (found,) = trace(tmp_path, Tracing(id=record["id"]))
        assert found["text"] == record["text"] + "<|endoftext|>"
        (by_offset,) = trace(tmp_path, Tracing(offset=found["offset"] + found["tokens"] - 1))
        assert by_offset["id"] == record["id"]


@pytest.mark.parametrize(
    ("seed", "memory"),
    [(None, spilling.IN_MEMORY), (1, spilling.IN_MEMORY), (1, 100_000)],
    ids=["in order", "shuffled in memory", "shuffled on disk"],
)
def test_a_further_token_column_stays_aligned_with_the_ids(seed, memory, toy, data_with_places, tmp_path, monkeypatch):
    monkeypatch.setattr(spilling, "IN_MEMORY", memory)
    tokpipe.export(data_with_places, tmp_path, format="toy", file_tokens=FILE_TOKENS, shuffle=seed)
    files = [np.loadtxt(tmp_path / file["file"], int) for file in export_record(tmp_path)["splits"]["train"]["files"]]
    ids, places, starts_document = np.concatenate(files).T

    documents = []
    for start, end in itertools.pairwise([*np.flatnonzero(starts_document), len(ids)]):
        assert places[start:end].tolist() == list(range(end - start))
        documents.append(ids[start:end].tolist())
    expected = [document.tolist() for document in data_with_places]
    assert sorted(documents) == sorted(expected)
    assert (documents == expected) == (seed is None)

    first_places = [lines[0, 1] for lines in files]
    assert any(first_places) == toy.documents_straddle_files


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_a_format_leaves_out_the_columns_that_it_does_not_know(format_name, data_with_places, tmp_path):
    assert exported_numbers(data_with_places, tmp_path, format_name) == list(range(len(RECORDS)))
