"""The manifest's `build` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from aqa_pipeline.base.fields import ONE_OR_MANY, Number, Settings, WholeNumber, one_of

_Grouping = Literal["clip", "athlete", "competition"]


class SplitRule(Settings):
    """How clips that have no split yet are given one."""

    seed: WholeNumber = 0
    group_by: Annotated[_Grouping, one_of(_Grouping, {"none": "clip"})] = "athlete"
    test_share: Number = Field(0.2, ge=0, lt=1)
    val_share: Number = Field(0.0, ge=0, lt=1)

    @property
    def shares(self) -> dict[str, float]:
        shares = {"train": 1 - self.test_share - self.val_share, "test": self.test_share, "val": self.val_share}
        return {split: share for split, share in shares.items() if share > 0}

    def in_words(self) -> str:
        return f"by {self.group_by}, seed {self.seed}, test share {self.test_share:g}, val share {self.val_share:g}"

    @model_validator(mode="after")
    def _leave_some_for_training(self) -> Self:
        if self.test_share + self.val_share >= 1:
            raise ValueError("test_share and val_share leave nothing for training; make their sum less than 1")
        return self


class BuildSettings(SplitRule):
    official_split: Annotated[tuple[str, ...], ONE_OR_MANY] = ()
    min_gap: Number = Field(0.1, ge=0)
    pairs_per_clip: WholeNumber = Field(20, ge=0)
    difficulty_values: str | None = None
