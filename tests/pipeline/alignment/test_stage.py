"""align-scores on a small drawn broadcast and on a real excerpt, with real OCR."""

import shutil

import numpy as np
import pytest
import yaml
from PIL import Image, ImageDraw, ImageFont

import aqa_pipeline
from aqa_pipeline.annotation.matching import search
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.pipeline.project import Project
from benchmarks.made_videos import write_video

BOOK = """bib,athlete,apparatus,attempt,d,e,total
412,ABREU Ana,VT,1,6.0,9.166,15.166
412,ABREU Ana,VT,2,5.6,9.033,14.633
357,TANAKA Mei,VT,1,5.0,8.5,13.5
724,ROSSI Noor,VT,1,5.0,8.2,13.2
"""
CLIPS = "clip_id,start,end,apparatus\ncaptioned,0,2,VT\nupside-down,4,6,VT\nboard,6,8,VT\n"
FONT = ImageFont.load_default(18)


def plate(text):
    image = Image.new("RGB", (round(FONT.getlength(text)) + 12, 26), "white")
    ImageDraw.Draw(image).text((6, 2), text, "black", FONT)
    return image


def frames():
    """The camera pans over a board with another athlete's number during the last two clips."""
    blotches = np.random.default_rng(0).integers(30, 110, (18, 60, 3), dtype=np.uint8)
    scene = Image.fromarray(blotches).resize((600, 180), Image.Resampling.BICUBIC)
    scene.paste(plate("724"), (230, 20))
    for number in range(200):
        seconds, left = number / 25, max(0, 2 * (number - 100))
        frame = scene.crop((left, 0, left + 320, 180))
        if seconds < 1.5:
            frame.paste(plate("Ana ABREU"), (40, 140))
        if 2.2 < seconds < 3.6:
            frame.paste(plate("Ana ABREU   14.633"), (40, 140))
        if 4.7 < seconds < 5.3:
            frame.paste(plate("357").rotate(180), (4 * number - 380, 90))
        yield np.asarray(frame)


def write_manifest(folder, video, results="book.csv"):
    competition = {"id": "meet", "results": [str(results)], "videos": [video]}
    (folder / "data_manifest.yaml").write_text(yaml.safe_dump({"name": "test", "competitions": [competition]}))


@pytest.fixture(scope="module")
def aligned(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("aligned")
    write_video(folder / "meet.mp4", frames())
    (folder / "book.csv").write_text(BOOK)
    (folder / "clips.csv").write_text(CLIPS)
    write_manifest(folder, {"path": "meet.mp4", "clips": "clips.csv"})
    result = cli("align-scores", "-m", folder, "--workers", 1)
    assert result.exit_code == 0, result.output
    return folder


@pytest.fixture
def folder(aligned, tmp_path):
    return shutil.copytree(aligned, tmp_path / "moved")


@pytest.fixture
def searched(monkeypatch):
    """The starts of the clips that are searched from now on. Nothing is found in them."""
    starts = []
    monkeypatch.setattr(search, "search_clip", lambda video, window, *rest, **more: starts.append(window.start) or ())
    return starts


def rows_of(folder):
    return {row.clip_id: row for row in Project.open(folder).alignments()}


def test_captions_and_a_brief_bib_are_read_and_a_board_is_not(aligned):
    captioned, upside_down, board = rows_of(aligned).values()
    assert (captioned.status, captioned.total, captioned.caption_total) == ("matched", 14.633, 14.633)
    assert (upside_down.status, upside_down.athlete) == ("matched", "TANAKA Mei")
    assert (board.status, board.athlete) == ("unmatched", "")
    for row in (captioned, upside_down, board):
        assert {Image.open(aligned / "work" / name).format for name in row.evidence.split()} == {"JPEG"}


def test_a_moved_project_is_up_to_date(folder):
    assert aqa_pipeline.align_scores(folder).up_to_date


def test_a_corrected_book_or_a_typed_bib_costs_no_ocr(folder, searched):
    (folder / "book.csv").write_text(BOOK.replace("8.5,13.5", "8.6,13.6"))
    (folder / "clips.csv").write_text(CLIPS.replace("apparatus", "apparatus,bib").replace("8,VT", "8,VT,724"))
    aqa_pipeline.align_scores(folder)
    assert [row.total for row in rows_of(folder).values()] == [14.633, 13.6, 13.2]
    assert searched == []


def test_the_book_of_other_athletes_costs_no_ocr_either(folder, searched):
    (folder / "book.csv").write_text("bib,athlete,apparatus,total\n357,OKAFOR Nadia,VT,12.5")
    aqa_pipeline.align_scores(folder)
    assert [row.total for row in rows_of(folder).values()] == [None, 12.5, None]
    assert searched == []


def test_new_times_read_only_that_clip_and_the_pause_before_it(folder, searched):
    (folder / "clips.csv").write_text(CLIPS.replace("down,4,", "down,4.2,"))
    aqa_pipeline.align_scores(folder)
    assert searched == [0, 4.2]


def test_deleted_pictures_come_back_without_ocr(folder, searched):
    pictures = {path: path.read_bytes() for path in (folder / "work" / "evidence").iterdir()}
    (folder / "work" / rows_of(folder)["captioned"].caption_picture).unlink()
    assert not aqa_pipeline.align_scores(folder).up_to_date
    shutil.rmtree(folder / "work" / "evidence")
    aqa_pipeline.align_scores(folder)
    assert {path: path.read_bytes() for path in (folder / "work" / "evidence").iterdir()} == pictures
    assert searched == []


def test_a_damaged_reading_is_made_again(folder, searched):
    next(path for path in (folder / "work" / "cache" / "readings").iterdir() if "lines" in path.read_text()).write_text(
        "{"
    )
    (folder / "work" / "alignments.csv").unlink()
    aqa_pipeline.align_scores(folder)
    assert len(searched) == 1


def test_a_clip_that_fails_leaves_the_rest_and_is_tried_again(folder, monkeypatch, cli):
    def fail_once(video, window, *rest, **more):
        starts.append(window.start)
        if len(starts) == 1:
            raise AqaError("the video is damaged")
        return ()

    starts = []
    monkeypatch.setattr(search, "search_clip", fail_once)
    shutil.rmtree(folder / "work" / "cache")
    result = cli("align-scores", "-m", folder)
    assert result.exit_code == 1
    assert "captioned: the video is damaged" in result.output
    assert "could not be read" in rows_of(folder)["captioned"].reason
    assert cli("align-scores", "-m", folder).exit_code == 0
    assert starts == [0, 4, 6, 0]


def test_scores_that_name_their_clips_need_no_ocr(folder, searched):
    rows = [f"{clip_id},Athlete {clip_id},VT,13.5" for clip_id in rows_of(folder)]
    (folder / "book.csv").write_text("\n".join(["clip_id,athlete,apparatus,total", *rows]))
    shutil.rmtree(folder / "work" / "cache")
    aqa_pipeline.align_scores(folder)
    assert {row.status for row in rows_of(folder).values()} == {"matched"}
    assert searched == []


def test_missing_weights_are_one_clear_error(folder, cli):
    result = cli("align-scores", "-m", folder, "--bib-weights", folder / "none.pt")
    assert result.exit_code == 2
    assert "none.pt: there is no such file" in result.output
    assert aqa_pipeline.align_scores(folder).up_to_date


def test_a_real_caption_names_hong_but_not_which_vault(real_data, tmp_path):
    video = {"path": str(real_data / "video" / "finegym_vt_02.gif"), "apparatus": "VT"}
    write_manifest(tmp_path, video, real_data / "books" / "hp2PJMAJqyA.pdf")
    aqa_pipeline.align_scores(tmp_path)
    [row] = rows_of(tmp_path).values()
    assert (row.status, row.athlete, row.bib, row.caption_total) == ("ambiguous", "HONG Un Jong", "719", None)
    totals = {score.score_id: score.total for score in Project.open(tmp_path).scores()}
    assert [totals[score_id] for score_id in row.runners_up.split()] == [15.666, 15.6]
