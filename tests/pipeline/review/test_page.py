"""The review page, in Chromium."""

import pytest

from aqa_pipeline.base.records import Alignment
from tests.pipeline.review.meet import CHO_2, EVA, Meet, clip, matched, score

expect = pytest.importorskip("playwright.sync_api").expect


def at(page, clip_id):
    expect(page.locator(".stage h1").first).to_have_text(clip_id)


def saved(page):
    expect(page.get_by_role("status")).to_have_text("Saved")


def test_an_annotator_works_through_the_clips_by_key(meet, page):
    meet.add_media()
    meet.sheets()
    page.goto("/")
    page.get_by_role("link", name="first").click()
    expect(page.locator(".queue strong")).to_have_text(["who", "cho", "dee", "bea", "ana"])

    at(page, "who")
    page.keyboard.press("/")
    page.keyboard.type("park ev")
    page.keyboard.press("Enter")
    expect(page.locator(".correction h2")).to_have_text("Eva Park")
    page.keyboard.press("Enter")

    at(page, "cho")
    page.keyboard.press("2")

    at(page, "dee")
    page.keyboard.press("a")
    expect(page.get_by_role("alert")).to_contain_text("do not hold")
    page.keyboard.press("c")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("arithmetic")
    page.locator("input[name=e]").fill("9,5")
    page.keyboard.press("Enter")

    at(page, "bea")
    page.keyboard.press("n")
    page.keyboard.type("a replay, I think")
    page.keyboard.press("Enter")
    page.keyboard.press("r")

    at(page, "ana")
    expect(page.locator("video")).to_have_js_property("videoWidth", 160)
    expect(page.locator(".crops img")).to_have_js_property("naturalWidth", 120)
    expect(page.locator(".line img")).to_have_js_property("naturalWidth", 900)
    page.keyboard.press("a")
    expect(page.locator(".ending")).to_contain_text("All done")
    saved(page)
    rows = {row["clip_id"]: row for row in meet.rows("first")}
    assert [row["verdict"] for row in rows.values()] == ["accept", "reject", "correct", "correct", "correct"]
    assert (rows["who"]["correct_score_id"], rows["cho"]["correct_score_id"]) == (EVA.score_id, CHO_2.score_id)
    assert (rows["dee"]["correct_e"], rows["bea"]["note"]) == ("9,5", "a replay, I think")
    assert not any(row["verdict"] for row in meet.rows("second"))

    page.keyboard.press("u")
    at(page, "ana")
    assert meet.row("first", "ana")["verdict"] == ""

    meet.type("first", "ana", verdict="reject")
    page.keyboard.press("a")
    expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
    expect(page.locator(".notice")).to_have_text("Your answer: reject")
    assert meet.row("first", "ana")["verdict"] == "reject"


def test_the_adjudicator_sees_both_answers_as_text_and_upholds_one(meet, page):
    name, clip_id = "<img src=x onerror=alert(1)>", "../a b?c#<b>&d"
    meet.add_media()
    meet.scores.append(odd := score(name, "99", 5.0, 9.0))
    meet.clips.append(clip(clip_id, 1))
    meet.alignments.append(matched(clip_id, odd))
    meet.sheets()
    meet.type("first", clip_id, verdict="accept", note="<script>alert(2)</script>")
    meet.type("second", clip_id, verdict="reject")
    page.goto("/#review/adjudicator")
    at(page, clip_id)
    expect(page.locator(".side").first).to_contain_text(name)
    expect(page.locator(".side").first).to_contain_text("<script>alert(2)</script>")
    expect(page.locator("video")).to_have_js_property("videoWidth", 160)
    page.keyboard.press("1")
    saved(page)
    assert meet.row("conflicts", clip_id)["resolution"] == "first"
    assert meet.settled().labels[clip_id].approved_by == ("first", "adjudicator")


def test_a_score_is_entered_from_the_screen(tmp_path, page):
    meet = Meet(tmp_path)
    meet.add_media()
    meet.without_book().clips = [clip("ana", 0)]
    meet.alignments = [Alignment(clip_id="ana", status="unmatched", caption_d=5.8, caption_total=14.9)]
    meet.sheets()
    page.goto("/#review/second")
    at(page, "ana")
    expect(page.locator("video")).to_have_js_property("duration", 2)
    page.keyboard.press("]")
    expect(page.locator("video")).to_have_js_property("duration", 9)
    page.keyboard.press("c")
    page.keyboard.type("Ana Lima")
    expect(page.locator("input[name=d]")).to_have_value("5.8")
    page.locator("input[name=e]").fill("9.1")
    page.keyboard.press("Enter")
    saved(page)
    meet.type("first", "ana", verdict="correct", correct_athlete="LIMA Ana", correct_e="9.1")
    label = meet.settled().labels["ana"].score
    assert (label.source, label.status, label.d, label.e, label.total) == ("broadcast", "verified", 5.8, 9.1, 14.9)


def test_pairs_are_made_side_by_side(tmp_path, page):
    meet = Meet(tmp_path)
    meet.add_media()
    meet.without_book(pairs="pairs.csv").clips = meet.clips[:3]
    meet.sheets()
    page.goto("/#review/first")
    for row, key in zip(meet.rows("first"), ("ArrowLeft", "t", "ArrowRight"), strict=True):
        expect(page.locator(".pair h1")).to_have_text([row["left"], row["right"]])
        expect(page.locator("video").last).to_have_js_property("videoWidth", 160)
        page.keyboard.press(key)
    expect(page.locator(".ending")).to_be_visible()
    saved(page)
    assert [row["verdict"] for row in meet.rows("first")] == ["left", "tie", "right"]
