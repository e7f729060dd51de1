"""The manifest's `review` section."""

from aqa_pipeline.base.fields import Settings


class ReviewSettings(Settings):
    annotators: tuple[str, str] = ("first", "second")
