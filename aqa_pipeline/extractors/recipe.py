"""Everything that decides a clip's features apart from its video and times, and the frames that it samples."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.dataset.recipes import describe_recipe
from aqa_pipeline.extractors.backbones import Preprocessing, backbone_name
from aqa_pipeline.extractors.settings import RECIPE_VERSION, SEGMENT_FRAMES, ExtractSettings

_TIMESTAMP_SECONDS = 1e-3  # Matroska and FLV round timestamps to milliseconds
_USUAL_RATES = (25, 30)


@dataclass(frozen=True)
class FeatureRecipe:
    """A request leaves open what only a worker can tell: the default weights, the precision, the preprocessing."""

    backbone: str
    weights_sha256: str | None
    precision: str  # 'auto' while it is open
    crop: str
    fps: float | str | None  # a rate, 'auto', or None for every frame
    decoder: str
    segment_frames: int = SEGMENT_FRAMES
    segment_stride: int = SEGMENT_FRAMES
    preprocessing: Preprocessing | None = None
    version: int = RECIPE_VERSION  # 1 neither deinterlaces nor tone-maps, and its gdlt crop does not antialias

    @classmethod
    def requests(cls, settings: ExtractSettings, weights_sha256: str | None) -> list[Self]:
        """What the settings ask for, and then the earlier version, if stored features of that would do too."""
        versions = [settings.recipe_version] if settings.recipe_version else [RECIPE_VERSION, 1]
        return [
            cls(
                settings.backbone,
                weights_sha256,
                settings.precision,
                settings.crop,
                None if settings.fps == "native" else settings.fps or ("auto" if version > 1 else None),
                settings.decoder,
                settings.segment_frames,
                settings.segment_stride or settings.segment_frames,
                version=version,
            )
            for version in versions
        ]

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """Raises AqaError unless this release makes exactly such features."""
        cause = "they were imported, or come from another release"
        try:
            steps = dict(stored["preprocessing"])
            values = {key: steps.pop(key) for key in ("crop", "segment_frames", "segment_stride") if key in steps}
            values |= {key: stored[key] for key in ("precision", "decoder")}
            settings = ExtractSettings(**values, fps=stored["fps"] or "native", recipe_version=stored["version"])
            names = {"short_side": "resize", "frames_used": "frames"}
            preprocessing = Preprocessing(**{names.get(key, key): steps[key] for key in steps}) if steps else None
            request = cls.requests(settings, stored["weights_sha256"])[0]
            recipe = replace(request, backbone=stored["backbone"], preprocessing=preprocessing)
            if recipe.as_json() == stored:
                cause = "the package that has their backbone is not installed"
                return replace(recipe, backbone=backbone_name(recipe.backbone))
        except (AttributeError, KeyError, TypeError, ValueError):
            pass
        raise AqaError(
            f"Features of the recipe '{describe_recipe(stored)}' cannot be made from video: {cause}. Give features "
            "that were made in the same way instead."
        )

    def as_json(self) -> dict[str, Any]:
        """Stored features are found by a hash of this, so a new key may appear only where it changes them."""
        steps: dict[str, Any] = {"segment_frames": self.segment_frames, "crop": self.crop}
        if self.segment_stride != self.segment_frames:
            steps["segment_stride"] = self.segment_stride
        for key, value in asdict(self.preprocessing).items() if self.preprocessing else ():
            if isinstance(value, tuple):
                steps[key] = list(value)
            elif value or key != "crop_rounds_down":
                steps[{"resize": "short_side", "frames": "frames_used"}.get(key, key)] = value
        return {
            "version": self.version,
            "backbone": self.backbone,
            "weights_sha256": self.weights_sha256,
            "preprocessing": steps,
            "fps": self.fps,
            "precision": self.precision,
            "decoder": self.decoder,
        }

    def settings(self) -> dict[str, Any]:
        """The keys of a manifest's `extract` section that ask for this recipe, apart from `weights`."""
        keys = {key: getattr(self, key) for key in ("precision", "decoder", "crop", "segment_frames")}
        keys |= {"fps": self.fps or "native", "segment_stride": self.segment_stride, "recipe_version": self.version}
        usual = {"decoder": "pyav", "crop": "center", "fps": "auto"}
        usual |= {"segment_frames": SEGMENT_FRAMES, "segment_stride": self.segment_frames}  # type: ignore[dict-item]
        return {"backbone": self.backbone} | {key: value for key, value in keys.items() if value != usual.get(key)}

    def with_preprocessing(self, published: Preprocessing) -> Self:
        """A recipe that is settled keeps its own, whatever the backbone's library says by now."""
        steps = published.for_crop(self.crop) if self.version > 1 else published
        steps = replace(steps, frames=steps.frames or self.segment_frames)
        return replace(self, preprocessing=self.preprocessing or steps)

    def __str__(self) -> str:
        return describe_recipe(self.as_json())


@dataclass(frozen=True)
class Segments:
    frame_count: int  # of the whole clip, after resampling
    frame_indices: np.ndarray  # (K, frames of a segment) into the video's frames
    times: np.ndarray  # (K, 2) seconds from the clip's start


def sample_segments(
    frame_times: np.ndarray,
    frames: range,
    start_seconds: float,
    end_seconds: float,
    fps: float | str | None,
    length: int = SEGMENT_FRAMES,
    stride: int = SEGMENT_FRAMES,
) -> Segments:
    """As many runs of `length` consecutive frames as fit, `stride` apart and centred in the clip.

    Without `fps` each of the clip's `frames` counts once, and 'auto' thins them to about 25 or 30 a second. With a
    rate, the clip's frames are those on screen at that rate, from its first frame on.
    """
    indices = np.arange(frames.start, frames.stop)
    if fps == "auto":
        indices = indices[_thinned(frame_times[indices])]
    edges = np.append(frame_times[indices], end_seconds)
    if isinstance(fps, float | int) and len(indices):
        count = math.ceil((edges[-1] - edges[0] - _TIMESTAMP_SECONDS) * fps)
        ticks = edges[0] + np.arange(count) / fps
        indices = indices[np.searchsorted(edges[:-1], ticks + _TIMESTAMP_SECONDS, side="right") - 1]
        edges = np.append(ticks, edges[-1])
    room = len(indices) - length
    starts = np.arange(room % stride // 2, room + 1, stride)
    return Segments(
        frame_count=len(indices),
        frame_indices=indices[starts[:, None] + np.arange(length)],
        times=np.stack([edges[starts], edges[starts + length]], axis=1).clip(start_seconds) - start_seconds,
    )


def evenly_spaced(count: int, length: int) -> np.ndarray:
    """`count` of a segment's `length` frames, each from the middle of its share."""
    return (2 * np.arange(count) + 1) * length // (2 * count)


def _thinned(times: np.ndarray) -> list[int] | slice:
    """Every nth frame, for the n that comes nearest a usual rate. Where a variable rate drops, fewer are left out."""
    gaps = np.sort(np.diff(times))
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return slice(None)
    gap = gaps[np.abs(gaps / gaps[len(gaps) // 2] - 1) < 0.5].mean()  # the median itself may be rounded
    steps = {max(1, round(1 / gap / rate)) for rate in _USUAL_RATES}
    step = min(sorted(steps), key=lambda step: round(min(abs(math.log(step * gap * rate)) for rate in _USUAL_RATES), 2))
    if step == 1:
        return slice(None)
    kept = [0]
    for number, time in enumerate(times):
        if time - times[kept[-1]] > (step - 0.6) * gap:
            kept.append(number)
    return kept
