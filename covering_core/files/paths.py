"""The files that DATA stands for."""

import glob
from pathlib import Path

from covering_core.support.errors import InputError

_TABLES = (".csv", ".tsv", ".parquet", ".pq", ".csv.gz", ".tsv.gz")


def files_in(data: str) -> list[str]:
    """The tables in a folder, or the matches of a pattern, sorted; anything else as it is."""
    path = Path(data)
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if file.name.lower().endswith(_TABLES)
            and not any(part[0] in "._" for part in file.relative_to(path).parts)
        ]
    elif not path.exists() and any(mark in data for mark in "*?["):
        found = [*map(Path, glob.glob(data, recursive=True))]  # noqa: PTH207
    else:
        return [data]
    if not (files := sorted(str(file.absolute()) for file in found if file.is_file())):
        raise InputError(f"there is no CSV or Parquet file in {data}")
    return files
