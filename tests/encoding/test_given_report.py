"""encode has its report made by a function that it is given."""

import json
from dataclasses import replace

from support import contents, make_records, write

from tokpipe.dataset.folder import REPORT_FILES, REPORT_JSON
from tokpipe.encoding.verb import EncodeRun
from tokpipe.settings import Corpus, Encoding, Resources, WordCounting
from tokpipe.settings.recipe import recipe_of


def test_the_function_is_called_only_when_a_report_is_wanted_and_none_is_current(small, corpus, out):
    made = []
    prepared = []

    def make_report(folder, manifest, tokenizer, corpus, counting, resources):
        assert all((folder / shard.file).exists() for shard in manifest.shards())
        made_from = {"dataset": manifest.content_digest(), "settings": recipe_of(counting)}
        report = {"made_from": made_from, "records": manifest.books().summary()}
        files = dict.fromkeys(REPORT_FILES, b"made") | {REPORT_JSON: json.dumps(report).encode()}
        made.append((report, files))
        return report, files

    def run(report):
        settings = Encoding(report=report)
        run = EncodeRun(Corpus(corpus), small, out, settings, WordCounting(), Resources(), make_report)
        return replace(run, prepare_report=lambda: prepared.append(True)).run()

    assert run(report=False).report is None
    assert not made and not prepared
    write(corpus / "more.jsonl", make_records(300, "more"))
    first = run(report=True)
    second = run(report=True)
    ((report, files),) = made
    assert prepared == [True]
    assert first.report == second.report == report
    assert contents(out / "report") == files
