"""A project of any size, with generated videos, scores, features and readings."""

import random
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import yaml

from aqa_pipeline.annotation.ocr.readings import Line, Reading
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.tables import read_rows, write_rows
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.store import Finished, Span
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.align import ReadingCache
from aqa_pipeline.pipeline.stages.extract import feature_store

APPARATUS = ("VT", "UB", "BB", "FX")
ATHLETES_IN_BOOK = 24  # each on four apparatus, so most scores have no clip
TURN_SECONDS = 100
SYLLABLES = ("ka", "lo", "mi", "ra", "ten", "vu", "zo", "bel", "dra", "fin", "gor", "hu", "ja", "nes", "pi", "sha")


def write_sources(folder: Path, routines: int, videos: int) -> None:
    """The manifest, and for each video a competition of its own with a clip list and a score table."""
    chance = random.Random(0)
    folder.mkdir(parents=True)
    competitions = []
    for index in range(videos):
        name = f"meet{index}"
        scores = [_score(chance, athlete, code) for athlete in _roster(chance) for code in APPARATUS]
        shown = chance.sample(scores, routines // videos + (index < routines % videos))
        clips = [
            {
                "clip_id": f"{name}-{score['bib']}-{score['apparatus']}",
                "start": turn * TURN_SECONDS + 10,
                "end": turn * TURN_SECONDS + 60,
                "apparatus": score["apparatus"],
            }
            for turn, score in enumerate(shown)
        ]
        write_rows(folder / f"{name}-scores.csv", list(scores[0]), scores)
        write_rows(folder / f"{name}.csv", list(clips[0]), clips)
        _write_still(folder / f"{name}.mp4", (routines // videos + 1) * TURN_SECONDS, seed=index)
        video = {"path": f"{name}.mp4", "clips": f"{name}.csv"}
        competitions.append({"id": name, "stage": "aa_final", "results": [f"{name}-scores.csv"], "videos": [video]})
    manifest = {"name": "scale", "competitions": competitions}
    (folder / "data_manifest.yaml").write_text(yaml.safe_dump(manifest))


def fill_caches(folder: Path, mean_segments: int) -> None:
    """What OCR and the backbone would have left, after `ingest` and `parse-results`."""
    project = Project.open(folder)
    scores = {f"{score.competition}-{score.bib}-{score.apparatus}": score for score in project.scores()}
    readings, store = ReadingCache(project), feature_store(project)
    recipe = FeatureRecipe("swin3d_b", "0" * 64, "fp32", "center", "auto", "pyav")
    store.register(recipe, True, None)
    for clips in grouped(project.clips(), lambda clip: clip.video).values():
        readings.save_appearances(clips, [(False, False, None)] * len(clips))
    generator = np.random.default_rng(0)
    for clip in project.clips():
        score, box = scores[clip.clip_id], (0.2, 0.8, 0.8, 0.86)
        name = Line(score.athlete, 0.99, clip.start, clip.start + 2, *box)
        result = Line(f"{score.athlete} {score.total:.3f}", 0.99, clip.end + 2, clip.end + 5, *box)
        readings.save(clip, Reading(lines=(name, result)))
        count = int(generator.integers(mean_segments // 2, mean_segments * 3 // 2 + 1))
        edges = np.linspace(0, clip.end - clip.start, count + 1)
        features = generator.random((count, 1024), np.float32)
        span = Span(clip.video_sha256, clip.start, clip.end)
        store.save(recipe, Finished(span, 32 * count, features, np.stack([edges[:-1], edges[1:]], axis=1)))


def answer_sheets(folder: Path) -> None:
    """Simulated annotators accept every proposal, and reject the clips that have none."""
    project = Project.open(folder)
    for annotator in project.manifest.review.annotators:
        sheet = project.review_folder / f"{annotator}.csv"
        rows = [row.cells for row in read_rows(sheet, ["clip_id"])]
        answered = (cells | {"verdict": "accept" if cells["score_id"] else "reject"} for cells in rows)
        write_rows(sheet, list(rows[0]), answered, for_excel=True)


def _roster(chance: random.Random) -> list[dict]:
    def word() -> str:
        return "".join(chance.choices(SYLLABLES, k=3))

    bibs = chance.sample(range(100, 999), ATHLETES_IN_BOOK)
    return [{"bib": bib, "athlete": f"{word().upper()} {word().title()}"} for bib in bibs]


def _score(chance: random.Random, athlete: dict, apparatus: str) -> dict:
    d, e = chance.randrange(40, 66) / 10, chance.randrange(6500, 9500) / 1000
    return athlete | {"apparatus": apparatus, "d": d, "e": e, "total": round(d + e, 3)}


def _write_still(path: Path, seconds: int, seed: int) -> None:
    """A picture of its own, since videos with the same frames are one footage."""
    pixels = np.random.default_rng(seed).integers(0, 256, (32, 32, 3), np.uint8)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=Fraction(1, 10), options={"preset": "ultrafast", "threads": "1"})
        stream.width = stream.height = 32
        for _ in range(seconds // 10):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())
