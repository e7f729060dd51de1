"""The colours of a picture, wherever they are in it: the same through a pan, different in another hall."""

import numpy as np

_LEVELS = np.arange(4, dtype=np.float32)
# For each value of a channel, how much it belongs to each level. Soft borders keep flat graphics from flickering.
_WEIGHTS = np.maximum(0, 1 - np.abs(np.arange(256, dtype=np.float32)[:, None] / 85 - _LEVELS))


def palette_of(pixels: np.ndarray) -> np.ndarray:
    """The share of each of 64 colours."""
    red, green, blue = _WEIGHTS[pixels.reshape(-1, 3).T]
    return np.asarray((red[:, :, None] * green[:, None, :]).reshape(-1, 16).T @ blue / len(red)).ravel()


def palette_distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """From 0, the same colours, to 1, none in common. Either may be a row of palettes."""
    return np.asarray(np.sqrt(np.maximum(0, 1 - np.sqrt(a * b).sum(axis=-1))))
