"""From competition videos and result books to AQA datasets and models.

The names in `__all__` are the whole public interface. Each is imported on first use, so that importing
the package, or asking a command for help, does not load torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "AqaError": "base.errors",
    "Report": "base.report",
    "init": "pipeline.starting.init",
    "demo": "pipeline.demo.walkthrough",
    "ingest": "pipeline.ingest",
    "run": "pipeline.run",
    "status": "pipeline.run",
    "propose_clips": "pipeline.propose",
    "extract": "pipeline.extraction.stage",
    "extract_videos": "pipeline.extraction.standalone",
    "parse_results": "pipeline.results.stage",
    "parse_books": "pipeline.results.standalone",
    "align_scores": "pipeline.alignment.stage",
    "train_detector": "annotation.detector_training",
    "review_sheets": "pipeline.review.sheets",
    "review_merge": "pipeline.review.merge",
    "review_serve": "pipeline.review.serve",
    "build": "pipeline.release.build",
    "report": "pipeline.release.reporting.command",
    "import_dataset": "pipeline.release.importing.command",
    "export_dataset": "pipeline.release.exporting.command",
    "AqaDataset": "models.dataset",
    "train": "models.training",
    "tune": "models.tuning",
    "evaluate": "models.evaluation",
    "explain": "pipeline.explain",
    "predict": "pipeline.predict",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
