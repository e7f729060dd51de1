"""What people have settled outlives every edit that leaves it true, and nothing else."""

import random
import shutil

import cv2
import numpy as np
import pytest
import yaml

import aqa_pipeline
from aqa_pipeline.base.tables import write_rows
from aqa_pipeline.dataset.hdf5 import Contents
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.review import settled
from benchmarks.made_videos import write_video
from tests.extractors.video.test_frames_digest import remux
from tests.pipeline.answering import answer_everything

ATHLETES = ("ALDER Ada", "BIRCH Bea", "CEDAR Cleo")
BOOK = "bib,athlete,d,e,total\n" + "".join(f"1{n},{name},5,8.{n},13.{n}\n" for n, name in enumerate(ATHLETES))
DERIVED = [
    "clips.csv",
    "scores.csv",
    "alignments.csv",
    "rejects.csv",
    "features.h5",
    "dataset.h5",
    "format.json",
    "cache",
    "evidence",
]


def scene(seed, count):
    """Soft shapes that drift."""
    noise = np.random.default_rng(seed).integers(0, 256, (4, 24, 3), np.uint8)
    wide = cv2.resize(noise, (384, 64), interpolation=cv2.INTER_CUBIC)
    return [wide[:, 3 * step : 3 * step + 96] for step in range(count)]


FRAMES = [frame for seed in range(3) for frame in scene(seed, 75)]


class Meet:
    """A reviewed project, and edits that change nothing of what was judged."""

    def __init__(self, folder, chance=None):
        self.folder, self.chance = folder, chance
        self.book, self.video = {"path": "book.csv"}, {"path": "final.mp4", "clips": "clips.csv"}
        self.competition = {"id": "meet", "results": [self.book], "videos": [self.video]}
        self.clips = [
            {"clip_id": f"c{n}", "start": 3 * n + 0.6, "end": 3 * n + 2.4, "apparatus": "BB", "bib": f"1{n}"}
            for n in range(3)
        ]

    def save(self):
        manifest = {"name": "x", "competitions": [self.competition], "extract": {"backbone": "resnet18"}}
        (self.folder / "data_manifest.yaml").write_text(yaml.safe_dump(manifest | {"build": {"test_share": 0.4}}))
        write_rows(self.folder / "clips.csv", list(self.clips[0]), self.clips)

    def run(self):
        self.save()
        return aqa_pipeline.run(self.folder)

    def labels(self):
        table = Contents.read(self.folder / "work" / "dataset.h5").labels
        return sorted(table[["athlete", "d", "e", "total", "split", "score_id"]].itertuples(index=False))

    def _name(self):
        return f"n{self.chance.randrange(10**6)}"

    def _move(self, entry):
        old = self.folder / entry["path"]
        entry["path"] = old.rename(old.with_stem(self._name())).name

    def rename_competition(self):
        self.competition["id"] = self._name()

    def rename_video(self):
        self._move(self.video)

    def rename_book(self):
        self._move(self.book)

    def rename_clips(self):
        for clip in self.clips:
            clip["clip_id"] = self._name()

    def name_round(self):
        self.competition |= self.chance.choice([{"stage": "apparatus_final"}, {"day": 2}, {"discipline": "women"}])

    def name_apparatus(self):
        self.book["apparatus"] = "BB"

    def move_ends(self):
        n = self.chance.randrange(3)
        shift = self.chance.choice([-0.5, -0.2, 0.3, 0.5])
        self.clips[n] |= {"start": 3 * n + 0.6 + shift, "end": 3 * n + 2.4 + self.chance.choice([shift, 0.5])}

    def remux_video(self):
        old = self.folder / self.video["path"]
        self.video["path"] = remux(old, self.folder / (self._name() + self.chance.choice([".mkv", ".ts"]))).name
        old.unlink()

    def delete_derived_files(self):
        for name in self.chance.sample(DERIVED, 4):
            path = self.folder / "work" / name
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)

    def run_without_an_input(self):
        self.save()
        path = self.folder / self.chance.choice([self.book["path"], self.video["path"], "clips.csv"])
        away = path.rename(path.with_name("away"))
        assert aqa_pipeline.run(self.folder).failures
        away.rename(path)

    EDITS = (
        *(rename_competition, rename_video, rename_book, rename_clips, name_round, name_apparatus, move_ends),
        *(remux_video, delete_derived_files, delete_derived_files, run_without_an_input, run_without_an_input),
    )


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    meet = Meet(tmp_path_factory.mktemp("reviewed"))
    write_video(meet.folder / "final.mp4", FRAMES)
    (meet.folder / "book.csv").write_text(BOOK)
    meet.run()
    first = Project.open(meet.folder).scores()[0]
    (meet.folder / "work" / "score_corrections.csv").write_text(f"score_id,d,total\n{first.score_id},6,14\n")
    meet.run()
    answer_everything(meet.folder)
    meet.run()
    assert [label.total for label in meet.labels()] == [14, 13.1, 13.2]
    assert {label.split for label in meet.labels()} == {"train", "test"}
    return meet


@pytest.fixture
def meet(reviewed, tmp_path):
    return Meet(shutil.copytree(reviewed.folder, tmp_path / "meet"))


@pytest.mark.parametrize("seed", range(3))
def test_labels_and_splits_outlive_harmless_edits(reviewed, meet, seed):
    meet.chance = random.Random(seed)
    edits = meet.chance.sample(Meet.EDITS, len(Meet.EDITS))
    for some in (edits[:3], edits[3:8], edits[8:]):
        for edit in some:
            edit(meet)
        report = meet.run()
        assert "needs people" not in report.summary, some
        assert (meet.labels(), report.failures) == (reviewed.labels(), []), some


def test_a_changed_athlete_or_routine_asks_again(meet):
    (meet.folder / "book.csv").write_text(BOOK.replace("BIRCH Bea", "DAMSON Dora"))
    meet.clips[2]["start"] -= 0.55
    assert "needs people" in meet.run().summary
    assert list(settled(Project.open(meet.folder)).labels) == ["c0"]


def test_one_command_carries_answers_over_to_another_encoding(reviewed, meet):
    write_video(meet.folder / "final.mp4", [cv2.resize(frame, (72, 48)) for frame in FRAMES], options={"crf": "28"})
    report = meet.run()
    assert "needs people" in report.summary and "carry-over" in report.earlier[0].warnings[0]
    assert aqa_pipeline.carry_over(meet.folder).summary == "carry-over: 3 clips carried over; 0 not"
    assert "ready" in meet.run().summary
    assert meet.labels() == reviewed.labels()
    assert aqa_pipeline.carry_over(meet.folder).summary == "carry-over: nothing to do"


@pytest.mark.parametrize(
    ("frames", "carried", "reason"),
    [
        (FRAMES[:75] + scene(9, 75) + FRAMES[150:], ["c0", "c2"], "other pictures"),
        (scene(9, 50) + FRAMES, [], "2.00 s later"),
    ],
)
def test_no_answer_passes_to_other_pictures(meet, frames, carried, reason):
    write_video(meet.folder / "final.mp4", frames)
    report = aqa_pipeline.carry_over(meet.folder)
    assert len(report.failures) == 3 - len(carried) and reason in report.failures[0].reason
    assert list(settled(Project.open(meet.folder)).labels) == carried
