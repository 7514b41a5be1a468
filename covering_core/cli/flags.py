"""The arguments and options that several commands share."""

import dataclasses
import functools
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from covering_core.interfaces.encoder import Encoder
from covering_core.parts.recipe import (
    DEFAULT_COVER,
    DEFAULT_REJECTION,
    DEFAULT_SCALING,
    ClassWeight,
    Recipe,
)
from covering_core.parts.registry import resolve
from covering_core.support.errors import OptionError

if TYPE_CHECKING:
    from covering_core.files.labelled import Labelled, Roles
    from covering_core.files.source import ReadOptions

DATA_HELP = "A file, - for standard input, or sample:wine, iris, breast-cancer, digits or spirals."
Data = Annotated[str, Argument(metavar="DATA", help=DATA_HELP)]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Jobs = Annotated[int, Option(metavar="N", help="Threads; -1 is every core.")]
Scaling = Annotated[str, Option(metavar="NAME", help="robust, minmax, max or none.")]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. Repeatable.")]


@dataclasses.dataclass
class Reading:
    """How to read DATA, where the file does not tell."""

    format: Annotated[
        str | None, Option(metavar="NAME", help="csv, parquet, xlsx, json, arff or libsvm.")
    ] = None
    delimiter: Annotated[
        str | None, Option(metavar="CHAR", help="One character, tab or blanks.")
    ] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as utf-8 or cp1252.")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the first row holds names.")
    ] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")] = None
    date_order: Annotated[
        str | None, Option(metavar="ORDER", help="For dates like 01/02/2024: dmy, mdy or ymd.")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None

    def options(self, *expected: str | None) -> "ReadOptions":
        from covering_core.files.source import ReadOptions

        names = tuple(name for name in expected if name and name.lower() != "last")
        return ReadOptions(**dataclasses.asdict(self), expected=names)


@dataclasses.dataclass
class Columns:
    """What the columns of DATA are for."""

    target: Annotated[
        str | None,
        Option(metavar="COL", help="The column to predict: a name, a position from 1, or last."),
    ] = None
    ignore: Ignore = None
    categorical: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Read a column as categories, exactly as typed. Repeatable."),
    ] = None
    keep_identifiers: Annotated[
        bool, Option("--keep-identifiers", help="Keep columns that look like identifiers.")
    ] = False
    may_drift: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column that never makes a row strange. Repeatable."),
    ] = None
    increasing: Annotated[
        list[str] | None,
        Option(metavar="COL", help="More of it never makes the second class less likely."),
    ] = None
    decreasing: Annotated[
        list[str] | None,
        Option(metavar="COL", help="More of it never makes the second class likelier."),
    ] = None
    encode: Annotated[
        list[str] | None,
        Option(metavar="COL=SPEC", help="A column's encoder. See `covering plugins`. Repeatable."),
    ] = None
    weight: Annotated[
        str | None, Option(metavar="COL", help="How much each row counts in a fit.")
    ] = None
    group: Annotated[
        str | None,
        Option(metavar="COL", help="Rows that share its value stay on one side of every split."),
    ] = None
    time: Annotated[
        str | None,
        Option(metavar="COL", help="Each row's date or number in time, to predict later rows."),
    ] = None

    def roles(self, by: str | None = None) -> "Roles":
        from covering_core.files.labelled import Roles

        return Roles(
            target=self.target,
            ignore=self.ignore or (),
            categorical=self.categorical or (),
            keep_identifiers=self.keep_identifiers,
            may_drift=self.may_drift or (),
            increasing=self.increasing or (),
            decreasing=self.decreasing or (),
            encoders=dict(map(_encoder, self.encode or ())),
            weight=self.weight,
            group=self.group,
            time=self.time,
            by=by,
        )

    def read(self, data: str, reading: Reading, by: str | None = None) -> "Labelled":
        from covering_core.files.labelled import read_labelled
        from covering_core.files.opening import open_source

        with open_source(data, reading.options(self.target)) as source:
            return read_labelled(source, self.roles(by))


def _encoder(text: str) -> tuple[str, Encoder]:
    """A column's name may hold an equals sign, and so may an encoder's options."""
    if not (found := re.fullmatch(r"(.+?)=\s*([\w-]+\s*(?::.*)?)", text)):
        raise OptionError(f"--encode takes COL=NAME, such as zip=target, not {text!r}")
    return found[1], resolve(Encoder, found[2])


@dataclasses.dataclass
class Parts:
    """The parts of a model."""

    cover: Annotated[
        str, Option(metavar="SPEC", help="name or name:key=value,... See `covering plugins`.")
    ] = DEFAULT_COVER
    splitter: Annotated[
        str, Option(metavar="SPEC", help="Cuts the table into views that vote.")
    ] = "none"
    rejection: Annotated[
        str, Option(metavar="SPEC", help="Decides the rows that no region holds.")
    ] = DEFAULT_REJECTION
    scaling: Scaling = DEFAULT_SCALING
    class_weight: Annotated[
        str | None,
        Option(
            metavar="WEIGHTS", help="balanced, or LABEL=W,... It changes labels, not probabilities."
        ),
    ] = None

    def recipe(self) -> Recipe:
        parts = self.cover, self.splitter, self.rejection, self.scaling
        return Recipe.of(*parts, _class_weight(self.class_weight))


def _class_weight(text: str | None) -> ClassWeight:
    """A label may hold commas and equals signs, as in ``<=50K=1,>50K=3``."""
    if text is None or text.strip().lower() == "balanced":
        return text and "balanced"
    pair = r"(.+?)=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:,|$)"
    if re.sub(pair, "", text) or not text:
        raise OptionError(f"--class-weight takes balanced or LABEL=W,..., not {text!r}")
    return {label.strip(): float(weight) for label, weight in re.findall(pair, text)}


@dataclasses.dataclass
class Cluster:
    """Where the work runs."""

    scheduler: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="Run on Dask: local, or a scheduler's address. DATA may be a folder or glob.",
        ),
    ] = None
    worker_memory: Annotated[
        str, Option(metavar="SIZE", help="For each of --jobs local workers, such as 2GB.")
    ] = "auto"

    def connect(self, files: list[str], workers: int) -> Any:
        """A context that gives a client."""
        if importlib.util.find_spec("distributed") is None:
            raise OptionError(
                "--scheduler needs Dask; install covering with its extra: covering[dask]"
            )
        if not all(Path(file).is_file() for file in files):
            raise OptionError(f"--scheduler needs files that every worker can open, not {files[0]}")
        from covering_core.distributed.folders import connected

        return connected(self.scheduler or "local", workers, self.worker_memory)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass parameter as the options that are its fields."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            flat += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        built = {
            name: group(
                **{field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            )
            for name, group in groups.items()
        }
        command(**values, **built)

    run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    )
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def require_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or that is also an input."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise OptionError(f"cannot write {output}: give a file in a folder that exists")
    for given in filter(None, inputs):
        if output.is_file() and (given == "-" or Path(given).exists()):
            read = os.fstat(sys.stdin.fileno()) if given == "-" else Path(given).stat()
            if os.path.samestat(read, output.stat()):
                raise OptionError(f"the output {output} is also an input; choose another path")
