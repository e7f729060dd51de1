"""From what a person typed under `correct_...` to the one score that it means."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError

from aqa_pipeline.annotation.review.answers import (
    NO_BOOK,
    Basis,
    Cells,
    Refused,
    describe_routine,
    describe_values,
    digest,
    stated,
)
from aqa_pipeline.annotation.rounds import fits_round
from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base import scoring
from aqa_pipeline.base.errors import suggest
from aqa_pipeline.base.fields import Apparatus, Number, StageOfMeet, WholeNumber, from_text, one_of
from aqa_pipeline.base.names import name_key
from aqa_pipeline.base.records import Alignment, Clip, Record, Score, grouped, nearest_round
from aqa_pipeline.base.values import bib_key, parse_number

BROADCAST = "broadcast"
USABLE = ("verified", "partial")  # a score of any other status is a label only once it is corrected
VALUES = (*scoring.VALUES, "code", "marks")
NAMING = ("athlete", "bib", "score_id", "attempt", "apparatus", "stage", "day")

_REMOVED = ("-", "none")
# Where a score is printed, and its details, are not what a person vouches for.
_UNJUDGED = ("competition", "source", "page", "box", "cell_box", "heading_box", "note", "parts", "elements")
_MOST_FOUND = 30
_Source = Literal["book", "broadcast"]


def _marks(text: str) -> str:
    return scoring.format_marks([parse_number(mark.strip(",")) for mark in re.split(r"[\s;/]+", text.strip())])


class Correction(Record):
    """What is left empty stays as proposed."""

    athlete: str = ""
    attempt: WholeNumber | None = Field(None, ge=1)
    bib: str = ""
    d: Number | None = None
    e: Number | None = None
    penalty: Number | None = None
    bonus: Number | None = None
    total: Number | None = None
    code: Annotated[str, from_text(str.upper)] = ""
    marks: Annotated[str, from_text(_marks)] = ""
    apparatus: Apparatus = ""
    stage: StageOfMeet | None = None
    day: WholeNumber | None = None
    score_id: str = ""
    source: Annotated[_Source, one_of(_Source)] | None = None

    @classmethod
    def typed_in(cls, cells: Cells) -> Self:
        typed = {name: text for name in cls.model_fields if (text := cells.get(f"correct_{name}"))}
        removed = [name for name in VALUES if typed.get(name, "").casefold() in _REMOVED]
        try:
            correction = cls.model_validate({name: text for name, text in typed.items() if name not in removed})
        except ValidationError as error:
            finding = error.errors()[0]
            raise Refused(f"{finding['msg'].removeprefix('Value error, ')}.", str(finding["loc"][0])) from error
        return correction.model_copy(update={name: cls.model_fields[name].default for name in removed})

    def given(self, *names: str) -> dict[str, object]:
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}


CORRECTION_COLUMNS = tuple(f"correct_{name}" for name in Correction.model_fields)


class Roster:
    """The scores of one competition, as a correction names them."""

    def __init__(
        self, scores: Iterable[Score] = (), sport: str = "", apparatus: Collection[str] = (), *, has_book: bool = False
    ) -> None:
        self.by_id = {score.score_id: score for score in scores}
        self.sport = sport
        self.apparatus = apparatus  # the project's own, beside those of the sports
        self.has_book = has_book  # in the manifest; it may be missing

    @property
    def is_missing(self) -> bool:
        return self.has_book and not self.by_id

    @property
    def stored(self) -> list[Basis]:
        return [stated(score, _UNJUDGED) for _, score in sorted(self.by_id.items())]

    @cached_property
    def book(self) -> str:
        """An id that changes with any athlete, routine or number."""
        return digest(self.stored)[:8] if self.by_id else NO_BOOK

    def rule_on(self, apparatus: str) -> str:
        """The name of the rule by which the book scores this apparatus, or ''."""
        return self._rules.get(apparatus, "")

    def has_marks(self, apparatus: Iterable[str]) -> bool:
        """Whether a score of this book, or on one of these apparatus, can have a code and judges' marks."""
        rules = [scoring.rule_of(Score(apparatus=code), self.sport) for code in apparatus]
        return any(rule.panels for rule in (*rules, *map(scoring.rule_named, filter(None, self._rules.values()))))

    def of_athlete(self, name: str) -> list[Score]:
        return self._by_name.get(name_key(name), [])

    def with_id(self, score_id: str) -> list[Score]:
        if score := self.by_id.get(score_id) or self.by_id.get(score_id.casefold()):
            return [score]
        raise Refused(f"no score of this competition has the id '{score_id:.40}'. Copy a candidate's.", "score_id")

    def with_bib(self, bib: str) -> list[Score]:
        if scores := self._by_bib.get(bib_key(bib)):
            return scores
        raise Refused(f"nobody in the book has the bib {bib:.20}. Check it, or name the athlete instead.", "bib")

    def with_name(self, name: str) -> list[Score]:
        """The scores of whoever has this name or, failing that, all of its words. A misspelling is not guessed at."""
        key = name_key(name)
        if key and key in self._by_name:
            return self._by_name[key]
        words = set(key.split())
        fuller = [scores for known, scores in self._by_name.items() if words and words <= set(known.split())]
        if len(fuller) == 1:
            return fuller[0]
        if fuller:
            names = " or ".join(scores[0].athlete for scores in fuller[:5])
            raise Refused(f"'{name:.60}' may be {names}. Give the whole name.", "athlete")
        nearest = get_close_matches(key, self._by_name, n=1)
        remedy = f"Did you mean '{self._by_name[nearest[0]][0].athlete}'?" if nearest else "Check the spelling."
        raise Refused(
            f"nobody in the book is named '{name:.60}'. {remedy} "
            "For a score that was only on screen, give its source as broadcast.",
            "athlete",
            "source",
        )

    def search(self, words: str, clip: Clip) -> list[Score]:
        """The scores whose athlete, bib, country or apparatus starts with each word; first those that fit the clip."""
        wanted = [bib_key(word) if word.isdecimal() else word for word in name_key(words).split()]
        found = [
            score
            for score, known in self._words
            if all(any(text.startswith(word) for text in known) for word in wanted)
        ]
        found.sort(key=lambda score: (not fits(score, clip), score.athlete.casefold(), score.attempt or 1))
        return found[:_MOST_FOUND]

    @cached_property
    def _rules(self) -> dict[str, str]:
        return {score.apparatus: score.rule for score in self.by_id.values()}

    @cached_property
    def _words(self) -> list[tuple[Score, list[str]]]:
        return [
            (
                score,
                [*name_key(f"{score.athlete} {score.country} {score.apparatus}").split(), bib_key(score.bib).lower()],
            )
            for score in self.by_id.values()
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[Score]]:
        return grouped(self.by_id.values(), lambda score: name_key(score.athlete))

    @cached_property
    def _by_bib(self) -> dict[str, list[Score]]:
        return grouped(self.by_id.values(), lambda score: bib_key(score.bib))


def fits(score: Score, clip: Clip) -> bool:
    return fits_round(score, clip) and (not clip.apparatus or score.apparatus in {clip.apparatus, ""})


def caption_score(clip: Clip, alignment: Alignment, roster: Roster) -> Score:
    """What the broadcast showed, as far as it was read."""
    apparatus = clip.apparatus or alignment.apparatus
    score = Score(
        competition=clip.competition,
        **nearest_round(clip),
        bib=clip.bib or alignment.bib,
        athlete=clip.athlete or alignment.athlete,
        apparatus=apparatus,
        attempt=clip.attempt,
        d=alignment.caption_d,
        e=alignment.caption_e,
        penalty=alignment.caption_penalty and abs(alignment.caption_penalty),
        total=alignment.caption_total,
        source=BROADCAST,
        rule=roster.rule_on(apparatus),
    )
    status = scoring.rule_of(score, roster.sport).status(score)
    return score.model_copy(update={"score_id": score_id_for(score), "status": status})


def broadcast_score(caption: Score, correction: Correction, roster: Roster) -> Score:
    """The caption's score, with what a person read off the screen in its place."""
    if correction.score_id:
        raise Refused("a score read off the screen has no id. Clear it.", "score_id")
    if correction.athlete and name_key(correction.athlete) != name_key(caption.athlete):
        caption = caption.model_copy(update={"bib": ""})  # the one that was read is somebody else's
    score = caption.model_copy(update=correction.given(*NAMING))
    for needed in ("athlete", "apparatus"):
        if not getattr(score, needed):
            raise Refused(f"a score read off the screen needs its {needed}. Answer correct, and give it.", needed)
    score = score.model_copy(update={"score_id": score_id_for(score), "rule": roster.rule_on(score.apparatus)})
    if score.apparatus != caption.apparatus and not scoring.sport_on(score.apparatus):
        known = [*scoring.sport_named(scoring.rule_of(caption, roster.sport).sport).apparatus, *roster.apparatus]
        if score.apparatus not in known:
            remedy = suggest(score.apparatus, dict.fromkeys(known))
            raise Refused(f"the apparatus '{score.apparatus:.40}' is not known. {remedy}", "apparatus")
    return with_values(score, correction.given(*VALUES), roster)


def routine_named(correction: Correction, clip: Clip, proposed: Score | None, seen: Score, roster: Roster) -> Score:
    """The book's one row that fits the correction, the clip's apparatus and its round. `seen` names the athlete."""
    if proposed and not correction.given(*NAMING):
        return proposed
    scores = _scores_of_athlete(correction, seen, roster)
    same_athlete = proposed is not None and not correction.given("athlete", "bib", "score_id")
    place = clip.model_copy(update=nearest_round(clip, proposed)) if proposed and same_athlete else clip
    if correction.stage or correction.day:
        place = clip.model_copy(update={"day": None} | correction.given("stage", "day"))
    place = place.model_copy(update=correction.given("apparatus"))
    fitting = [score for score in scores if fits(score, place) and correction.attempt in {None, score.attempt or 1}]
    if len(fitting) > 1 and not correction.attempt and clip.attempt:
        fitting = [score for score in fitting if (score.attempt or 1) == clip.attempt] or fitting
    if len(fitting) == 1:
        return fitting[0]
    listed = "; ".join(f"{describe_routine(score)} ({score.score_id})" for score in (fitting or scores)[:8])
    if fitting:
        raise Refused(f"{len(fitting)} scores fit: {listed}. Say which, by attempt or id.", "attempt", "score_id")
    raise Refused(
        f"no score fits this clip's apparatus, round and attempt. The book has: {listed}. "
        "To name one of these, give its apparatus, stage, day or attempt too.",
        "apparatus",
        "stage",
        "day",
        "attempt",
    )


def with_values(score: Score, typed: Mapping[str, object], roster: Roster) -> Score:
    """The score with the numbers typed in, if its rule lets it be a label."""
    rule, changes = scoring.rule_of(score, roster.sport), dict(typed)
    if isinstance(penalty := changes.get("penalty"), float):  # books print it with a sign or without
        changes["penalty"] = abs(penalty)
    if marks := scoring.parse_marks(str(changes.get("marks", ""))):
        if not (counted := rule.counted(marks)):
            sizes = " or ".join(dict.fromkeys(str(panel.judges) for panel in rule.panels)) or "no"
            raise Refused(f"{len(marks)} marks are given, but {rule.title} has {sizes} judges' marks.", "marks")
        changes.setdefault("e", score.e if score.e in counted else counted[0])
    for name in (*scoring.VALUES, "marks") if changes else ():
        if changes.get(name) and (cause := rule.why_impossible(Score().model_copy(update={name: changes[name]}))):
            raise Refused(cause, name)
    changed = scoring.corrected(score, changes) if changes else score
    status, remedy = rule.status(changed), "Answer correct, with the right numbers."
    if status == "mismatch":
        cause = rule.why_impossible(changed) or f"the arithmetic fails: {rule.why_mismatch(changed)}"
        raise Refused(f"{cause} {remedy}", *rule.parts)
    if changes.get("total", 0) is None:
        raise Refused("a label needs its total. If it is not known, reject the clip.", "total")
    if changed.total is None or (score.status == "no_score" and "total" not in changes):
        raise Refused(f"there is no total for {describe_routine(score)}. {remedy}", "total")
    if score.status == "mismatch" and not changes.keys() - {"code"}:
        raise Refused(f"the book's row is a mismatch ({score.note or describe_values(score)}). {remedy}", *rule.parts)
    # A sum that holds does not tell which column is D, but a person who types one of them does.
    if score.status == "partial" and not changes.keys() & {"d", "e"} and score.source != BROADCAST:
        status = "partial"
    return changed.model_copy(update={"status": status}) if changes else score


def _scores_of_athlete(correction: Correction, seen: Score, roster: Roster) -> list[Score]:
    lookups = (
        (roster.with_id, correction.score_id),
        (roster.with_name, correction.athlete),
        (roster.with_bib, correction.bib),
    )
    found = [look_up(text) for look_up, text in lookups if text]
    if not found:
        if not seen.athlete and not seen.bib:
            raise Refused("the correction does not say whose routine it is. Give her name or bib.", "athlete", "bib")
        return roster.with_name(seen.athlete) if seen.athlete else roster.with_bib(seen.bib)
    if scores := [score for score in found[0] if all(score in others for others in found[1:])]:
        return scores
    raise Refused(
        f"the name, bib and score id are not of one athlete: {' and '.join(scores[0].athlete for scores in found)}. "
        "Clear the one that is wrong.",
        *correction.given("athlete", "bib", "score_id"),
    )
