"""The files that DATA stands for."""

import glob
import re
from pathlib import Path

from covering_core.support.errors import InputError

_TABLE = re.compile(
    r".*\.(?:(?:[ct]sv|jsonl|ndjson)(?:\.gz)?|parquet|pq|part)|part\.\d+", re.IGNORECASE
)


def files_in(data: str) -> list[str]:
    """The tables in a folder, or the matches of a pattern, in order; anything else as it is."""
    path = Path(data)
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if _TABLE.fullmatch(file.name)
            and not any(part[0] in "._" for part in file.relative_to(path).parts)
        ]
    elif not path.exists() and any(mark in data for mark in "*?["):
        found = [*map(Path, glob.glob(data, recursive=True))]  # noqa: PTH207
    else:
        return [data]
    if not (files := [str(file.absolute()) for file in found if file.is_file()]):
        raise InputError(f"there is no CSV, Parquet or JSON Lines file in {data}")
    return sorted(sorted(files), key=_natural_order)


def _natural_order(name: str) -> list[str | int]:
    """Numbers in a name count by their value, so that part.2 comes before part.10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"(\d+)", name))]
