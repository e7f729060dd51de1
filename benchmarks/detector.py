"""What a bib detector that is trained on a project adds, on videos that it has not seen. The bibs are drawn.

python -m benchmarks.detector [--videos 6] [--epochs 40] [--image-size 320] [--start-from WEIGHTS] [--folder DIR]
"""

import argparse
import tempfile
from pathlib import Path

import aqa_pipeline
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.tables import read_rows, write_rows
from aqa_pipeline.pipeline.project import Project
from benchmarks.meets.drawing import make_project


def reviewed_project(folder: Path, videos: int) -> None:
    """Each clip shows a bib and has a score of its own in the book. Simulated annotators accept them all."""
    truth = make_project(folder, "detector", videos, bibs_alone=True)
    for name, keys in grouped(truth, lambda key: key.split("-")[0]).items():
        rows = [{"clip_id": key, "bib": truth[key][1].athlete.bib, "athlete": key, "total": 13} for key in keys]
        write_rows(folder / f"{name}-scores.csv", list(rows[0]), rows)
    aqa_pipeline.review_sheets(folder)
    project = Project.open(folder)
    for annotator in project.manifest.review.annotators:
        sheet = project.review_folder / f"{annotator}.csv"
        rows = [row.cells | {"verdict": "accept"} for row in read_rows(sheet, ["clip_id"])]
        write_rows(sheet, list(rows[0]), rows, for_excel=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=6)
    parser.add_argument("--epochs", type=int, default=40)
    parser.add_argument("--image-size", type=int, default=320)
    parser.add_argument("--start-from", type=Path)
    parser.add_argument("--folder", type=Path)
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.pop("folder") or Path(scratch)
        reviewed_project(folder, options.pop("videos"))
        report = aqa_pipeline.train_detector(folder, folder / "bibs.pt", batch_size=8, **options)
        print(report.summary, *report.details, *report.warnings, sep="\n")


if __name__ == "__main__":
    main()
