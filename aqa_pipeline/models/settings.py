"""Every setting of the models, the presets, and how they add up to a run's settings."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.errors import AqaError, describe_invalid, suggest
from aqa_pipeline.base.fields import Apparatus, Number, Settings, WholeNumber, from_text, one_of
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.values import keyword
from aqa_pipeline.base.yaml_text import read_yaml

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


Changes = Mapping[str, Any]

_RG = {
    "width": 320,
    "heads": 8,
    "by_apparatus": {
        "BALL": {"uniform_segments": 4, "max_segments": 8, "threshold": 0.40, "min_length": 3},
        "CLUBS": {"uniform_segments": 12, "max_segments": 12, "threshold": 0.45, "min_length": 1},
        "HOOP": {"uniform_segments": 6, "max_segments": 8, "threshold": 0.40, "min_length": 2},
        "RIBBON": {"uniform_segments": 12, "max_segments": 6, "threshold": 0.55, "min_length": 2},
    },
    "total_weight": 0.6,
    "d_weight": 0.2,
    "e_weight": 0.9,
    "rank_weight": 0.05,
    "normalise_scores": True,
    "mixed_precision": True,
    "learning_rate": 2e-5,
    "final_learning_rate": 5e-6,
    "weight_decay": 0,
    "warmup_epochs": 3,
    "gradient_clip": 1.5,
    "batch_size": 24,
    "epochs": 80,
}
# Ours, chosen by cross-validation on Fis-V's training clips.
_FISV = {
    "width": 128,
    "heads": 4,
    "layers": 1,
    "epochs": 40,
    "learning_rate": 1e-3,
    "final_learning_rate": 1e-5,
    "warmup_epochs": 3,
    "weight_decay": 0.05,
    "gradient_clip": 1.0,
    "feature_noise": 0,
    "standardise": True,
    "crop_segments": 8,
    "scatter_crops": True,
    "weight_average": 0.98,
    "covariance_weight": 0.85,
}

# Each model's first preset is its default. HARP's authors give one set of values for their three datasets.
PRESETS: dict[str, dict[str, Changes]] = {
    "finegrade": {"finegym-aqa": {}, "rg": _RG, "fisv": _FISV | {"normalise_scores": True, "e_weight": 0.5}},
    "harp": {"best": {}, "epic-skills": {}, "coffeecraft": {}, "fisv": _FISV},
}


def preset_name(model: str, preset: str | None) -> str:
    if model not in PRESETS:
        raise AqaError(f"There is no model '{model}'. {suggest(model, PRESETS)}")
    name = keyword(preset).replace("_", "-") if preset else next(iter(PRESETS[model]))
    if name not in PRESETS[model]:
        raise AqaError(f"{model} has no preset '{preset}'. Use one of: {', '.join(PRESETS[model])}.")
    return name


def resolve_settings(model: str, preset: str | None, *changes: Changes | PathLike | None) -> ModelSettings:
    """The preset under each mapping or YAML file in turn. A key may be dotted, and a value of None changes nothing."""
    name = preset_name(model, preset)
    values: dict[str, Any] = {}
    for change in (PRESETS[model][name], *changes):
        if change is not None:
            _merge(values, change if isinstance(change, Mapping) else read_yaml(Path(change)))
    try:
        return SETTINGS[model].model_validate(values)
    except ValidationError as error:
        files = "".join(f"{change}: " for change in changes if not isinstance(change, Mapping | None))
        raise AqaError(f"{files}{model} settings: {describe_invalid(error)}") from error


def _merge(values: dict[str, Any], changes: Changes, spell: Callable[[str], str] = keyword) -> None:
    for dotted, value in changes.items():
        first, _, rest = dotted.partition(".")
        key = spell(first)
        if rest or isinstance(value, Mapping):
            if not isinstance(values.get(key), dict):
                values[key] = {}
            _merge(values[key], {rest: value} if rest else value, apparatus_code if key == "by_apparatus" else keyword)
        elif value is not None:
            values[key] = value
