"""What the page is told when a request cannot be met."""

from aqa_pipeline.base.errors import AqaError


class Missing(AqaError):
    """The project has no such thing."""


class ChangedMeanwhile(AqaError):
    """The page was about to write over something that it had not shown."""
