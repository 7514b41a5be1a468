"""Plugins as strangers install them: distributions on the path of a real process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

TUTORIAL = (
    Path(__file__).parents[2] / "docs/greedy-balls/covering_greedy_balls/__init__.py"
).read_text()


@pytest.fixture
def install(tmp_path):
    def install(name, source):
        module, info = (
            name.replace("-", "_"),
            tmp_path / "site" / f"{name.replace('-', '_')}-1.0.dist-info",
        )
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[covering]\n{name} = {module}\n")
        (tmp_path / "site" / f"{module}.py").write_text(source)
        return {"PYTHONPATH": str(tmp_path / "site")}

    return install


def test_broken_plugins_are_named_and_spoil_nothing(covering, install):
    install("no-import", "import not_a_module")
    install("misspelt", TUTORIAL.replace("covering_covers", "covering_cover"))
    install("raises", TUTORIAL.replace("return [GreedyBalls]", "raise KeyError('x')"))
    env = install("too-new", TUTORIAL.replace("interface_version = 1", "interface_version = 2"))
    listed = json.loads(covering("plugins", "--json", env=env).stdout)
    reasons = {each["plugin"]: each["reason"] for each in listed["broken"]}
    assert reasons.keys() == {"no-import", "misspelt", "raises", "too-new"}
    assert "covering_cover'" in reasons["misspelt"]
    assert "interface_version 2" in reasons["too-new"]
    (hsc,) = [part for part in listed["parts"] if part["name"] == "hsc"]
    assert (hsc["distribution"], hsc["options"]) == (
        "covering",
        {"divisions": 10, "max_depth": None},
    )
    covering("fit", "sample:spirals", "-o", "m", "--cover", "hsc", env=env)
    assert "too-new" in covering("plugins", "check", "greedy-balls", env=env, status=2).stderr


def test_a_name_claimed_twice_is_an_error_only_when_used(covering, install):
    install("first", TUTORIAL)
    env = install("second", TUTORIAL)
    covering("fit", "sample:spirals", "-o", "m", "--cover", "hsc", env=env)
    message = covering(
        "fit", "sample:spirals", "-o", "m", "--cover", "greedy-balls", env=env, status=2
    ).stderr
    assert "first" in message
    assert "second" in message


def test_the_tutorials_cover_gets_every_command(covering, install, tmp_path):
    env = install("greedy", TUTORIAL)
    covering("fit", "sample:spirals", "-o", "m", "--cover", "greedy-balls", env=env)
    assert (
        "inside the ball around x"
        in covering("explain", "m", "sample:spirals", "--row", 3, env=env).stdout
    )
    assert (
        len(json.loads(covering("rules", "m", "--top", 2, "--json", env=env).stdout)["rules"]) == 2
    )
    covering("plot", "m", "-o", "m.svg", env=env)
    assert "greedy-balls" in (tmp_path / "m.svg").read_text()
    assert "from greedy 1.0" in covering("info", "m", status=2).stderr


def test_a_cover_that_only_votes_gets_every_command(covering, install, tmp_path):
    examples = Path(__file__).parents[1] / "examples"
    install("voting", (examples / "ellipsoids.py").read_text())
    env = install("careful", (examples / "close_vote.py").read_text())
    parts = "--cover", "ellipsoids", "--splitter", "bagging:members=5", "--rejection", "close-vote"
    figures = json.loads(covering("evaluate", "sample:iris", *parts, "--json", env=env).stdout)
    assert (figures["accuracy_answered"] > 0.9, figures["regions"] >= 3) == (True, True)
    assert "accuracy on answered" in covering("evaluate", "sample:iris", *parts, env=env).stdout
    covering("fit", "sample:iris", "-o", "m", *parts[:2], env=env)
    assert "Vote: setosa" in covering("explain", "m", "sample:iris", "--row", 3, env=env).stdout
    facts = json.loads(covering("info", "m", "--json", env=env).stdout)
    assert sum(facts["feature_importances"].values()) == pytest.approx(1)
    covering("plot", "m", "sample:iris", "-o", "m.svg", env=env)
    assert "ellipsoids" in (tmp_path / "m.svg").read_text()
    assert "This is a summary" in covering("rules", "m", env=env).stdout


def test_compare_gives_a_failing_part_a_row(covering, install):
    env = install(
        "faulty", TUTORIAL.replace("region_of = np.full(len(data.X), -1)", "raise KeyError('oops')")
    )
    rows = json.loads(covering("compare", "sample:iris", "--folds", 2, "--json", env=env).stdout)
    ranked = [row["accuracy"] for row in rows if not row["error"]]
    assert ranked == sorted(ranked, reverse=True)
    assert {row["cover"] for row in rows if row["error"]} == {"greedy-balls"}
    assert "oops" in rows[-1]["error"]
    assert any("random forest" in row["cover"] for row in rows)
    assert "FAILED" in covering("plugins", "check", "greedy-balls", env=env, status=1).stdout


@pytest.mark.parametrize("kind", ["cover", "splitter", "rejection", "encoder"])
def test_a_generated_package_passes_its_own_test(covering, tmp_path, kind):
    covering("plugins", "new", "my-part", "--kind", kind)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"],
        cwd=tmp_path / "my-part",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    assert "is taken" in covering("plugins", "new", "my-part", "--kind", kind, status=2).stderr
