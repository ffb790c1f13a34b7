"""A stored report stays up to date when a release adds a setting."""

from dataclasses import asdict, dataclass

from tokpipe.audit.stamp import stamped
from tokpipe.settings import Corpus
from tokpipe.settings.fields import setting
from tokpipe.settings.kinds import FLAG

LATER_SETTINGS = ("lang_map", "exclude", "backslash_escapes", "header", "unescape")


@dataclass(frozen=True)
class LaterCorpus(Corpus):
    strip_markup: bool = setting(FLAG, "A setting that a later release adds.", False)


def test_a_new_setting_counts_only_once_it_is_used():
    released = {name: value for name, value in asdict(Corpus("a")).items() if name not in LATER_SETTINGS}
    assert stamped(LaterCorpus("a")) == released
    assert stamped(LaterCorpus("a", strip_markup=True)) == released | {"strip_markup": True}
