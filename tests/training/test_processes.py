"""`dyme train` as two processes, started as a launcher starts them."""

import os
import socket
import subprocess
import sys

import torch
from typer.testing import CliRunner

from dyme_adapters.store import Store
from dyme_cli.main import app
from dyme_training import processes
from dyme_training.recipes.stack import AdapterStack
from tests.pretend_gpu import pretend_gpu


def test_two_processes_learn_the_same_adapters_and_share_their_verification(
    model, tmp_path, monkeypatch
):
    (tmp_path / "list.txt").write_text("Rufo Brightmane\nBrundo\n")
    command = ["train", "--concepts", f"{tmp_path}/list.txt", "--data", str(tmp_path)]
    command += ["--updates", "2", "--batch", "4", "--verify-images", "1", "--dtype", "float32"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    program = [sys.executable, "-c", "from dyme_cli.main import main; main()", *command]
    learned, own = [], AdapterStack.learned
    monkeypatch.setattr(AdapterStack, "learned", lambda s: learned.extend(own(s)) or learned)

    environment = os.environ | launch | {"RANK": "1", "DYME_DEVICE": "cpu"}
    with subprocess.Popen(program, env=environment, stdout=subprocess.PIPE) as second:
        try:
            with pretend_gpu():  # where DistributedDataParallel, say, would move its inputs
                first = CliRunner().invoke(app, command, env=launch | {"RANK": "0"})
            assert (first.stdout, first.exception) == ("Adapters: 2 passed.\n", None)
            assert (second.communicate(timeout=60)[0], second.returncode) == (b"", 0)
        finally:
            second.kill()

    store = Store(tmp_path / "store")
    theirs = store.adapter(store.offered(model.facts.fingerprint).entries["brundo"].digest)
    for path in model.cross_attention_layers("o"):  # they start at zero
        assert theirs.layers[path].up.any()
        assert torch.tensor(theirs.layers[path].up).equal(learned[1][path].up.half())


def test_each_process_takes_its_own_gpu_unless_one_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("LOCAL_RANK", "3")
    assert processes.own_device("auto") == "auto"
    monkeypatch.setattr(processes, "count", lambda: 4)
    asked = ("auto", "cuda", "cuda:1", "cpu")
    assert [*map(processes.own_device, asked)] == ["cuda:3", "cuda:3", "cuda:1", "cpu"]
