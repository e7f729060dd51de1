"""The clips that a model reads: a table of labels, features that are fetched when needed, and padded batches."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_sha256
from aqa_pipeline.base.limits import MIB
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import Reject, counted
from aqa_pipeline.dataset.hdf5 import FeatureFile

SCORES = ["d", "e", "penalty", "bonus", "total"]
_NUMBERS = [*SCORES, "start", "end"]
_TEXTS = ["clip_id", "apparatus", "split"]
_CACHE_BYTES = 768 * MIB


class Clips:
    """Clips by row of `table`. One whose features cannot be used has no row, and is in `rejects`."""

    def __init__(self, labels: pd.DataFrame, read: Callable[[str], np.ndarray], width: int | None = None) -> None:
        self._read = read
        self._cache: dict[str, torch.Tensor] = {}
        self._cached_bytes = 0
        self._with_gaps: set[str] = set()
        self.rejects: list[Reject] = []
        self.width = width or 0
        lengths, means = self._survey(labels["clip_id"])
        table = labels[labels["clip_id"].isin(lengths)].reindex(columns=_TEXTS + _NUMBERS).reset_index(drop=True)
        table[_TEXTS] = table[_TEXTS].astype(object).fillna("")
        table[_NUMBERS] = table[_NUMBERS].astype(float).replace([np.inf, -np.inf], np.nan)
        self.table = table
        self.ids: np.ndarray = table["clip_id"].to_numpy(object)
        self.apparatus: np.ndarray = table["apparatus"].to_numpy(object)
        self.lengths = np.array(list(lengths.values()), int)
        self.means = means[: len(table)]

    def __len__(self) -> int:
        return len(self.ids)

    def features(self, row: int) -> torch.Tensor:
        return self._load(self.ids[row])

    def rows_of(self, clip_ids: Iterable[str]) -> np.ndarray:
        """-1 for an unknown clip."""
        return pd.Index(self.ids).get_indexer(pd.Index(list(clip_ids), dtype=object))

    @property
    def warnings(self) -> list[str]:
        if not self._with_gaps:
            return []
        count, example = counted(len(self._with_gaps), "clip"), min(self._with_gaps)
        return [f"Feature values that are NaN or infinite were read as 0 in {count}, such as {example}."]

    def _survey(self, clip_ids: pd.Series) -> tuple[dict[str, int], torch.Tensor]:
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

    def _load(self, clip_id: str) -> torch.Tensor:
        if clip_id in self._cache:
            return self._cache[clip_id]
        try:
            values = np.asarray(self._read(clip_id), np.float32)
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
            self._cache[clip_id] = features
            self._cached_bytes += values.nbytes
        return features


@dataclass(frozen=True)
class Data:
    """An open dataset.h5."""

    file: FeatureFile
    clips: Clips
    sha256: str

    @property
    def min_gap(self) -> float:
        """The least difference in total that makes two clips a pair."""
        return float(self.file.attributes.get("min_gap") or 0)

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
        labels = file.table("labels")
        if labels is None or "clip_id" not in labels:
            raise AqaError(f"{path}: it has features but no labels. `build` and `import` make a dataset.")
        if len(twice := labels["clip_id"][labels["clip_id"].duplicated()]):
            raise AqaError(f"{path}: the clip {twice.iloc[0]} has two rows of labels. Make the file again.")
        clips = Clips(labels, file.features)
        if not len(clips):
            cause = f" {clips.rejects[0].clip_id}: {clips.rejects[0].reason}" if clips.rejects else ""
            raise AqaError(f"{path}: it has no clip that can be used.{cause}")
        yield Data(file, clips, file_sha256(path))


_SEGMENTS_AT_ONCE = 4096
_CLIPS_FOR_STATISTICS = 2000


@dataclass(frozen=True)
class Batch:
    rows: np.ndarray  # (B,) of the clips' table
    features: Tensor  # (B, T, C)
    mask: Tensor  # (B, T), True where there is a segment
    steps: Tensor  # (B, T), each segment's number in its whole clip
    lengths: Tensor  # (B,) of the whole clips
    events: Tensor  # (B,) the apparatus's number

    @property
    def progress(self) -> Tensor:
        """(B, T): how far through its clip each segment's middle is, from 0 to 1."""
        return (self.steps + 0.5) / self.lengths[:, None]


class Standardiser(nn.Module):
    """Gives each feature mean 0 and variance 1; it changes nothing until it is fitted."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit(self, values: Tensor) -> None:
        spread, mean = torch.std_mean(values, 0, correction=0)
        varies = spread > 1e-5 * mean.abs()  # beyond what rounding does to a constant
        self.mean.copy_(mean)
        self.scale.copy_(torch.where(varies, 1 / spread, 0))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean.to(values.device)).mul_(self.scale.to(values.device))


def evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def sample_segments(clips: Clips, rows: np.ndarray, most: int = 30_000) -> Tensor:
    """Segments spread evenly over the clips, for statistics of the features."""
    rows = evenly(rows, _CLIPS_FOR_STATISTICS)
    each = most // len(rows)
    return torch.cat([clips.features(row)[evenly(np.arange(clips.lengths[row]), each)] for row in rows])


@dataclass(frozen=True)
class Batcher:
    clips: Clips
    events: np.ndarray  # by row
    standardiser: Standardiser | None
    device: torch.device

    def whole(self, rows: np.ndarray) -> Batch:
        steps = [np.arange(length) for length in self.clips.lengths[rows]]
        return self._pad(rows, [self.clips.features(row) for row in rows], steps)

    def cropped(self, rows: np.ndarray, segments: int, scatter: bool, random: np.random.Generator) -> Batch:
        """At most `segments` of each clip, in order: one stretch, or with `scatter` from anywhere."""
        steps = [
            np.sort(random.permutation(length)[:segments])
            if scatter or length <= segments
            else np.arange(segments) + random.integers(length - segments + 1)
            for length in self.clips.lengths[rows]
        ]
        pieces = [self.clips.features(row).numpy()[kept] for row, kept in zip(rows, steps, strict=True)]
        return self._pad(rows, list(map(torch.from_numpy, pieces)), steps)

    def in_order_of_length(self, rows: np.ndarray) -> Iterator[Batch]:
        """Batches with little padding, for prediction."""
        rows = rows[np.argsort(-self.clips.lengths[rows], kind="stable")]
        while len(rows):
            count = min(256, max(1, _SEGMENTS_AT_ONCE // self.clips.lengths[rows[0]]))
            yield self.whole(rows[:count])
            rows = rows[count:]

    def _pad(self, rows: np.ndarray, pieces: list[Tensor], steps: list[np.ndarray]) -> Batch:
        features = pad_sequence(pieces, batch_first=True).to(self.device)
        numbers = pad_sequence(list(map(torch.from_numpy, steps)), batch_first=True, padding_value=-1).to(self.device)
        return Batch(
            rows,
            self.standardiser(features) if self.standardiser else features,
            numbers >= 0,
            numbers.clamp(min=0),
            torch.from_numpy(self.clips.lengths[rows]).to(self.device),
            torch.from_numpy(self.events[rows]).to(self.device),
        )
