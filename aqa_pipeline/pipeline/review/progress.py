"""How far the review has come. It is kept until a file changes, so that `status` and `run` need not read the sheets."""

from dataclasses import asdict, dataclass

from aqa_pipeline.annotation.review.outcome import Agreement
from aqa_pipeline.base.files import read_json, value_sha256, write_json
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.review.settled import review_files, settled

_VERSION = 1  # raise it when the same files would settle something else


@dataclass(frozen=True)
class Progress:
    agreement: Agreement
    complete: bool  # nothing waits for a person


def review_progress(project: Project) -> Progress:
    manifest, store = project.manifest, project.cache / "review_progress.json"
    files = [project.clips_csv, project.scores_csv, project.alignments_csv, *review_files(project)]
    files += [project.path(manifest.pairs)] if manifest.pairs else []
    inputs = value_sha256(
        [_VERSION, manifest.pairs_alone, manifest.review.model_dump(), project.digests.of_many(files)]
    )
    kept = read_json(store) if store.is_file() else {}
    if kept.get("inputs") != inputs:
        result = settled(project)
        kept = {"inputs": inputs, "agreement": asdict(result.agreement), "complete": result.complete}
        write_json(store, kept)
    return Progress(Agreement(**kept["agreement"]), kept["complete"])
