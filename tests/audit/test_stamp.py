"""A stored report stays up to date when a release adds a setting."""

from dataclasses import asdict, dataclass

from tokpipe.audit.stamp import stamped
from tokpipe.settings import Corpus
from tokpipe.settings.fields import FLAG, setting


@dataclass(frozen=True)
class LaterCorpus(Corpus):
    strip_markup: bool = setting(FLAG, "A setting that a later release adds.", False)


def test_a_new_setting_counts_only_once_it_is_used():
    released = asdict(Corpus("a"))
    assert stamped(LaterCorpus("a")) == released
    assert stamped(LaterCorpus("a", strip_markup=True)) == released | {"strip_markup": True}
