"""The manifest's `extract` section."""

from aqa_pipeline.base.fields import Settings


class ExtractSettings(Settings):
    backbone: str = "swin3d_b"
    weights: str | None = None
    decoder: str = "pyav"
