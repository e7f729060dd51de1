"""Everything that a run learns: its networks, the covariance read-out, and the ridge baseline beside them."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.report import counted
from aqa_pipeline.models.baselines import TARGETS, CovarianceReadout, Ridge
from aqa_pipeline.models.clips import Batcher, Clips, Standardiser
from aqa_pipeline.models.finegrade.network import FineGrade
from aqa_pipeline.models.harp.network import Harp
from aqa_pipeline.models.settings import HarpSettings, ModelSettings

_OUTPUTS = ["score", "d", "e", "sigma"]


@torch.no_grad()
def network_outputs(
    networks: Iterable[nn.Module], batcher: Batcher, rows: np.ndarray, bar: bool = False
) -> pd.DataFrame:
    """By row, the networks' mean score, d, e and sigma; NaN for what they do not give."""
    values = np.full((len(batcher.clips), len(_OUTPUTS)), np.nan)
    with progress_bar("Predicting", len(rows)) if bar else nullcontext(lambda _: None) as advance:
        for batch in batcher.in_order_of_length(rows):
            outputs = [network.eval()(batch) for network in networks]
            for column, name in enumerate(_OUTPUTS):
                if name in outputs[0]:
                    values[batch.rows, column] = torch.stack([each[name] for each in outputs]).mean(0).cpu().numpy()
            advance(len(batch.rows))
    return pd.DataFrame(values[rows], rows, _OUTPUTS)


class Scorer(nn.Module):
    """Its tensors are a run's weights file. Only the networks ever leave the CPU."""

    to_points: Tensor  # (events, 2): slope and intercept from HARP's score to the total

    def __init__(self, settings: ModelSettings, features: int, apparatus: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.apparatus = settings, list(apparatus)
        self.standardiser = Standardiser(features) if settings.standardise else None
        self.networks = nn.ModuleList(
            Harp(settings, features) if isinstance(settings, HarpSettings) else FineGrade(settings, features, apparatus)
            for _ in range(settings.ensemble)
        )
        self.readout = CovarianceReadout(settings, features, len(apparatus)) if settings.covariance_weight else None
        self.baseline_standardiser = Standardiser(features)
        self.baseline = Ridge(len(apparatus), features)
        self.register_buffer("to_points", torch.full((len(apparatus), 2), torch.nan))

    def events(self, clips: Clips) -> np.ndarray:
        """Each clip's apparatus as a number; -1 for one that the run does not know."""
        return pd.Index(self.apparatus, dtype=object).get_indexer(pd.Index(clips.apparatus, dtype=object))

    def scorable(self, clips: Clips) -> np.ndarray:
        """The rows that can be scored. FineGrade must know the apparatus; HARP's network need not."""
        return np.flatnonzero((self.events(clips) >= 0) | isinstance(self.settings, HarpSettings))

    def warnings_about(self, clips: Clips) -> list[str]:
        unknown = pd.Series(np.delete(clips.apparatus, self.scorable(clips))).value_counts()
        return [
            f"No training clip with a score is of '{code}', so its {counted(count, 'clip')} cannot be scored."
            for code, count in unknown.items()
        ]

    def batcher(self, clips: Clips, device: torch.device) -> Batcher:
        return Batcher(clips, self.events(clips), self.standardiser, device)

    def predict(self, clips: Clips, rows: np.ndarray, device: torch.device) -> pd.DataFrame:
        return self.complete(clips, self.run_networks(clips, rows, device))

    def run_networks(self, clips: Clips, rows: np.ndarray, device: torch.device) -> pd.DataFrame:
        return network_outputs(self.networks.to(device), self.batcher(clips, device), rows, bar=True)

    def complete(self, clips: Clips, outputs: pd.DataFrame) -> pd.DataFrame:
        """The columns of predictions.csv, from the networks' outputs."""
        rows, table = outputs.index.to_numpy(), outputs.copy()
        events = self.events(clips)[rows]
        if self.readout is not None:
            read, weight = self._read_out(self.readout, clips, rows, events), self.settings.covariance_weight
            blended = (1 - weight) * outputs[TARGETS] + weight * read
            table[TARGETS] = blended.fillna(outputs[TARGETS])
            table["network"], table["covariance"] = outputs["score"], read["score"]
        baseline = np.full((len(rows), len(TARGETS)), np.nan)
        for event in np.unique(events[events >= 0]):
            means = self.baseline_standardiser(clips.means[rows[events == event]])
            baseline[events == event] = self.baseline(event, means).numpy()
        table[["ridge", "ridge_d", "ridge_e"]] = baseline
        if not isinstance(self.settings, HarpSettings):
            return table.assign(e=table["score"] - table["d"]).drop(columns="sigma")
        slope, intercept = np.where(events >= 0, self.to_points[events].numpy().T, np.nan)
        table = table.assign(points=slope * table["score"] + intercept, points_sigma=np.abs(slope) * table["sigma"])
        return table.drop(columns=["d", "e", "ridge_d", "ridge_e"])

    @staticmethod
    def _read_out(readout: CovarianceReadout, clips: Clips, rows: np.ndarray, events: np.ndarray) -> pd.DataFrame:
        values = np.full((len(rows), len(TARGETS)), np.nan)
        with progress_bar("Reading out covariances", len(rows)) as advance:
            for index in np.flatnonzero(events >= 0):
                values[index] = readout(events[index], clips, rows[index]).numpy()
                advance(1)
        return pd.DataFrame(values, rows, TARGETS)
