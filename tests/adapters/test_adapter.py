import numpy as np
import pytest
import safetensors.numpy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dyme_adapters.adapter import Adapter, Factors
from dyme_adapters.errors import AdapterRefused


def test_an_adapter_comes_back_from_its_file_as_it_went_in(adapter):
    read = Adapter.from_bytes(adapter.to_bytes())
    assert read.manifest == adapter.manifest
    np.testing.assert_equal(dict(read.layers), dict(adapter.layers))


def test_equal_adapters_have_equal_bytes_whatever_their_order_or_layout(adapter):
    layers = {p: Factors(*map(np.asfortranarray, f)) for p, f in reversed(adapter.layers.items())}
    assert Adapter(adapter.manifest, layers).to_bytes() == adapter.to_bytes()


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ({}, "changes no layer"),
        ({"to_v": Factors(np.ones((0, 4)), np.ones((4, 0)))}, "mismatched factors at to_v"),
        ({"to_v": Factors(np.ones((2, 4)), np.ones((4, 3)))}, "mismatched factors at to_v"),
        ({"to_v": Factors(np.ones((2, 4, 1, 1)), np.ones((4, 2)))}, "mismatched factors at to_v"),
        ({"to_v": Factors(np.ones((2, 4)), np.full((4, 2), np.inf))}, "NaN or infinity at to_v"),
    ],
)
def test_factors_that_cannot_run_are_refused(adapter, layers, cause):
    with pytest.raises(AdapterRefused, match=cause):
        Adapter(adapter.manifest, layers)


def test_a_later_format_asks_for_an_upgrade(adapter):
    with pytest.raises(AdapterRefused, match=r"format 2\. Upgrade"):
        Adapter.from_bytes(adapter.to_bytes().replace(b'format\\":1', b'format\\":2'))


@pytest.mark.parametrize(
    "metadata", [None, {"dyme": "[]"}, {"dyme": "7"}, {"dyme": '{"format":1}'}]
)
def test_another_programs_safetensors_file_is_refused(metadata):
    with pytest.raises(AdapterRefused, match="not a dyme adapter"):
        Adapter.from_bytes(safetensors.numpy.save({"weight": np.ones(3)}, metadata))


@given(st.floats(0, 1, exclude_max=True))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_a_file_cut_short_anywhere_is_refused(adapter, share):
    data = adapter.to_bytes()
    with pytest.raises(AdapterRefused):
        Adapter.from_bytes(data[: int(share * len(data))])
