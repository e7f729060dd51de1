import numpy as np
import pytest
import torch
from torchvision.transforms import functional

from aqa_pipeline.extractors.preprocessing import resize_and_crop

SIZES = [(720, 1280), (1080, 1920), (256, 340), (480, 854), (640, 360), (257, 257), (90, 121), (333, 337), (2, 3)]


def reference(pixels, crop):
    frame = functional.resize(torch.from_numpy(pixels).permute(2, 0, 1).contiguous(), [256], antialias=False)
    frame = functional.center_crop(frame, [224, 300 if crop == "gdlt" else 224])
    return functional.resize(frame, [224, 224], antialias=False).permute(1, 2, 0).numpy()


@pytest.mark.parametrize("crop", ["center", "gdlt"])
@pytest.mark.parametrize("size", SIZES)
def test_pixels_equal_torchvisions_but_for_rare_ties_in_rounding(size, crop):
    pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    difference = np.abs(resize_and_crop(pixels, crop).astype(int) - reference(pixels, crop))
    assert difference.max() <= 1
    assert difference.mean() < 1e-3
