"""The review page, in Chromium."""

from aqa_pipeline.base.records import Alignment
from tests.pipeline.review.meet import CHO_2, EVA, clip, matched, score
from tests.pipeline.server.keyboard import expect, in_view, press, press_with_alt_gr, saved
from tests.processes import wait_until


def at(page, title):
    """Wait until this is on screen and may be answered."""
    expect(page.locator(".stage.ready h1").first).to_have_text(title)


def correct_to(page, typed, athlete):
    """Search the book, and save the routine that is found."""
    press(page, "/")
    page.keyboard.type(typed)
    press(page, "Enter")
    expect(page.locator(".correction h2")).to_have_text(athlete)
    press(page, "Enter")


def verdicts(server, who="first"):
    return {entry.item_id: entry.answer.verdict for entry in server.session.entries(who) if entry.answer}


def label(server, clip_id, who="first"):
    return server.session.entry(who, clip_id).answer.score


def test_an_annotator_works_through_the_clips_by_key(meet, server, page):
    page.visit("")
    page.get_by_role("link", name="first").click()
    at(page, "ana")
    expect(page.locator(".queue strong")).to_have_text(["ana", "bea", "cho", "dee", "who"])
    expect(page.locator("video")).to_have_js_property("videoWidth", 160)
    expect(page.locator(".crops img")).to_have_js_property("naturalWidth", 120)
    in_view(page, "video", ".line img", ".tile.total", ".actions button")
    page.set_viewport_size({"width": 960, "height": 625})
    in_view(page, "video", ".line img", ".tile.total", ".actions button")
    press(page, "f a")

    at(page, "bea")
    expect(page.locator("video")).to_have_js_property("playbackRate", 2)
    press(page, "n")
    page.keyboard.type("a replay, I think")
    press(page, "Enter r")
    at(page, "cho")
    press(page, "2")

    at(page, "dee")
    press(page, "a")
    expect(page.get_by_role("note")).to_contain_text("do not hold")
    press(page, "c Enter")
    expect(page.get_by_role("alert")).to_contain_text("Not saved. dee")
    expect(page.get_by_role("alert")).not_to_contain_text("correct_")
    press_with_alt_gr(page, "]", windows=False)
    expect(page.get_by_role("button", name="after")).to_have_attribute("aria-pressed", "true")
    press(page, "] Tab")
    page.keyboard.type("9,5")
    expect(page.locator(".sum.good")).to_contain_text("= 14.500")
    press(page, "Enter")

    at(page, "who")
    expect(page.get_by_role("alert")).to_be_empty()
    correct_to(page, "park ev", "Eva Park")
    expect(page.locator(".ending")).to_contain_text("All done")
    assert list(verdicts(server).values()) == ["accept", "reject", "correct", "correct", "correct"]
    assert (label(server, "who"), label(server, "cho")) == (EVA, CHO_2)
    assert (label(server, "dee").d, label(server, "dee").e) == (5, 9.5)
    assert server.session.entry("first", "bea").note == "a replay, I think"
    assert not verdicts(server, "second")


def test_a_double_press_answers_one_clip_and_her_own_saves_do_not_collide(server, page, routing):
    page.visit("#review/first")
    at(page, "ana")
    held = []
    page.route("**/api/answers", lambda route: held.append(route), times=1)
    # From inside the page, so that a busy machine cannot part the two presses.
    page.evaluate("""async () => {
        const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "a", bubbles: true}));
        const second = new KeyboardEvent("keydown", {key: "a", bubbles: true});
        press();
        await new Promise((resolve) => setTimeout(resolve, 140));
        document.body.dispatchEvent(second);
    }""")
    at(page, "bea")
    page.locator("button.accept").dblclick()
    at(page, "cho")
    press(page, "ArrowUp")
    at(page, "bea")
    expect(page.get_by_role("status")).to_have_text("Saving…")
    press(page, "r")
    held[0].continue_()
    saved(page)
    assert verdicts(server) == {"ana": "accept", "bea": "reject"}


def test_nothing_is_lost_or_undone_twice_while_the_server_is_down(server, page):
    page.visit("#review/first")
    for clip_id in ("ana", "bea"):
        at(page, clip_id)
        press(page, "r")
    at(page, "cho")
    saved(page)
    server.stop()
    press(page, "u")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was undone")
    server.start()
    press(page, "u")
    at(page, "bea")
    assert verdicts(server) == {"ana": "reject"}

    server.stop()
    press(page, "a")
    expect(page.get_by_role("status")).to_have_text("1 waiting to be saved")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("about:blank")
    server.start()
    page.visit("#review/first")
    saved(page)
    assert verdicts(server) == {"ana": "reject", "bea": "accept"}
    page.reload()
    at(page, "cho")
    press(page, "u")
    at(page, "bea")
    assert verdicts(server) == {"ana": "reject"}


def test_a_clip_that_was_not_shown_cannot_be_accepted_and_errors_stay(meet, server, page, routing):
    (meet.folder / "final.mp4").rename(meet.folder / "away.mp4")
    page.route("**/api/items?*", lambda route: route.fulfill(status=503, json={"error": "It cannot be read."}))
    page.visit("#review/first")
    expect(page.get_by_role("alert")).to_contain_text("It cannot be read.")
    page.unroute("**/api/items?*")
    press(page, "a")
    at(page, "ana")
    press(page, "a")
    at(page, "ana")
    expect(page.locator(".screen")).to_contain_text("final.mp4 is missing")
    (meet.folder / "away.mp4").rename(meet.folder / "final.mp4")
    press(page, "a")
    expect(page.locator(".stage.ready video")).to_be_visible()
    assert not verdicts(server)

    page.route("**/api/answers", lambda route: route.fulfill(status=503, json={"error": "The disk is full."}), times=1)
    press(page, "a")
    expect(page.get_by_role("alert")).to_contain_text("ana: The disk is full")
    page.visit("#review/first/bea")
    at(page, "bea")
    press(page, "a")
    saved(page)
    page.get_by_role("button", name="Show it").click()
    at(page, "ana")
    press(page, "a")
    expect(page.get_by_role("alert")).to_be_empty()
    assert verdicts(server) == {"ana": "accept", "bea": "accept"}


def test_the_form_holds_her_correction_and_she_is_told_when_it_stops_counting(server, page):
    page.visit("#review/first/who")
    at(page, "who")
    press(page, "/ 7 Enter")
    page.locator("input[name=total]").fill("14966")
    expect(page.locator(".sum.bad")).to_contain_text("14966")
    page.locator("input[name=total]").fill("14.9")
    for name in "de":
        page.locator(f"input[name={name}]").fill("")
    press(page, "Enter")
    at(page, "ana")
    assert [getattr(label(server, "who"), name) for name in ("athlete", "d", "e")] == ["Ana Lima", None, None]
    press(page, "a")
    page.get_by_role("alert").filter(has_text="who: Your answer does not count").get_by_text("Show it").click()
    at(page, "who")
    expect(page.locator(".line figcaption")).to_contain_text("Ana Lima")
    press(page, "c")
    expect(page.locator(".correction h2")).to_have_text("Ana Lima")
    expect(page.locator("input[name=d]")).to_have_value("")


def test_what_she_saves_in_her_sheet_reaches_the_page_and_a_clash_is_put_to_her(meet, server, page):
    opened = meet.rows("first")
    page.visit("#review/first/cho")
    at(page, "cho")
    press(page, "1")
    saved(page)
    wait_until(lambda: meet.row("first", "cho")["verdict"], 60)  # her older copy goes over a sheet that has caught up
    meet.write("first", [row | {"verdict": "reject"} for row in opened])
    page.get_by_role("button", name="Show it").click()
    at(page, "cho")
    expect(page.locator(".side")).to_have_count(2)
    page.locator(".side", has_text="CHO Min Ji").click()
    expect(page.locator(".ending")).to_contain_text("All done")
    assert verdicts(server) == dict.fromkeys(("ana", "bea", "dee", "who"), "reject") | {"cho": "correct"}


def test_she_finds_any_clip_among_hundreds_and_her_place_after_a_break(meet, page):
    meet.clips += [clip(f"extra-{number}", 9 + number / 1000) for number in range(300)]
    meet.sheets()
    page.visit("#review/first")
    at(page, "ana")
    press(page, "s")
    page.keyboard.type("ROUX bea")
    expect(page.locator(".queue strong")).to_have_text(["bea"])
    page.get_by_label("Find a clip").fill("extra-298")
    press(page, "Enter")
    at(page, "extra-298")
    assert page.url.endswith("#review/first/extra-298")
    press(page, "r")
    saved(page)
    page.get_by_label("Find a clip").fill("")
    page.get_by_label("Show", exact=True).select_option("rejected")
    expect(page.locator(".queue strong")).to_have_text(["extra-298"])
    page.get_by_role("link", name="Switch role").click()
    page.get_by_role("link", name="first").click()
    at(page, "extra-299")
    in_view(page, ".queue .current")


def test_sure_matches_and_replays_come_a_dozen_to_a_screen(meet, server, page):
    sure = {"confirmed_by": "name score", "shown_score": "agrees", "caption_picture": "evidence/ana.jpg"}
    meet.scores = [score(f"Athlete {number}", f"{number}", 5, 8 + number / 10) for number in range(12)]
    meet.clips = [clip(f"c{number}", number / 2) for number in range(13)]
    meet.alignments = [matched(f"c{number}", each, **sure) for number, each in enumerate(meet.scores)]
    meet.alignments.insert(3, Alignment(clip_id="c12", status="replay", replay_of="c2"))
    meet.clips[12] = clip("c12", 1.2)
    meet.alignments[0] = matched("c0", meet.scores[0], **sure | {"caption_picture": "evidence/lost.jpg"})
    meet.sheets()
    page.visit("#review/first")
    at(page, "12 clips at a glance")
    in_view(page, ".glance")
    page.locator(".glance[data-id=c5]").click()
    press(page, "a")
    at(page, "c0")  # its caption could not be shown
    saved(page)
    assert verdicts(server) == {f"c{number}": "accept" for number in (1, 2, 3, 4, 6, 7, 8, 9, 10)} | {"c12": "replay"}
    press(page, "u")
    at(page, "10 clips at a glance")
    assert not verdicts(server)
    press(page, "a")
    at(page, "c5")


def test_the_adjudicator_sees_both_answers_as_text_and_upholds_one(meet, page):
    name, clip_id = "<img src=x onerror=alert(1)>", "../a b?c#<b>&d"
    meet.scores.append(odd := score(name, "99", 5.0, 9.0))
    meet.clips.append(clip(clip_id, 1))
    meet.alignments.append(matched(clip_id, odd))
    meet.sheets()
    meet.type("first", clip_id, verdict="accept", note="<script>alert(2)</script>")
    meet.type("second", clip_id, verdict="reject")
    page.visit("#review/adjudicator")
    at(page, clip_id)
    page.reload()
    at(page, clip_id)
    expect(page.locator(".side").first).to_contain_text(name)
    expect(page.locator(".side").first).to_contain_text("<script>alert(2)</script>")
    press(page, "1")
    saved(page)
    assert meet.settled().labels[clip_id].approved_by == ("first", "adjudicator")


def test_the_adjudicator_cannot_give_a_clip_the_score_of_another(meet, page):
    meet.both("ana", "accept")
    meet.type("first", "bea", verdict="accept")
    meet.type("second", "bea", verdict="reject")
    page.visit("#review/adjudicator")
    at(page, "bea")
    correct_to(page, "lima", "Ana Lima")
    expect(page.get_by_role("alert")).to_contain_text("one score to two clips: ana has it too")
    assert list(meet.settled().labels) == ["ana"]


def test_she_goes_on_beside_a_locked_sheet_and_a_verdict_cleared_there_is_asked_again(meet, server, page, locked):
    for clip_id in ("ana", "bea", "cho"):
        meet.type("first", clip_id, verdict="reject")
    meet.sheets()
    locked.add("first.csv")
    page.visit("#review/first")
    at(page, "dee")
    press(page, "r")
    at(page, "who")
    expect(page.locator("body")).to_contain_text("Your sheet is locked")
    meet.type("first", "bea", verdict="")
    press(page, "r")
    at(page, "bea")
    assert list(verdicts(server)) == ["ana", "cho", "dee", "who"]


def test_two_vaults_off_the_screen_are_both_accepted(meet, server, page):
    meet.without_book().clips = meet.clips[:2]
    meet.alignments = [
        Alignment(clip_id=name, status="unmatched", athlete="Ana Lima", caption_d=5, caption_e=e, caption_total=5 + e)
        for name, e in (("ana", 9), ("bea", 8))
    ]
    meet.sheets()
    page.visit("#review/first")
    for clip_id in ("ana", "bea"):
        at(page, clip_id)
        press(page, "a")
    expect(page.locator(".ending")).to_contain_text("All done")
    saved(page)
    assert [entry.state for entry in server.session.entries("first")] == ["answered", "answered"]


def test_a_dive_is_entered_from_the_screen_in_its_own_parts(meet, server, page):
    meet.without_book(apparatus=["3M"]).clips = [clip("dive", 0, "3M")]
    meet.alignments = [Alignment(clip_id="dive", status="unmatched", caption_d=3.4, caption_total=81.6)]
    meet.sheets()
    page.visit("#review/second")
    at(page, "dive")
    expect(page.locator(".tile")).to_have_text(["DD3.40", "Marks–", "Points81.60"])
    press(page, "c")
    page.keyboard.type("Ana Lima")
    press(page, "Tab Tab 2 Tab Tab 2 4")
    expect(page.locator(".sum.good")).to_have_text("DD x Marks - penalty = 81.60")
    press(page, "Enter")
    saved(page)
    dive = label(server, "dive", "second")
    assert (dive.athlete, dive.attempt, dive.d, dive.e, dive.status) == ("Ana Lima", 2, 3.4, 24, "verified")


def test_pairs_are_made_side_by_side(meet, server, page):
    meet.without_book(pairs="pairs.csv").clips = meet.clips[:3]
    meet.sheets()
    rows = meet.rows("first")
    page.visit("#review/first")
    for row, name in zip(rows, ("Left is better", "Cannot be judged", "Right is better"), strict=True):
        expect(page.locator(".ready .pair h1")).to_have_text([row["left"], row["right"]])
        page.get_by_role("button", name=name).click()
    expect(page.locator(".ending")).to_contain_text("All done")
    assert list(verdicts(server).values()) == ["left", "reject", "right"]

    meet.type("second", rows[2]["clip_id"], verdict="left")
    page.visit("#review/adjudicator")
    expect(page.locator(".ready .sides.right")).to_contain_text("first")
    page.locator("video").first.evaluate("(video) => video.pause()")
    press(page, "Space")
    assert page.locator("video").evaluate_all("(videos) => videos.map((video) => video.paused)") == [True, True]
