"""Real frames, through real OCR."""

import csv

import numpy as np
from PIL import Image

from aqa_pipeline.annotation.captions.overlays import OverlayWatcher
from aqa_pipeline.annotation.ocr.engines import Remembering, load_ocr
from aqa_pipeline.annotation.ocr.pictures import Frame
from tests.annotation.matching.meet import clip, match, score
from tests.annotation.matching.test_results import DIVES, dive


def lines_in(path, first):
    """As if the frame stood for three seconds."""
    picture = Image.open(path).convert("RGB")
    picture.thumbnail((1280, 720))
    watcher = OverlayWatcher(Remembering(load_ocr()))
    for seconds in (0, 0.25, 0.5, 3):
        watcher.watch(Frame(first + seconds, np.asarray(picture)))
    return list(watcher.lines)


def test_running_scores_tickers_and_logos_are_nobodys(real_data):
    totals = (109.69, 26.66, 80.33, 85.16, 94.52)
    book = [score(f"{total}", "2016", f"ROSSI No{total:.0f}", total, 0, "FS") for total in totals]
    with (real_data / "graphics" / "truth.csv").open(encoding="utf-8") as file:
        names = [row["file"] for row in csv.DictReader(file) if row["kind"] != "intro" and not row["bib"]]
    for name in names:
        lines = lines_in(real_data / "graphics" / name, 29)
        for scores in (book, []):
            [row] = match(clip(20, apparatus="FS"), lines, book=scores)
            assert (row.status, row.athlete, row.caption_d, row.caption_total) == ("unmatched", "", None, None), name


def test_a_dive_is_matched_by_its_round_unless_that_is_misread(real_data):
    pair = [dive("CAO Yuan / ZHANG Yanquan", n, d, 90, "3M_SYNCHRO") for n, d in ((5, 3.3), (6, 3.6))]
    outcomes = [
        match(clip(20, apparatus="3M_SYNCHRO"), lines_in(real_data / "graphics" / name, 20), book=DIVES + pair)[0]
        for name in ("dive_london_intro_a.jpg", "dive_london_intro_b.jpg")
    ]
    assert outcomes[0].score_id == "hausding-2"
    assert outcomes[1].athlete == "CAO Yuan / ZHANG Yanquan"
    assert outcomes[1].score_id in ("cao-6", "")  # its 6 is blurred
