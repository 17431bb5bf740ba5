import torch
from torch import nn

from dyme.models.convolution import normalised
from tests.engine.bench import ask, distance


def test_group_norm_stays_exact_on_a_large_image_of_flat_colour():
    torch.manual_seed(0)
    norm = nn.GroupNorm(4, 16).requires_grad_(False)
    norm.weight.normal_(), norm.bias.normal_()
    image = torch.randn(2, 16, 1, 1).repeat(1, 1, 512, 500)
    image[:, :, :128] += torch.randn(2, 16, 128, 500)
    ours = normalised(norm, image.contiguous(memory_format=torch.channels_last))
    assert (ours - norm.double()(image.double())).abs().max() < 1e-4


def test_a_large_image_equals_that_of_plain_diffusers(bench):
    request = ask(width=200, height=136, steps=1)
    assert distance(bench.draw(request), bench.plain(request)) <= 1
