"""The figures of ``evaluate`` and ``compare``, as text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from covering_core.cli.terminal import amount, say, say_table
from covering_core.support.messages import listing, percent

_NAMES = {
    "cost": "cost a row",
    "cost_never_referring": "  if never referring",
    "cost_constant": "",
    "coverage": "coverage",
    "rejected": "left with no label",
    "accuracy_answered": "accuracy on answered rows",
    "majority_accuracy_answered": "  their commonest class",
    "accuracy": "accuracy overall",
    "majority_accuracy": "  always the commonest class",
    "accuracy_covered": "accuracy on covered rows",
    "accuracy_fallback": "accuracy on fallback rows",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "training_recall": "accuracy on training rows",
}
_OF_REJECTING = ("rejected", "accuracy_answered", "majority_accuracy_answered")
_AMOUNTS = ("cost", "log_loss", "roc_auc", "pr_auc")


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


def say_report(
    figures: dict[str, Any], models: Sequence[Path], by: str | None, *, has_regions: bool
) -> None:
    """An evaluation, led by a broken promise, and by the one fault that accuracy can hide."""
    from covering_core.evaluation.tested import budget_sentences

    if sentences := budget_sentences(figures):
        say((f"{models[1]}: " if len(models) > 1 else "") + "\n".join(sentences) + "\n")
    if "comparison" in figures:
        _say_pair(figures, *models)
    held = figures.get("held_out")
    if never := [c for c in figures["never_predicted"] if not (held and c == held["class"])]:
        cure = " If a class is missed because it is rare, --class-weight balanced favours it."
        if figures["cost"] is not None or (figures["budget"] or {}).get("per_class"):
            cure = " The policy allows that answer for no row."
        say(f"Never predicted: {listing(never, 8)}.{cure}\n")
    _say_figures(figures, has_regions=has_regions)
    spread, by_fold = figures["accuracy_std"], figures["accuracy_by_fold"]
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
    if not figures["budget"] and figures["cost"] is None:
        keys = "rate", "answered", "errors"
        say("\nIf it were fitted with an error budget, on rows like these:")
        say_table(
            [("error budget", "rows answered", "errors among them")]
            + [tuple(percent(each[key]) for key in keys) for each in figures["budgets"]]
        )
    _say_classes(figures)
    if figures["segments"]:
        _say_segments(figures, by or "")
    if suspects := figures["suspect_labels"]:
        say("\nThe labels that are most likely wrong:")
        say_table(
            [("where", "label", "likelier", "the label's probability")]
            + [
                (s["where"], s["label"], s["likelier"], f"{s['probability']:.2%}") for s in suspects
            ],
            left=3,
        )


def _shown(name: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:{sign},.4f}" if name.startswith(_AMOUNTS) else f"{value:{sign}.1%}"


def _range(name: str, interval: Sequence[float] | None, sign: str = "") -> str:
    ends = [_shown(name, end, sign) for end in interval or ()]
    return " to ".join(ends) if len(set(ends)) > 1 else ""


def _say_figures(figures: dict[str, Any], *, has_regions: bool) -> None:
    constant, intervals = figures["best_constant"], figures["intervals"]
    names = _NAMES | {
        "cost_constant": f"  if always {'referring' if constant is None else constant}"
    }
    # Beside a model that leaves rows out, the commonest class is judged on the same rows.
    hidden = ("majority_accuracy", "accuracy_covered") if figures["rejected"] else _OF_REJECTING
    if figures["rejected"]:
        names["accuracy"] = "right, with no label as wrong"
    lines = [
        (words, _shown(name, figures[name]), _range(name, intervals.get(name)))
        for name, words in names.items()
        if figures[name] is not None and name not in hidden
    ]
    sizes = [("regions", "regions"), ("depth of regions", "height")] * has_regions
    lines += [(words, amount(figures[name], 1), "") for words, name in sizes]
    say_table([("", "", "95% interval"), *lines])


def _say_pair(figures: dict[str, Any], old: Path, new: Path) -> None:
    found = figures["comparison"]
    name = _NAMES[found["judged_on"]]
    verdict = {"new": "better than", "old": "WORSE than", None: "not surely better or worse than"}
    why = "is more than chance" if found["better"] else "could be chance"
    say(f"{new} is {verdict[found['better']]} {old}: the difference in {name} {why}.")
    say(
        f"They answer {found['answers_changed']:,} of {figures['rows']:,} rows differently. "
        f"Only the new one is right on {found['only_new_right']:,}, "
        f"and only the old on {found['only_old_right']:,}."
    )
    if figures["old"]["budget_kept"] is False:
        say(f"The budget of {old} is BROKEN on these rows.")
    say()
    say_table(
        [("", "old", "new", "difference", "95% interval")]
        + [
            (
                _NAMES[key],
                *(_shown(key, each[which]) for which in ("old", "new")),
                _shown(key, each["difference"], "+"),
                _range(key, each["interval"], "+"),
            )
            for key, each in found["differences"].items()
            if key not in _OF_REJECTING or figures["rejected"] or figures["old"]["rejected"]
        ]
    )
    say(f"\nThe rest is of {new}.\n")


def _say_segments(figures: dict[str, Any], by: str) -> None:
    main = "accuracy_answered" if figures["rejected"] else "accuracy"
    keys = [key for key in ("coverage", "log_loss", "roc_auc", "cost") if figures[key] is not None]
    segments, shares = figures["segments"], figures["answers"]
    say()
    say_table(
        [(by, "rows", _NAMES[main], "95% interval", *(_NAMES[key] for key in keys))]
        + [
            (
                each["segment"],
                f"{each['rows']:,}",
                _shown(main, each[main]),
                _range(main, each["intervals"].get(main)),
                *(_shown(key, each[key]) for key in keys),
            )
            for each in segments
        ]
    )
    labels = [*shares] if len(shares) <= 10 else sorted(shares, key=shares.get, reverse=True)[:10]
    say(
        "\nThe share of each segment that gets each answer"
        + (":" if len(labels) == len(shares) else ", of the commonest:")
    )
    say_table(
        [(by, *labels, "no label")]
        + [
            (
                each["segment"],
                *(percent(each["answers"][at]) for at in labels),
                percent(each["rejected"]),
            )
            for each in segments
        ]
    )
    if broken := [each["segment"] for each in segments if each["budget_kept"] is False]:
        say(f"The budget is a promise for all rows together. It is exceeded in: {listing(broken)}.")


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
