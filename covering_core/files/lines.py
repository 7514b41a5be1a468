"""Text a few megabytes at a time, for every format that is made of lines."""

from collections.abc import Iterator
from typing import TextIO

from covering_core.support.errors import InputError
from covering_core.support.limits import MAX_LINE_BYTES

_CHUNK_CHARACTERS = 1 << 21


def chunks_of(text: TextIO) -> Iterator[str]:
    """Whole lines, each with its line end."""
    mark = "\ufeff"
    while chunk := text.read(_CHUNK_CHARACTERS):
        chunk += text.readline(MAX_LINE_BYTES + 1)
        if len(chunk) - chunk.rfind("\n", 0, -1) - 2 > MAX_LINE_BYTES:
            raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} characters")
        yield (chunk if chunk.endswith("\n") else chunk + "\n").removeprefix(mark)
        mark = ""


def lines_of(chunk: str) -> list[str]:
    """A chunk's lines, without their ends."""
    return chunk.split("\n")[:-1]
