"""Everything that decides a clip's features, apart from its video and times."""

from dataclasses import dataclass
from typing import Any, Self

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.dataset.recipes import describe_recipe
from aqa_pipeline.extractors.backbones.catalogue import BACKBONES
from aqa_pipeline.extractors.preprocessing import MEAN, SHORT_SIDE, SIZE, STD
from aqa_pipeline.extractors.sampling import SEGMENT_FRAMES
from aqa_pipeline.extractors.settings import ExtractSettings

_VERSION = 1  # stored features are found by a hash of `as_json`, so any change to it redoes them all


@dataclass(frozen=True)
class FeatureRecipe:
    backbone: str
    weights_sha256: str | None  # None until a worker has fetched the backbone's default weights
    precision: str  # 'auto' until a worker has looked at its processor
    crop: str
    fps: float | None
    decoder: str

    @classmethod
    def from_settings(cls, settings: ExtractSettings, weights_sha256: str | None) -> Self:
        return cls(settings.backbone, weights_sha256, settings.precision, settings.crop, settings.fps, settings.decoder)

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """Raises AqaError unless this release makes exactly such features."""
        try:
            values = {key: stored[key] for key in ("backbone", "precision", "fps", "decoder")}
            settings = ExtractSettings(**values, crop=stored["preprocessing"]["crop"])
            recipe = cls.from_settings(settings, stored["weights_sha256"])
            if recipe.as_json() == stored:
                return recipe
        except (KeyError, TypeError, ValueError):
            pass
        raise AqaError(
            f"Features of the recipe '{describe_recipe(stored)}' cannot be made from video: they were imported, or "
            "come from another release. Give features that were made in the same way instead."
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "version": _VERSION,
            "backbone": self.backbone,
            "weights_sha256": self.weights_sha256,
            "preprocessing": {
                "segment_frames": SEGMENT_FRAMES,
                "frames_used": BACKBONES[self.backbone].frames_used,
                "short_side": SHORT_SIDE,
                "interpolation": "bilinear",
                "antialias": False,
                "crop": self.crop,
                "size": SIZE,
                "mean": list(MEAN),
                "std": list(STD),
            },
            "fps": self.fps,
            "precision": self.precision,
            "decoder": self.decoder,
        }

    def __str__(self) -> str:
        return describe_recipe(self.as_json())
