"""All that is asked today, matches, pairs and conflicts, and which of them an earlier question has become."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from aqa_pipeline.annotation.review.answers import (
    NO_BOOK,
    Answer,
    Basis,
    Cells,
    Question,
    Refused,
    Stale,
    describe_answer,
    describe_span,
    digest,
    item_id_of,
    known_word,
    same_footage,
    stated,
)
from aqa_pipeline.annotation.review.corrections import CORRECTION_COLUMNS, Roster
from aqa_pipeline.annotation.review.matches import MatchQuestion, match_questions
from aqa_pipeline.annotation.review.record import Record, Statement
from aqa_pipeline.base import scoring
from aqa_pipeline.base.records import Alignment, Clip, Score, grouped
from aqa_pipeline.base.values import keyword

SIDE_PARTS = ("verdict", "answer", "note")

_MOVED_SECONDS = 10
_OWN_VERDICTS = {word: word for word in ("reject", "correct", "replay")}
_PAIR_VERDICTS = {word: word for word in ("left", "right", "tie", "reject")} | dict.fromkeys(
    ("too_close_to_call", "too_close", "close", "equal", "same"), "tie"
)


@dataclass
class PairQuestion(Question):
    """Which of two clips is better."""

    left: Clip
    right: Clip
    has_twin: bool = False  # another clip has the footage of one of them

    @property
    def clips(self) -> tuple[Clip, Clip]:
        return self.left, self.right

    @property
    def basis(self) -> Basis:
        return {"clips": [stated(self.left), stated(self.right)], "has_twin": self.has_twin}

    def shown(self) -> dict[str, object]:
        cells: dict[str, object] = {
            "apparatus": self.left.apparatus,
            "reason": "Which is better? Answer left, right, or tie if it is too close to call.",
        }
        for side, clip in zip(("left", "right"), self.clips, strict=True):
            time = describe_span(clip.start, clip.end)
            cells |= {side: clip.clip_id, f"{side}_video": clip.video, f"{side}_time": time}
        return cells

    def answer(self, cells: Cells) -> Answer:
        return Answer(known_word(cells["verdict"], _PAIR_VERDICTS, "verdict"))


@dataclass
class Conflict(Question):
    """Which of the annotators' two answers is right."""

    question: Question
    sides: Mapping[str, Statement]  # by annotator, like the next two
    answers: Mapping[str, Answer]  # what those mean today
    notes: Mapping[str, str]

    @property
    def clips(self) -> tuple[Clip, ...]:
        return self.question.clips

    @property
    def book(self) -> str:
        return self.question.book

    @property
    def basis(self) -> Basis:
        return self.question.basis | {"sides": {name: list(side) for name, side in self.sides.items()}}

    def shown(self) -> dict[str, object]:
        cells = self.question.shown()
        for name, answer in self.answers.items():
            cells |= zip(side_columns(name), (answer.verdict, describe_answer(answer), self.notes[name]), strict=True)
        return cells

    def answer(self, cells: Cells) -> Answer:
        return self.upheld(cells) or self.question.answer(cells)

    def upheld(self, cells: Cells) -> Answer | None:
        """The annotator's answer that a resolution names, if it names one."""
        own = _PAIR_VERDICTS if isinstance(self.question, PairQuestion) else _OWN_VERDICTS
        word = known_word(cells["verdict"], {keyword(name): name for name in self.sides} | own, "resolution")
        if word in self.sides and any(map(cells.get, CORRECTION_COLUMNS)):
            raise Refused(f"the resolution is {word}, but a correction is filled in. Answer correct, or clear it.")
        return self.answers.get(word)

    def resolved(self, then: Self, cells: Cells) -> Answer:
        """What a resolution of an earlier form of this conflict means today. It holds for the same two answers."""
        settled = [answer.meaning for answer in then.answers.values()]
        if len(settled) < len(self.answers) or any(answer.meaning not in settled for answer in self.answers.values()):
            raise Stale("an annotator's answer has changed")
        return then.upheld(cells) or self.question.carried(then.question, then.question.answer(cells))


def side_columns(annotator: str) -> list[str]:
    return [f"{keyword(annotator)}_{part}" for part in SIDE_PARTS]


class Agenda:
    """All that is asked today, by item id."""

    def __init__(self, clips: Sequence[Clip], record: Record) -> None:
        self.clips = {clip.clip_id: clip for clip in clips}
        self.record = record
        self.questions: dict[str, Question] = {}
        self.rosters: dict[str, Roster] = {}  # by competition
        self.asks_pairs = False
        self._by_second = grouped(clips, lambda clip: (clip.footage, int(clip.start)))
        self._places: dict[str, tuple[str, bool]] = {}
        self._recalled: dict[tuple[str, str], Question] = {}
        self._earlier_rosters: dict[tuple[str, str], Roster] = {}

    def ask_matches(self, alignments: Iterable[Alignment], rosters: dict[str, Roster]) -> None:
        """A question for each clip, in the order of each video."""
        self.rosters = rosters
        by_video = grouped(self.clips.values(), lambda clip: clip.video)
        clips = [clip for own in by_video.values() for clip in sorted(own, key=lambda clip: clip.start)]
        for question in match_questions(clips, alignments, self.rosters):
            question.has_twin = self._has_twin(question.clip)
            self.questions[question.item_id] = question

    def ask_pairs(self, per_clip: int, seed: int, unrecorded: Iterable[Sequence[str]] = ()) -> None:
        """Every pair that has been asked before, then new ones."""
        self.asks_pairs = True
        earlier = (self._clip_ids(basis)[0] for basis in self.record.questions.values() if len(basis["clips"]) == 2)
        pairs = (*earlier, *unrecorded)
        asked = dict.fromkeys(
            (left, right) for left, right in pairs if left != right and self.clips.keys() >= {left, right}
        )
        for pair in grown_pairs(list(asked), list(self.clips.values()), per_clip, seed):
            left, right = (self.clips[clip_id] for clip_id in pair)
            self.questions[item_id_of(pair)] = PairQuestion(left, right, self._has_twin(left) or self._has_twin(right))

    @cached_property
    def by_key(self) -> dict[str, Question]:
        return {question.key: question for question in self.questions.values()}

    def place_of(self, key: str) -> tuple[str, bool]:
        """The id that a question of the record has today, and whether that still stands for the same footage."""
        if question := self.by_key.get(key):
            return question.item_id, True
        if key not in self._places:
            if key not in self.record.questions:
                return "", False
            clip_ids, same = self._clip_ids(self.record.questions[key])
            self._places[key] = item_id_of(clip_ids), same
        return self._places[key]

    def recall(self, key: str, book: str) -> Question | None:
        """A question as it was put, if the record has it whole. For a conflict, the question in dispute."""
        if (question := self.by_key.get(key)) and question.book == book:
            return question
        basis = self.record.questions.get(key, {})
        is_whole = "has_twin" in basis and (book == NO_BOOK or book in self.record.books)
        if is_whole and (key, book) not in self._recalled:
            if "alignment" in basis:
                today = self.clips.get(self.place_of(key)[0])
                competitions = basis["clips"][0]["competition"], today.competition if today else ""
                roster = self._roster_then(basis.get("book", book), *competitions)
                self._recalled[key, book] = MatchQuestion.recalled(basis, roster)
            else:
                left, right = (Clip.model_construct(**clip) for clip in basis["clips"])
                self._recalled[key, book] = PairQuestion(left, right)
        return self._recalled.get((key, book))

    def remember(self, questions: Iterable[Question]) -> None:
        """Put these in the record. Whatever a person is shown must be there before her answer is."""
        new, books = {}, {}
        for question in questions:
            if question.key not in self.record.questions:
                new[question.key] = question.basis
            roster = self.rosters.get(question.clips[0].competition)
            if roster and roster.by_id and roster.book not in self.record.books and roster.book not in books:
                books[roster.book] = roster.stored
        self.record.add_questions(new, books)

    def forget(self, keys: Iterable[str]) -> None:
        """Call this when the record has learnt more about these questions."""
        for key in keys:
            self._places.pop(key, None)

    def _roster_then(self, book: str, competition: str, competition_today: str) -> Roster:
        if (book, competition) not in self._earlier_rosters:
            today = self.rosters.get(competition) or self.rosters.get(competition_today) or Roster()
            stored = self.record.books.get(book, ())
            scores = [Score.model_construct(competition=competition, **score) for score in stored]
            scores = scoring.with_rules(scores, today.sport)  # which format 1 did not name
            self._earlier_rosters[book, competition] = (
                today if today.book == book else Roster(scores, today.sport, today.apparatus)
            )
        return self._earlier_rosters[book, competition]

    def _clip_ids(self, basis: Basis) -> tuple[list[str], bool]:
        found = [self._clip_for(clip, basis) if "video_sha256" in clip else None for clip in basis["clips"]]
        pairs = zip(found, basis["clips"], strict=True)
        return [today.clip_id if today else self._heir_of(then) for today, then in pairs], all(found)

    def _heir_of(self, then: Basis) -> str:
        """The clip on which a stale answer is shown: that of its id, or else one that starts at about its time."""
        if then["clip_id"] in self.clips or "start" not in then:
            return str(then["clip_id"])
        clip = Clip.model_construct(**then)
        heir = min(
            self._starting_by(clip, _MOVED_SECONDS), key=lambda other: abs(other.start - clip.start), default=clip
        )
        return heir.clip_id if abs(heir.start - clip.start) < (clip.end - clip.start) / 2 else clip.clip_id

    def _clip_for(self, then: Basis, basis: Basis) -> Clip | None:
        """Today's clip of that footage. Ids, and then proposals, only tell apart clips that share their footage."""
        near = self._near(Clip.model_construct(**then))
        if len(near) == 1 and not basis.get("has_twin"):
            return near[0]
        proposed = basis.get("proposed") or None
        alike = [clip for clip in near if clip.clip_id == then["clip_id"]] or [
            clip for clip in near if getattr(self.questions.get(clip.clip_id), "proposed", "") == proposed
        ]
        return alike[0] if len(alike) == 1 else None

    def _near(self, clip: Clip) -> list[Clip]:
        return [other for other in self._starting_by(clip, 1) if same_footage(clip, other)]

    def _starting_by(self, clip: Clip, within_seconds: int) -> list[Clip]:
        seconds = range(int(clip.start) - within_seconds, int(clip.start) + within_seconds + 1)
        return [other for second in seconds for other in self._by_second.get((clip.footage, second), ())]

    def _has_twin(self, clip: Clip) -> bool:
        return len(self._near(clip)) > 1


def grown_pairs(
    asked: Sequence[tuple[str, str]], clips: Sequence[Clip], per_clip: int, seed: int
) -> list[tuple[str, str]]:
    """`asked`, then new pairs until each clip is in `per_clip` of them, or has met every clip of its apparatus."""
    pairs = list(asked)
    by_apparatus = defaultdict(list)
    for clip in clips:
        by_apparatus[clip.apparatus].append(clip.clip_id)
    for _, ids in sorted(by_apparatus.items()):
        members = set(ids)
        met = {frozenset(pair) for pair in asked if members.issuperset(pair)}
        counts = Counter(clip_id for pair in met for clip_id in pair)
        # Neighbours in a shuffled ring meet first, so that with two pairs each all clips are linked.
        ring = sorted(ids, key=lambda clip_id: digest([seed, clip_id]))
        for step in _steps(len(ring), seed):
            if min(counts[clip_id] for clip_id in ring) >= per_clip:
                break
            for pair in zip(ring, ring[step:] + ring[:step], strict=True):
                if min(counts[pair[0]], counts[pair[1]]) < per_clip and frozenset(pair) not in met:
                    met.add(frozenset(pair))
                    counts.update(pair)
                    pairs.append(pair)
    return [*asked, *sorted(pairs[len(asked) :], key=lambda pair: digest([seed, pair]))]


def _steps(size: int, seed: int) -> list[int]:
    return sorted(range(1, size // 2 + 1), key=lambda step: (step > 1, digest([seed, step])))
