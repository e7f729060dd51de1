"""A project whose earlier stages are already done, and ways to fill in its sheets as a person would."""

import csv
from pathlib import Path

import yaml
from openpyxl import Workbook
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base.records import Alignment, Clip, Score
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.review import merge_sheets, settled, write_sheets
from benchmarks.made_videos import numbered_frames, write_video


def score(athlete, bib, d, e, apparatus="VT", **others):
    fields = {"competition": "meet", "stage": "apparatus_final", "status": "verified", "source": "book.pdf", "page": 1}
    fields |= {"total": None if d is None else round(d + e - (others.get("penalty") or 0), 3)} | others
    made = Score(athlete=athlete, bib=bib, apparatus=apparatus, d=d, e=e, **fields)
    return made.model_copy(update={"score_id": score_id_for(made)})


def clip(clip_id, start, apparatus="VT", **others):
    fields = {"competition": "meet", "video_id": "final", "video": "final.mp4", "video_sha256": "a" * 64}
    fields |= {"stage": "apparatus_final", "end": start + 2} | others
    return Clip(clip_id=clip_id, start=start, apparatus=apparatus, **fields)


def matched(clip_id, found, confidence=0.9, **others):
    shown = {name: getattr(found, name) for name in ("score_id", "bib", "athlete", "apparatus", "total")}
    return Alignment(clip_id=clip_id, status="matched", confidence=confidence, reason="Her bib.", **shown | others)


def write_workbook(path, rows):
    workbook = Workbook()
    for cells in [list(rows[0]), *(list(row.values()) for row in rows)]:
        workbook.active.append(cells)
    workbook.save(path)


ANA = score("Ana Lima", "007", 5.8, 9.1)
BEA = score("Béa Roux", "12", 5.4, 8.733, penalty=0.1)
CHO_1 = score("CHO Min Ji", "31", 6.0, 9.2, attempt=1)
CHO_2 = score("CHO Min Ji", "31", 5.6, 9.0, attempt=2)
DEE = score("Dee Park", "44", 5.0, 8.5, total=14.5, status="mismatch")
EVA = score("Eva Park", "45", 4.6, 8.0)
EVA_QUALIFYING = score("Eva Park", "45", 4.6, 8.9, stage="qualification")
EVA_BEAM = score("Eva Park", "45", 5.1, 7.7, "BB")
FAY = score("Fay Wong", "50", None, None, status="no_score")
BOOK = [ANA, BEA, CHO_1, CHO_2, DEE, EVA, EVA_QUALIFYING, EVA_BEAM, FAY]


class Meet:
    """Clips `ana`, `bea` and `dee` are matched, `cho` is ambiguous and `who` is unmatched."""

    def __init__(self, folder, **manifest):
        self.folder = Path(folder)
        self.manifest = {"name": "test", "competitions": [{"id": "meet", "results": "book.pdf", "videos": "final.mp4"}]}
        self.manifest |= manifest
        self.clips = [clip(name, 2 * index) for index, name in enumerate(("ana", "bea", "cho", "dee", "who"))]
        self.scores = list(BOOK)
        vaults = f"{CHO_1.score_id} {CHO_2.score_id}"
        self.alignments = [
            matched("ana", ANA, 0.99),
            matched("bea", BEA, 0.8),
            Alignment(clip_id="cho", status="ambiguous", athlete="CHO Min Ji", confidence=0.5, runners_up=vaults),
            matched("dee", DEE),
            Alignment(clip_id="who", status="unmatched", reason="Nothing was read."),
        ]

    def save(self):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "data_manifest.yaml").write_text(yaml.safe_dump(self.manifest))
        project = Project.open(self.folder)
        write_records(project.clips_csv, Clip, self.clips)
        write_records(project.scores_csv, Score, self.scores)
        write_records(project.alignments_csv, Alignment, self.alignments)
        return project

    def sheets(self):
        return write_sheets(self.save())

    def merge(self):
        return merge_sheets(self.save())

    def settled(self):
        return settled(self.save())

    def revise(self, old, **values):
        self.scores[self.scores.index(old)] = old.model_copy(update=values)

    def path(self, name, suffix=".csv"):
        return self.folder / "work" / "review" / f"{name}{suffix}"

    def rows(self, name):
        with self.path(name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def row(self, name, clip_id):
        [row] = [row for row in self.rows(name) if row["clip_id"] == clip_id]
        return row

    def write(self, name, rows, delimiter=","):
        with self.path(name).open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list({column: 0 for row in rows for column in row}), delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows)

    def type(self, name, clip_id, /, **cells):
        self.write(name, [row | cells if row["clip_id"] == clip_id else row for row in self.rows(name)])

    def both(self, clip_id, verdict, **cells):
        for name in ("first", "second"):
            self.type(name, clip_id, verdict=verdict, **cells)

    def add_media(self, seconds=10):
        """A video in a codec that no browser plays, the book, and one evidence image."""
        write_video(self.folder / "final.mp4", numbered_frames(10 * seconds, (160, 90)), fps=10, codec="mpeg4")
        book = Canvas(str(self.folder / "book.pdf"), pagesize=(600, 800))
        book.drawString(50, 700, "1   007   Ana Lima   BRA        5.800     9.100     14.900")
        book.save()
        (self.folder / "work" / "evidence").mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (120, 60), "teal").save(self.folder / "work" / "evidence" / "ana.jpg")
        self.revise(ANA, box="48 88 400 104")
        self.alignments[0] = matched("ana", ANA, 0.99, evidence="evidence/ana.jpg")

    def without_book(self, **manifest):
        self.manifest |= {"competitions": [{"id": "meet", "videos": "final.mp4"}]} | manifest
        self.scores, self.alignments = [], []
        return self
