"""Drawn scenes to splice broadcasts from. A scene is a list of frames at FPS."""

from functools import cache

import cv2
import numpy as np

from aqa_pipeline.extractors.video.reader import Frame

FPS = 10
SIZE = (320, 180)


@cache
def backdrop(seed):
    """A wide, speckled hall in colours of its own."""
    rng = np.random.default_rng(seed)
    speckles = cv2.resize(rng.normal(0, 22, (45, 160)), (2 * SIZE[0], SIZE[1]))
    walls = cv2.resize(rng.normal(0, 22, (4, 14)), (2 * SIZE[0], SIZE[1]))
    return np.clip((speckles + walls)[..., None] + np.roll([165, 45, 45 + seed % 2 * 90], seed), 0, 255).astype(
        np.uint8
    )


def routine(seed, seconds=4, speed=1, start=0, zoom=1, hall=None):
    """A figure that whirls its limbs and travels on a path of its own."""
    rates, background = np.random.default_rng(seed).uniform(0.7, 1.3, 3), backdrop(seed if hall is None else hall)
    frames = []
    for t in start + np.arange(round(seconds * FPS)) / FPS * speed:
        frame = background[:, : SIZE[0]].copy()
        centre = np.array([160 + 70 * np.sin(0.5 * rates[0] * t + seed), 85 + 25 * np.sin(2 * rates[1] * t)])
        for angle in 7 * rates[2] * t + np.array([0, 2, 4]):
            tip = centre + 45 * np.array([np.cos(angle), np.sin(angle)])
            cv2.line(frame, centre.astype(int).tolist(), tip.astype(int).tolist(), (255, 255, 255), 8)
        frames.append(frame if zoom == 1 else cv2.warpAffine(frame, cv2.getRotationMatrix2D((160, 90), 0, zoom), SIZE))
    return frames


def followed(frames):
    """As a panning camera sees them."""
    return [np.roll(frame, 2 * step, axis=1) for step, frame in enumerate(frames)]


def crowd(seed, seconds=3):
    """A pan over something that stands still."""
    background = backdrop(seed)
    return [background[:, 4 * step : 4 * step + SIZE[0]].copy() for step in range(round(seconds * FPS))]


def standings(seconds=3):
    frame = np.full((*SIZE[::-1], 3), (10, 10, 60), np.uint8)
    for row, line in enumerate(["1 VARGA Marta 15.100", "2 NOVAK Hana 14.900", "3 BRANDT Noor 14.200"]):
        cv2.putText(frame, line, (30, 60 + 30 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
    return [frame] * round(seconds * FPS)


def captioned(frames, text):
    frames = [frame.copy() for frame in frames]
    for frame in frames[2:26]:
        frame[144:172, 20:300] = (10, 10, 40)
        cv2.putText(frame, text, (28, 164), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    return frames


def joined(before, after, transition, count=6):
    """The two overlap for `count` frames."""
    shares = np.arange(1, count + 1) / (count + 1)
    return [*before[:-count], *map(transition, before[-count:], after, shares), *after[count:]]


class Reel:
    """Stands in for a VideoReader, to spare the tests encoding and decoding."""

    def __init__(self, frames):
        self._frames = frames
        self.frame_times = np.arange(len(frames)) / FPS
        self.duration_seconds = len(frames) / FPS

    def frames_at(self, indices, size, skip_damaged):
        return (Frame(i, i / FPS, cv2.resize(self._frames[i], size, interpolation=cv2.INTER_AREA)) for i in indices)
