"""Diving and skating go the whole way, from a real book and drawn footage to both models."""

import av
import pandas as pd
import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageDraw, ImageFont

import aqa_pipeline
from aqa_pipeline.base.records import Alignment, Score
from aqa_pipeline.base.tables import read_records, read_rows, write_rows
from aqa_pipeline.dataset.hdf5 import Contents
from tests.models.made_datasets import SMALL

FPS, SLOT_SECONDS = 4, 12

# Each clip has a caption before it, and may have one after it. Then come the label's athlete, attempt, d, e and total.
DIVES = [
    (["CHN  CAO Yuan", "ROUND 2    DIFFICULTY 3.4"], [], ("CAO Yuan", 2, 3.4, 25.5, 86.7)),
    (["RUS  Evgeny KUZNETSOV", "ROUND 3"], [], ("KUZNETSOV Evgeny", 3, 3.5, 25.5, 89.25)),
    (["RUS  Ilia ZAKHAROV"], ["RUS  Ilia ZAKHAROV", "SCORE 68.25"], ("ZAKHAROV Ilia", 3, 3.5, 19.5, 68.25)),
    (["CHN  CAO Yuan"], ["CHN  CAO Yuan", "SCORE 79.20    TOTAL 324.50"], ("CAO Yuan", 4, 3.6, 22.0, 79.2)),
]
PROGRAMMES = [
    (
        ["RUS  Elena SOKOLOVA"],
        ["RUS  Elena SOKOLOVA", "TES 31.70   PCS 26.24   57.94"],
        ("Elena SOKOLOVA", None, 31.7, 26.24, 57.94),
    ),
    (["JPN  ONDA Yoshie"], [], ("Yoshie ONDA", None, 30.5, 23.4, 53.9)),
    (["USA  Alissa CZISNY"], [], ("Alissa CZISNY", None, 29.3, 23.52, 52.82)),
    (["USA  Beatrisa LIANG"], ["USA  Beatrisa LIANG", "TOTAL 47.54"], ("Beatrisa LIANG", None, 26.1, 22.44, 47.54)),
]


def picture(lines=(), place=None):
    image = Image.new("RGB", (480, 270), "#27648d")
    pen = ImageDraw.Draw(image)
    if place is not None:
        pen.ellipse((40 + 90 * place, 60, 110 + 90 * place, 170), "#d9a77c")
    for down, line in enumerate(lines):
        pen.rectangle((40, 200 + 28 * down, 440, 228 + 28 * down), "#101828")
        pen.text((52, 203 + 28 * down), line, "white", ImageFont.load_default(19))
    return image


def draw_video(path, clips):
    """Each slot is a pause, 2 s of caption, the clip's 3 s, 2 s of caption and a pause."""
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=FPS, options={"preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = 480, 270, "yuv420p"
        for number, (before, after, _) in enumerate(clips):
            moving = [picture(place=(number + step / 4) % 4) for step in range(3 * FPS)]
            for image in (
                [picture()] * 3 * FPS
                + [picture(before)] * 2 * FPS
                + moving
                + [picture(after)] * 2 * FPS
                + [picture()] * 2 * FPS
            ):
                file.mux(stream.encode(av.VideoFrame.from_image(image)))
        file.mux(stream.encode())


def answer(sheet, answers):
    rows = [
        row.cells | answers.get(row.cells["clip_id"], {"verdict": "accept"}) for row in read_rows(sheet, ["clip_id"])
    ]
    write_rows(sheet, list(rows[0]), rows)
    return rows


@pytest.mark.parametrize(
    ("rule", "book", "pages", "apparatus", "clips"),
    [
        ("diving", "fina-ws-2015-london.pdf", [15], "3m springboard", DIVES),
        ("skating", "skate-america-2005-ladies-short.pdf", [0, 1], "short program", PROGRAMMES),
    ],
    ids=["diving", "skating"],
)
def test_from_a_real_book_to_both_models(real_data, tmp_path, rule, book, pages, apparatus, clips):
    with pdfium.PdfDocument(real_data / "sports" / rule / book) as whole, pdfium.PdfDocument.new() as part:
        part.import_pages(whole, pages)
        part.save(tmp_path / "book.pdf")
    draw_video(tmp_path / "v.mp4", clips)
    listed = [
        {"clip_id": f"c{n}", "start": SLOT_SECONDS * n + 5, "end": SLOT_SECONDS * n + 8} for n in range(len(clips))
    ]
    write_rows(tmp_path / "v.csv", list(listed[0]), listed)
    manifest = tmp_path / "data_manifest.yaml"
    manifest.write_text(f"""name: {rule}
competitions:
  - id: meet
    results: [book.pdf]
    videos: [{{path: v.mp4, clips: v.csv, apparatus: {apparatus}}}]
extract: {{backbone: resnet18, segment_frames: 8}}
review: {{annotators: [ann, bob]}}
""")
    work = tmp_path / "work"

    aqa_pipeline.align_scores(manifest)
    scores = {score.score_id: score for score in read_records(work / "scores.csv", Score)}
    assert {(score.rule, score.status) for score in scores.values()} == {(rule, "verified")}
    matched = [scores.get(row.score_id, Score()) for row in read_records(work / "alignments.csv", Alignment)]
    assert [(s.athlete, s.attempt, s.d, s.e, s.total) for s in matched] == [label for *_, label in clips]

    # The review checks a correction by the sport's own arithmetic.
    aqa_pipeline.review_sheets(manifest)
    _, _, d, e, _ = clips[0][2]
    by_another_rule = d + e if rule == "diving" else d * e
    answer(work / "review" / "bob.csv", {})
    answer(work / "review" / "ann.csv", {"c0": {"verdict": "correct", "correct_total": f"{by_another_rule:.2f}"}})
    assert [failure.clip_id for failure in aqa_pipeline.review_merge(manifest).failures] == ["c0"]
    answer(work / "review" / "ann.csv", {"c0": {"verdict": "accept", "correct_total": ""}})
    assert not aqa_pipeline.review_merge(manifest).failures

    (tmp_path / "split.csv").write_text("clip_id,split\nc0,train\nc1,train\nc2,train\nc3,test\n")
    aqa_pipeline.build(manifest, official_split=tmp_path / "split.csv")
    labels = Contents.read(work / "dataset.h5").labels
    assert set(labels["rule"]) == {rule}
    assert labels["total"].tolist() == pytest.approx([label[-1] for *_, label in clips])
    assert all(labels["marks" if rule == "diving" else "elements"])

    for model in ("finegrade", "harp"):
        assert not aqa_pipeline.train(model, work / "dataset.h5", tmp_path / model, settings=SMALL).failures
    predicted = pd.read_csv(tmp_path / "finegrade" / "predictions.csv")
    d, e = predicted["d"], predicted["e"]
    assert predicted["score"].tolist() == pytest.approx((d * e if rule == "diving" else d + e).tolist(), rel=1e-3)
