"""A seeded corner of the grid that ``benchmarks/promises.py`` runs whole."""

import grid
import pytest


@pytest.mark.parametrize("rows", grid.CHOICES["rows"])
def test_promises_hold_in_the_mean_over_kinds_of_table(rows):
    kinds = [grid.drawn(seed, (250, 701, 1000, 3001))._replace(rows=rows) for seed in range(14)]
    found = grid.table_of(kinds)
    assert found.covered.mean() == pytest.approx(grid.COVERAGE, abs=0.02)
    assert grid.LEVEL - 0.02 < found.in_set.mean() < grid.LEVEL + 0.05
    assert found.broke_budget.sum() <= 2
    assert (found.loss_over_prior > 1.01).sum() <= (rows == "copied")  # which may look like chance
    assert found.rarest_over_rate.mean() == pytest.approx(1, abs=0.1)
