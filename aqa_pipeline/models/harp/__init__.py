"""HARP: a score and its uncertainty, learnt from which of two clips is better."""

import re
from typing import Annotated, Literal, Self

from pydantic import model_validator

from aqa_pipeline.base.fields import from_text, one_of
from aqa_pipeline.models.settings import (
    FEW_CLIPS,
    NETWORK_SEARCH,
    Amount,
    Count,
    CountOrOff,
    Few,
    Model,
    NetworkSettings,
    Positive,
    Share,
    Width,
)

Activation = Literal["tanh", "sigmoid", "softplus"]


class HarpSettings(NetworkSettings):
    """The defaults are the one set of values that the authors give for their three datasets."""

    epochs: Count = 200
    batch_size: Count = 16  # pairs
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


_MODULES = ("uco", "hdff", "mvp", "dym", "variance_gating", "temporal_enhancement")

HARP = Model(
    summary="a network that learns a score and its uncertainty from pairs",
    scorer="aqa_pipeline.models.harp.task:HarpScorer",
    settings=HarpSettings,
    learns_from="pairs",
    presets={"best": {}, "epic-skills": {}, "coffeecraft": {}, "fisv": FEW_CLIPS},
    search=NETWORK_SEARCH | {"score_margin": "0.25..2", "mvp_margin": "0.25..2", "feature_noise": "0.01..1"},
    ablations={
        "hdff-only": {"uco": False, "mvp": False, "dym": False},
        "hdff-and-uco": {"mvp": False, "dym": False},
        **{f"no-{module.replace('_', '-')}": {module: False} for module in _MODULES},
        **{f"{name}-margin": {"margin_activation": name} for name in ("sigmoid", "softplus")},
        **{
            f"subspaces-{levels.replace(',', '-')}": {"subspaces": levels}
            for levels in ("2,1", "4,2,1", "16,8,4,2,1", "32,16,8,4,2,1")
        },
    },
)
