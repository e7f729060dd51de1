"""`explain`: the papers' figures for a run, with key frames where the videos are at hand."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

import numpy as np
import pandas as pd
import torch

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, file_name_for, one_or_many
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.extractors.video.reader import open_video
from aqa_pipeline.models.assessment import describe_prediction, describe_scores
from aqa_pipeline.models.clips import Clips, Data, evenly, open_data
from aqa_pipeline.models.loop import training_device
from aqa_pipeline.models.plots import Pictures, Timeline, View, plot_clip, plot_predictions
from aqa_pipeline.models.runs import Run
from aqa_pipeline.models.scorer import Scorer
from aqa_pipeline.models.settings import NetworkSettings
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.predict import video_clips
from aqa_pipeline.pipeline.project import Project

_CLIPS_DRAWN = 6
_CLIPS_IN_OVERVIEW = 600
_FRAME_HEIGHT = 240

Footage = tuple[Path, float]  # a video, and the second at which a clip starts in it


def explain(
    run: PathLike,
    inputs: PathLike | Iterable[PathLike] = (),
    *,
    dataset: PathLike | None = None,
    manifest: PathLike | None = None,
    apparatus: str | None = None,
    rule: str | None = None,
    plot_format: str = "png",
    output: PathLike | None = None,
    weights: PathLike | None = None,
    device: str | None = None,
) -> Report:
    """Draw clips of the dataset, by id, or video files; with no `inputs`, some test clips. `output` is a folder."""
    opened = Run.open(run)
    names = [str(name) for name in one_or_many(inputs)]
    if dataset is None and names and Path(names[0]).suffix.lower() in {".h5", ".hdf5"}:
        dataset, names = names[0], names[1:]
    pictures = Pictures(Path(output) if output else opened.folder / "explain", opened.title, plot_format)
    artist = _Artist(opened, opened.scorer(), training_device(device), pictures, Report(""))
    if videos := [Path(name) for name in names if Path(name).is_file()]:
        clips, found = video_clips(opened, videos, apparatus, rule, weights, device)
        artist.report.rejects += clips.rejects
        times = {row: found[clip_id].segment_times for row, clip_id in enumerate(clips.ids)}
        artist.draw_clips(clips, times, None, {video.stem: (video, 0.0) for video in videos})
    if (clip_ids := [name for name in names if not Path(name).is_file()]) or not names:
        with open_data(opened.dataset(dataset)) as data:
            _explain_dataset(artist, data, clip_ids, manifest)
    report = artist.report
    report.summary = f"explain: {counted(len(report.outputs), 'picture')} of {opened.title}"
    if isinstance(settings := opened.settings, NetworkSettings) and (
        settings.ensemble > 1 or settings.covariance_weight
    ):
        report.details.append("Curves and attention are those of the first network, which gives part of each score.")
    report.next_step = f"aqa-pipeline predict {quote(str(run))} VIDEO --apparatus CODE"
    return report


@dataclass(frozen=True)
class _Artist:
    run: Run
    scorer: Scorer
    device: torch.device
    pictures: Pictures
    report: Report

    def draw_clips(
        self,
        clips: Clips,
        times: Mapping[int, np.ndarray | None],
        elements: pd.DataFrame | None,
        footage: Mapping[str, Footage],
    ) -> None:
        """A picture for each row of `times`."""
        rows = np.array(list(times), int)
        predictions = self.scorer.predict(clips, rows, self.device)
        for row, view in self.scorer.views(clips, rows, self.device):
            clip_id, label = clips.ids[row], clips.table.iloc[row]
            predicted = describe_prediction(predictions.loc[[row]].iloc[0], label["rule"])
            title = f"{clip_id} {label['event']}: predicted {predicted}"
            if true := describe_scores(label["total"], label["d"], label["e"], label["rule"]):
                title += f"; true {true}"
            own = pd.DataFrame() if elements is None else elements[elements["clip_id"] == clip_id]
            frames = self._key_frames(clip_id, view, times[row], footage.get(clip_id))
            timeline = Timeline(times[row], own.reindex(columns=["start", "end", "dv"]).to_numpy(float), frames)
            name = f"clip-{file_name_for(clip_id)}"
            self.report.outputs.append(self.pictures.save(plot_clip(view, timeline), name, title))

    def _key_frames(
        self, clip_id: str, view: View, times: np.ndarray | None, footage: Footage | None
    ) -> dict[int, np.ndarray]:
        if footage is None or times is None:
            return {}
        (path, start), steps = footage, view.key_steps()
        try:
            with open_video(path) as video:
                indices = np.searchsorted(video.frame_times[:-1], start + times[steps].mean(axis=1))
                size = (max(1, round(_FRAME_HEIGHT * video.width / video.height)), _FRAME_HEIGHT)
                return {
                    step: frame.pixels
                    for step, frame in zip(steps, video.frames_at(indices.tolist(), size), strict=True)
                }
        except AqaError as error:
            self.report.warnings.append(f"{clip_id} has no key frames: {error}")
            return {}


def _explain_dataset(artist: _Artist, data: Data, clip_ids: list[str], manifest: PathLike | None) -> None:
    run, clips, scorable = artist.run, data.clips, artist.scorer.scorable(data.clips)
    partition, predictions = run.applied_to(data, run.record.fold, artist.device)
    artist.report.warnings += partition.warnings
    rows = np.intersect1d(partition.rows_judged("test"), scorable)
    rows = rows if len(rows) else scorable
    scores = clips.table["total"].loc[rows]
    scores = scores if scores.notna().all() else predictions["score"].loc[rows]
    rows = rows[np.lexsort((scores.to_numpy(), clips.table["rule"].loc[rows].to_numpy(str)))]
    chosen = _rows_named(data, clip_ids, scorable, artist.report) if clip_ids else evenly(rows, _CLIPS_DRAWN)
    artist.report.outputs.append(artist.pictures.save(plot_predictions(predictions, partition), "predictions"))
    artist.scorer.draw_overview(clips, evenly(rows, _CLIPS_IN_OVERVIEW), artist.device, artist.pictures, artist.report)
    footage = _footage(data, manifest)
    if any(clip_id not in footage for clip_id in clips.ids[chosen]):
        artist.report.details.append("Key frames need the videos: name the project that has them with -m MANIFEST.")
    times = {int(row): data.step_times(row, run.settings.segment_seconds) for row in chosen}
    artist.draw_clips(clips, times, data.contents.elements, footage)


def _rows_named(data: Data, clip_ids: list[str], scorable: np.ndarray, report: Report) -> np.ndarray:
    rows = data.clips.rows_of(clip_ids)
    usable = np.isin(rows, scorable)
    reason = f"it is neither a video file nor a clip of {data.file.path} that this run can score. Check the name."
    if not usable.any():
        raise AqaError(f"{clip_ids[0]}: {reason}")
    report.rejects += [Reject(clip_id=name, reason=reason, failed=True) for name in np.array(clip_ids)[~usable]]
    return rows[usable]


def _footage(data: Data, manifest: PathLike | None) -> dict[str, Footage]:
    """From the project that is named, or the one whose output folder holds the dataset."""
    beside = data.file.path.absolute().parent.parent / MANIFEST_NAME
    if not (manifest or beside.is_file()) or not (project := Project.open(manifest or beside)).clips_csv.is_file():
        return {}
    # A clip whose times were changed after `build` would show other moments than those that were scored.
    starts = dict(zip(data.clips.ids, data.clips.table["start"], strict=True))
    return {
        clip.clip_id: (project.path(clip.video), clip.start)
        for clip in project.clips()
        if not abs(starts.get(clip.clip_id, np.inf) - clip.start) > 1e-3
    }
