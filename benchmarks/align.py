"""How right, how complete and how fast align-scores is on generated broadcasts, and what it makes of real excerpts.

python -m benchmarks.align [--folder DIR] [--set held-out|tuning] [--videos 12] [--race-every 12]

With --folder, videos and readings are kept, so a second run only matches. Set OMP_NUM_THREADS=1.
It needs Debian's fonts-inter, fonts-cabin, fonts-cantarell and fonts-oxygen, and for the tuning set fonts-liberation.
"""

import argparse
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import yaml

import aqa_pipeline
from aqa_pipeline.annotation.bibs.search import has_the_shape_of_a_number, read_number
from aqa_pipeline.annotation.captions.parser import WITH_INITIAL, NameFinder
from aqa_pipeline.annotation.matching.matcher import Matcher
from aqa_pipeline.annotation.matching.search import search_clip
from aqa_pipeline.annotation.ocr.engines import OcrEngine, cut_out, load_ocr
from aqa_pipeline.annotation.ocr.footage import Window, windows_of
from aqa_pipeline.annotation.ocr.pictures import Album
from aqa_pipeline.annotation.roster import Roster
from aqa_pipeline.base.records import Score
from aqa_pipeline.extractors.video.reader import VideoReader, open_video
from aqa_pipeline.pipeline.project import Project
from benchmarks.data import real_data
from benchmarks.meets.project import make_project
from benchmarks.meets.script import Shot


def report_matches(project: Project, truth: dict[str, Shot]) -> None:
    scores = {score.score_id: score for score in project.scores()}
    counts: Counter[str] = Counter()
    for row in project.alignments():
        shot, proposed = truth[row.clip_id], scores.get(row.score_id)
        is_right = is_same_routine(proposed, shot.score)
        counts.update(replays=is_same_routine(proposed, shot.replay_of))
        kind = "no right score" if not shot.score else "+".join(shot.evidence) or "no evidence"
        has_evidence = bool(shot.score and shot.evidence)
        counts.update({kind: 1, f"{kind} right": is_right, "matched": bool(proposed), "right": is_right})
        counts.update({"evidence": has_evidence, "covered": has_evidence and is_right})
        if not is_right and (proposed or has_evidence):
            print(f"  {'WRONG' if proposed else 'missed'} {row.clip_id} ({kind}; bib {shot.athlete.bib}): {row.reason}")
    print(f"{len(truth)} generated clips")
    print(f"  matched and right: {share(counts['right'], counts['matched'])}")
    print(f"  of the others, replays given the score of the routine that they repeat: {counts['replays']}")
    print(f"  clips with evidence that are matched: {share(counts['covered'], counts['evidence'])}")
    for kind in sorted(kind for kind in counts if f"{kind} right" in counts):
        print(f"    {kind}: {counts[f'{kind} right']} of {counts[kind]}")


def is_same_routine(a: Score | None, b: Score | None) -> bool:
    return a is not None and b is not None and (a.bib, a.stage, a.attempt) == (b.bib, b.stage, b.attempt)


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"


def every_eighth_frame(video: VideoReader, window: Window, ocr: OcrEngine) -> set[str]:
    """Everything that OCR reads at the video's own size, numbers in every turn."""
    texts = set()
    for frame in video.frames_at(video.indices_between(window.opens, window.closes)[::8]):
        for outline in ocr.detect(frame.pixels):
            numbers = read_number(ocr, frame.pixels, outline) if has_the_shape_of_a_number(outline) else []
            texts |= {found.text for found in numbers or ocr.recognise([cut_out(frame.pixels, outline)])}
    return texts


def race(project: Project, truth: dict[str, Shot], chosen: slice) -> None:
    """The two take turns, clip by clip, over the same seconds of video, decoding included.

    A contestant recalls a clip if it reads the athlete's bib or name even once.
    """
    ocr, clips = load_ocr(), project.clips()
    ocr.detect(np.full((64, 64, 3), 255, np.uint8))
    seconds, recalled, with_evidence = Counter(), Counter(), 0
    for clip in clips[chosen]:
        scores = [score for score in project.scores() if score.competition == clip.competition]
        in_video = [other for other in clips if other.video == clip.video]
        window = windows_of(in_video, project.manifest.align)[clip.clip_id]
        evidence_in = partial(Matcher(scores).evidence_in, clip, window)
        with open_video(project.path(clip.video)) as video:
            began = process_time()
            *_, reading = search_clip(video, window, ocr, None, Album(""), evidence_in)
            between = process_time()
            theirs = every_eighth_frame(video, window, ocr)
            seconds.update(search=between - began, baseline=process_time() - between)
        ours = {line.text for line in reading.lines} | {s.number for track in reading.tracks for s in track.sightings}
        shot, finder = truth[clip.clip_id], NameFinder(Roster(scores))
        if shot.score and shot.evidence:
            with_evidence += 1
            for contestant, texts in (("search", ours), ("baseline", theirs)):
                named = [
                    a for text in texts for n in finder.find(text) if n.likeness >= WITH_INITIAL for a in n.athletes
                ]
                recalled[contestant] += shot.athlete.bib in texts.union(*(athlete.bibs for athlete in named))
    print(f"Against OCR of every 8th frame, on {len(clips[chosen])} of the clips")
    for contestant, spent in seconds.items():
        print(f"  {contestant}: {spent:.1f} CPU s, recall {share(recalled[contestant], with_evidence)}")
    print(f"  {seconds['baseline'] / seconds['search']:.1f} times as fast")


def report_real_excerpts(folder: Path) -> None:
    """All six against the book that only vt_02 is in, so any other name is an error."""
    paths = sorted((real_data() / "video").glob("finegym_*.gif"))
    videos = [{"path": str(path), "apparatus": path.stem.split("_")[1]} for path in paths]
    competition = {"id": "real", "results": [str(real_data() / "books" / "hp2PJMAJqyA.pdf")], "videos": videos}
    manifest = folder / "real.yaml"
    manifest.write_text(yaml.safe_dump({"name": "real", "output": "real", "competitions": [competition]}))
    aqa_pipeline.align_scores(manifest, workers=0)
    print("Real excerpts")
    for row in Project.open(manifest).alignments():
        print(f"  {row.clip_id}: {row.status}, {row.athlete or 'nobody'}. {row.reason}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--set", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--videos", type=int, default=12)
    parser.add_argument("--race-every", type=int, default=12, help="race on every so-manyth clip; 0 for no race")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)) / options.set
        truth = make_project(folder, options.set, options.videos)
        (folder / "work" / "alignments.csv").unlink(missing_ok=True)
        for warning in aqa_pipeline.align_scores(folder, workers=0).warnings:
            print(f"  warning: {warning}")
        report_matches(Project.open(folder), truth)
        if options.race_every:
            race(Project.open(folder), truth, slice(None, None, options.race_every))
            report_real_excerpts(folder)


if __name__ == "__main__":
    main()
