"""Between a model and files: what a file must hold for it, and its decisions as frames."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs
import numpy as np
import polars as pl

from covering_core.cli.terminal import tell
from covering_core.data.table import Table
from covering_core.evaluation.drift import coverage_line
from covering_core.explaining import explainer_of
from covering_core.files.predicting import Expected, read_batches
from covering_core.files.series import without_objects
from covering_core.files.source import BATCH_CELLS, ReadOptions
from covering_core.files.writing import write_frames
from covering_core.model.fitted import STATUSES, Model, Verdicts
from covering_core.support.arrays import Array
from covering_core.support.threads import overlapped

_COVERED = "\0covered"
"""A column that is counted and never written. A row can be covered, and rejected all the same."""


@attrs.frozen(kw_only=True)
class Extras:
    """What is written beside each decision."""

    keep: Sequence[str]
    probabilities: bool
    level: float | None
    """Of the prediction sets, if any are wanted."""
    reasons: bool


def expected_by(model: Model) -> Expected:
    """What the readers need to know of a model."""
    return Expected(
        schema=model.encoder.schema,
        classes=model.classes,
        target=model.origin.target,
        file_columns=model.origin.file_columns,
    )


def decided_frames(
    model: Model,
    options: ReadOptions,
    ignore: Sequence[str],
    extras: Extras,
    threads: int,
    data: str,
) -> Iterator[pl.DataFrame]:
    """The decisions for a file's rows, in order and in bounded batches; at least one frame."""
    step = max(
        256, BATCH_CELLS // (len(model.classes) if extras.probabilities or extras.level else 1)
    )
    pieces = (
        (table.take(rows), [column[rows] for column in kept])
        for table, kept in read_batches(expected_by(model), data, options, ignore, extras.keep)
        for rows in (slice(start, start + step) for start in range(0, len(table) or 1, step))
    )

    def decide(piece: tuple[Table, list[pl.Series]]) -> pl.DataFrame:
        table, kept = piece
        verdicts = model.decide(table, threads, probabilities=extras.probabilities)
        sets = model.sets(table, extras.level, threads) if extras.level else np.empty((0, 0), bool)
        texts = explainer_of(model).reasons(table, verdicts, threads) if extras.reasons else {}
        return _decisions_frame(model, verdicts, sets, texts, kept)

    return overlapped(decide, pieces, threads)


def write_decisions(model: Model, frames: Iterable[pl.DataFrame], output: Path | None) -> None:
    """Write decided frames, and then tell how many of their rows were covered."""
    counts = np.zeros(3, np.int64)

    def counted(frame: pl.DataFrame) -> pl.DataFrame:
        counts[:] += [int(frame[_COVERED].sum()), len(frame), frame["confidence"].null_count()]
        return frame.drop(_COVERED)

    write_frames(map(counted, frames), output)
    covered, rows, rejected = counts.tolist()
    line = coverage_line(covered, rows, model.expected_coverage)
    tell(f"{line} Left {rejected:,} with no label." if rejected else line)


def _decisions_frame(
    model: Model,
    verdicts: Verdicts,
    sets: Array,
    texts: dict[str, list[str | None]],
    kept: Iterable[pl.Series],
) -> pl.DataFrame:
    """The kept columns, the four fields of a decision, and any probabilities, sets and reasons."""
    classes = model.classes.tolist()
    labels = pl.Series([*classes, None], strict=False)
    columns = {
        "prediction": labels.gather(np.where(verdicts.codes < 0, len(classes), verdicts.codes)),
        "status": pl.Series(STATUSES).gather(verdicts.status),
        "confidence": pl.Series(verdicts.confidence, nan_to_null=True),
        "novelty": pl.Series(verdicts.novelty),
    }
    for label, shares in zip(classes, verdicts.probabilities.T, strict=False):
        columns[f"proba_{label}"] = pl.Series(shares)
    for label, held in zip(classes, sets.T, strict=False):
        columns[f"set_{label}"] = pl.Series(held)
    columns |= {name: pl.Series(cells, dtype=pl.String) for name, cells in texts.items()}
    columns[_COVERED] = pl.Series(verdicts.covered)
    renamed = {f"input_{each.name}" if each.name in columns else each.name: each for each in kept}
    return without_objects(pl.DataFrame(renamed | columns))
