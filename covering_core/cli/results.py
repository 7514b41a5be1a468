"""The figures of ``evaluate`` and ``compare``, as text."""

from typing import Any

from covering_core.cli.terminal import amount, say, say_table
from covering_core.support.messages import listing, percent


def say_comparison(rows: list[dict[str, Any]]) -> None:
    """A line for each combination."""
    kinds = ("cover", "splitter", "rejection")
    figures = ("accuracy", "balanced", "log loss", "ROC-AUC", "PR-AUC", "coverage", "regions")
    ranked = [
        (
            *(row[kind] or "" for kind in kinds),
            *(percent(row[key]) for key in ("accuracy", "balanced_accuracy")),
            *(amount(row[key], 3) for key in ("log_loss", "roc_auc", "pr_auc")),
            percent(row["coverage"]),
            amount(row["regions"], 0),
            *(f"{1000 * row[step]:,.1f} ms" for step in ("fit_seconds", "decide_seconds")),
        )
        for row in rows
        if not row["error"]
    ]
    say_table([(*kinds, *figures, "fit", "decide"), *ranked], left=3)
    for row in rows:
        if row["error"]:
            say(f"{'  '.join(row[kind] for kind in kinds)}  failed: {row['error']}")
    say(
        f"\nAlways giving the commonest class is {percent(rows[0]['majority_accuracy'])} right. "
        "A rejected row counts as wrong."
    )


def say_report(figures: dict[str, Any]) -> None:
    """An evaluation, led by the one fault that accuracy can hide."""
    held = figures.get("held_out")
    if never := [c for c in figures["never_predicted"] if not (held and c == held["class"])]:
        say(
            f"Never predicted: {listing(never, 8)}. If a class is missed because it is rare, "
            "--class-weight balanced favours it.\n"
        )
    spread, by_fold = figures["accuracy_std"], figures["accuracy_by_fold"]
    lines = [
        ("training recall", percent(figures["training_recall"])),
        ("coverage", percent(figures["coverage"])),
        ("rejection rate (uncovered)", percent(figures["rejection_rate"])),
        ("rejected (no label)", percent(figures["rejected"])),
        ("accuracy on covered rows", percent(figures["accuracy_covered"])),
        ("accuracy on fallback rows", percent(figures["accuracy_fallback"])),
        ("accuracy on answered rows", percent(figures["accuracy_answered"])),
        ("accuracy overall", percent(figures["accuracy"])),
        ("always the commonest class", percent(figures["majority_accuracy"])),
        ("balanced accuracy", percent(figures["balanced_accuracy"])),
        ("log loss", amount(figures["log_loss"], 4)),
        ("ROC-AUC", amount(figures["roc_auc"], 4)),
        ("PR-AUC", amount(figures["pr_auc"], 4)),
        ("tree height", amount(figures["height"], 1)),
        ("tree size (regions)", amount(figures["regions"], 1)),
    ]
    say_table(lines)
    if spread is not None:
        say(
            f"\nOver {len(by_fold)} folds, accuracy ran from {percent(min(by_fold))} to "
            f"{percent(max(by_fold))}, with a standard deviation of {100 * spread:.1f} points."
        )
    if held:
        say(
            f"\nOf {held['rows']:,} rows of the unseen class {held['class']}, {held['caught']:,} "
            f"({percent(held['caught_share'])}) were caught as uncovered, against "
            f"{percent(held['false_alarm_share'])} of the others.\nThe AUROC of novelty is "
            f"{held['novelty_auroc']:.3f}, and accuracy on the others is "
            f"{percent(held['accuracy_on_others'])}."
        )
    say()
    say_table(
        [("error budget", "rows answered", "errors among them")]
        + [
            tuple(percent(each[key]) for key in ("rate", "answered", "errors"))
            for each in figures["budgets"]
        ]
    )
    _say_classes(figures)


def _say_classes(figures: dict[str, Any]) -> None:
    from covering_core.evaluation.figures import MANY_CLASSES, weak_spots

    classes, shown = figures["classes"], figures["per_class"]
    rows = [(label, *row) for label, row in zip(classes, figures["confusion"], strict=True)]
    confusions = [("true \\ predicted", *classes, "rejected"), *rows]
    if is_many := len(classes) > MANY_CLASSES:
        shown, commonest = weak_spots(figures)
        confusions = [("true", "taken for", "rows"), *commonest]
    say(f"\nThe worst of {len(classes):,} classes; --json has them all." if is_many else "")
    say_table(
        [("class", "rows", "precision", "recall")]
        + [
            (each["class"], each["rows"], percent(each["precision"]), percent(each["recall"]))
            for each in shown
        ]
    )
    if len(confusions) > 1:
        say("\nThe commonest confusions:" if is_many else "")
        say_table(confusions, left=1 + is_many)
