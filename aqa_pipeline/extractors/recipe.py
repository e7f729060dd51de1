"""Everything that decides a clip's features, apart from its video and times."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.dataset.recipes import describe_recipe
from aqa_pipeline.extractors.backbones import Preprocessing, backbone_name
from aqa_pipeline.extractors.settings import RECIPE_VERSION, SEGMENT_FRAMES, ExtractSettings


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
