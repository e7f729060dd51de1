"""ingest: from the manifest's videos and clip lists to clips.csv."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from shlex import quote

from pydantic import ValidationError

from aqa_pipeline.base.clip_lists import ListedClip, finegym_clip_id, parse_routine, read_clip_list, read_finegym
from aqa_pipeline.base.errors import AqaError, describe_invalid
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.records import Clip, grouped, nearest_round
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.footage import (
    VideoFacts,
    carried_csv,
    earlier_pictures,
    probe_videos,
    videos_csv,
    with_footage_ids,
)
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME, Competition, Video
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.rebuild import ingest_inputs, ingest_published
from aqa_pipeline.pipeline.stage import Stage


@dataclass(frozen=True)
class Listing:
    clip: ListedClip
    place: str


class ListReader:
    def __init__(self) -> None:
        # All of FineGym's videos share one large file.
        self._read_finegym = lru_cache(maxsize=4)(read_finegym)

    def read(self, path: Path, video_id: str) -> Iterator[Listing | Reject]:
        """Each of a video's clips, or why it cannot be read. A file that cannot be read at all raises."""
        return self._from_finegym(path, video_id) if path.suffix.lower() == ".json" else _from_table(path)

    def _from_finegym(self, path: Path, video_id: str) -> Iterator[Listing | Reject]:
        videos = self._read_finegym(path)
        if video_id not in videos:
            raise AqaError(f"{path}: it has no video '{video_id}'. Give the video its `id` in the manifest.")
        for key, entry in videos[video_id].items():
            clip_id, place = finegym_clip_id(video_id, key), f"{path}, {video_id}/{key}"
            try:
                routine = parse_routine(entry, place)
                clip = ListedClip(
                    clip_id=clip_id,
                    start=min(start for start, _ in routine.timestamps),
                    end=max(end for _, end in routine.timestamps),
                    apparatus=routine.apparatus,
                    bib=routine.number,
                    athlete=routine.name,
                )
                yield Listing(clip, place)
            except AqaError as error:
                yield Reject(clip_id=clip_id, reason=str(error), code="unreadable_clip_list", failed=True)
            except ValidationError as error:
                yield Reject(
                    clip_id=clip_id,
                    reason=f"{place}: {describe_invalid(error)}",
                    code="unreadable_clip_list",
                    failed=True,
                )


def _from_table(path: Path) -> Iterator[Listing | Reject]:
    for row in read_clip_list(path):
        try:
            clip = row.parse(ListedClip)
            # A name that propose-clips read, and nobody has confirmed, must not outrank the matcher's own reading.
            is_unconfirmed = clip.athlete == row.cells.get("athlete_as_read")
            yield Listing(clip.model_copy(update={"athlete": ""}) if is_unconfirmed else clip, row.place)
        except AqaError as error:
            yield Reject(clip_id=row.cells["clip_id"], reason=str(error), code="unreadable_clip_list", failed=True)


_ROUNDING_SECONDS = 0.05  # people type times to a tenth of a second


def ingest(manifest: PathLike = MANIFEST_NAME) -> Report:
    """Write clips.csv. What is left out goes to rejects.csv with the reason."""
    project = Project.open(manifest)
    report = INGEST.run(project)
    report.next_step = project.command("run")
    return report


@dataclass(frozen=True)
class _Source:
    """One of the manifest's videos."""

    project: Project
    competition: Competition
    video: Video
    facts: VideoFacts | str
    key: str  # where it stands in the manifest

    def listings(self, reader: ListReader) -> Iterator[Listing | Reject]:
        try:
            if self.video.clips:
                path = self.project.path(self.video.clips)
                empty = Reject(reason=f"its clip list {path.name} has no clips", code="empty_clip_list")
                yield from list(reader.read(path, self.video.video_id)) or [empty]
            else:
                yield self._whole_file()
        except AqaError as error:
            yield Reject(reason=str(error), code="unreadable_clip_list", failed=True)

    def judge(self, listed: ListedClip) -> Clip | Reject:
        apparatus = listed.apparatus or self.video.apparatus or self._only_activity()
        if reject := self._rule_against(listed, apparatus):
            return reject
        if isinstance(self.facts, str):
            return Reject(clip_id=listed.clip_id, reason=self.facts, code="unusable_video", failed=True)
        if reason := self._fault_in(listed, apparatus, self.facts):
            return Reject(clip_id=listed.clip_id, reason=reason, code="unusable_clip", failed=True)
        return Clip.model_validate(
            vars(listed)
            | nearest_round(listed, self.video, self.competition)
            | {
                "competition": self.competition.id,
                "video_id": self.video.video_id,
                "video": self.video.path,
                "video_sha256": self.facts.sha256,
                "apparatus": apparatus,
            }
        )

    def _whole_file(self) -> Listing | Reject:
        clip_id = self.video.video_id
        if isinstance(self.facts, str):
            return Reject(clip_id=clip_id, reason=self.facts, code="unusable_video", failed=True)
        if self.facts.cut_off:
            reason = f"{self.video.path} is cut off after {self.facts.duration_seconds:.2f} s. Download it again."
            return Reject(clip_id=clip_id, reason=reason, code="unusable_video", failed=True)
        most_minutes = self.project.manifest.ingest.max_whole_video_minutes
        if self.facts.duration_seconds > most_minutes * 60:
            reason = (
                f"the video is over {most_minutes:g} minutes long and has no clip list. Draft one with "
                f"`aqa-pipeline propose-clips {quote(self.video.path)} -o clips.csv` and name it as the video's "
                "`clips`, or raise `ingest.max_whole_video_minutes`."
            )
            return Reject(clip_id=clip_id, reason=reason, code="no_clip_list")
        place = f"{self.project.manifest_path.name}, {self.key} ({self.video.path})"
        try:
            # Rounded down, the end would still lie after the last frame's start.
            return Listing(ListedClip(clip_id=clip_id, start=0, end=round(self.facts.duration_seconds, 6)), place)
        except ValidationError as error:
            raise AqaError(f"{place}: {describe_invalid(error)}") from error

    def _only_activity(self) -> str:
        """Where there are no scores to mix up, a manifest's single apparatus is every clip's."""
        kept = self.project.manifest.apparatus
        return kept[0] if len(kept) == 1 and not self.competition.results else ""

    def _rule_against(self, listed: ListedClip, apparatus: str) -> Reject | None:
        kept = self.project.manifest.apparatus
        if listed.kind != "routine":
            return Reject(clip_id=listed.clip_id, reason=f"its kind is {listed.kind}", code="not_a_routine")
        if apparatus and not self.project.manifest.keeps(apparatus):
            reason = f"its apparatus {apparatus} is not among the manifest's ({', '.join(kept)})"
            return Reject(clip_id=listed.clip_id, reason=reason, code="other_apparatus")
        return None

    def _fault_in(self, listed: ListedClip, apparatus: str, facts: VideoFacts) -> str | None:
        if listed.end > facts.duration_seconds + max(_ROUNDING_SECONDS, 1 / (facts.fps or 1)):
            return (
                f"it ends at {listed.end:g} s, past the end of {self.video.path} ({facts.duration_seconds:.2f} s). "
                + ("The file is cut off: download it again." if facts.cut_off else "Correct its times.")
            )
        if not apparatus and self.competition.results:
            return f"its apparatus is not named. Give it in the clip list, or as `apparatus` in {self.key}."
        return None


def _work(project: Project) -> Report:
    if project.manifest.published:
        return ingest_published(project)
    clips: list[Clip] = []
    rejects: list[Reject] = []
    places: dict[str, str] = {}
    reader = ListReader()
    for source in _sources(project):
        for item in source.listings(reader):
            if isinstance(item, Listing):
                _claim_id(places, item)
            judged = source.judge(item.clip) if isinstance(item, Listing) else item
            if isinstance(judged, Clip):
                clips.append(judged)
            else:
                rejects.append(judged.model_copy(update={"source": source.video.path}))
    clips = with_footage_ids(project, clips)
    write_records(project.clips_csv, Clip, clips)
    videos = len({clip.video for clip in clips})
    reasons = Counter(reject.reason for reject in rejects if not reject.failed)
    return Report(
        f"ingest: {counted(len(clips), 'clip')} from {counted(videos, 'video')}; {len(rejects)} left out",
        outputs=[project.clips_csv, *([project.rejects_csv] if rejects else [])],
        details=[f"Left out {count}: {reason}" for reason, count in reasons.most_common()],
        warnings=[*_overlaps(clips), *_replaced(project, clips)],
        rejects=rejects,
    )


def _sources(project: Project) -> list[_Source]:
    facts = probe_videos(project, [video.path for video in project.manifest.videos])
    return [
        _Source(project, competition, video, facts[video.path], f"competitions[{outer}].videos[{inner}]")
        for outer, competition in enumerate(project.manifest.competitions)
        for inner, video in enumerate(competition.videos)
    ]


def _claim_id(places: dict[str, str], listing: Listing) -> None:
    clip_id = listing.clip.clip_id
    if clip_id in places:
        raise AqaError(
            f"The clip id '{clip_id}' is used twice: in {places[clip_id]} and in {listing.place}. "
            "Rename one (a video with no clip list takes an `id`)."
        )
    places[clip_id] = listing.place


def _overlaps(clips: list[Clip]) -> Iterator[str]:
    """Clips that share most of their frames are likely one routine listed twice."""
    for first, second in pairwise(sorted(clips, key=lambda clip: (clip.video, clip.start))):
        shared = min(first.end, second.end) - second.start
        if first.video == second.video and shared > min(first.end - first.start, second.end - second.start) / 2:
            yield f"{first.clip_id} and {second.clip_id} overlap by {shared:.1f} s; they may be one routine."


def _replaced(project: Project, clips: list[Clip]) -> Iterator[str]:
    earlier = earlier_pictures(project, clips)
    for video, own in grouped(clips, lambda clip: clip.video).items():
        if 2 * sum(clip.clip_id in earlier for clip in own) > len(own):
            yield (
                f"{video} has the clips of a video that is gone. If it is another copy of that one, "
                "`aqa-pipeline carry-over` keeps its answers and splits."
            )


def _inputs(project: Project) -> object:
    manifest = project.manifest
    if manifest.published:
        return ingest_inputs(project)
    files = [project.path(name) for video in manifest.videos for name in (video.path, video.clips) if name]
    return [
        manifest.model_dump(mode="json", include={"apparatus", "ingest"}),
        "apparatus" in manifest.model_fields_set,
        [[meet.model_dump(mode="json", exclude={"results"}), bool(meet.results)] for meet in manifest.competitions],
        project.digests.of_many([*files, carried_csv(project)]),
    ]


INGEST = Stage(
    "ingest",
    2,
    needs=lambda project: [],
    inputs=_inputs,
    outputs=lambda project: [project.clips_csv, videos_csv(project)],
    work=_work,
)
