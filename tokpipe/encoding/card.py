"""What a dataset's card says. It follows from the manifest alone, so a rerun from elsewhere leaves it as it is."""

from tokpipe.dataset.card import Card, Totals
from tokpipe.dataset.manifest import Manifest
from tokpipe.dataset.stored_tokenizer import added_marks, marks_of
from tokpipe.settings import Corpus, Encoding
from tokpipe.settings.examples import NO_TEMPLATE, Examples
from tokpipe.settings.recipe import as_flags
from tokpipe.tokenizer.definition import Definition
from tokpipe.tokenizer.document_marks import NO_TOKEN

_ABOUT = (
    "A row is a document: its `input_ids`, `id` and `lang`, and where it came from. `manifest.json` lists the input "
    "files."
)
_ABOUT_MASK = " `loss_mask` has a 1 for each token that is trained on."


def dataset_card(manifest: Manifest, definition: Definition) -> Card:
    totals = manifest.totals()
    languages = {
        lang: Totals(total["documents"], total["tokens"] + added_marks(manifest.recipe).tokens * total["documents"])
        for lang, total in manifest.languages().items()
    }
    return Card(
        about=_ABOUT + _ABOUT_MASK if manifest.has_mask else _ABOUT,
        files={"train": [str(shard.file) for shard in manifest.shards()]},
        digest=manifest.content_digest(),
        splits={"train": Totals(totals["documents"], totals["tokens"])},
        languages=languages,
        tokenizer_name=manifest.tokenizer["name"],
        vocabulary=definition.vocabulary,
        marks=marks_of(manifest),
        command=_command(manifest, definition),
    )


def _command(manifest: Manifest, definition: Definition) -> list[str]:
    """Return the command without the paths of the user's machine, as a card is made public."""
    words = ["tokpipe", "encode", "INPUT", "-t", manifest.tokenizer["name"], "-o", "DATASET"]
    if definition.given_split:
        words += ["--split", definition.given_split]
    for name in ("bos", "eos"):
        token_id = manifest.recipe[f"{name}_id"]
        words += [f"--{name}", NO_TOKEN if token_id is None else definition.vocabulary.text_of(token_id)]
    for pattern in manifest.exclude:
        words += ["--exclude", pattern]
    if manifest.books().rejected:
        words += ["--on-error", "skip"]
    if manifest.has_mask and (manifest.chat or definition.configuration.get("chat_template")):
        words += ["--chat-template", "tokenizer/tokenizer_config.json" if manifest.chat else NO_TEMPLATE]
    return words + as_flags(manifest.recipe, Encoding, Examples, Corpus)
