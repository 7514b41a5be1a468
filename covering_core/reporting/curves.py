"""An evaluation or a comparison in one picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn import metrics

from covering_core.evaluation.scores import Scored
from covering_core.evaluation.tested import Tested
from covering_core.evaluation.trials import Trial
from covering_core.model.fitted import COVERED, Verdicts
from covering_core.reporting.canvas import COLOURS, picture, short
from covering_core.support.arrays import Array, even_sample

_MOST_NUMBERED, _MOST_NAMED = 12, 40


def plot_evaluation(trials: Sequence[Trial], figures: dict[str, Any], path: Path) -> None:
    """Confusion, risk against coverage, and the curves of the commonest classes."""
    classes, tested = figures["classes"], Tested.of(trials)
    truth, verdicts, scored = tested.truth, tested.verdicts, tested.scored
    codes = sorted(scored.judged(), key=lambda code: -(truth == code).sum())[: len(COLOURS)]
    with picture(path, 11, 10) as figure:
        confusion, risk, roc, precision = figure.subplots(2, 2).ravel()
        _confusion(confusion, np.array(figures["confusion"]), [short(c, 16) for c in classes])
        _risk(risk, truth, verdicts)
        if len(classes) == 2 and codes:
            _roc_points(roc, trials, truth, verdicts, codes[0])
        _curves(
            roc,
            precision,
            {short(classes[code]): scored.of_class(code) for code in codes},
            scored.weights,
        )


def plot_comparison(ranked: dict[str, Scored], classes: Sequence[Any], path: Path) -> None:
    """The curves of the best models, for the rarest class."""
    first = next(iter(ranked.values()))
    code = min(first.judged(), key=lambda code: (first.truth == code).sum(), default=None)
    best = [] if code is None else list(ranked)[: len(COLOURS)]
    with picture(path, 11, 5.4) as figure:
        roc, precision = figure.subplots(1, 2)
        _curves(
            roc, precision, {name: ranked[name].of_class(code or 0) for name in best}, first.weights
        )
        figure.suptitle(f"{short(classes[code or 0])} against the rest")


def _curves(
    roc: Axes, precision: Axes, named: dict[str, tuple[Array, Array]], weights: Array
) -> None:
    """Each is given as which rows are positive, and their probabilities."""
    roc.plot([0, 1], [0, 1], color="grey", linewidth=0.7)
    for (name, rows), colour in zip(named.items(), COLOURS, strict=False):
        false, true, _ = metrics.roc_curve(*rows, sample_weight=weights)
        roc.plot(false, true, color=colour, label=f"{name} ({metrics.auc(false, true):.3f})")
        right, found, _ = metrics.precision_recall_curve(*rows, sample_weight=weights)
        label = f"{name} ({metrics.average_precision_score(*rows, sample_weight=weights):.3f})"
        precision.plot(found, right, color=colour, drawstyle="steps-post", label=label)
    roc.set(title="ROC, with its area", xlabel="1 - specificity", ylabel="sensitivity")
    precision.set(title="Precision and recall, with the area", xlabel="recall", ylabel="precision")
    for axes in roc, precision:
        axes.set(xlim=(0, 1), ylim=(0, 1.03))
        if named:
            axes.legend(
                frameon=False, loc="lower right" if axes is roc else "lower left", fontsize=8
            )


def _confusion(axes: Axes, counts: Array, names: list[str]) -> None:
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(names) <= _MOST_NAMED:
        size = 9 if len(names) <= _MOST_NUMBERED else 7
        axes.set_xticks(
            range(len(names) + 1),
            [*names, "rejected"],
            rotation=60,
            ha="right",
            rotation_mode="anchor",
            size=size,
        )
        axes.set_yticks(range(len(names)), names, size=size)
    if len(names) <= _MOST_NUMBERED:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=8)
    axes.set(
        title="Confusion, shaded by share of the true class", xlabel="predicted", ylabel="true"
    )


def _risk(axes: Axes, truth: Array, verdicts: Verdicts) -> None:
    answered = verdicts.codes >= 0
    wrong = (verdicts.codes != truth)[answered]
    orders = {"most confident first": -verdicts.confidence, "least novel first": verdicts.novelty}
    for (name, keys), colour, dashes in zip(orders.items(), COLOURS, ("-", "--"), strict=False):
        # Rows that tie cannot be told apart, so the curve has a point only after each tie.
        _, ties, sizes = np.unique(keys[answered], return_inverse=True, return_counts=True)
        kept, errors = np.cumsum(sizes), np.cumsum(np.bincount(ties, wrong))
        shown, marker = even_sample(len(kept), 2000), "o" if len(kept) < 10 else ""
        axes.plot(
            kept[shown] / len(truth),
            (errors / kept)[shown],
            dashes,
            marker=marker,
            color=colour,
            label=name,
        )
    covered = verdicts.status == COVERED
    if covered.any():
        risk = (verdicts.codes != truth)[covered].mean()
        axes.plot(covered.mean(), risk, "D", color="black", label="covered rows", clip_on=False)
    axes.set(
        title="Risk against coverage",
        xlabel="rows answered",
        ylabel="errors among them",
        xlim=(0, 1.02),
    )
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)


def _roc_points(
    axes: Axes, trials: Sequence[Trial], truth: Array, verdicts: Verdicts, positive: int
) -> None:
    def points(codes: Array) -> tuple[Array, Array]:
        """A row with no label is missed, whichever its class."""
        right = [
            (codes[..., truth == c] == c).sum(axis=-1) / max((truth == c).sum(), 1) for c in (0, 1)
        ]
        return 1 - right[1 - positive], right[positive]

    alone = np.where(verdicts.status == COVERED, verdicts.codes, -1)
    votes = [trial.member_votes for trial in trials if trial.member_votes is not None]
    members = (
        np.concatenate(votes, axis=2) if votes and len({v.shape[1] for v in votes}) == 1 else None
    )
    for at, (name, codes, marker) in enumerate(
        [("without", alone, "s"), ("with", verdicts.codes, "o")]
    ):
        style: dict[str, Any] = {
            "color": COLOURS[1 + at],
            "marker": marker,
            "linestyle": "",
            "clip_on": False,
        }
        if members is not None:
            axes.plot(
                *points(members[at]),
                fillstyle="none",
                label=f"members, {name} the strategy",
                **style,
            )
        axes.plot(*points(codes), markersize=11, label=f"model, {name} the strategy", **style)
