"""Between a model and files: what a file must hold for it, and its decisions as frames."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs
import numpy as np
import polars as pl

from covering_core.cli.terminal import tell
from covering_core.evaluation.drift import coverage_line
from covering_core.explaining import explainer_of
from covering_core.files.predicting import Expected, Read, read_batches
from covering_core.files.series import without_objects
from covering_core.files.source import BATCH_CELLS, ReadOptions
from covering_core.files.writing import write_frames
from covering_core.model.fitted import REJECTED, STATUSES, Model, Verdicts
from covering_core.support.arrays import Array
from covering_core.support.errors import CellError, InputError
from covering_core.support.messages import Setting
from covering_core.support.threads import overlapped

_COVERED = "\0covered"
"""A column that is counted and never written. A covered row can be rejected; null is unread."""


@attrs.frozen(kw_only=True)
class Extras:
    """What is written beside each decision."""

    keep: Sequence[str]
    probabilities: bool
    level: float | None
    """Of the prediction sets, if any are wanted."""
    reasons: bool
    rejects_bad_rows: bool
    names_files: bool
    """Whether the reason for such a row says which file it is in."""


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
    batches = read_batches(
        expected_by(model), data, options, ignore, extras.keep, is_lenient=extras.rejects_bad_rows
    )
    pieces = (
        batch.take(slice(start, start + step))
        for batch in batches
        for start in range(0, len(batch.table) or 1, step)
    )

    def decide(piece: Read) -> pl.DataFrame:
        table, kept, unread = piece
        if unread is not None and extras.names_files:
            unread = f"{data}, " + unread
        verdicts = model.decide(table, threads, probabilities=extras.probabilities)
        sets = model.sets(table, extras.level, threads) if extras.level else np.empty((0, 0), bool)
        texts = explainer_of(model).reasons(table, verdicts, threads) if extras.reasons else {}
        return _decisions_frame(model, verdicts, sets, texts, kept, unread)

    try:
        yield from overlapped(decide, pieces, threads)
    except CellError as error:
        cure = ". To reject only such rows, give ", Setting("bad_rows", "reject")
        raise InputError(*error.args, *cure) from error


def write_decisions(
    model: Model, frames: Iterable[pl.DataFrame], output: Path | None, *, as_json: bool
) -> None:
    """Write decided frames, and then tell how many of their rows were covered."""
    counts = np.zeros(4, np.int64)

    def counted(frame: pl.DataFrame) -> pl.DataFrame:
        nulls = frame["confidence"].null_count(), frame[_COVERED].null_count()
        counts[:] += [int(frame[_COVERED].sum()), len(frame), *nulls]
        return frame.drop(_COVERED)

    write_frames(map(counted, frames), output, as_json=as_json)
    covered, rows, rejected, unread = counts.tolist()
    if unread:
        tell(f"Rejected {unread:,} of {rows:,} rows for a cell that cannot be read; see `reason`.")
    line = coverage_line(covered, rows - unread, model.expected_coverage)
    tell(f"{line} Left {rejected - unread:,} with no label." if rejected > unread else line)


def _decisions_frame(
    model: Model,
    verdicts: Verdicts,
    sets: Array,
    texts: dict[str, list[str | None]],
    kept: Iterable[pl.Series],
    unread: pl.Series | None,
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
    if unread is not None:  # of such a row nothing is known
        found = pl.DataFrame(columns).select(pl.when(unread.is_null()).then(pl.all()))
        columns = found.to_dict() | {"reason": unread}
        columns["status"] = columns["status"].fill_null(STATUSES[REJECTED])
    renamed = {f"input_{each.name}" if each.name in columns else each.name: each for each in kept}
    return without_objects(pl.DataFrame(renamed | columns))
