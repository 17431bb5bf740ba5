import gc

import pytest

from dyme.concepts.bulk import gc_paused
from dyme.concepts.lists import BadList, read_list


def test_the_collector_runs_again_after_a_list_is_refused():
    with pytest.raises(BadList):
        read_list(b"name\n", "empty.csv")
    assert gc.isenabled()


def test_reading_a_list_leaves_a_callers_paused_collector_paused():
    with gc_paused():
        read_list(b"Simba", "list.csv")
        assert not gc.isenabled()
