"""A dataset's `tokenizer/`: what a run may write there, and what it leaves as it is."""

from tokpipe.dataset.folder import TOKENIZER
from tokpipe.dataset.manifest import Manifest, is_dataset
from tokpipe.dataset.stored_tokenizer import marks_of
from tokpipe.errors import InputError, UsageError
from tokpipe.log import log
from tokpipe.settings.corpus import FIRST_RULES
from tokpipe.storage.files import same_content
from tokpipe.storage.output import Output, claimed_in
from tokpipe.tokenizer import Tokenizer, engine_of
from tokpipe.tokenizer.describing import Files, has_bare_configuration, has_marks_of
from tokpipe.tokenizer.file_names import SAVED_FILES
from tokpipe.tokenizer.saving import dataset_files

TOKENIZER_PATHS = [f"{TOKENIZER}/{name}" for name in SAVED_FILES]


def check_tokenizer_folder(output: Output, tokenizer: Tokenizer, wanted: Manifest) -> None:
    """Refuse a folder in which the tokenizer's files would replace the user's, or another tokenizer's only copy."""
    _take_over_if_saved_in_place(output, tokenizer)
    foreign = output.foreign(TOKENIZER_PATHS)
    if foreign and not _is_bare_copy(output, tokenizer):
        files = _files_for(wanted, tokenizer)
        output.refuse_foreign(foreign - {f"{TOKENIZER}/{name}" for name in _in_place(output, files)})


def tokenizer_changes(
    output: Output, tokenizer: Tokenizer, manifest: Manifest, *, overwrite: bool
) -> tuple[Files, list[str]]:
    """Return the files to write for the tokenizer, and the paths that it does not need."""
    files = _files_for(manifest, tokenizer)
    in_place = _in_place(output, files)
    outdated = {f"{TOKENIZER}/{name}": content for name, content in files.items() if name not in in_place}
    if outdated and _is_bare_copy(output, tokenizer):
        if output.foreign(TOKENIZER_PATHS):
            _say_what_is_kept(output, files, remedy="Move it away and run again for one that does.")
            return {}, []
        if manifest.input_rules == FIRST_RULES and is_dataset(output.root) and not overwrite:
            _say_what_is_kept(output, files, remedy="--overwrite updates it.")
            return {}, []
    return outdated, [f"{TOKENIZER}/{name}" for name in SAVED_FILES if name not in files]


def _files_for(manifest: Manifest, tokenizer: Tokenizer) -> Files:
    return dataset_files(engine_of(tokenizer), marks_of(manifest), manifest.templates.as_configured)


def _take_over_if_saved_in_place(output: Output, tokenizer: Tokenizer) -> None:
    """Let the dataset describe its documents in a tokenizer that was trained or saved into its folder."""
    folder = output.root / TOKENIZER
    saved_there = [name for name in claimed_in(folder).intersection(SAVED_FILES) if (folder / name).exists()]
    if not saved_there:
        return
    try:
        is_same = Tokenizer.load(str(folder)).fingerprint == tokenizer.fingerprint
    except (InputError, UsageError):
        return  # it is damaged, and the dataset's own claims decide
    if not is_same:
        raise UsageError(
            f"Another tokenizer was trained or saved in {folder}, and would be replaced. "
            "Move it, or choose another output folder."
        )
    output.take_over(f"{TOKENIZER}/{name}" for name in saved_there)


def _is_bare_copy(output: Output, tokenizer: Tokenizer) -> bool:
    """Return whether the folder has this tokenizer as the first release stored one: as given, with its own EOS."""
    given = engine_of(tokenizer).definition.files
    return _in_place(output, given) == given.keys() and has_bare_configuration(output.root / TOKENIZER)


def _say_what_is_kept(output: Output, wanted: Files, remedy: str) -> None:
    folder = output.root / TOKENIZER
    if has_marks_of(folder, wanted):
        message = "%s is kept as it is, and does not have all that transformers can use. %s"
        log.warning(message, folder, remedy, extra={"notice": True})
    else:
        log.warning(
            "%s is kept as it is, and does not give transformers the documents' BOS and EOS. %s", folder, remedy
        )


def _in_place(output: Output, files: Files) -> set[str]:
    """Return the names of those files that the tokenizer's folder has with just this content."""
    return {name for name, content in files.items() if same_content(output.root / TOKENIZER / name, content)}
