import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from rankwise.linalg import shards


def test_small_work_stays_on_the_calling_thread():
    threads = shards.map_shards(lambda *_: threading.get_ident(), shards.even_shards(100, 10))
    assert threads == [threading.get_ident()]


def test_results_come_back_in_block_order():
    assert shards.map_shards(lambda *shard: shard, [0, 3, 4, 9]) == [(0, 3), (3, 4), (4, 9)]


def test_a_failing_block_fails_the_call():
    with pytest.raises(ZeroDivisionError):
        shards.map_shards(lambda first, _: 1 / (first - 1), [0, 1, 2])


def test_blocks_share_out_entries_rather_than_rows(monkeypatch):
    monkeypatch.setattr(shards, "core_count", lambda: 2)
    assert shards.entry_shards(np.array([0, 3, 4, 5, 6]) * 10**6) == [0, 1, 4]


def test_blas_is_limited_until_the_last_holder_leaves():
    def threads():
        return {
            pool["filepath"]: pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]
        }

    with threadpool_limits(2):
        before = threads()
        with shards.single_threaded_blas():
            with shards.single_threaded_blas():
                pass
            assert threads() == dict.fromkeys(before, 1)
        assert threads() == before
