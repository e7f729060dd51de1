"""The page and the sheets, over one record."""

import sys
from contextlib import suppress
from random import Random

import pytest

from aqa_pipeline.annotation.review.answers import Refused
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.pipeline.server.session import ChangedMeanwhile, Missing, Reply, Session
from tests.pipeline.review.meet import ANA, EVA, Meet, clip, matched, score, write_workbook
from tests.processes import wait_until

ACCEPT, REJECT = {"verdict": "accept"}, {"verdict": "reject"}
TO_EVA = {"verdict": "correct", "correct_athlete": "Eva Park"}


class Page:
    """A session whose sheets are written only when the test says so."""

    def __init__(self, meet):
        self.meet = meet
        self.restart()

    def restart(self):
        self.session = Session(self.meet.folder / "data_manifest.yaml")
        self.session.close()

    def entry(self, clip_id, who="first"):
        return self.session.entry(who, clip_id)

    def say(self, clip_id, cells, who="first", fingerprint=None, token=""):
        return self.session.save(
            who, [Reply(clip_id, fingerprint or self.entry(clip_id, who).fingerprint, cells, 2)], token
        )


@pytest.fixture
def page(meet):
    return Page(meet)


def save_copy(meet, rows, clip_id, cells):
    meet.write("first", [row | cells if row["clip_id"] == clip_id else row for row in rows])


def test_an_answer_that_was_undone_does_not_undo_the_sheets(meet, page):
    opened = meet.rows("first")
    page.say("ana", ACCEPT)
    page.session.undo("first")
    page.session.write_sheets()
    save_copy(meet, opened, "ana", ACCEPT)
    page.say("bea", ACCEPT)
    page.session.write_sheets()
    assert [row["verdict"] for row in meet.rows("first")[:2]] == ["accept", "accept"]


@pytest.mark.parametrize(
    ("on_page", "state"),
    [([ACCEPT, REJECT], "answered"), ([ACCEPT], "answered"), ([REJECT], "clash"), ([ACCEPT, TO_EVA], "clash")],
)
def test_an_accept_in_an_older_copy(meet, page, on_page, state):
    opened = meet.rows("first")
    for cells in on_page:
        page.say("ana", cells | {"note": "on the page"})
    page.session.write_sheets()
    save_copy(meet, opened, "ana", ACCEPT | {"note": "in the sheet"})
    entry = page.entry("ana")
    assert (entry.state, entry.note) == (state, "on the page | in the sheet")
    assert (entry.clash, entry.cells) == (([on_page[-1], ACCEPT], {}) if state == "clash" else ([], ACCEPT))


@pytest.mark.parametrize("where", ["page", "sheet"])
def test_a_clash_is_settled_by_answering_again(meet, page, where):
    shown = page.entry("ana").fingerprint
    meet.type("first", "ana", **ACCEPT)
    page.say("ana", TO_EVA, fingerprint=shown)
    assert meet.settled().left_out["ana"].code == "clash"
    page.session.write_sheets()
    assert "'accept' in first.csv and 'correct, athlete Eva Park' on the page" in meet.row("first", "ana")["problem"]
    page.say("ana", TO_EVA) if where == "page" else meet.type("first", "ana", **TO_EVA)
    assert page.entry("ana").answer.score == EVA


def test_the_page_does_not_collide_with_its_own_saves_and_a_repeated_save_is_one(page):
    shown = page.entry("ana").fingerprint
    for cells, token in ((ACCEPT, "a"), (REJECT, "b"), (ACCEPT, "a")):
        page.say("ana", cells, fingerprint=shown, token=token)
    assert page.entry("ana").cells == REJECT
    assert [page.session.undo("first", "c") for _ in range(2)] == [["ana"], ["ana"]]
    assert page.entry("ana").cells == ACCEPT


def test_several_answers_are_one_step_and_undo_survives_a_restart(page):
    page.say("who", TO_EVA | {"note": "by her leotard"})
    replies = [Reply(name, page.entry(name).fingerprint, ACCEPT) for name in ("ana", "bea", "dee")]
    with pytest.raises(Refused) as refusal:
        page.session.save("first", replies)
    assert (refusal.value.item_id, "total" in refusal.value.fields, page.entry("ana").state) == ("dee", True, "open")
    page.session.save("first", replies[:2])
    page.restart()
    assert (page.session.last_answered("first"), page.session.undo("second")) == ("bea", [])
    assert [page.session.undo("first") for _ in range(3)] == [["ana", "bea"], ["who"], []]
    assert {(entry.state, entry.note) for entry in page.session.entries("first")} == {("open", "")}


def test_undo_does_not_erase_what_she_has_since_typed_in_the_sheet(meet, page):
    page.say("bea", ACCEPT)
    page.say("ana", ACCEPT)
    page.session.write_sheets()
    meet.type("first", "ana", **TO_EVA)
    with pytest.raises(ChangedMeanwhile):
        page.session.undo("first")
    assert (page.session.undo("first"), page.entry("ana").cells) == (["bea"], TO_EVA)


def test_an_answer_to_a_question_that_has_changed_is_not_saved(meet, page):
    shown = page.entry("ana").fingerprint
    meet.revise(ANA, d=5.9, e=9.0)
    meet.save()
    with pytest.raises(ChangedMeanwhile):
        page.say("ana", ACCEPT, fingerprint=shown)
    with pytest.raises(Missing):
        page.entry("ana", "adjudicator")


def test_she_is_told_what_a_save_or_her_sheet_has_changed(meet, page):
    page.say("who", {"verdict": "correct", "correct_bib": "7"})
    assert (page.say("ana", ACCEPT), page.entry("who").state) == (["ana", "who"], "refused")
    page.session.write_sheets()
    revision, changed = page.session.changed("first", "")
    meet.type("first", "ana", verdict="")
    meet.type("second", "bea", **ACCEPT)
    assert (changed, page.session.changed("first", revision)[1]) == (None, ["ana", "who"])
    assert (page.entry("ana").state, page.entry("who").state) == ("open", "answered")


def test_the_page_goes_on_while_the_sheet_is_locked_and_the_sheet_catches_up(meet, page, locked):
    locked.add("first.csv")
    page.say("ana", ACCEPT)
    page.session.write_sheets()
    page.say("bea", REJECT)
    assert "locked" in page.session.notices("first")[0]
    assert "first.csv is locked" in meet.sheets().warnings[0]
    locked.clear()
    page.session.write_sheets()
    assert ([row["verdict"] for row in meet.rows("first")[:2]], page.session.notices("first")) == (
        ["accept", "reject"],
        [],
    )


def test_the_page_goes_on_beside_a_sheet_that_cannot_be_read_and_leaves_it_alone(meet, page):
    meet.path("first").write_bytes(saved := meet.path("first").read_text(encoding="utf-8-sig").encode("cp1252"))
    page.say("ana", ACCEPT)
    page.session.write_sheets()
    assert ("UTF-8" in page.session.notices("first")[0], meet.path("first").read_bytes()) == (True, saved)


def test_a_sheet_saved_as_it_catches_up_counts(meet, page, saving_meanwhile):
    opened = meet.rows("first")
    page.say("ana", ACCEPT)
    page.session.write_sheets()  # from here on, only her sheet changes
    page.say("cho", REJECT)
    saving_meanwhile(meet.path("first"), lambda: save_copy(meet, opened, "bea", REJECT))
    page.session.write_sheets()
    page.say("dee", REJECT)
    page.session.write_sheets()
    assert [row["verdict"] for row in meet.rows("first")] == ["accept", "reject", "reject", "reject", ""]


def test_the_sheet_catches_up_by_itself(meet):
    session = Session(meet.folder / "data_manifest.yaml")
    session.save("first", [Reply("ana", session.entry("first", "ana").fingerprint, ACCEPT)])
    wait_until(lambda: meet.row("first", "ana")["verdict"], 30)
    assert meet.row("first", "ana")["verdict"] == "accept"
    session.close()


def test_a_line_cut_off_by_a_crash_is_passed_over_and_a_damaged_one_is_named(meet, page):
    record = meet.path("record", ".jsonl")
    page.say("ana", ACCEPT)
    page.say("bea", ACCEPT)
    record.write_bytes(record.read_bytes()[:-9])
    page.say("who", REJECT)
    page.restart()
    assert [entry.state for entry in page.session.entries("first")] == ["answered", "open", "open", "open", "answered"]
    record.write_bytes(record.read_bytes().replace(b'"accept"', b"accept"))
    with pytest.raises(AqaError, match=r"record\.jsonl, line 3: it is damaged"):
        meet.settled()


def test_two_servers_share_one_record(meet, page):
    other = Page(meet)
    other.entry("ana")
    page.say("ana", ACCEPT)
    other.say("ana", REJECT, "second")
    page.say("ana", {"verdict": "first"}, "adjudicator")
    assert meet.settled().labels["ana"].approved_by == ("first", "adjudicator")
    assert meet.settled().figures.seconds == {"first": 2, "second": 2, "adjudicator": 2}


def test_a_save_does_the_same_work_however_many_clips_there_are(tmp_path):
    def calls_in_a_save(count):
        meet, calls = Meet(tmp_path / f"{count:03}"), []
        meet.scores = [score(f"Athlete {number}", str(number), 5.0, 8.0) for number in range(count)]
        meet.clips = [clip(f"c{number}", 2 * number) for number in range(count)]
        meet.alignments = [matched(f"c{number}", found) for number, found in enumerate(meet.scores)]
        meet.sheets()
        page = Page(meet)
        page.session.save(
            "first", [Reply(one.item_id, one.fingerprint, ACCEPT) for one in page.session.entries("first")[1:]]
        )
        sys.setprofile(lambda *_: calls.append(None))
        try:
            page.say("c0", ACCEPT)
        finally:
            sys.setprofile(None)
        return len(calls)

    assert calls_in_a_save(350) <= 1.05 * calls_in_a_save(35)


WORDS = [{}, ACCEPT, REJECT, {"verdict": "correct", "correct_d": "-"}]


class Annotator:
    """She works on the page and in a spreadsheet at once, and remembers her last word on each clip."""

    def __init__(self, meet, locked):
        self.meet, self.locked, self.page = meet, locked, Page(meet)
        self.last = {"ana": {}, "bea": {}}
        self.shown = {name: self.page.entry(name).fingerprint for name in self.last}
        self.undoable, self.undone = [], set()
        self.opened = self.spreadsheet = meet.rows("first")

    def answer(self, name, word):
        self.page.say(name, word, fingerprint=self.shown[name])
        self.undoable.append((name, self.last[name]))
        self.last[name] = word
        self.undone.discard(name)

    def look(self, name, _):
        self.shown[name] = self.page.entry(name).fingerprint

    def undo(self, *_):
        if self.undoable:
            name, before = self.undoable.pop()
            with suppress(ChangedMeanwhile):
                assert self.page.session.undo("first") == [name]
                self.last[name] = before
                self.undone.add(name)

    def type(self, name, word):
        [row] = [row for row in self.spreadsheet if row["clip_id"] == name]
        cells = {"verdict": "", "correct_d": ""} | word
        if any(row[column].lstrip("'") != text for column, text in cells.items()):
            self.spreadsheet = [other | cells if other is row else other for other in self.spreadsheet]
            self.last[name] = word
            self.undone.discard(name)
        self.save()

    def save(self, *_):
        self.meet.write("first", self.spreadsheet)

    def open(self, *_):
        self.opened = self.spreadsheet = self.meet.rows("first")

    def save_an_older_copy(self, *_):
        """Not over a verdict that she has cleared: that looks the same as typing it again."""
        if all(self.last.values()):
            self.meet.write("first", self.opened)
            self.check()
            self.save()

    def lock(self, *_):
        self.locked ^= {"first.csv"}

    def restart(self, *_):
        self.page.restart()

    def catch_up(self, name, _):
        self.page.session.write_sheets() if name == "ana" else self.meet.sheets()

    def check(self):
        """Each clip has her last word or a clash. A clash has it too, unless she has taken it back."""
        entries = [self.page.entry(name) for name in self.last]
        for entry in entries:
            word = self.last[entry.item_id]
            if entry.state == "clash":
                assert word in [*entry.clash, {}] or entry.item_id in self.undone
            else:
                assert entry.cells == word
        return [entry.state for entry in entries]


ACTIONS = ["answer", "answer", "look", "undo", "type", "type", "save", "open", "save_an_older_copy"]
ACTIONS += ["lock", "restart", "catch_up"]


@pytest.mark.parametrize("seed", [0, 1, 2, 84, 147, 175])
def test_each_clip_ends_with_her_last_word_or_an_open_clash(meet, locked, seed):
    random, her, states = Random(seed), Annotator(meet, locked), set()
    for action in random.choices(ACTIONS, k=40):
        getattr(her, action)(random.choice(["ana", "bea"]), random.choice(WORDS))
        states.update(her.check())
    assert "answered" in states
    locked.clear()
    meet.sheets()
    for name, word in her.last.items():
        row = meet.row("first", name)
        assert row["state"] == "clash" or row["verdict"] == word.get("verdict", "")


def test_a_workbook_saved_again_does_not_take_back_what_the_page_said_since(meet, page):
    rows = [row | ACCEPT if row["clip_id"] == "ana" else row for row in meet.rows("first")]
    write_workbook(meet.path("first", ".xlsx"), rows)
    page.say("ana", TO_EVA)
    write_workbook(meet.path("first", ".xlsx"), [row | REJECT if row["clip_id"] == "bea" else row for row in rows])
    assert (page.entry("ana").cells, page.entry("bea").cells) == (TO_EVA, REJECT)
