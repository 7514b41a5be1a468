"""Options are typed values: in a model file, and as nested parameters."""

import math

import attrs
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from covering_core import CoveringClassifier, OptionError, load, register, unregister
from covering_hsc import Hsc
from covering_nearest_cover import NearestCover


@attrs.frozen
class Noted(NearestCover):
    name = "noted"
    note: str | None = None


@pytest.mark.parametrize("note", ["none", "1,2", " a=b:c ", "", None])
def test_any_value_is_saved_and_loaded_as_it_was(note, tmp_path):
    strategy = Noted(max_distance=math.inf, note=note)
    register(Noted)
    try:
        CoveringClassifier("hsc", None, strategy).fit([[0], [1]], [0, 1]).save(tmp_path / "m")
        assert load(tmp_path / "m").rejection == strategy
    finally:
        unregister(Noted)
    assert b"Infinity" not in (tmp_path / "m").read_bytes()


@pytest.mark.parametrize("cover", ["hsc:max_depth=2", Hsc(max_depth=2)], ids=repr)
def test_nested_parameters_work_on_a_name_and_on_an_instance(cover, blobs):
    clf = CoveringClassifier(cover)
    assert clf.get_params()["cover__max_depth"] == 2
    assert clone(clf).set_params(**clf.get_params()).cover == cover
    search = GridSearchCV(clf, {"cover__divisions": [2, 3]}, cv=2).fit(*blobs[:2])
    chosen = search.best_params_["cover__divisions"]
    assert search.best_estimator_.model_.recipe.cover == Hsc(chosen, max_depth=2)
    assert clf.cover == cover


def test_a_part_and_its_option_are_set_together_and_mistakes_are_named():
    clf = CoveringClassifier().set_params(cover__divisions=4, cover="hsc")
    assert clf.cover == Hsc(4)
    with pytest.raises(OptionError, match="no option 'depth'; its options are divisions"):
        clf.set_params(cover__depth=2)
    with pytest.raises(OptionError, match="divisions must be a whole number, got '3'"):
        clf.set_params(cover__divisions="3")
