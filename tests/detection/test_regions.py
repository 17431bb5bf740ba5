import torch
from hypothesis import given, strategies

from dyme.detection import regions

SIDES = strategies.integers(1, 700)


@given(SIDES, SIDES, strategies.sampled_from([None, 96, 128]), strategies.booleans())
def test_few_frames_cover_every_pixel_and_no_window_is_empty(width, height, native, small):
    frames = regions.frames(width, height, native, small)
    covered = torch.zeros(height, width, dtype=torch.bool)
    for frame in frames:
        covered[frame.top : frame.bottom, frame.left : frame.right] = True
        boxes = regions.placed(regions.windows(small), frame, (width, height))
        assert (boxes[:, :2] >= 0).all() and (boxes[:, :2] < boxes[:, 2:]).all()
        assert (boxes[:, 2:] <= torch.tensor([width, height])).all()
    assert covered.all() and len(frames) <= (2 * regions.MAX_FRAMES) ** 2


def test_a_picture_of_the_models_own_size_takes_one_pass():
    assert {len(regions.frames(side, side, side, False)) for side in (96, 512, 1024)} == {1}


def test_a_small_encoder_sees_a_drawn_picture_only_on_the_models_grid():
    assert regions.frames(112, 96, 96, small=True) == [(0, 0, 96, 96), (32, 0, 128, 96)]
