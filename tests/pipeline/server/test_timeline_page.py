"""The timeline, in Chromium."""

import io
import re

import numpy as np
import pytest
from PIL import Image

from aqa_pipeline import ingest
from aqa_pipeline.base.clip_lists import ListedClip, read_clip_list
from aqa_pipeline.extractors.video.reader import open_video
from aqa_pipeline.pipeline.project import Project
from benchmarks.made_videos import number_of, numbered_frames, write_video
from tests.pipeline.server.keyboard import expect, in_view, press, press_with_alt_gr, saved
from tests.processes import wait_until

# From inside the page, so that the video cannot run to its end while a busy machine waits.
PLAY_A_MOMENT = """async () => {
    const space = () => document.body.dispatchEvent(new KeyboardEvent("keydown", {key: " ", bubbles: true}));
    const clock = () => document.querySelector(".clock").textContent;
    const before = clock();
    space();
    while (clock() === before) await new Promise(requestAnimationFrame);
    space();
}"""


def edit(page, keys):
    press(page, keys)
    saved(page)


def open_timeline(page, meet, videos, rows=None, **manifest):
    if rows:
        (meet.folder / "list.csv").write_text(rows)
        videos = {"path": videos, "clips": "list.csv"}
    meet.without_book(competitions=[{"id": "meet", "videos": videos}], **manifest).save()
    page.visit("#timeline")
    settled(page)


def settled(page):
    expect(page.locator(".screen:not(.loading) video")).to_be_attached()


def frame_on_screen(page):
    """From the pixels that the browser has painted."""
    settled(page)
    page.locator("video").evaluate("(video) => (video.style.objectFit = 'fill')")
    box = page.locator("video").bounding_box()
    strip = page.screenshot(clip=box | {"y": box["y"] + 30, "height": 4})
    return number_of(np.array(Image.open(io.BytesIO(strip))))


def listed(meet, *columns):
    project = Project.open(meet.folder)
    clips = [row.parse(ListedClip) for row in read_clip_list(project.path(project.manifest.videos[0].clips))]
    return [tuple(getattr(clip, name) for name in ("start", "end", *columns)) for clip in clips]


def test_clips_are_marked_by_key_and_the_review_follows(meet, page):
    write_video(meet.folder / "final.mp4", numbered_frames(300), fps=10)
    open_timeline(page, meet, "final.mp4", apparatus=["LATTE_ART", "TIE"], pairs="pairs.csv")
    edit(page, "i ArrowRight o u")
    assert not Project.open(meet.folder).manifest.videos[0].clips  # so it is one whole clip, as before
    edit(page, "i Shift+ArrowRight o 2")
    assert listed(meet, "apparatus", "kind") == [(1, 11.1, "TIE", "routine")]
    edit(page, "ArrowLeft ArrowLeft s k")
    assert listed(meet, "kind") == [(1, 9, "routine"), (9, 11.1, "replay")]
    edit(page, "ArrowUp j x")
    page.reload()
    expect(page.locator(".clock")).to_contain_text("0:00:01.000")
    edit(page, "u u")
    assert listed(meet, "kind") == [(1, 9, "routine"), (9, 11.1, "replay")]

    press(page, "Shift+ArrowRight Shift+ArrowRight ArrowLeft , , , , , , , , i Space")
    expect(page.locator(".clock")).to_have_text(re.compile(r"^0:00:2"))  # on into the next piece
    edit(page, "Space o")
    page.get_by_role("link", name="Go on to the review").click()
    page.get_by_role("link", name="first").click()
    expect(page.locator(".pair h1")).to_have_count(2)
    assert sorted(page.locator(".pair h1").all_inner_texts()) == ["final_0h00m01s", "final_0h00m19s"]


@pytest.mark.parametrize(("fps", "name"), [(25, "a.mp4"), (30000 / 1001, "a.mkv"), (50, "a.mp4")])
def test_the_frames_on_screen_at_in_and_out_are_the_first_and_last_that_ingest_takes(meet, page, fps, name):
    path = write_video(meet.folder / name, numbered_frames(230), fps=fps)
    open_timeline(page, meet, name)
    shown = []
    for keys, mark in (("ArrowRight .", "i"), (". .", "o"), (None, "i"), ("PageDown , , ,", "o")):
        press(page, keys) if keys else page.evaluate(PLAY_A_MOMENT)
        shown.append(frame_on_screen(page))
        press(page, mark)
    saved(page)
    ingest(meet.folder)
    with open_video(path) as video:
        taken = [[*video.frames(clip.start, clip.end)] for clip in Project.open(meet.folder).clips()]
    assert [number_of(frames[end].pixels) for frames in taken for end in (0, -1)] == shown
    assert (shown[0], shown[1], shown[3]) == (round(fps) + 1, round(fps) + 3, 226)


def test_the_third_hour_of_a_video_shows_the_frame_that_is_marked(meet, page):
    frames = [*range(0, 20_000, 100), *range(20_000, 20_100), 21_600]
    pictures = (next(numbered_frames(1, (160, 90), first=number)) for number in frames)
    write_video(meet.folder / "long.mkv", pictures, fps=2, codec="ffv1", ticks=frames)
    open_timeline(page, meet, "long.mkv", "Clip ID;Start;End;My Remark\n007;2:46:50;2:47:00;=keep me\n")
    edit(page, "ArrowDown ArrowRight [")
    [row] = read_clip_list(meet.folder / "list.csv")
    assert row.cells == {"clip_id": "007", "start": "10011", "end": "2:47:00", "my_remark": "=keep me"}
    assert row.headings["my_remark"] == "My Remark"
    assert frame_on_screen(page) == 2 * 10011


def test_fields_keep_the_focus_and_their_text_and_errors_stay(meet, server, page):
    open_timeline(page, meet, "final.mp4", "clip_id,start,end,apparatus,kind\na,0,2,VT,\nb,2,4,VT,replay\n")
    in_view(page, ".listed .row", ".tools button", "input[name=attempt]", ".track.whole")
    page.locator("input[name=athlete]").click()
    page.keyboard.type("Alexa Jinks")
    edit(page, "Tab")
    page.keyboard.type("214")
    page.locator("input[name=end]").fill("soon")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("end: 'soon'")
    edit(page, "2")
    expect(page.get_by_role("alert")).to_contain_text("end: 'soon'")
    page.locator("input[name=end]").fill("0:01,5")
    edit(page, "Enter")
    expect(page.get_by_role("alert")).to_be_empty()
    assert listed(meet, "athlete", "bib", "apparatus") == [(0, 1.5, "Alexa Jinks", "214", "FX"), (2, 4, "", "", "VT")]

    press(page, "ArrowRight ArrowRight .")
    press_with_alt_gr(page, "]")
    expect(page.locator("input[name=end]")).to_have_value("0:00:02.200")
    edit(page, "ArrowRight ArrowRight ArrowRight i 3 ArrowRight o")
    assert listed(meet, "apparatus") == [(0, 2.2, "FX"), (2, 4, "VT"), (5.1, 6.2, "BB")]

    server.stop()
    press(page, "u")
    expect(page.get_by_role("status")).to_have_text("Not saved")
    server.start()
    edit(page, "u")
    assert listed(meet) == [(0, 2.2), (2, 4)]


def test_a_list_that_was_read_before_a_save_does_not_replace_it(meet, page, routing):
    open_timeline(page, meet, "final.mp4", "clip_id,start,end,apparatus\na,0,2,VT\n")
    held = []
    page.route("**/api/timeline?*", lambda route: held.append((route, route.fetch())), times=1)
    page.locator("input[name=end]").fill("soon")
    press(page, "Enter")
    wait_until(lambda: page.wait_for_timeout(20) or held, 60)  # a route runs only during a call to the page
    edit(page, "2")
    [(route, stale)] = held
    route.fulfill(response=stale)
    page.wait_for_timeout(300)
    assert page.get_by_role("button", pressed=True).last.inner_text().startswith("FX")
    page.locator("input[name=end]").fill("1.5")
    edit(page, "Enter")
    assert listed(meet, "apparatus") == [(0, 1.5, "FX")]


def test_a_join_asks_about_two_athletes_and_a_drafted_name_stays_unconfirmed(meet, page):
    rows = "clip_id,start,end,athlete,athlete_as_read\na,1,2,,Cleared\nb,2,3,VARGA Mia,VARGA Mia\nc,3,4,Ana Lima,\n"
    open_timeline(page, meet, "final.mp4", rows)
    edit(page, "ArrowDown j")
    expect(page.locator(".listed .row").first).to_contain_text("VARGA Mia?")
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    edit(page, "j c")
    assert "VARGA Mia and Ana Lima" in asked[0]
    names = [(row.cells["athlete"], row.cells["athlete_as_read"]) for row in read_clip_list(meet.folder / "list.csv")]
    assert names == [("VARGA Mia", ""), ("Ana Lima", "")]
