import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

from dyme_service.threads import ReleasingExecutor
from tests.service.calls import generate
from tests.service.programs import wait_for


def threads():
    return {thread.id for thread in psutil.Process().threads()}


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP needs it")
@pytest.mark.parametrize(("executor", "left"), [(ThreadPoolExecutor, 2), (ReleasingExecutor, 0)])
def test_an_idle_thread_keeps_no_openmp_team(executor, left):
    def team_of_three():
        usual, before = torch.get_num_threads(), threads()
        torch.set_num_threads(3)
        before |= threads()  # That call resizes another of torch's pools.
        torch.ones(2**20).exp()
        helpers = threads() - before
        torch.set_num_threads(usual)
        return helpers

    with executor(1) as pool:
        helpers = pool.submit(team_of_three).result()
        assert len(helpers) == 2
        wait_for(lambda: len(helpers & threads()) == left, "the team to end", 5)


def test_a_server_that_stops_leaves_none_of_its_judges_threads(serve, judge):
    def running():
        return {each for each in threading.enumerate() if each.name.startswith(("judge", "embed"))}

    before, server = running(), serve(["generate"], judge)
    generate(server.admin, "a zebra").raise_for_status()
    assert running() - before
    server.stop()
    assert not running() - before
