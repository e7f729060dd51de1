"""The timeline, in Chromium."""

import io
import re

import numpy as np
import pytest
from PIL import Image

from aqa_pipeline.base.clip_lists import ListedClip, read_clip_list
from tests.extractors.made_videos import number_of, numbered_frames, write_video
from tests.pipeline.review.meet import Meet

expect = pytest.importorskip("playwright.sync_api").expect


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def edit(page, keys):
    press(page, keys)
    expect(page.get_by_role("status")).to_have_text("Saved")


def test_clips_are_marked_by_key_with_no_draft_and_no_scores(tmp_path, page):
    meet = Meet(tmp_path)
    meet.add_media(seconds=30)
    project = meet.without_book(apparatus=["LATTE_ART", "TIE"]).save()
    path = project.clip_list_of(project.manifest.videos[0])

    def listed():
        clips = [row.parse(ListedClip) for row in read_clip_list(path)]
        return [(clip.start, clip.end, clip.apparatus, clip.kind) for clip in clips]

    page.goto("/#timeline")
    expect(page.locator("video")).to_have_js_property("videoWidth", 160)
    edit(page, "ArrowRight i Shift+ArrowRight . o 2")
    assert listed() == [(1, 11.1, "TIE", "routine")]
    edit(page, "ArrowLeft ArrowLeft s k")
    assert listed() == [(1, 9.1, "TIE", "routine"), (9.1, 11.1, "TIE", "replay")]
    edit(page, "Shift+ArrowRight ] ArrowUp ArrowUp j")
    assert listed() == [(1, 19.1, "TIE", "routine")]
    edit(page, "x")
    assert listed() == []
    edit(page, "u u")
    assert listed() == [(1, 9.1, "TIE", "routine"), (9.1, 19.1, "TIE", "replay")]

    press(page, "Shift+ArrowRight Shift+ArrowRight ArrowRight ArrowRight Space")
    expect(page.locator(".clock")).to_have_text(re.compile(r"0:00:2[4-9]|0:00:30\."))  # on into the next piece
    page.get_by_role("button", name="Update the review").click()
    expect(page.locator("#summary")).to_contain_text("review sheets")
    assert [clip.clip_id for clip in project.clips()] == ["final_0h00m01s"]


def test_the_third_hour_of_a_video_shows_the_frame_that_is_marked(tmp_path, page):
    frames = [*range(0, 20_000, 100), *range(20_000, 20_100), 21_600]
    pictures = (next(numbered_frames(1, (160, 90), first=number)) for number in frames)
    write_video(tmp_path / "long.mkv", pictures, fps=2, codec="ffv1", ticks=frames)
    (tmp_path / "list.csv").write_text("Clip ID;Start;End;My Remark\n007;2:46:50;2:47:00;=keep me\n")
    Meet(tmp_path, competitions=[{"id": "meet", "videos": {"path": "long.mkv", "clips": "list.csv"}}]).save()
    page.goto("/#timeline")
    expect(page.locator(".listed .row")).to_have_count(1)
    edit(page, "ArrowDown ArrowRight [")
    [row] = read_clip_list(tmp_path / "list.csv")
    assert row.cells == {"clip_id": "007", "start": "10011", "end": "2:47:00", "my_remark": "=keep me"}
    assert row.headings["my_remark"] == "My Remark"
    expect(page.locator(".screen:not(.loading) video")).to_have_js_property("currentTime", 3.002)
    expect(page.locator("video")).to_have_js_property("seeking", False)
    page.locator("video").evaluate("(video) => (video.style.objectFit = 'fill')")
    assert number_of(np.array(Image.open(io.BytesIO(page.locator("video").screenshot())))) == 2 * 10011


def test_a_drafted_name_stays_unconfirmed_through_a_join_until_it_is_confirmed(tmp_path, page):
    meet = Meet(tmp_path, competitions=[{"id": "meet", "videos": {"path": "final.mp4", "clips": "list.csv"}}])
    meet.add_media(seconds=4)
    meet.save()
    path = tmp_path / "list.csv"
    path.write_text("clip_id,start,end,athlete,athlete_as_read\na,1,2,,Cleared Name\nb,2,3,VARGA Marta,VARGA Marta\n")
    page.goto("/#timeline")
    expect(page.locator(".listed .row")).to_have_count(2)
    edit(page, "ArrowDown j")
    expect(page.locator(".listed .row")).to_contain_text(["VARGA Marta?"])
    edit(page, "c")
    [row] = read_clip_list(path)
    assert (row.cells["athlete"], row.cells["athlete_as_read"]) == ("VARGA Marta", "")
