"""From a frame of any size to the backbone's 224 x 224.

This is torchvision's Video Swin preset on uint8 frames, computed only for the pixels that survive the crop.
"""

from functools import lru_cache

import numpy as np

SHORT_SIDE = 256
SIZE = 224
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)

_CROP_WIDTHS = {"center": SIZE, "gdlt": 300}


def resize_and_crop(pixels: np.ndarray, crop: str) -> np.ndarray:
    """(H, W, 3) uint8 to (224, 224, 3) uint8. A frame narrower than the crop gets black bars, as in torchvision."""
    height, width = pixels.shape[:2]
    scaled = [int(SHORT_SIDE * side / min(height, width)) for side in (height, width)]
    crop_width = _CROP_WIDTHS[crop]
    cropped = _centre_of_resized(pixels, scaled[0], scaled[1], min(crop_width, scaled[1]))
    if crop_width == SIZE:
        return cropped
    missing = crop_width - cropped.shape[1]
    padded = np.pad(cropped, ((0, 0), (missing // 2, missing - missing // 2), (0, 0)))
    return _centre_of_resized(padded, SIZE, SIZE, SIZE)


def _centre_of_resized(pixels: np.ndarray, height: int, width: int, kept_width: int) -> np.ndarray:
    above, below, down = _taps(pixels.shape[0], height, SIZE, 1)
    left, right, across = _taps(pixels.shape[1], width, kept_width, 3)
    rows = pixels.reshape(len(pixels), -1)[np.concatenate([above, below]), left[0] : right[-1] + 1]
    blended = rows.take(left - left[0], axis=1) * (1 - across)
    blended += rows.take(right - left[0], axis=1) * across
    result = blended[:SIZE] * (1 - down[:, None])
    result += blended[SIZE:] * down[:, None]
    return np.rint(result, out=result).astype(np.uint8).reshape(SIZE, kept_width, 3)


@lru_cache(maxsize=16)
def _taps(source: int, target: int, kept: int, channels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the middle `kept` of `target` places along an axis: both neighbours in the source, and the second's share."""
    places = round((target - kept) / 2) + np.arange(kept)
    # The scale is a float32 in PyTorch, and its rounding decides some pixels' last bit.
    centres = (float(np.float32(source / target)) * (places + 0.5) - 0.5).clip(0).astype(np.float32)
    before = centres.astype(np.intp)
    after = np.minimum(before + 1, source - 1)
    first, second = ((place[:, None] * channels + np.arange(channels)).ravel() for place in (before, after))
    return first, second, np.repeat(centres % 1, channels)
