"""features.h5 from a store's clips. HDF5 does not survive a crash in mid-write, so it is only ever swapped in whole."""

import errno
import filecmp
import shutil
from collections.abc import Mapping
from pathlib import Path

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.hdf5 import ClipFeatures, write_feature_file
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.pipeline.extraction.messages import Span
from aqa_pipeline.pipeline.extraction.store import FeatureStore

_HDF5_BYTES_A_FILE, _HDF5_BYTES_A_CLIP = 16384, 1024  # beside the data; generous


def assemble(store: FeatureStore, recipe: FeatureRecipe, spans: Mapping[str, Span], target: Path) -> bool:
    """Swap in a file of these clips, by id. False if `target` already held just that."""
    cosine = store.cosine(recipe)
    clips = (
        ClipFeatures(clip_id, clip.features, clip.segment_times)
        for clip_id, span in spans.items()
        if (clip := store.load(recipe, span))
    )
    scratch = store.folder / ".assembled.partial.h5"
    try:
        sizes = (store.file_of(recipe, span).stat().st_size + _HDF5_BYTES_A_CLIP for span in spans.values())
        _check_room(scratch, _HDF5_BYTES_A_FILE + sum(sizes))
        attributes = {} if cosine is None else {"cosine_to_fp32": cosine}
        write_feature_file(scratch, recipe.as_json(), clips, attributes=attributes)
    except (OSError, RuntimeError) as error:  # HDF5 reports a full disk as either
        scratch.unlink(missing_ok=True)
        raise AqaError(
            f"{target}: it could not be written ({error}). Make room on its disk and run the command again; "
            "finished clips are kept."
        ) from error
    if target.is_file() and filecmp.cmp(scratch, target, shallow=False):
        scratch.unlink()
        return False
    scratch.replace(target)
    return True


def _check_room(scratch: Path, size_bytes: int) -> None:
    """Beforehand, because h5py meets a full disk with a flood of tracebacks."""
    if shutil.disk_usage(scratch.parent).free < size_bytes:
        raise OSError(errno.ENOSPC, f"it needs {size_bytes / 1e6:,.1f} MB")
    with scratch.open("wb") as file:
        file.truncate(size_bytes)  # fails past a limit on file size
