"""The quicker layers give what the stock ones give. test_parity.py compares whole images."""

import copy

import pytest
import torch
from torch import nn

from dyme.models.speedups import OneDnnLinear, use_onednn


@pytest.mark.parametrize("shape", [(1, 256), (3, 7, 256), (2, 256, 256)])
def test_a_large_layer_on_onednn_gives_the_same_output_and_still_has_a_gradient(shape):
    torch.manual_seed(0)
    stock = nn.Sequential(nn.Linear(256, 256), nn.Linear(256, 256, bias=False), nn.Linear(256, 8))
    use_onednn(quick := copy.deepcopy(stock))
    assert [type(layer) for layer in quick] == [OneDnnLinear, OneDnnLinear, nn.Linear]
    inputs = torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))  # not contiguous
    with torch.no_grad():
        assert torch.allclose(quick(inputs), stock(inputs), atol=1e-5)
    for network in (stock, quick):
        network(inputs).sum().backward()
    assert quick[0].weight.grad.equal(stock[0].weight.grad)


@torch.no_grad()
def test_a_compiled_graph_has_no_onednn_call_which_inductor_would_refuse():
    use_onednn(network := nn.Sequential(nn.Linear(256, 256)))
    graphs = []
    torch.compile(network, backend=lambda graph, _: graphs.append(graph) or graph)(torch.ones(256))
    assert [("mkldnn" in graph.code, "linear" in graph.code) for graph in graphs] == [(False, True)]
