"""The manifest's `build` section."""

from aqa_pipeline.base.fields import Settings


class BuildSettings(Settings):
    seed: int = 0
