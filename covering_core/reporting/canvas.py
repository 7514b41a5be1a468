"""What every picture shares: colours, literal text, and safe saving."""

import contextlib
import importlib.util
import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from covering_core.support.atomic import replacing
from covering_core.support.errors import OptionError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""


def class_styles(count: int) -> list[tuple[str, str]]:
    """A colour and a marker for each class. Their cycles differ, so 56 pairs are unique."""
    return list(itertools.islice(zip(itertools.cycle(COLOURS), itertools.cycle("o^sDvPX")), count))


def short(label: object, most: int = 28) -> str:
    text = " ".join(str(label).split())
    return text if len(text) <= most else text[: most - 1] + "\u2026"


def require_picture(path: Path) -> None:
    """Refuse, before any work, a picture that cannot be made."""
    if path.suffix.lower() not in (".png", ".svg"):
        raise OptionError(f"a picture is written as .png or .svg, not as {path.name!r}")
    if importlib.util.find_spec("matplotlib") is None:
        raise OptionError(
            "pictures need matplotlib; install covering with its extra: covering[plot]"
        )


@contextlib.contextmanager
def picture(path: Path, width: float, height: float) -> Iterator["Figure"]:
    """A figure that is saved to ``path`` when the block ends. Text in it is never mathematics."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(
        {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    ):
        figure = Figure(figsize=(width, height), dpi=120, layout="constrained")
        yield figure
        with replacing(path) as stream, warnings.catch_warnings(action="ignore"):  # missing glyphs
            figure.savefig(stream, format=path.suffix.lower()[1:])
