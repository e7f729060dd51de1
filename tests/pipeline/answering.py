"""Standing in for both annotators."""

from aqa_pipeline.base.tables import read_rows, write_rows


def answer_everything(folder):
    for name in ("first", "second"):
        sheet = folder / "work" / "review" / f"{name}.csv"
        rows = [row.cells | {"verdict": "accept"} for row in read_rows(sheet, ["clip_id"])]
        write_rows(sheet, list(rows[0]), rows, for_excel=True)
