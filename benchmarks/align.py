"""How right and how complete align-scores is on generated broadcasts that have the pace of real ones.

python -m benchmarks.align [--clips 6000] [--seed reported]    the matcher alone, on simulated readings
python -m benchmarks.align --pixels [--videos 3] [--folder DIR]  the whole stage, on drawn videos

With --folder, videos and readings are kept, so a second run only matches. Set OMP_NUM_THREADS=1.
Settings were chosen with --seed tuning. Once a miss has led to a change, report another seed.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from random import Random
from time import process_time

import yaml

import aqa_pipeline
from aqa_pipeline.annotation.matching.matcher import match_clips
from aqa_pipeline.annotation.ocr.readings import windows_of
from aqa_pipeline.annotation.settings import AlignSettings
from aqa_pipeline.base.records import Alignment, Clip
from aqa_pipeline.pipeline.project import Project
from benchmarks.data import real_data
from benchmarks.meets.drawing import make_project
from benchmarks.meets.readings import appearance_of, lines_of, reading_of
from benchmarks.meets.script import Script, Shot, write_script

Outcome = tuple[Script, Shot, Alignment]


def simulated(seed: str, clips: int) -> Iterator[Outcome]:
    for number in count():
        rng = Random(f"{seed} {number}")
        script = write_script(rng, "FX" if number % 4 == 3 else "VT")
        ids = {shot: f"{number}-{index}" for index, shot in enumerate(script.shots)}
        video = dict.fromkeys(("competition", "video_id", "video", "video_sha256"), str(number))
        listed = [
            Clip(clip_id=key, start=shot.start, end=shot.end, apparatus=script.apparatus, stage=script.stage, **video)
            for shot, key in ids.items()
        ]
        windows = windows_of(listed, AlignSettings())
        lines = [line for caption in script.captions for line in lines_of(rng, caption)]
        readings = {key: reading_of(rng, script, shot, windows[key], lines) for shot, key in ids.items()}
        looks = {key: appearance_of(rng, shot, ids) for shot, key in ids.items()}
        matches = match_clips(listed, script.book, windows, readings, looks, script.start_lists)
        rows = {row.clip_id: row for row, _ in matches.proposals}
        yield from ((script, shot, rows[key]) for shot, key in ids.items())
        if (clips := clips - len(ids)) <= 0:
            return


def through_pixels(folder: Path, seed: str, videos: int) -> Iterator[Outcome]:
    truth = make_project(folder, seed, videos)
    began = process_time()
    report = aqa_pipeline.align_scores(folder, workers=0)
    print(f"{report.summary}, in {process_time() - began:.0f} CPU s", *report.details, *report.warnings, sep="\n")
    project = Project.open(folder)
    ids = {s.score_id: f"{s.bib}-{s.attempt or 1}" + "-q" * (s.stage == "qualification") for s in project.scores()}
    for row in project.alignments():
        candidates = " ".join(ids[score_id] for score_id in row.runners_up.split())
        yield (
            *truth[row.clip_id],
            row.model_copy(update={"score_id": ids.get(row.score_id, ""), "runners_up": candidates}),
        )


def measures_of(script: Script, shot: Shot, row: Alignment) -> Iterator[tuple[str, bool]]:
    """Each measure that a clip counts towards, and whether it meets it."""
    right, fault = shot.score.score_id, script.faults[shot.score.score_id]
    if row.status == "matched":
        yield "matched clips that have their own routine's score", row.score_id == right
        yield "matched clips that are no replay", not shot.replay_of
    if shot.replay_of:
        kind = "listed twice" if shot.manner == "listed twice" else "recaps" if shot.is_recap else "straight after"
        yield from (("replays marked", row.status == "replay"), (f"replays marked: {kind}", row.status == "replay"))
        return
    yield "routines not taken for replays", row.status != "replay"
    if fault and "result" in shot.evidence:
        if fault != "total only":
            yield (
                f"faults of the book noticed, where a result is shown: {fault}",
                bool(row.shown_score) and row.status != "matched",
            )
    elif not fault and shot.evidence:
        yield "routines with evidence matched", row.score_id == right
        if is_told(script, shot):
            yield "routines whose evidence also tells the vault and the round, matched", row.score_id == right
        kinds = {kind.removesuffix(" in replay") for kind in shot.evidence}
        yield (
            f"routines with evidence matched: {'two kinds or more' if len(kinds) > 1 else f'{kinds.pop()} alone'}",
            row.score_id == right,
        )
    if fault != "missing" and row.status != "matched":
        known = "some evidence" if shot.evidence else f"no evidence, {'a' if script.start_lists else 'no'} start list"
        is_there = right in row.runners_up.split()
        yield "right score among the candidates of the rest", is_there
        yield f"right score among the candidates of the rest: {known}", is_there


def is_told(script: Script, shot: Shot) -> bool:
    """A bib does not say which of two vaults a clip shows, nor which of two rounds."""
    hers = [other for other in script.shots if other.athlete is shot.athlete and other.evidence]
    has_attempt = not shot.score.attempt or shot.is_announced or "result" in shot.evidence or len(hers) > 1
    has_round = script.stage or len({score.stage for score in script.book}) == 1
    return has_attempt and bool(has_round or any("result" in other.evidence for other in script.shots))


def report(outcomes: Iterator[Outcome], misses: str | None) -> None:
    met, counted, clips = Counter(), Counter(), 0
    for script, shot, row in outcomes:
        clips += 1
        for measure, is_met in measures_of(script, shot, row):
            met[measure], counted[measure] = met[measure] + is_met, counted[measure] + 1
            if not is_met and measure == (misses or "matched clips that have their own routine's score"):
                what = shot.manner + " recap" * shot.is_recap or "+".join(sorted(shot.evidence))
                print(
                    f"  {row.clip_id} ({what}; {shot.score.athlete} {shot.score.score_id}) {row.status}: {row.reason}"
                )
    print(f"{clips} clips")
    for measure in sorted(counted):
        print(f"  {measure}: {met[measure]} of {counted[measure]} ({met[measure] / counted[measure]:.1%})")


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
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", default="reported")
    parser.add_argument("--clips", type=int, default=6000)
    parser.add_argument("--pixels", action="store_true")
    parser.add_argument("--videos", type=int, default=3)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--misses", metavar="MEASURE", help="list the clips that miss this measure")
    options = parser.parse_args()
    if not options.pixels:
        report(simulated(options.seed, options.clips), options.misses)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)) / options.seed
        report(through_pixels(folder, options.seed, options.videos), options.misses)
        report_real_excerpts(folder)


if __name__ == "__main__":
    main()
