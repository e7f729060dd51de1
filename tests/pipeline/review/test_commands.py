"""The commands, with the stages before them."""

import h5py
import numpy as np
import pytest
from PIL import Image, ImageDraw

from aqa_pipeline.pipeline.server.timeline import Change, change_clip_list
from benchmarks.made_videos import write_video
from tests.pipeline.review.meet import Meet


@pytest.fixture
def latte(tmp_path):
    """Three clips, and neither results nor pairs."""
    meet = Meet(tmp_path)
    meet.add_media()
    (tmp_path / "list.csv").write_text("clip_id,start,end\na,0,3\nb,3,6\nc,6,9\n")
    videos = {"path": "final.mp4", "clips": "list.csv"}
    meet.without_book(apparatus="LATTE_ART", competitions=[{"id": "cafe", "videos": videos}]).save()
    return meet


def test_merge_exits_with_1_for_a_refused_row_and_says_what_is_next(latte, cli):
    def merge():
        return cli("review", "merge", "-m", latte.folder)

    assert "3 pairs for each annotator" in cli("review", "sheets", "-m", latte.folder).output
    one, *others = [row["clip_id"] for row in latte.rows("first")]
    latte.both(one, "accept")
    result = merge()
    assert (result.exit_code, "first.csv, row 2: verdict 'accept'" in result.output) == (1, True)
    latte.type("first", one, verdict="left")
    latte.type("second", one, verdict="right")
    for pair in others:
        latte.both(pair, "left")
    result = merge()
    assert (result.exit_code, "Next: the adjudicator" in result.output) == (0, True)
    latte.type("conflicts", one, resolution="first")
    assert "Next: aqa-pipeline build" in merge().output


def test_a_sheet_without_its_columns_is_unusable_input(latte, cli):
    cli("review", "sheets", "-m", latte.folder)
    latte.path("first").write_text("clip_id,verdict\na,left\n")
    result = cli("review", "merge", "-m", latte.folder)
    assert (result.exit_code, "no column named fingerprint" in result.output) == (2, True)


def test_from_a_broadcast_with_no_clip_list_and_no_book_to_a_dataset(tmp_path, cli):
    routine = Image.new("RGB", (640, 360), "navy")
    caption = routine.copy()
    draw = ImageDraw.Draw(caption)
    draw.text((60, 270), "BRA  LIMA Ana", font_size=26)
    draw.text((60, 305), "D 5.800    E 9.100    Total 14.900", font_size=26)
    write_video(tmp_path / "final.mp4", [np.array(routine)] * 32 + [np.array(caption)] * 48, fps=16)
    meet = Meet(tmp_path).without_book(extract={"backbone": "resnet18"})
    project = meet.save()
    marked = Change(after={"clip_id": "007", "start": "0", "end": "2", "apparatus": "VT"})
    change_clip_list(project, project.manifest.videos[0], [marked])

    assert cli("review", "sheets", "-m", tmp_path).exit_code == 0
    meet.both("007", "accept")
    assert cli("build", "-m", tmp_path).exit_code == 0
    with h5py.File(project.dataset_h5) as dataset:
        label = {name: column[0] for name, column in dataset["labels"].items()}
    expected = {"clip_id": b"007", "athlete": b"LIMA Ana", "source": b"broadcast", "score_status": b"verified"}
    assert label.items() >= expected.items()
    assert [label[name] for name in ("d", "e", "total")] == pytest.approx([5.8, 9.1, 14.9])
