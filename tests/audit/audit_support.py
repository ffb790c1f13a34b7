"""Reading what a report gives."""

import functools
import json

from support import read_records, shared

BERT = "google-bert/bert-base-multilingual-cased"
XLM_R = "FacebookAI/xlm-roberta-base"


def saved_report(folder):
    """Return the content of a folder's report.json."""
    return json.loads((folder / "report.json").read_bytes())


@functools.cache
def flores(*langs, sentences=100):
    """Return the first sentences of some languages of FLORES devtest."""
    records = read_records(shared("parallel/flores200-devtest.jsonl.zst"))
    return [one for one in records if one["lang"] in langs and int(one["id"][-4:]) <= sentences]


def by_lang(table, column):
    """Return one column of a report's table, by language label."""
    return dict(table.select("lang", column).rows())
