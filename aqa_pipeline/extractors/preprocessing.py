"""From a frame of any size to the backbone's square, on the CPU or on the network's device.

Both give the same pixels. Without antialiasing, they work only on those that survive the crop.
"""

import logging
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, islice
from threading import Lock
from typing import NamedTuple, cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from aqa_pipeline.extractors.backbones import Preprocessing, brief
from aqa_pipeline.extractors.devices import is_out_of_memory
from aqa_pipeline.extractors.video.decoders import Picture
from aqa_pipeline.extractors.video.display import Coding, Planes, rgb_of, rgb_table, tone_mapped

_GDLT_SHAPE = 300 / 224
_FRAMES_AT_ONCE = 8  # on a device; each holds one of the decoder's buffers until then
_MOST_MEAN_LEVELS = 0.25  # between the two ways; Pillow's fixed-point weights round a few pixels differently

_log = logging.getLogger(__name__)


class _Axis(NamedTuple):
    """Along one axis: `source` places are resized to `resized`, and `kept` of those are taken from `first` on."""

    source: int
    resized: int
    first: int
    kept: int


class _Step(NamedTuple):
    """One resizing and its crop, after which black bars fill the width up to `padded`."""

    down: _Axis
    across: _Axis
    padded: int

    @property
    def bars(self) -> tuple[int, int]:
        missing = self.padded - self.across.kept
        return missing // 2, missing - missing // 2


def resize_and_crop(pixels: np.ndarray, crop: str, steps: Preprocessing | None = None) -> np.ndarray:
    """(H, W, 3) uint8 to (size, size, 3) uint8. A frame narrower than the crop gets black bars, as in torchvision."""
    steps = steps or Preprocessing().for_crop(crop)
    for step in _plan(pixels.shape[0], pixels.shape[1], crop, steps):
        if steps.antialias:
            resample = Image.Resampling[steps.interpolation.upper()]
            resized = Image.fromarray(pixels).resize((step.across.resized, step.down.resized), resample)
            pixels = np.asarray(resized)[_kept(step.down), _kept(step.across)]
        else:
            pixels = _bilinear(pixels, step)
        if any(step.bars):
            pixels = np.pad(pixels, ((0, 0), step.bars, (0, 0)))
    return np.require(pixels, requirements=["C", "W"])


class Cropper:
    """Crops on the CPU."""

    takes_planes = False

    def __init__(self, crop: str, steps: Preprocessing) -> None:
        self._crop, self._steps = crop, steps

    def __call__(self, pictures: Iterable[Picture], hdr_transfer: int | None = None) -> Iterator[Tensor]:
        """Each picture as (size, size, 3) uint8. HDR is tone-mapped last, when few pixels are left."""
        for picture in pictures:
            pixels = resize_and_crop(
                rgb_of(picture) if isinstance(picture, Planes) else picture, self._crop, self._steps
            )
            yield torch.from_numpy(tone_mapped(pixels, hdr_transfer) if hdr_transfer else pixels)


class DeviceCropper(Cropper):
    """Sends Planes to the device, and converts, resizes and crops them there. Other pictures go by way of the CPU.

    Each size and coding is first tried on noise. If that fails or differs from the CPU's, the CPU does all the rest.
    """

    def __init__(self, crop: str, steps: Preprocessing, device: torch.device) -> None:
        super().__init__(crop, steps)
        self._device = device
        self._tables: dict[Coding, Tensor] = {}
        self._tried: set[object] = set()
        self._lock = Lock()
        self.takes_planes = True
        self.why_given_up = ""

    def give_up(self, cause: str) -> None:
        self.takes_planes, self.why_given_up = False, self.why_given_up or cause

    def __call__(self, pictures: Iterable[Picture], hdr_transfer: int | None = None) -> Iterator[Tensor]:
        for kind, alike in groupby(pictures, lambda each: isinstance(each, Planes) and (each.luma.shape, each.coding)):
            while some := list(islice(alike, _FRAMES_AT_ONCE if kind else 1)):
                frames = self._cropped(cast(list[Planes], some), kind) if kind and not hdr_transfer else None
                yield from super().__call__(some, hdr_transfer) if frames is None else frames

    def _cropped(self, frames: list[Planes], kind: object) -> Tensor | None:
        try:
            with self._lock:
                if self.takes_planes and kind not in self._tried:
                    self._try_on_noise(frames[0])
                    self._tried.add(kind)
            return self.on_device(frames) if self.takes_planes else None
        except (RuntimeError, TypeError) as error:  # as when a device lacks an operation or a type
            if not is_out_of_memory(error):  # the network's batches shrink, and then there is room again
                self.give_up(brief(error))
            return None

    def _try_on_noise(self, like: Planes) -> None:
        random = np.random.default_rng(0)
        luma, blue, red = (random.integers(0, 256, plane.shape, np.uint8) for plane in like[:3])
        noise = Planes(luma, blue, red, like.coding)
        expected = resize_and_crop(rgb_of(noise), self._crop, self._steps)
        levels = np.abs(self.on_device([noise])[0].cpu().numpy().astype(int) - expected).mean()
        _log.info("Frames of %s in %s: %s is %.4f levels from the CPU", luma.shape, like.coding, self._device, levels)
        if levels > _MOST_MEAN_LEVELS:
            self.give_up(f"its pixels are {levels:.2f} levels from the CPU's")

    def on_device(self, frames: list[Planes]) -> Tensor:
        """Frames of one size and coding as (N, size, size, 3) uint8."""
        plan = _plan(frames[0].luma.shape[0], frames[0].luma.shape[1], self._crop, self._steps)
        pixels = None
        for step in plan:
            if self._steps.antialias:
                pixels = _antialiased(self._rgb(frames) if pixels is None else pixels, step, self._steps.interpolation)
            else:
                down, across = _device_taps(step.down, self._device), _device_taps(step.across, self._device)
                if pixels is None:
                    pixels = self._rgb(frames, down, across)
                else:
                    pixels = (
                        pixels[:, down.span, across.span].index_select(1, down.places).index_select(2, across.places)
                    )
                pixels = _blended(_blended(pixels, across.shares, 2), down.shares, 1).round_().byte()
            if any(step.bars):
                pixels = functional.pad(pixels, (0, 0, *step.bars))
        return cast(Tensor, pixels)

    def _rgb(self, frames: list[Planes], down: "_Taps | None" = None, across: "_Taps | None" = None) -> Tensor:
        """The pixels at the taps' places, or else all. Only the box around those is sent."""
        height, width = frames[0].luma.shape
        down, across = down or _all_places(height, self._device), across or _all_places(width, self._device)
        values = []
        for plane, shift in ((0, 0), (1, 1), (2, 1)):
            box = tuple(slice(taps.span.start >> shift, taps.span.stop >> shift) for taps in (down, across))
            parts = [cast(np.ndarray, frame[plane])[box] for frame in frames]
            sent = torch.empty(len(parts), *parts[0].shape, dtype=torch.uint8, pin_memory=self._device.type == "cuda")
            np.stack(parts, out=sent.numpy())
            sent = sent.to(self._device, non_blocking=self._device.type == "cuda")
            values.append(sent.index_select(1, down.places >> shift).index_select(2, across.places >> shift))
        luma, blue, red = values
        colours = (blue.int() << 16).add_(red.int() << 8).add_(luma)
        if (coding := frames[0].coding) not in self._tables:
            self._tables[coding] = torch.from_numpy(rgb_table(coding)).to(self._device)
        return self._tables[coding][colours]


@lru_cache(maxsize=16)
def _plan(height: int, width: int, crop: str, steps: Preprocessing) -> list[_Step]:
    def axis(source: int, resized: int, kept: int) -> _Axis:
        margin = (resized - kept) / 2
        return _Axis(source, resized, int(margin) if steps.crop_rounds_down else round(margin), kept)

    size, resized = steps.size, steps.resize
    if isinstance(resized, int):
        resized = int(resized * height / min(height, width)), int(resized * width / min(height, width))
    wide = round(size * _GDLT_SHAPE) if crop == "gdlt" else size
    plan = [_Step(axis(height, resized[0], size), axis(width, resized[1], min(wide, resized[1])), wide)]
    return plan if wide == size else [*plan, _Step(axis(size, size, size), axis(wide, size, size), size)]


def _kept(axis: _Axis) -> slice:
    return slice(axis.first, axis.first + axis.kept)


def _bilinear(pixels: np.ndarray, step: _Step) -> np.ndarray:
    above, below, down = _taps(step.down, 1)
    left, right, across = _taps(step.across, 3)
    rows = pixels.reshape(len(pixels), -1)[np.concatenate([above, below]), left[0] : right[-1] + 1]
    blended = rows.take(left - left[0], axis=1) * (1 - across)
    blended += rows.take(right - left[0], axis=1) * across
    result = blended[: len(down)] * (1 - down[:, None])
    result += blended[len(down) :] * down[:, None]
    return np.rint(result, out=result).astype(np.uint8).reshape(len(down), -1, 3)


@lru_cache(maxsize=16)
def _taps(axis: _Axis, channels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each place that is kept: both neighbours in the source, and the second's share."""
    places = axis.first + np.arange(axis.kept)
    # The scale is a float32 in PyTorch, and its rounding decides some pixels' last bit.
    centres = (float(np.float32(axis.source / axis.resized)) * (places + 0.5) - 0.5).clip(0).astype(np.float32)
    before = centres.astype(np.intp)
    after = np.minimum(before + 1, axis.source - 1)
    first, second = ((place[:, None] * channels + np.arange(channels)).ravel() for place in (before, after))
    return first, second, np.repeat(centres % 1, channels)


class _Taps(NamedTuple):
    span: slice  # of the source, with even ends
    places: Tensor  # within the span: all first neighbours, then all second ones
    shares: Tensor


@lru_cache(maxsize=64)
def _device_taps(axis: _Axis, device: torch.device) -> _Taps:
    before, after, shares = _taps(axis, 1)
    span = slice(int(before[0]) & ~1, (int(after[-1]) | 1) + 1)
    places = np.concatenate([before, after]) - span.start
    return _Taps(span, torch.tensor(places, device=device), torch.tensor(shares, device=device))


def _all_places(count: int, device: torch.device) -> _Taps:
    return _Taps(slice(0, count), torch.arange(count, device=device), torch.empty(0))


def _blended(neighbours: Tensor, shares: Tensor, dimension: int) -> Tensor:
    """In `_bilinear`'s order of operations, so that the rounding is the same."""
    first, second = neighbours.chunk(2, dimension)
    shares = shares.view(-1, *[1] * (3 - dimension))
    return (first * (1 - shares)).add_(second * shares)


def _antialiased(pixels: Tensor, step: _Step, mode: str) -> Tensor:
    """As Pillow: across first, and rounded after each axis."""

    def resized(channels: Tensor, height: int, width: int) -> Tensor:
        channels = functional.interpolate(channels, (height, width), mode=mode, antialias=True)
        return channels.add_(0.5).floor_().clamp_(0, 255)

    channels = resized(pixels.permute(0, 3, 1, 2).float(), step.down.source, step.across.resized)
    channels = resized(channels[..., _kept(step.across)], step.down.resized, step.across.kept)
    return channels[:, :, _kept(step.down)].permute(0, 2, 3, 1).byte()
