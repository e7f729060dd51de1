"""dataset.h5 as a torch dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.utils.data import Dataset, default_collate

from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.dataset.hdf5 import ClipFeatures, Contents, FeatureFile
from aqa_pipeline.models.partition import label_table, partition_of
from aqa_pipeline.models.registry import resolve_settings

Item = dict[str, Any]

_TEXTS = ("clip_id", "apparatus", "athlete", "competition", "split", "rule")
_NUMBERS = ("d", "e", "penalty", "bonus", "total")
_PADDING = {"features": 0.0, "segment_times": torch.nan, "mask": False, "elements": torch.nan, "element_mask": False}


class AqaDataset(Dataset[Item]):
    """The clips of a dataset.h5. A DataLoader pads each batch to its longest clip; it needs no `collate_fn`.

    An item holds `features` (K, C), `segment_times` (K, 2), `mask` (K,), `elements` (N, 3: start, end, dv),
    `element_mask` (N,), the numbers d, e, penalty, bonus and total (NaN where unknown), and the texts clip_id,
    apparatus, athlete, competition, split and rule. A mask is True where the data is real.

    `labels`, `pairs` and `elements` are the file's tables as DataFrames, the last two None where it has none.
    Row i of `labels` is item i.

    With a `seed`, a dataset that has no validation clips gets those that `train` takes with that seed and
    `validation_share`: they are the split 'val', and no longer 'train'. `fold` chooses among folds of listed pairs.
    """

    def __init__(
        self,
        path: PathLike,
        split: str | None = None,
        *,
        apparatus: str | None = None,
        seed: int | None = None,
        validation_share: float | None = None,
        fold: int | None = None,
    ) -> None:
        self.path = Path(path).absolute()
        contents = Contents.read(self.path)
        self._stamp, self.recipe, labels = self._current_stamp(), contents.recipe, contents.labels
        self.pairs, self.elements = contents.tables.get("pairs"), contents.tables.get("elements")
        if seed is not None or validation_share is not None or fold is not None:
            labels = labels.assign(split=self._splits_of_training(contents, seed, validation_share, fold))
        elif split == "val" and "val" not in set(labels["split"]):
            raise AqaError(
                f"{path}: it has no validation clips of its own. Give seed=42 for both 'train' and 'val', to take "
                "those that `train` takes."
            )
        for column, wanted in (("split", split), ("apparatus", apparatus and apparatus_code(apparatus))):
            if wanted is not None:
                if wanted not in (present := sorted(set(labels[column]))):
                    raise AqaError(f"{path}: no clip has the {column} '{wanted}'. {suggest(wanted, present)}")
                labels = labels[labels[column] == wanted]
        self.labels = labels.reset_index(drop=True)
        self._columns = {column: self.labels[column].to_numpy() for column in (*_TEXTS, *_NUMBERS)}
        self._elements_of: dict[Any, np.ndarray] = {}
        if self.elements is not None:
            values = self.elements[["start", "end", "dv"]].to_numpy(np.float32)
            self._elements_of = {clip: values[rows] for clip, rows in self.elements.groupby("clip_id").indices.items()}

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Item:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Item]:
        # No handle outlives a call, so there is none for a forked or spawned worker to inherit.
        with FeatureFile(self.path) as file:
            if self._current_stamp() != self._stamp:
                raise AqaError(f"{self.path}: it was replaced while in use. Open it again, or work on a copy.")
            return _padded([self._item(index, file.clip(self._columns["clip_id"][index])) for index in indices])

    @staticmethod
    def collate(items: Sequence[Item]) -> Item:
        """A padded batch of items that were fetched one by one, as a ConcatDataset fetches them."""
        return default_collate(_padded(items))

    def _splits_of_training(
        self, contents: Contents, seed: int | None, share: float | None, fold: int | None
    ) -> np.ndarray:
        """Each clip's split as `train` has it. Listed pairs get theirs too."""
        partition = partition_of(self.path, contents, label_table(contents.labels), "either", fold)
        if seed is not None or share is not None:
            settings = resolve_settings("ridge", None, {"seed": seed, "validation_share": share})
            partition = partition.with_validation(settings)
        if (listed := partition.listed_pairs) is not None:
            ids = partition.labels["clip_id"].to_numpy()
            tables = (
                pd.DataFrame(ids[rows], columns=["better", "worse"]).assign(split=name) for name, rows in listed.items()
            )
            self.pairs = pd.concat(tables, ignore_index=True).assign(fold=fold or 0)
        elif self.pairs is not None and partition.carved:
            lent = self.pairs[["better", "worse"]].isin(set(partition.labels["clip_id"][partition.parts[0]]))
            self.pairs = self.pairs.assign(split=self.pairs["split"].mask(lent.all(axis=1), "val"))
            self.pairs = self.pairs[lent["better"] == lent["worse"]].reset_index(drop=True)
        return partition.labels["split"].to_numpy()

    def _item(self, index: int, clip: ClipFeatures) -> Item:
        elements = torch.tensor(self._elements_of.get(clip.clip_id, np.empty((0, 3), np.float32)))
        return {
            **{column: self._columns[column][index] for column in _TEXTS},
            **{column: torch.tensor(self._columns[column][index], dtype=torch.float32) for column in _NUMBERS},
            "features": torch.from_numpy(clip.features),
            "segment_times": torch.from_numpy(clip.segment_times).float(),
            "mask": torch.ones(len(clip.features), dtype=torch.bool),
            "elements": elements,
            "element_mask": torch.ones(len(elements), dtype=torch.bool),
        }

    def _current_stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns


def _padded(items: Sequence[Item]) -> list[Item]:
    padded = [dict(item) for item in items]
    for key, filler in _PADDING.items():
        longest = max((len(item[key]) for item in items), default=0)
        for item in padded:
            rows, *rest = item[key].shape
            item[key] = torch.cat([item[key], item[key].new_full((longest - rows, *rest), filler)])
    return padded
