"""A stored recipe is compared with a run's, and takes the default of each setting that it lacks."""

from dataclasses import dataclass

import pytest

from tokpipe.settings import Corpus
from tokpipe.settings.fields import setting
from tokpipe.settings.kinds import text
from tokpipe.settings.recipe import differences, recipe_of


@dataclass(frozen=True)
class LaterCorpus(Corpus):
    """A corpus as a later release might define it, with one more setting."""

    exclude: tuple[str, ...] = setting(text("GLOB", many=True), "Files to leave out.", ())


def test_a_recipe_holds_only_what_decides_the_output():
    recipe = recipe_of(Corpus("here", "body", on_error="skip"))
    assert recipe["text_field"] == "body"
    assert recipe == recipe_of(Corpus("there", "body", max_document_size="1MB"))


def test_a_setting_that_came_later_takes_its_default():
    stored = recipe_of(Corpus("corpus"))
    assert differences(stored, recipe_of(LaterCorpus("corpus")), LaterCorpus) == []
    (difference,) = differences(stored, recipe_of(LaterCorpus("corpus", exclude="*.md")), LaterCorpus)
    assert str(difference) == "--exclude was [] and is ['*.md']"


@pytest.mark.parametrize("name", recipe_of(Corpus("corpus")))
def test_any_setting_may_be_missing(name):
    wanted = recipe_of(Corpus("corpus"))
    stored = {key: value for key, value in wanted.items() if key != name}
    assert differences(stored, wanted, Corpus) == []


def test_a_setting_that_this_release_lacks_is_a_difference():
    stored = recipe_of(LaterCorpus("corpus", exclude="*.md"))
    assert [difference.name for difference in differences(stored, recipe_of(Corpus("corpus")), Corpus)] == ["exclude"]
