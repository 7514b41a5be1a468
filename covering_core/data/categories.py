"""Finding a text column's categories."""

from collections import defaultdict

import numpy as np

from covering_core.data.cells import Cells
from covering_core.data.texts import GAPS, folded, text_of
from covering_core.support.arrays import Floats
from covering_core.support.messages import Setting, listing, notice

_MOST_NOTICES = 5


def find_categories(cells: Cells, name: str, *, verbatim: bool) -> tuple[Floats, list[str]]:
    """Each row's position among the column's sorted values, with NaN for a gap; and the values.

    With ``verbatim``, only an empty cell is a gap, and no spellings are merged.
    """
    found = cells.distinct
    texts = [(cell if type(cell) is str else text_of(cell)).strip() for cell in found.values]
    sizes: dict[str, int] = defaultdict(int)
    for text, count in zip(texts, found.counts().tolist(), strict=True):
        if count and text and (verbatim or text.lower() not in GAPS):
            sizes[text] += count
    variants = {} if verbatim else _variants(name, sizes)
    categories = sorted(sizes.keys() - variants.keys())
    codes: dict[str, float] = dict(zip(categories, range(len(categories)), strict=True))
    codes |= {variant: codes[text] for variant, text in variants.items()}
    return found.spread([codes.get(text, np.nan) for text in texts]), categories


def _variants(name: str, sizes: dict[str, int]) -> dict[str, str]:
    """Read ``Male`` and ``male`` as the commoner one. Codes like ``Aa`` and ``aa`` stay apart."""
    keys = list(map(folded, sizes))
    if len(set(keys)) == len(keys):
        return {}
    spellings = defaultdict(list)
    for key, text in sorted(zip(keys, sizes, strict=True)):
        spellings[key].append(text)
    are_words = any(len(key) > 2 for key in spellings) or not any(map(str.isalpha, spellings))
    variants: dict[str, str] = {}
    for number, group in enumerate(group for group in spellings.values() if len(group) > 1):
        best, shown = max(group, key=sizes.__getitem__), listing(map(repr, group))
        variants |= {text: best for text in group if are_words and text != best}
        if number < _MOST_NOTICES and are_words:
            notice(
                f"In {name!r}, read {shown} as {best!r} (", Setting("categorical"), " parts them)."
            )
        elif number < _MOST_NOTICES:
            notice(f"In {name!r}, kept {shown} apart, as codes whose letter case may matter.")
    return variants
