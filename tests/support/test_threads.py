import pytest

from covering_core.support.threads import overlapped


@pytest.mark.parametrize("threads", [1, 2])
def test_overlapped_work_keeps_its_order_reads_little_ahead_and_raises(threads):
    items = iter([4, 2, 1, 0, 8, 16])
    results = overlapped(lambda item: 4 // item, items, threads)
    assert [next(results) for _ in range(3)] == [1, 2, 4]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert list(items)[-1] == 16
