import operator
import threading

import pytest

from legendre._engine.stream import Stream


def numbers(count, threads):
    return Stream(lambda: ((lambda k=k: k, None) for k in range(count)), threads)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("count", [1, 2, 64, 65, 4097])
def test_a_fold_merges_every_partition_in_order(count, threads):
    assert numbers(count, threads).map(lambda k: [k]).fold(operator.add) == list(range(count))


def test_a_fold_of_nothing_is_none():
    assert numbers(0, 2).fold(operator.add) is None


def test_the_earliest_failure_is_the_one_raised_and_no_thread_outlives_it():
    def fail(k):
        if k >= 5:
            raise ValueError(k)

    before = threading.active_count()
    with pytest.raises(ValueError, match=r"^5$"):
        list(numbers(100, 4).map(fail))
    assert threading.active_count() == before


def test_only_a_few_partitions_are_read_ahead():
    started = []
    values = iter(numbers(1000, 2).map(started.append))
    next(values)
    values.close()
    assert len(started) <= 4
