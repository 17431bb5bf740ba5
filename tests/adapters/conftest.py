import numpy as np
import pytest

from dyme_adapters.adapter import Adapter, Factors, Manifest
from dyme_adapters.store import Store


@pytest.fixture
def adapter():
    rng = np.random.default_rng(0)
    layers = {
        path: Factors(*(rng.standard_normal(s, np.float32) for s in ((rank, 6), (6, rank))))
        for path, rank in {"block.to_v": 2, "block.to_out.0": 4}.items()
    }
    return Adapter(Manifest("itv/mr-bean", "Mr. Béan", "f" * 64, "composed"), layers)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")
