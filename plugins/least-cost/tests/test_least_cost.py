import numpy as np
import pytest
from scipy.special import expit

from covering_core import CoveringClassifier, OptionError, load
from covering_least_cost import LeastCost

POLICY = "least-cost:miss.bad=8,refer=0.5"


def loans(n_rows, seed=0):
    """Rows, their labels, and each one's true risk."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    risks = expit(2 * X[:, 0] - X[:, 1] - 2)
    return X, np.where(rng.random(n_rows) < risks, "bad", "good"), risks


def cost(labels, y):
    return np.where(labels == "rejected", 0.5, np.where(y == "bad", 8, 1) * (labels != y)).mean()


def cheapest(risks):
    stakes = [1 - risks, 8 * risks, np.full(len(risks), 0.5)]
    return np.array(["bad", "good", "rejected"])[np.argmin(stakes, axis=0)]


def test_it_gives_the_cheapest_answer_and_refers_the_uncovered(tmp_path):
    (X, y, _), (new, truth, risks) = loans(6000), loans(20_000, 1)
    CoveringClassifier(rejection=POLICY, random_state=0).fit(X, y).save(tmp_path / "model")
    clf, plain = load(tmp_path / "model"), CoveringClassifier(random_state=0).fit(X, y)
    labels, shares = clf.predict(new), clf.predict_proba(new)
    covered = clf.decide(new).novelty <= 1
    assert clf.rejection == LeastCost(miss={"bad": 8}, refer=0.5)
    np.testing.assert_allclose(shares, plain.predict_proba(new), atol=1e-6)
    assert (labels == np.where(covered, cheapest(shares[:, 0]), "rejected")).all()
    assert set(labels) == {"bad", "good", "rejected"}
    assert cost(labels, truth) < 1.03 * cost(np.where(covered, cheapest(risks), "rejected"), truth)
    assert clf.model_.rejection_state.cost == pytest.approx(cost(labels, truth), rel=0.12)


@pytest.mark.parametrize(
    "parts", [("rhc", None), ("hsc:divisions=3", None), ("sphere-forest", None)], ids=str
)
def test_with_any_cover_it_costs_no_more_than_the_likeliest_label_or_a_constant(parts):
    (X, y, _), (new, truth, _) = loans(3000), loans(10_000, 1)
    own, plain = (
        cost(CoveringClassifier(*parts, rejection, random_state=0).fit(X, y).predict(new), truth)
        for rejection in (POLICY, "nearest-cover")
    )
    assert own <= min(plain, 0.5)


def test_labels_keep_their_type_in_a_file_and_are_matched_when_typed(tmp_path):
    X, y, _ = loans(1000)
    labels = []
    for strategy in LeastCost(miss={1: 8}), "least-cost:miss.1=8":
        clf = CoveringClassifier(rejection=strategy, random_state=0).fit(X, 1 * (y == "bad"))
        clf.save(tmp_path / "model")
        assert load(tmp_path / "model").rejection == clf.model_.recipe.rejection
        assert clf.model_.costs.miss.tolist() == [1, 8]
        labels.append(load(tmp_path / "model").predict(X).tolist())
    assert labels[0] == labels[1]


def test_a_label_may_hold_commas_and_equals_signs():
    clf = CoveringClassifier(rejection="least-cost:miss.<=50K=3, miss.>50K, or so=1e1,refer=2")
    assert clf.get_params()["rejection__miss"] == {"<=50K": 3, ">50K, or so": 10}
    assert clf.get_params()["rejection__refer"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("miss.awful=3", "names 'awful', but the classes are bad, good"),
        ("miss.bad=-1", "zero or more"),
        ("miss=3", "miss.LABEL=VALUE"),
        ("miss.bad=1,miss.bad=2", "once"),
        ("miss.bad=much", "miss"),
        ("refer=-1", "refer"),
    ],
)
def test_a_wrong_cost_is_named(options, message):
    with pytest.raises(OptionError, match=message):
        CoveringClassifier(rejection=f"least-cost:{options}").fit(*loans(200)[:2])


def test_class_weights_beside_costs_are_refused():
    with pytest.raises(OptionError, match="drop the class weights"):
        CoveringClassifier(rejection=POLICY, class_weight="balanced").fit(*loans(200)[:2])
