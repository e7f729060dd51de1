"""Every setting of both models. The defaults are the presets `finegym-aqa` and `best`."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from aqa_pipeline.base.fields import Apparatus, Number, Settings, WholeNumber, from_text, one_of

Count = Annotated[WholeNumber, Field(ge=1, le=1_000_000)]
CountOrOff = Annotated[WholeNumber, Field(ge=0, le=1_000_000)]
Width = Annotated[WholeNumber, Field(ge=4, le=4096)]
Few = Annotated[WholeNumber, Field(ge=1, le=256)]
Amount = Annotated[Number, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[Number, Field(ge=0, lt=1)]
Variant = Literal["rule-consistent", "dagg-t", "direct-t"]
TotalTarget = Literal["d-plus-e", "official"]
Activation = Literal["tanh", "sigmoid", "softplus"]


class TrainingSettings(Settings):
    """What both models have. A count or a limit of 0 means off."""

    seed: WholeNumber = Field(42, ge=0, lt=2**32)
    epochs: Count = 60
    batch_size: Count = 32  # clips for FineGrade, pairs for HARP
    learning_rate: Positive = 6e-5
    final_learning_rate: Amount = 1e-5
    warmup_epochs: CountOrOff = 0
    weight_decay: Amount = 3e-4
    gradient_clip: Amount = 0.0
    mixed_precision: bool = False
    validation_share: Annotated[Number, Field(ge=0, le=0.5)] = 0.15

    width: Width = 384
    heads: Few = 4
    layers: Few = 2
    dropout: Share = 0.1
    feature_noise: Amount = 0.0
    segment_seconds: Amount = 0.0  # for features that carry no times

    standardise: bool = False
    crop_segments: CountOrOff = 0
    scatter_crops: bool = False
    weight_average: Share = 0.0
    ensemble: Few = 1
    covariance_weight: Annotated[Number, Field(ge=0, le=1)] = 0.0
    covariance_width: Annotated[WholeNumber, Field(ge=1, le=512)] = 384
    covariance_power: Annotated[Number, Field(gt=0, le=1)] = 0.5
    covariance_whitening: Annotated[Number, Field(ge=0, le=0.5)] = 0.25
    covariance_penalty: Positive = 0.01

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if self.width % self.heads or self.width % 4:
            raise ValueError(f"width ({self.width}) must be a multiple of 4 and of heads ({self.heads})")
        return self


class Segmenting(Settings):
    """How one apparatus's clips are cut: (K, tau, minimum length), and the pseudo-segments that stand for elements."""

    max_segments: Few = 6
    threshold: Share = 0.4
    min_length: Count = 1
    uniform_segments: Count = 6


class FineGradeSettings(Segmenting, TrainingSettings):
    variant: Annotated[Variant, one_of(Variant)] = "rule-consistent"
    total_target: Annotated[TotalTarget, one_of(TotalTarget)] = "d-plus-e"
    normalise_scores: bool = False
    total_weight: Amount = 1.0
    d_weight: Amount = 0.5
    e_weight: Amount = 0.1
    rank_weight: Amount = 0.0
    actionness_weight: Amount = 0.1
    dv_weight: Amount = 0.1
    by_apparatus: dict[Apparatus, Segmenting] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _fill_in_apparatus(self) -> Self:
        """What an apparatus leaves out comes from the general setting."""
        general = {key: getattr(self, key) for key in Segmenting.model_fields}
        for code, own in self.by_apparatus.items():
            self.by_apparatus[code] = Segmenting(**general | own.model_dump(exclude_unset=True))
        return self

    def segmenting(self, apparatus: str) -> Segmenting:
        return self.by_apparatus.get(apparatus, self)


class HarpSettings(TrainingSettings):
    epochs: Count = 200
    batch_size: Count = 16
    learning_rate: Positive = 1e-4
    final_learning_rate: Amount = 5e-5
    warmup_epochs: CountOrOff = 3
    weight_decay: Amount = 1e-5
    width: Width = 256
    heads: Few = 16
    dropout: Share = 0.2
    feature_noise: Amount = 0.01

    queries: Few = 13
    subspaces: Annotated[tuple[Few, ...], from_text(lambda text: re.findall(r"[^\s,\[\]()]+", text))] = (8, 4, 2, 1)
    temporal_enhancement: bool = True
    uco: bool = True
    hdff: bool = True
    variance_gating: bool = True
    dym: bool = True
    mvp: bool = True
    margin_activation: Annotated[Activation, one_of(Activation)] = "tanh"
    score_margin: Amount = 1.25
    uco_margin: Amount = 1.25
    contrast_margin: Amount = 0.4
    mvp_margin: Amount = 1.2
    orthogonality_weight: Amount = 1.0
    share_clips: bool = True

    @model_validator(mode="after")
    def _check_subspaces(self) -> Self:
        if not self.subspaces or any(self.width % count for count in self.subspaces):
            raise ValueError(f"subspaces must be numbers that divide width ({self.width}), such as 8,4,2,1")
        return self


ModelSettings = FineGradeSettings | HarpSettings
SETTINGS: dict[str, type[ModelSettings]] = {"finegrade": FineGradeSettings, "harp": HarpSettings}
