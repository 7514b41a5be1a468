"""Every promise, on kinds of table that are drawn at random.

Usage: python tests/benchmarks/promises.py
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import THREADS, publish

sys.path.insert(0, str(Path(__file__).parents[1] / "promises"))
import grid

DRAWS = {
    grid.SMALL: range(10_000, 10_500),
    grid.MEDIUM: range(20_000, 20_120),
    grid.LARGE: range(30_000, 30_024),
}
PARTS = {
    "all": "size > 0",
    "30 to 120 rows": "size <= 120",
    "250 to 3,001 rows": "120 < size <= 3001",
    "to 50,001 rows": "3001 < size <= 50_001",
    "to 1,000,000 rows": "size > 50_001",
    "2 classes": "classes == 2",
    "3 to 32 classes": "2 < classes <= 32",
    "33 or 200 classes": "classes > 32",
    "a rare class": "balance != 'even'",
    **{f"{each} labels": f"labels == '{each}'" for each in ("clean", "noisy")},
    "labels of pure noise": "labels == 'pure noise'",
    **{f"{each} columns": f"columns == '{each}'" for each in grid.CHOICES["columns"]},
    **{f"rows {each}": f"rows == '{each}'" for each in grid.CHOICES["rows"]},
    **{f"`{each}`": f"cover == '{each}'" for each in ("spheres", "sphere-forest")},
    "on Dask": "engine == 'Dask'",
}


def summed_up(found):
    rarest = found.rarest_over_rate.quantile([0.05, 0.95])
    return [
        len(found),
        100 * found.covered.mean(),
        100 * found.in_set.mean(),
        100 * found.broke_budget.mean(),
        100 * (found.loss_over_prior > 1.01).mean(),
        "{:.2f} to {:.2f}".format(*rarest),
    ]


if __name__ == "__main__":
    kinds = [grid.drawn(seed, sizes) for sizes, seeds in DRAWS.items() for seed in seeds]
    with ProcessPoolExecutor(THREADS) as pool:
        found = grid.table_of(kinds, pool.map)
    print(found.query("loss_over_prior > 1.01 or covered < 0.85 or broke_budget").to_string())
    header = ["", "tables", "covered, of 95", "in a set, of 90", "budget broken, of 10"]
    header += ["over the prior's loss", "rarest class, over its rate"]
    rows = [[title, *summed_up(found.query(query))] for title, query in PARTS.items()]
    publish("promises.md", "grid", header, rows)
