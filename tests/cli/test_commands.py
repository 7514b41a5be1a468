"""The command, as a real process."""

import csv
import io
import json
import resource
import subprocess
import sys

import polars as pl
import pytest

from covering_core import CoveringClassifier, load

TRAIN = "a,b,y\n0,10,007\n0.05,10,007\n1,20,7\n"


def records(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


@pytest.fixture
def model(covering):
    covering(
        "fit",
        "-",
        "--target",
        "Y",
        "-o",
        "m",
        "--cover",
        "hsc",
        "--rejection",
        "abstain",
        stdin=TRAIN,
    )
    return "m"


def test_predict_matches_columns_by_name_and_keeps_labels_as_typed(covering, model):
    plain = covering("predict", model, "-", stdin="a,b\n0,10\n50,10\n1,20\nNA,NA\n")
    assert [(row["prediction"], row["status"], row["confidence"]) for row in records(plain)] == [
        ("007", "covered", "1.0"),
        ("", "rejected", ""),
        ("7", "covered", "1.0"),
        ("", "rejected", ""),
    ]
    for other in ("y; B ;A\n1;10;0\n1;10;50\n1;20;1\nx;;\n", "0,10,x\n50,10,x\n1,20,x\n,,x\n"):
        assert covering("predict", model, "-", stdin=other).stdout == plain.stdout
    assert (
        covering("predict", model, "-", stdin="a,b\n").stdout
        == "prediction,status,confidence,novelty\n"
    )
    assert (
        "needs the column 'b'"
        in covering("predict", model, "-", stdin="a,c\n1,2\n", status=2).stderr
    )


def test_kept_text_stays_text_and_parquet_is_untouched(covering, tmp_path):
    covering("fit", "-", "--target", "y", "-o", "m", stdin="x,y\n0,+1\n1,=cmd()\n")
    data = "x,@note\n0,-5\n1,-2+3\n"
    rows = records(covering("predict", "m", "-", "--keep", "@note", "--proba", stdin=data))
    assert [(row["'@note"], row["prediction"]) for row in rows] == [
        ("-5", "+1"),
        ("'-2+3", "'=cmd()"),
    ]
    assert float(rows[0]["proba_+1"]) == float(rows[0]["confidence"])
    covering("predict", "m", "-", "-o", "out.parquet", stdin=data)
    assert pl.read_parquet(tmp_path / "out.parquet")["prediction"].to_list() == ["+1", "=cmd()"]


def test_evaluate_counts_rejected_rows_and_new_classes(covering, model):
    test = "a,b,y\n0,10,007\n1,20,7\n1,20,new\n50,10,7\n"
    figures = json.loads(covering("evaluate", "-", "--model", model, "--json", stdin=test).stdout)
    assert (figures["accuracy"], figures["accuracy_answered"], figures["rejected"]) == (
        0.5,
        2 / 3,
        0.25,
    )
    assert figures["classes"] == ["007", "7", "new"]
    assert figures["confusion"] == [[1, 0, 0, 0], [0, 1, 0, 1], [0, 1, 0, 0]]


def test_evaluate_catches_a_held_out_class_and_draws(covering, tmp_path):
    done = covering(
        "evaluate",
        "sample:iris",
        "--hold-out-class",
        "setosa",
        "--folds",
        "3",
        "--json",
        "--plot",
        "e.png",
    )
    assert json.loads(done.stdout)["held_out"]["caught"] == 50
    assert (tmp_path / "e.png").read_bytes().startswith(b"\x89PNG")


def test_info_counts_conflicts(covering):
    covering("fit", "-", "--target", "last", "-o", "m", stdin="x,y\n1,a\n1,a\n1,b\n")
    facts = json.loads(covering("info", "m", "--json").stdout)
    assert [facts[key] for key in ("rows", "features", "classes", "conflicts")] == [
        3,
        ["x"],
        ["a", "b"],
        1,
    ]
    assert facts["feature_importances"] == {"x": 1}


def test_the_library_and_the_cli_read_each_others_files(covering, tmp_path):
    covering("fit", "-", "--target", "y", "-o", "m", stdin="x,y\n0,2\n1,10\n")
    assert load(tmp_path / "m").predict([[0], [1]]).tolist() == [2, 10]
    CoveringClassifier("hsc").fit([[0, 0], [1, 1]], [True, False]).save(tmp_path / "m")
    assert [
        row["prediction"] for row in records(covering("predict", "m", "-", stdin="0,0\n1,1\n"))
    ] == ["True", "False"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit d.csv -o new", "with --target: one of"),
        ("evaluate d.csv --target y", "lower --folds"),
        ("fit d.csv --target y -o ./d.csv", "also an input"),
        ("fit d.csv --target y -o new --cover oak", "choose from hsc, rhc"),
        ("fit none.csv --target y -o new", "none.csv: No such file"),
        ("predict d.csv d.csv", "not a covering model"),
        ("evaluate sample:oak", "choose from breast-cancer"),
    ],
)
def test_a_mistake_is_a_short_message(covering, tmp_path, arguments, message):
    (tmp_path / "d.csv").write_text(TRAIN)
    assert message in covering(*arguments.split(), status=2).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"d.csv": TRAIN}


def test_a_failure_leaves_the_earlier_output_whole(covering, model, tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    covering("predict", model, "-", "-o", "out.csv", stdin="a,b\n0,10\n9,9\n")
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    many = "a,b\n" + "0,10\n" * 500_000
    assert (
        "line 500002"
        in covering("predict", model, "-", "-o", "out.csv", stdin=many + "x,1\n", status=2).stderr
    )
    assert (
        "out.csv"
        in covering(
            "predict", model, "-", "-o", "out.csv", stdin=many, status=2, preexec_fn=little_room
        ).stderr
    )
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_pictures_show_users_text_as_text(covering, tmp_path):
    data = "$a$,<b>,c,y\n" + "".join(
        f"{at % 5},{at % 7},{at % 3},{['$x_$', '_<y>'][at % 2]}\n" for at in range(40)
    )
    covering("fit", "-", "--target", "y", "-o", "m", "--cover", "hsc", stdin=data)
    covering("plot", "m", "-", "-o", "p.svg", "--x", "$a$", "--y", "<b>", stdin=data)
    picture = (tmp_path / "p.svg").read_text()
    assert all(
        text in picture
        for text in (">$a$<", ">&lt;b&gt;<", ">$x_$<", ">_&lt;y&gt;<", "a slice of 3")
    )
    covering(
        "evaluate",
        "-",
        "--target",
        "y",
        "--cover",
        "hsc",
        "--splitter",
        "hsc-ensemble:width=1",
        "--plot",
        "e.svg",
        stdin=data,
    )
    assert "members, with the strategy" in (tmp_path / "e.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", "numba sklearn polars"),
        ("plugins", "numba sklearn polars"),
        ("fit d.csv --target y -o m", "sklearn pandas"),
    ],
)
def test_commands_import_only_what_they_need(tmp_path, arguments, unwanted):
    (tmp_path / "d.csv").write_text(TRAIN)
    command = [sys.executable, "-X", "importtime", "-m", "covering_core", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint(unwanted.split())


def test_fit_reports_the_coverage_of_all_views_together(covering):
    done = covering("fit", "sample:wine", "--splitter", "hsc-ensemble", "-o", "m")
    assert "Each view covers 95.0% of new rows. Together they covered" in done.stderr


def test_it_runs_where_no_cache_can_be_written(covering, tmp_path):
    (tmp_path / "file").touch()
    env = {"NUMBA_CACHE_DIR": "file/cache"}
    done = covering("fit", "-", "--target", "y", "-o", "m", "--cover", "hsc", stdin=TRAIN, env=env)
    assert "Compiling kernels, as every run will" in done.stderr
    assert "no folder can keep" in covering("compile", status=2, env=env).stderr
    assert load(tmp_path / "m").predict([[0, 10]]).tolist() == ["007"]
