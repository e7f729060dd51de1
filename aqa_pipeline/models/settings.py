"""The settings that models share, and what the registry must know of a model. Nothing here loads torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from aqa_pipeline.base.fields import Number, Settings, WholeNumber, one_of

Changes = Mapping[str, Any]
Count = Annotated[WholeNumber, Field(ge=1, le=1_000_000)]
CountOrOff = Annotated[WholeNumber, Field(ge=0, le=1_000_000)]
Width = Annotated[WholeNumber, Field(ge=4, le=4096)]
Few = Annotated[WholeNumber, Field(ge=1, le=256)]
Amount = Annotated[Number, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[Number, Field(ge=0, lt=1)]
Grouping = Literal["competition", "athlete", "clip"]
Lessons = Literal["scores", "pairs", "either"]


class RunSettings(Settings):
    """What every model has. A count or a limit of 0 means off."""

    # What format 1 did where it had no setting. Each class names its own.
    FORMAT_1: ClassVar[Changes] = {"validation_groups": "clip"}

    seed: WholeNumber = Field(42, ge=0, lt=2**32)
    validation_share: Annotated[Number, Field(ge=0, le=0.5)] = 0.15
    validation_groups: Annotated[Grouping, one_of(Grouping)] = "competition"
    segment_seconds: Amount = 0.0  # for features that carry no times

    def title(self, model: str) -> str:
        """What a run with these settings is called, wherever its figures are shown."""
        return model

    def additions(self) -> list[str]:
        """The settings in use that are in no paper."""
        return []


class CovarianceSettings(RunSettings):
    FORMAT_1: ClassVar[Changes] = {
        **RunSettings.FORMAT_1,
        "covariance_views": False,
        "covariance_prototypes": 0,
        "covariance_competitions": 0,
    }

    covariance_width: Annotated[WholeNumber, Field(ge=1, le=512)] = 192
    covariance_power: Annotated[Number, Field(gt=0, le=1)] = 0.5
    covariance_whitening: Annotated[Number, Field(ge=0, le=0.5)] = 0.25
    covariance_penalty: Amount = 0.0  # 0: chosen by leave-one-out error
    covariance_views: bool = True
    covariance_prototypes: Annotated[WholeNumber, Field(ge=0, le=32_768)] = 8192
    covariance_competitions: Amount = 0.1


class NetworkSettings(CovarianceSettings):
    """What every network has. It takes the covariance model's settings for a blend."""

    epochs: Count = 60
    batch_size: Count = 32
    learning_rate: Positive = 6e-5
    final_learning_rate: Amount = 1e-5
    warmup_epochs: CountOrOff = 0
    weight_decay: Amount = 3e-4
    gradient_clip: Amount = 0.0
    mixed_precision: bool = False
    keep_best_epoch: bool = True

    width: Width = 384
    heads: Few = 4
    layers: Few = 2
    dropout: Share = 0.1
    feature_noise: Amount = 0.0

    standardise: bool = False
    crop_segments: CountOrOff = 0
    scatter_crops: bool = False
    weight_average: Share = 0.0
    second_order: Annotated[WholeNumber, Field(ge=0, le=256)] = 0
    ensemble: Few = 1
    rotate_validation: bool = False
    covariance_weight: Annotated[Number, Field(ge=0, le=1)] = 0.0

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if self.width % self.heads or self.width % 4:
            raise ValueError(f"width ({self.width}) must be a multiple of 4 and of heads ({self.heads})")
        return self

    def title(self, model: str) -> str:
        name = f"{model} with second-order pooling" if self.second_order else model
        if weight := self.covariance_weight:
            return f"blend of {name} ({100 - 100 * weight:g}%) and covariance ({100 * weight:g}%)"
        return name

    def additions(self) -> list[str]:
        ours = ("second_order", "standardise", "crop_segments", "weight_average", "ensemble", "covariance_weight")
        return [key for key in ours if getattr(self, key) != NetworkSettings.model_fields[key].default]


# Ours, for a few hundred clips. Chosen by cross-validation on Fis-V's training clips.
FEW_CLIPS: Changes = {
    "width": 32,
    "heads": 4,
    "layers": 1,
    "epochs": 20,
    "learning_rate": 2e-3,
    "final_learning_rate": 1e-5,
    "warmup_epochs": 3,
    "weight_decay": 0.05,
    "gradient_clip": 1.0,
    "feature_noise": 0,
    "standardise": True,
    "crop_segments": 8,
    "scatter_crops": True,
    "weight_average": 0.95,
    "second_order": 128,
    "keep_best_epoch": False,
    "ensemble": 3,
    "rotate_validation": True,
    "validation_share": 0.2,
}
NETWORK_SEARCH = {
    "learning_rate": "1e-5..3e-3",
    "weight_decay": "1e-5..0.3",
    "dropout": "0..0.5",
    "standardise": "false|true",
    "crop_segments": "0|4|8|16|32",
    "weight_average": "0|0.98",
}


@dataclass(frozen=True)
class Model:
    """An entry of the registry."""

    summary: str  # for --help
    scorer: str  # 'module:class' of its Scorer, imported only when it is used
    settings: type[RunSettings]
    learns_from: Lessons  # 'either' takes listed pairs only where there are no scores
    presets: Mapping[str, Changes] = field(default_factory=lambda: {"default": {}})  # the first is the default
    search: Mapping[str, str] = field(default_factory=dict)  # what `tune` varies unless it is told
    ablations: Mapping[str, Changes] = field(default_factory=dict)  # the rows of `ablate`, after the whole model
