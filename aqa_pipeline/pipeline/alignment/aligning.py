"""The work of align-scores: read what is not cached, then match one competition at a time."""

from collections import Counter

from aqa_pipeline.annotation.matching.footage import Window, windows_of
from aqa_pipeline.annotation.matching.matcher import Matcher
from aqa_pipeline.base.grouping import grouped
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Alignment
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.alignment.cache import ReadingCache
from aqa_pipeline.pipeline.alignment.options import settings_of
from aqa_pipeline.pipeline.alignment.reading import read_clips
from aqa_pipeline.pipeline.project import Project


def align(project: Project) -> Report:
    if project.manifest.pairs_alone:
        write_records(project.alignments_csv, Alignment, [])
        return Report("align-scores: nothing to match, because pairs alone rank the clips")
    clips, cache, settings = project.clips(), ReadingCache(project), settings_of(project)
    scores = grouped(project.scores(), lambda score: score.competition)
    windows: dict[str, Window] = {}
    for in_video in grouped(clips, lambda clip: clip.video).values():
        windows |= windows_of(in_video, settings)

    tied = {(competition, score.clip_id) for competition, rows in scores.items() for score in rows}
    unread = [clip for clip in clips if (clip.competition, clip.clip_id) not in tied and cache.load(clip) is None]
    videos = grouped(unread, lambda clip: (clip.competition, clip.video))
    rejects = read_clips(project, list(videos.values()), windows, scores)

    proposals: dict[str, Alignment] = {}
    warnings: list[str] = []
    with progress_bar("Matching", len(clips)) as advance:
        for competition, its_clips in grouped(clips, lambda clip: clip.competition).items():
            readings = {clip.clip_id: reading for clip in its_clips if (reading := cache.load(clip))}
            rows, its_warnings = Matcher(scores.get(competition, [])).match(its_clips, windows, readings)
            proposals |= {row.clip_id: row for row in rows}
            warnings += its_warnings
            advance(len(its_clips))
    write_records(project.alignments_csv, Alignment, (proposals[clip.clip_id] for clip in clips))

    counts = Counter(row.status for row in proposals.values())
    statuses = ", ".join(f"{counts[status]} {status}" for status in ("matched", "ambiguous", "unmatched"))
    tools = settings.ocr + (f" and {settings.bib_weights}" if settings.bib_weights else "")
    return Report(
        f"align-scores: {counted(len(clips), 'clip')}: {statuses}",
        details=[f"{counted(len(unread) - len(rejects), 'clip')} newly read with {tools}; pictures are in evidence/"],
        warnings=warnings,
        rejects=rejects,
    )
