"""The clips that a model reads: their labels, their features when needed, and padded batches of them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_sha256
from aqa_pipeline.base.limits import MIB
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import Reject, counted
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile
from aqa_pipeline.models.partition import Event, Partition, label_table, partition_of
from aqa_pipeline.models.settings import Lessons

_CACHE_BYTES = 768 * MIB
_SEGMENTS_AT_ONCE = 4096
_CLIPS_FOR_STATISTICS = 2000


class Clips:
    """Clips by row of `table`. One whose features cannot be used has no row, and is in `rejects`."""

    def __init__(
        self,
        labels: pd.DataFrame,
        read: Callable[[str], np.ndarray],
        width: int | None = None,
        read_mirrored: Callable[[str], np.ndarray | None] = lambda _: None,
    ) -> None:
        self._read, self._read_mirrored = read, read_mirrored
        self._cache: dict[tuple[str, bool], Tensor] = {}
        self._cached_bytes = 0
        self._with_gaps: set[str] = set()
        self.rejects: list[Reject] = []
        self.width = width or 0
        lengths, means = self._survey(labels["clip_id"])
        self.table = label_table(labels[labels["clip_id"].isin(lengths)])
        self.ids: np.ndarray = self.table["clip_id"].to_numpy(object)
        self.events = list(map(Event, self.table["apparatus"], self.table["rule"]))
        self.lengths = np.array(list(lengths.values()), int)
        self.means = means[: len(self.table)]

    def __len__(self) -> int:
        return len(self.ids)

    def features(self, row: int, mirrored: bool = False) -> Tensor:
        """Mirrored features are for training alone. A clip that has none gives its plain ones."""
        return self._load(self.ids[row], mirrored)

    def has_mirrored(self, rows: np.ndarray) -> bool:
        return any(self._read_mirrored(clip_id) is not None for clip_id in self.ids[evenly(rows, 20)])

    def rows_of(self, clip_ids: Iterable[str]) -> np.ndarray:
        """-1 for an unknown clip."""
        return pd.Index(self.ids).get_indexer(pd.Index(list(clip_ids), dtype=object))

    @property
    def warnings(self) -> list[str]:
        if not self._with_gaps:
            return []
        count, example = counted(len(self._with_gaps), "clip"), min(self._with_gaps)
        return [f"Feature values that are NaN or infinite were read as 0 in {count}, such as {example}."]

    def _survey(self, clip_ids: pd.Series) -> tuple[dict[str, int], Tensor]:
        """Read each clip once, for its length and its mean."""
        lengths: dict[str, int] = {}
        means = torch.empty(0, self.width)
        with progress_bar("Reading features", len(clip_ids)) as advance:
            for clip_id in clip_ids:
                try:
                    features = self._load(clip_id)
                except AqaError as error:
                    self.rejects.append(Reject(clip_id=clip_id, reason=str(error), failed=True))
                else:
                    if not lengths:
                        means = torch.empty(len(clip_ids), self.width)
                    torch.mean(features, 0, out=means[len(lengths)])
                    lengths[clip_id] = len(features)
                advance(1)
        return lengths, means

    def _load(self, clip_id: str, mirrored: bool = False) -> Tensor:
        if (clip_id, mirrored) in self._cache:
            return self._cache[clip_id, mirrored]
        try:
            found = self._read_mirrored(clip_id) if mirrored else None
            values = np.asarray(self._read(clip_id) if found is None else found, np.float32)
        except (KeyError, OSError) as error:
            raise AqaError("its features are missing or damaged. Make the file again.") from error
        if values.ndim != 2 or not values.size:
            raise AqaError(f"its features have the shape {values.shape}, not (segments, values). Make them again.")
        self.width = self.width or values.shape[1]
        if values.shape[1] != self.width:
            raise AqaError(f"it has {values.shape[1]} values a segment, not {self.width}. Use one backbone for all.")
        if not (finite := np.isfinite(values)).all():
            values = np.where(finite, values, np.float32(0))
            self._with_gaps.add(clip_id)
        features = torch.from_numpy(values)
        # Epochs read in random order, so replacing old entries would gain nothing.
        if self._cached_bytes < _CACHE_BYTES:
            self._cache[clip_id, mirrored] = features
            self._cached_bytes += values.nbytes
        return features


@dataclass(frozen=True)
class Data:
    """An open dataset.h5."""

    file: FeatureFile
    contents: Contents
    clips: Clips
    sha256: str

    def partition(self, lessons: Lessons, fold: int | None) -> Partition:
        return partition_of(self.file.path, self.contents, self.clips.table, lessons, fold)

    def step_times(self, row: int, segment_seconds: float) -> np.ndarray | None:
        """(T, 2) seconds. Imported features have none, so they follow from a segment's or the clip's length."""
        times = self.file.clip(self.clips.ids[row]).segment_times
        if np.isfinite(times).all():
            return times
        table = self.clips.table
        seconds = segment_seconds or (table["end"].iloc[row] - table["start"].iloc[row]) / len(times)
        return (np.arange(len(times))[:, None] + np.arange(2)) * seconds if seconds > 0 else None


@contextmanager
def open_data(path: Path) -> Iterator[Data]:
    with FeatureFile(path) as file:
        contents = Contents.read(path)
        labels = contents.labels
        if len(twice := labels["clip_id"][labels["clip_id"].duplicated()]):
            raise AqaError(f"{path}: the clip {twice.iloc[0]} has two rows of labels. Make the file again.")
        clips = Clips(labels, file.features, read_mirrored=file.mirrored)
        if not len(clips):
            cause = f" {clips.rejects[0].clip_id}: {clips.rejects[0].reason}" if clips.rejects else ""
            raise AqaError(f"{path}: it has no clip that can be used.{cause}")
        yield Data(file, contents, clips, file_sha256(path))


def evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def sample_segments(clips: Clips, rows: np.ndarray, most: int = 30_000) -> Tensor:
    """Segments spread evenly over the clips, for statistics of the features."""
    rows = evenly(rows, _CLIPS_FOR_STATISTICS)
    each = most // len(rows)
    return torch.cat([clips.features(row)[evenly(np.arange(clips.lengths[row]), each)] for row in rows])


@dataclass(frozen=True)
class Batch:
    rows: np.ndarray  # (B,) of the clips' table
    features: Tensor  # (B, T, C)
    mask: Tensor  # (B, T), True where there is a segment
    steps: Tensor  # (B, T), each segment's number in its whole clip
    lengths: Tensor  # (B,) of the whole clips
    events: Tensor  # (B,) the number of each clip's event
    moments: Tensor | None  # (B, M) of the whole clips, for second-order pooling

    @property
    def progress(self) -> Tensor:
        """(B, T): how far through its clip each segment's middle is, from 0 to 1."""
        return (self.steps + 0.5) / self.lengths[:, None]


@dataclass(frozen=True)
class Batcher:
    clips: Clips
    events: np.ndarray  # by row
    device: torch.device
    standardise: Callable[[Tensor], Tensor] | None = None
    moments: Callable[[Clips, int, bool], Tensor] | None = None

    def batch(
        self, rows: np.ndarray, steps: list[np.ndarray] | None = None, mirrored: np.ndarray | None = None
    ) -> Batch:
        """Whole clips, or these `steps` of each."""
        lengths = self.clips.lengths[rows]
        chosen = list(zip(rows.tolist(), [False] * len(rows) if mirrored is None else mirrored.tolist(), strict=True))
        pieces = [self.clips.features(*each) for each in chosen]
        if steps is None:
            steps = [np.arange(length) for length in lengths]
        else:
            pieces = [torch.from_numpy(piece.numpy()[kept]) for piece, kept in zip(pieces, steps, strict=True)]
        features = pad_sequence(pieces, batch_first=True).to(self.device)
        numbers = pad_sequence(list(map(torch.from_numpy, steps)), batch_first=True, padding_value=-1).to(self.device)
        return Batch(
            rows,
            self.standardise(features) if self.standardise else features,
            numbers >= 0,
            numbers.clamp(min=0),
            torch.from_numpy(lengths).to(self.device),
            torch.from_numpy(self.events[rows]).to(self.device),
            torch.stack([self.moments(self.clips, *each) for each in chosen]).to(self.device) if self.moments else None,
        )

    def crops(self, rows: np.ndarray, segments: int, scatter: bool, random: np.random.Generator) -> list[np.ndarray]:
        """At most `segments` steps of each clip, in order: one stretch, or with `scatter` from anywhere."""
        return [
            np.sort(random.permutation(length)[:segments])
            if scatter or length <= segments
            else np.arange(segments) + random.integers(length - segments + 1)
            for length in self.clips.lengths[rows]
        ]

    def in_order_of_length(self, rows: np.ndarray) -> Iterator[Batch]:
        """Batches with little padding, for prediction."""
        rows = rows[np.argsort(-self.clips.lengths[rows], kind="stable")]
        while len(rows):
            count = min(256, max(1, _SEGMENTS_AT_ONCE // self.clips.lengths[rows[0]]))
            yield self.batch(rows[:count])
            rows = rows[count:]
