"""``explain``, ``rules``, ``plot``, ``report`` and ``info``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from covering_core.cli.flags import (
    DATA_HELP,
    Data,
    Ignore,
    Jobs,
    Json,
    ModelPath,
    Reading,
    require_output,
    with_groups,
)
from covering_core.cli.terminal import say, say_json, say_table, tell
from covering_core.reporting.canvas import require_picture
from covering_core.support.messages import listing, percent
from covering_core.support.threads import thread_count


@with_groups
def explain(
    model_path: ModelPath,
    data: Data,
    row: Annotated[int, Option(min=1, metavar="N", help="The row of DATA, from 1.")],
    reading: Reading,
    fixed: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column that no counterfactual may change. Repeatable."),
    ] = None,
    ignore: Ignore = None,
    as_json: Json = False,
) -> None:
    """Say why one row gets its answer."""
    from covering_core.cli.deciding import expected_by
    from covering_core.explaining import explainer_of
    from covering_core.files.predicting import read_row
    from covering_core.storage.model_file import load_model

    model = load_model(model_path)
    (explanation,) = explainer_of(model).explain(
        read_row(expected_by(model), data, reading.options(), ignore or (), row), fixed=fixed
    )
    say_json(explanation.to_json()) if as_json else say(explanation)


def rules(
    model_path: ModelPath,
    top: Annotated[int | None, Option(min=1, metavar="N", help="Only the best supported.")] = None,
    subset: Annotated[
        bool, Option("--subset", help="Instead, the rows from which the cover grows again.")
    ] = False,
    sql: Annotated[bool, Option("--sql", help="Print a summary's rules as one SQL CASE.")] = False,
    as_json: Json = False,
) -> None:
    """List the rules, best supported first."""
    from covering_core.explaining import explainer_of
    from covering_core.explaining.subset import consistent_subset
    from covering_core.storage.model_file import load_model

    model = load_model(model_path)
    if subset:
        rows = (consistent_subset(model) + 1).tolist()
        return say_json(rows) if as_json else say("\n".join(map(str, rows)))
    found = explainer_of(model).rules(top)
    say_json(found.to_json()) if as_json else say(found.to_sql() if sql else found)


@with_groups
def plot(
    model_path: ModelPath,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .png or .svg file.")],
    reading: Reading,
    data: Annotated[str | None, Argument(metavar="[DATA]", help=DATA_HELP)] = None,
    x: Annotated[
        str | None, Option("--x", "-x", metavar="COL", help="The feature to draw across.")
    ] = None,
    y: Annotated[
        str | None, Option("--y", "-y", metavar="COL", help="The feature to draw upwards.")
    ] = None,
    ignore: Ignore = None,
    jobs: Jobs = -1,
) -> None:
    """Draw the classes, regions and uncovered area on two features, by default the weightiest."""
    require_picture(output)
    require_output(output, model_path, data)

    from covering_core.cli.deciding import expected_by
    from covering_core.files.predicting import read_points
    from covering_core.reporting.class_map import choose_columns, plot_model
    from covering_core.storage.model_file import load_model

    model = load_model(model_path)
    columns = choose_columns(model, [given for given in (x, y) if given])
    table, labels = (
        read_points(expected_by(model), data, reading.options(), ignore or ())
        if data
        else (None, None)
    )
    plot_model(
        model,
        columns[::-1] if y and not x else columns,
        table,
        labels[0] if labels else None,
        output,
        thread_count(jobs),
    )


@with_groups
def report(
    model_path: ModelPath,
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .html file.")],
    reading: Reading,
    ignore: Ignore = None,
    jobs: Jobs = -1,
) -> None:
    """Write one web page on the model and DATA, which need not have labels."""
    require_output(output, model_path, data)

    from covering_core.cli.deciding import expected_by
    from covering_core.files.predicting import read_points
    from covering_core.reporting.report import make_report
    from covering_core.storage.model_file import load_model

    model = load_model(model_path)
    table, labels = read_points(expected_by(model), data, reading.options(), ignore or ())
    make_report(model, table, labels, thread_count(jobs), Path(data).name).save(output)
    tell(f"Wrote {output}.")


def info(model_path: ModelPath, as_json: Json = False) -> None:
    """Describe a saved model."""
    from covering_core.data.schema import CATEGORY, DATE, LEFT_OUT, TEXT
    from covering_core.evaluation.trials import has_regions, tree_size
    from covering_core.explaining import explainer_of
    from covering_core.interfaces.capabilities import HasConflicts
    from covering_core.parts.options import spec_of
    from covering_core.storage.model_file import load_model

    model = load_model(model_path)
    encoder, members = model.encoder, model.committee.members
    columns = encoder.schema.columns
    regions, height = tree_size(model)
    outvoted = [each.tree.conflicts() for each in members if isinstance(each.tree, HasConflicts)]
    facts: dict[str, Any] = {
        "rows": int(model.origin.class_rows.sum()),
        "features": list(encoder.names),
        "text_features": [column.name for column in columns if column.kind in (CATEGORY, TEXT)],
        "date_features": [column.name for column in columns if column.kind == DATE],
        "left_out": [column.name for column in columns if column.kind == LEFT_OUT],
        "target": model.origin.target,
        "classes": model.classes.tolist(),
        "class_rows": model.origin.class_rows.tolist(),
        **model.recipe.specs(),
        "encoders": [f"{c.name}={spec_of(c.encoder)}" for c in columns if c.encoder],
        "class_weights": model.class_weights and model.class_weights.weights.round(6).tolist(),
        "may_drift": [column.name for column in columns if column.may_drift],
        "increasing": [column.name for column in columns if column.direction > 0],
        "decreasing": [column.name for column in columns if column.direction < 0],
        "expected_coverage": model.expected_coverage,
        "expected_answered": model.outlook and model.outlook.answered,
        "seed": model.origin.seed,
        "views": len(members),
        "regions": regions,
        "height": height,
        "conflicts": min(outvoted, default=None),
    }
    importances = dict(zip(encoder.names, explainer_of(model).importances().tolist(), strict=True))
    if as_json:
        return say_json(facts | {"feature_importances": importances})
    for key in "expected_coverage", "expected_answered":
        facts[key] = percent(facts[key])
    if not has_regions(model):  # those figures are its summary's
        del facts["regions"], facts["height"]
    ranked = sorted(importances, key=importances.__getitem__, reverse=True)
    facts["feature_importances"] = [f"{name} {percent(importances[name])}" for name in ranked]
    say_table([(key.replace("_", " "), _shown(value)) for key, value in facts.items()], left=2)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return listing(value) or "-"
    if isinstance(value, float):
        return f"{value:,.1f}".removesuffix(".0")
    return "-" if value is None else str(value)
