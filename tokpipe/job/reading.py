"""Reading a job file, and refusing what is wrong with it before any work is done."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokpipe.errors import UsageError, machine_errors
from tokpipe.job.checks import check_job
from tokpipe.job.sections import EXPORT, SECTIONS, Job, Section
from tokpipe.settings import Resources, StrPath
from tokpipe.settings.corpus import STDIN, UNNAMED
from tokpipe.settings.examples import NO_TEMPLATE
from tokpipe.settings.fields import Settings, definitions, refuse_unknown, unknown_name
from tokpipe.settings.kinds import TOKENIZER, Kind
from tokpipe.settings.tokenizers import is_model_name
from tokpipe.storage.locations import location
from tokpipe.text.decoding import decode_text

_ALL_SECTIONS = SECTIONS | {"export": EXPORT}


def load_job(given: StrPath) -> Job:
    path = location(given)
    if not isinstance(path, Path):
        raise UsageError(f"{path} is a URL, and a job file must be local. Download it first.")
    with machine_errors():
        try:
            document = tomllib.loads(decode_text(path.read_bytes()))
            return _parse(document, path.parent)
        except FileNotFoundError:
            raise UsageError(f"The job file {path} does not exist. Check the path.") from None
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise UsageError(f"{path} is not valid TOML: {error}.") from None
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None


def _parse(document: dict[str, Any], folder: Path) -> Job:
    top_level = [*_ALL_SECTIONS, *Resources.names()]
    for name in document:
        if name not in top_level:
            raise UsageError(_where_it_belongs(name) or unknown_name(name, top_level, "section or key"))

    corpora = _corpora(_tables(document, "corpus"), _Paths(folder))
    train = _section("train", document.get("train"), _Paths(folder))
    prune = _section("prune", document.get("prune"), _Paths.after(folder, train))
    paths = _Paths.after(folder, train, prune)
    count = _section("count", document.get("count"), paths)
    encode = _section("encode", document.get("encode"), paths)
    report = _section("report", document.get("report"), paths)
    vocab = _section("vocab", document.get("vocab"), paths)
    exports = [_checked_section("export", table, paths) for table in _tables(document, "export")]

    job = Job(Resources.pick(document), corpora, train, prune, count, encode, report, vocab, exports)
    check_job(job)
    return job


def _tables(document: dict[str, Any], name: str) -> list[Any]:
    """Return the tables of a section that can be given once as [name], or several times as [[name]]."""
    tables = document.get(name, [])
    return tables if isinstance(tables, list) else [tables]


def _corpora(tables: list[Any], paths: "_Paths") -> dict[str, Section]:
    corpora: dict[str, Section] = {}
    for number, table in enumerate(tables, 1):
        section = _checked_section("corpus", table, paths, number if len(tables) > 1 else None)
        name = section["name"] or UNNAMED
        if name == UNNAMED and len(tables) > 1:
            raise UsageError(f"[[corpus]] number {number} needs the key name, which its dataset's folder will have.")
        if name.casefold() in map(str.casefold, corpora):  # as some file systems compare them
            raise UsageError(f"Two corpora are called {name!r}. Give each its own name.")
        corpora[name] = section
    return corpora


@dataclass(frozen=True)
class _Paths:
    """Resolves the paths in a job file, which are relative to its folder."""

    folder: Path
    own: tuple[str, ...] = ()  # where the job will put its own tokenizers, which may not exist yet

    @classmethod
    def after(cls, folder: Path, *making_tokenizers: Section | None) -> "_Paths":
        return cls(folder, tuple(section["output"] for section in making_tokenizers if section))

    def resolve(self, value: Any, kind: Kind) -> Any:
        """Return the value of any setting, with the paths in it resolved."""
        if not kind.is_path or not value:
            return value
        if kind.many:
            return tuple(self._resolve_one(path, kind) for path in value)
        return self._resolve_one(value, kind)

    def _resolve_one(self, path: str, kind: Kind) -> str:
        is_no_file = path == STDIN or (path == NO_TEMPLATE and NO_TEMPLATE in kind.metavar.split("|"))
        if "://" in path or is_no_file:
            return path
        local = os.path.normpath(self.folder / path)
        is_tokenizer = kind.metavar == TOKENIZER.metavar
        if is_tokenizer and local not in self.own and is_model_name(path, local):
            return path
        return local


def _section(name: str, table: Any, paths: _Paths) -> Section | None:
    return None if table is None else _checked_section(name, table, paths)


def _checked_section(name: str, table: Any, paths: _Paths, number: int | None = None) -> Section:
    classes = _ALL_SECTIONS[name]
    section = {}
    try:
        _check_keys(table, classes)
        for cls in classes:
            group = cls.pick(table)
            for definition in definitions(cls):
                section[definition.name] = paths.resolve(getattr(group, definition.name), definition.kind)
    except UsageError as error:
        place = f"[{name}]" if number is None else f"[[{name}]] number {number}"
        raise UsageError(f"in {place}: {error}") from None
    return section


def _check_keys(table: Any, classes: tuple[type[Settings], ...]) -> None:
    if not isinstance(table, dict):
        raise UsageError("It must be a table.")
    for key in table:
        advice = None if _has_key(classes, key) else _where_it_belongs(key)
        if advice:
            raise UsageError(advice)
    refuse_unknown(table, *classes)


def _has_key(classes: tuple[type[Settings], ...], key: str) -> bool:
    return any(key in cls.names() for cls in classes)


def _where_it_belongs(key: str) -> str | None:
    """Return advice for a key that stands in the wrong place; None if it is right in no place."""
    if key in ("weight", "weights"):
        return "Corpora are weighed in [train] and [export], as in mix = { web = 3, code = 1 }."
    if key == "corpus":  # which only [vocab] has as a key
        return "A job's corpus is a section of its own, [corpus], with the key paths."
    if key in Resources.names():
        return f"The key {key!r} belongs at the top, above the first section."
    sections = [f"[{name}]" for name, classes in _ALL_SECTIONS.items() if _has_key(classes, key)]
    if sections:
        return f"The key {key!r} belongs in {' or '.join(sections)}."
    return None
