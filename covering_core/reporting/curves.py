"""An evaluation in one picture: confusion, risk against coverage, and ROC points."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from covering_core.evaluation.trials import Trial, pooled
from covering_core.model.fitted import COVERED, Verdicts
from covering_core.reporting.canvas import COLOURS, picture, short
from covering_core.support.arrays import Array, even_sample

_MOST_NUMBERED, _MOST_NAMED = 12, 40


def plot_evaluation(trials: Sequence[Trial], figures: dict[str, Any], path: Path) -> None:
    """Draw the panels that apply."""
    classes, (truth, verdicts) = figures["classes"], pooled(trials)
    n_panels = 3 if len(classes) == 2 else 2
    with picture(path, 5.2 * n_panels, 5) as figure:
        panels = figure.subplots(1, n_panels)
        _confusion(
            panels[0], np.array(figures["confusion"]), [short(label, 16) for label in classes]
        )
        _risk(panels[1], truth, verdicts)
        if len(classes) == 2:
            _roc(panels[2], trials, truth, verdicts, short(classes[1]))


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


def _roc(
    axes: Axes, trials: Sequence[Trial], truth: Array, verdicts: Verdicts, positive: str
) -> None:
    def points(codes: Array) -> tuple[Array, Array]:
        """A row with no label is missed, whichever its class."""
        right = [
            (codes[..., truth == c] == c).sum(axis=-1) / max((truth == c).sum(), 1) for c in (0, 1)
        ]
        return 1 - right[0], right[1]

    axes.plot([0, 1], [0, 1], color="grey", linewidth=0.7)
    alone = np.where(verdicts.status == COVERED, verdicts.codes, -1)
    votes = [trial.member_votes for trial in trials if trial.member_votes is not None]
    members = (
        np.concatenate(votes, axis=2) if votes and len({v.shape[1] for v in votes}) == 1 else None
    )
    for at, (name, codes, marker) in enumerate(
        [("without", alone, "s"), ("with", verdicts.codes, "o")]
    ):
        style: dict[str, Any] = {
            "color": COLOURS[1 - at],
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
    axes.set(
        title=f"ROC points for {positive}",
        xlabel="1 - specificity",
        ylabel="sensitivity",
        xlim=(0, 1),
        ylim=(0, 1.03),
    )
    axes.legend(frameon=False, loc="lower left", fontsize=8)
