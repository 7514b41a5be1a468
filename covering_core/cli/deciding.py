"""Between a model and files: what a file must hold for it, and its decisions as frames."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from covering_core.files.matching import Expected
from covering_core.files.predicting import read_batches
from covering_core.files.series import without_objects
from covering_core.files.source import BATCH_CELLS, ReadOptions
from covering_core.model.fitted import STATUSES, Model, Verdicts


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
    keep: Sequence[str],
    ignore: Sequence[str],
    probabilities: bool,
    threads: int,
    data: str,
) -> Iterator[pl.DataFrame]:
    """The decisions for a file's rows, in order and in bounded batches; at least one frame."""
    step = max(256, BATCH_CELLS // (len(model.classes) if probabilities else 1))
    for table, kept in read_batches(expected_by(model), data, options, ignore, keep):
        for start in range(0, len(table) or 1, step):
            rows = slice(start, start + step)
            verdicts = model.decide(table.take(rows), threads, probabilities=probabilities)
            yield _decisions_frame(model, verdicts, [column[rows] for column in kept])


def _decisions_frame(model: Model, verdicts: Verdicts, kept: Iterable[pl.Series]) -> pl.DataFrame:
    """The kept columns, the four fields of a decision, and any probabilities."""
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
    renamed = {f"input_{each.name}" if each.name in columns else each.name: each for each in kept}
    return without_objects(pl.DataFrame(renamed | columns))
