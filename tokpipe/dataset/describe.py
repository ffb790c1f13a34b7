"""What a dataset holds, from its manifest alone."""

from typing import Any

from tokpipe.dataset.journal import PLAN
from tokpipe.dataset.manifest import VERSION, load_manifest
from tokpipe.log import counted, some
from tokpipe.settings.fields import format_size
from tokpipe.storage.locations import Location
from tokpipe.storage.output import STATE


def describe(folder: Location) -> dict[str, Any]:
    manifest = load_manifest(folder)
    return {
        "path": str(folder),
        "format_version": VERSION,
        **manifest.totals(),
        "dtype": manifest.tokenizer["dtype"],
        "records": manifest.books().summary(),
        "sources": len({span.source.name for part in manifest.parts for span in part.unit.spans}),
        "root": manifest.root,
        "tokenizer": manifest.tokenizer,
        "recipe": manifest.recipe,
        "token_digest": manifest.token_digest(),
        "languages": manifest.languages(),
        "update_unfinished": (folder / STATE / PLAN).exists(),
    }


def in_words(about: dict[str, Any]) -> dict[str, str]:
    tokenizer, recipe, languages = about["tokenizer"], about["recipe"], about["languages"]
    text_tokens = max(1, sum(row["tokens"] for row in languages.values()))
    ranked = sorted(languages, key=lambda lang: -languages[lang]["tokens"])
    shares = [f"{lang} {languages[lang]['tokens'] / text_tokens:.1%}" for lang in ranked]
    ends = (
        f"{name.upper()} {'none' if recipe[f'{name}_id'] is None else recipe[f'{name}_id']}" for name in ("bos", "eos")
    )
    facts = {
        "Dataset": about["path"],
        "Documents": f"{about['documents']:,} ({format_size(about['bytes'])} of text)",
        "Tokens": f"{about['tokens']:,} as {about['dtype']}, with {' and '.join(ends)}",
        "Shards": f"{about['shards']:,} ({format_size(about['stored_bytes'])})",
        "Records": "{read:,} read = {written:,} written + {empty:,} empty + {rejected:,} rejected".format(
            **about["records"]
        ),
        "Input": f"{counted(about['sources'], 'file')} in {about['root']}",
        "Tokenizer": f"{tokenizer['name']}, {tokenizer['vocab_size']:,} entries, {tokenizer['fingerprint']:.12}",
        "Languages": f"{len(languages):,}; by tokens: {some(shares, 6)}",
    }
    if about["update_unfinished"]:
        facts["Note"] = "A later run has not finished, so shards/ may hold more than the manifest lists."
    return facts
