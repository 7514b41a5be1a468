import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from texts import CHINESE, LATIN, tickets, vocabulary

from covering_core import CoveringClassifier, DataWarning, load
from covering_words.terms import TextUnits


def fitted(X, y, *parts, **options):
    return CoveringClassifier(*parts, random_state=0, **options).fit(X, y)


@pytest.mark.parametrize("letters", [LATIN, CHINESE, "😀😁😂🙂🙃😉😊😇🥰😍🤩😘😗😚😙🥲😋😛😜🤪"])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(300, 2), (900, 3), (1500, 50)])
def test_prose_is_learned_and_saved(letters, n_rows, n_classes, tmp_path):
    X, y, _ = tickets(n_rows, n_classes, 0, letters)
    new, truth, _ = tickets(300, n_classes, 1, letters)
    (clf := fitted(X, y)).save(tmp_path / "model")
    assert clf.score(new, truth) > 0.9
    assert np.array_equal(load(tmp_path / "model").predict_proba(new), clf.predict_proba(new))
    assert np.array_equal(clf.predict_proba(new[7:8]), clf.predict_proba(new)[7:8])


@pytest.mark.parametrize("cover", ["hsc", "rhc", "sphere-forest"])
def test_other_covers_read_its_scores(cover):
    assert fitted(*tickets(400)[:2], cover).score(*tickets(200, seed=1)[:2]) > 0.9


def test_typos_and_letter_case_do_not_matter():
    (X, y, keys), (new, truth, _) = tickets(900), tickets(200, seed=1)
    typed = new.replace({key: f"{key[:5]}{key[6]}" for key in keys}, regex=True)
    assert fitted(X, y).score(typed.map(str.upper), truth) > 0.9


def test_trees_add_what_other_columns_tell_and_gaps_are_read():
    X, y, _ = tickets(4000, 2)
    X["amount"] = np.random.default_rng(0).normal(size=len(y))
    y = np.where(X["amount"].abs() > 1.3, 1, y)
    X.loc[::20, "text"] = None
    clf = fitted(X[:3000], y[:3000])
    assert clf.score(X[3000:], y[3000:]) > 0.95
    assert clf.feature_importances_.min() > 0.1


def test_text_that_tells_nothing_is_left_out():
    X, _, _ = tickets(1000)
    X["amount"] = np.random.default_rng(0).normal(size=len(X))
    with pytest.warns(DataWarning, match="Left out column 'text': its words say nothing"):
        clf = fitted(X, X["amount"] > 0)
    assert [each.name for each in clf.describe().features] == ["amount"]
    assert np.array_equal(clf.predict(X), clf.predict(X[["amount"]]))


def test_a_model_that_learned_nothing_says_so():
    X, _, _ = tickets(1000)
    with pytest.warns(DataWarning, match="learned nothing.*no bearing on the target"):
        clf = fitted(X, y := np.random.default_rng(5).integers(0, 3, len(X)))
    assert log_loss(y, clf.predict_proba(tickets(1000, seed=1)[0])) < 1.02 * np.log(3)


def test_no_rare_word_is_kept():
    X, y, _ = tickets(600)
    groups = np.arange(len(y))
    for word, rows in ("zzfour", range(4)), ("zzfive", range(5)), ("zzgroup", range(10, 30)):
        X.loc[rows, "text"] += f" {word}"
    groups[10:30] = 10
    clf = CoveringClassifier(random_state=0).fit(X, y, groups=groups)
    kept = clf.describe().features[0].encoding.hashes
    is_kept = [TextUnits.of([word]).hashes[0] in kept for word in ("zzfour", "zzfive", "zzgroup")]
    assert is_kept == [False, True, False]


def test_usual_texts_are_covered_and_strange_ones_are_not():
    covered, other = [], [" ".join(row) for row in vocabulary(700, 9).reshape(-1, 7)]
    for seed in range(12):
        n_classes, letters = (2, 3, 20)[seed % 3], (LATIN, CHINESE)[seed % 2]
        clf = fitted(*tickets(800, n_classes, seed, letters)[:2])
        found = clf.decide(tickets(1000, n_classes, 99 + seed, letters)[0])
        covered.append((found.status == "covered").mean())
        strange = pd.DataFrame({"text": [*other, "Где моя посылка сегодня"]})
        assert (clf.decide(strange).status != "covered").mean() > 0.95
    assert 0.94 < np.mean(covered) < 0.985
    assert min(covered) > 0.91
    assert "text is unlike training's" in str(clf.explain(strange[:1])[0])


def test_a_reason_names_the_word_whose_removal_matters():
    (X, y, keys), (new, truth, _) = tickets(900), tickets(20, seed=1)
    clf = fitted(X, y)
    for found, code in zip(clf.explain(new), truth, strict=True):
        assert found.cells["text"].startswith(f'text has "{keys[code]}"')
    page = clf.report(*tickets(300, seed=1)[:2])
    assert all(re.search(f"has .{{1,6}}{key}", page) for key in keys)
    assert "the class that text suggests" in str(clf.rules())


@pytest.mark.parametrize("n_classes", [2, 5])
def test_drift_names_a_word_that_has_become_common_and_else_nothing(n_classes):
    alarms = 0
    for seed in range(8):
        clf = fitted(*tickets(1000, n_classes, seed)[:2])
        new = tickets(2000, n_classes, 99 + seed)[0]
        alarms += any(each.shifted for each in clf.drift(new).columns)
    new.loc[:200, "text"] += " outage"
    assert alarms <= 1
    assert '"outage" in 10.' in str(clf.drift(new))


def test_the_commands_stay_readable_among_many_classes(covering, tmp_path):
    X, y, keys = tickets(1500, 30)
    y[::9] = 0
    X.assign(team=[f"team{code}" for code in y]).to_csv(tmp_path / "t.csv", index=False)
    covering("fit", "t.csv", "--target", "team", "-o", "m")
    printed = covering("evaluate", "t.csv", "--model", "m").stdout
    assert "The worst of 30 classes" in printed
    counts = np.array(
        json.loads(covering("evaluate", "t.csv", "--model", "m", "--json").stdout)["confusion"]
    )[:, :-1]
    first = printed.split("taken for")[1].splitlines()[1].split()
    assert int(first[2]) == (counts - np.diag(counts.diagonal())).max()
    assert keys[y[1]] in covering("predict", "m", "t.csv", "--why").stdout.splitlines()[2]
    covering("report", "m", "t.csv", "-o", "r.html")
    assert "The commonest confusions" in (tmp_path / "r.html").read_text()
