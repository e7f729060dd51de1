"""features.h5 from a store's clips. HDF5 does not survive a crash in mid-write, so it is only ever swapped in whole."""

import filecmp
from collections.abc import Mapping
from pathlib import Path

from aqa_pipeline.base.hdf5 import ClipFeatures, write_feature_file
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.pipeline.extraction.messages import Span
from aqa_pipeline.pipeline.extraction.store import FeatureStore


def assemble(store: FeatureStore, recipe: FeatureRecipe, spans: Mapping[str, Span], target: Path) -> bool:
    """Swap in a file of these clips, by id. False if `target` already held just that."""
    cosine = store.cosine(recipe)
    clips = (
        ClipFeatures(clip_id, clip.features, clip.segment_times)
        for clip_id, span in spans.items()
        if (clip := store.load(recipe, span))
    )
    scratch = store.folder / target.name  # here, where the next run sweeps up after a kill
    write_feature_file(scratch, recipe.as_json(), clips, attributes={"cosine_to_fp32": cosine} if cosine else {})
    if target.is_file() and filecmp.cmp(scratch, target, shallow=False):
        scratch.unlink()
        return False
    scratch.replace(target)
    return True
