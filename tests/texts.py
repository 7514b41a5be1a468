"""Made-up prose whose class is in one word."""

import numpy as np
import pandas as pd

LATIN, CHINESE = "abcdefghijklmnopqrstuvwxyz", "".join(map(chr, range(0x4E00, 0x4F00)))


def vocabulary(size, seed, letters=LATIN):
    rng, length = np.random.default_rng(seed), 2 if letters == CHINESE else 7
    return np.array(["".join(rng.choice(list(letters), length)) for _ in range(size)], object)


def tickets(n_rows, n_classes=3, seed=0, letters=LATIN):
    """A frame of texts, their classes, and each class's word."""
    rng, words = np.random.default_rng(seed), vocabulary(200 + n_classes, 0, letters)
    y, rows = (
        rng.integers(0, n_classes, n_rows),
        words[(200 * rng.random((n_rows, 7)) ** 2).astype(int)],
    )
    rows[np.arange(n_rows), rng.integers(0, 7, n_rows)] = words[200 + y]
    blank = " " * (letters != CHINESE)
    return pd.DataFrame({"text": [blank.join(row) for row in rows]}), y, words[200:]
