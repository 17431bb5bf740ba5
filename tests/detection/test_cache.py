import torch

from dyme.detection.cache import FILE_ROWS, VectorCache
from dyme_adapters.bucket import Bucket

KEYS = [str(number) for number in range(6 * FILE_ROWS[-1])]


def embed(keys):
    angles = torch.tensor([float(key) for key in keys])
    return torch.stack([angles.cos(), angles.sin()], 1)


def test_a_process_skips_the_files_that_another_writes_meanwhile(tmp_path):
    bucket, embedded = Bucket(tmp_path), []
    one, other = (VectorCache("judge", [bucket], bucket) for _ in range(2))

    def overtaken(keys):
        embedded.extend(keys)
        other.get(KEYS, embed)
        return embed(keys)

    assert torch.allclose(one.get(KEYS, overtaken), embed(KEYS), atol=0.01)
    assert len(embedded) == FILE_ROWS[-1]


def test_processes_that_start_together_take_the_files_in_different_orders():
    orders = [[] for _ in range(5)]
    for order in orders:
        cache = VectorCache("judge", [], None)
        cache.get(KEYS, lambda keys, order=order: order.append(keys[0]) or embed(keys))
    assert len({*map(tuple, orders)}) > 1
