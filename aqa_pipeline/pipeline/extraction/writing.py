"""From a list of clips to an HDF5 file and a report, for a project and for loose videos alike."""

from collections.abc import Sequence
from pathlib import Path

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.hdf5 import FeatureFile, Recipe
from aqa_pipeline.base.recipes import describe_recipe
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.pipeline.executors.contract import Executor
from aqa_pipeline.pipeline.extraction.assembly import assemble
from aqa_pipeline.pipeline.extraction.driver import Extraction, Job
from aqa_pipeline.pipeline.extraction.messages import Method
from aqa_pipeline.pipeline.extraction.store import FeatureStore


def write_features(
    store: FeatureStore, method: Method, jobs: Sequence[Job], executor: Executor, target: Path
) -> Report:
    """The caller holds the store's lock."""
    extraction = Extraction(store, method, jobs)
    extraction.run(executor)
    recipe, finished, rejects = extraction.method.recipe, extraction.finished(), extraction.rejects()
    recipe_before = _recipe_of(target)
    changed = assemble(store, recipe, finished, target)
    computed = sum(span in extraction.computed for span in finished.values())
    report = Report(
        f"extract: {counted(len(finished), 'clip')}, {counted(extraction.segment_count(), 'segment')} ({recipe})",
        outputs=[target],
        details=[f"{computed:,} computed, {len(finished) - computed:,} kept from before"],
        warnings=[f"{reject.clip_id} is left out: {reject.reason}" for reject in rejects if not reject.failed],
        rejects=rejects,
        up_to_date=not (changed or extraction.computed or any(reject.failed for reject in rejects)),
    )
    if cosine := store.cosine(recipe):
        report.details.append(f"On a trial segment, {recipe.precision} has a cosine of {cosine:.6f} to fp32")
    if recipe_before not in (None, recipe.as_json()):
        report.details.append(
            f"{target.name} held another recipe before ({describe_recipe(recipe_before or '')}). Its clips are kept: "
            "give its options to go back, or --clear-unused to delete them."
        )
    return report


def clear_unused_clips(store: FeatureStore, jobs: Sequence[Job], target: Path, report: Report) -> None:
    """Delete the stored clips that `target` is not made of, and say so. The caller holds the store's lock."""
    if report.failures:  # a disk that is not mounted must not cost its videos' features
        report.warnings.append("No stored clips were deleted, because some items failed. Mend or remove those first.")
        return
    count = store.clear_unused(FeatureRecipe.from_json(_recipe_of(target)), [job.span for job in jobs])
    report.details.append(f"Deleted {counted(count, 'stored clip')} of other recipes, times or videos")


def _recipe_of(path: Path) -> Recipe | None:
    try:
        with FeatureFile(path) as file:
            return file.recipe
    except AqaError:
        return None
