"""FineGrade: difficulty from segments, execution from the whole clip, and the total by the scoring rule."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from aqa_pipeline.base.fields import Apparatus, Settings, one_of
from aqa_pipeline.models.settings import (
    FEW_CLIPS,
    NETWORK_SEARCH,
    Amount,
    Changes,
    Count,
    Few,
    Model,
    NetworkSettings,
    Share,
)

Variant = Literal["rule-consistent", "dagg-t", "direct-t"]
TotalTarget = Literal["d-plus-e", "official"]


class Segmenting(Settings):
    """How one apparatus's clips are cut: (K, tau, minimum length), and the pseudo-segments that stand for elements."""

    max_segments: Few = 6
    threshold: Share = 0.4
    min_length: Count = 1
    uniform_segments: Count = 6


class FineGradeSettings(Segmenting, NetworkSettings):
    """The defaults are the preset `finegym-aqa`."""

    FORMAT_1: ClassVar[Changes] = {**NetworkSettings.FORMAT_1, "boundary_prior": False}

    variant: Annotated[Variant, one_of(Variant)] = "rule-consistent"
    total_target: Annotated[TotalTarget, one_of(TotalTarget)] = "d-plus-e"
    normalise_scores: bool = False
    total_weight: Amount = 1.0
    d_weight: Amount = 0.5
    e_weight: Amount = 0.1
    rank_weight: Amount = 0.0
    actionness_weight: Amount = 0.1
    boundary_prior: bool = True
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

FINEGRADE = Model(
    summary="a Transformer that predicts D, E and the total",
    scorer="aqa_pipeline.models.finegrade.task:FineGradeScorer",
    settings=FineGradeSettings,
    learns_from="scores",
    presets={"finegym-aqa": {}, "rg": _RG, "fisv": {**FEW_CLIPS, "normalise_scores": True, "e_weight": 0.5}},
    search=NETWORK_SEARCH | {"d_weight": "0..1", "e_weight": "0..1", "rank_weight": "0..0.5", "threshold": "0.3..0.6"},
    ablations={variant: {"variant": variant} for variant in ("dagg-t", "direct-t")},
)
