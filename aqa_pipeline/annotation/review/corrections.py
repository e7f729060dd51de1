"""From what a person typed under `correct_...` to the one score that it means."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, ValidationError

from aqa_pipeline.annotation.review.questions import Cells, Refused, describe_routine, describe_values
from aqa_pipeline.annotation.rounds import fits_round
from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base.arithmetic import adds_up
from aqa_pipeline.base.errors import describe_invalid
from aqa_pipeline.base.fields import Apparatus, Number, StageOfMeet, WholeNumber, one_of
from aqa_pipeline.base.names import name_key
from aqa_pipeline.base.records import Alignment, Clip, Record, Score, grouped, nearest_round
from aqa_pipeline.base.values import bib_key


class Roster:
    def __init__(self, scores: Iterable[Score] = ()) -> None:
        self.by_id = {score.score_id: score for score in scores}

    def with_id(self, score_id: str) -> list[Score]:
        if score := self.by_id.get(score_id) or self.by_id.get(score_id.casefold()):
            return [score]
        raise Refused(f"no score of this competition has the id '{score_id:.40}'. Copy one from runners_up.")

    def with_bib(self, bib: str) -> list[Score]:
        if scores := self._by_bib.get(bib_key(bib)):
            return scores
        raise Refused(f"nobody in the book has the bib {bib:.20}. Check it, or give correct_athlete instead.")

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
            raise Refused(f"'{name:.60}' may be {' or '.join(s[0].athlete for s in fuller[:5])}. Give the whole name.")
        nearest = get_close_matches(key, self._by_name, n=1)
        remedy = f"Did you mean '{self._by_name[nearest[0]][0].athlete}'?" if nearest else "Check the spelling."
        raise Refused(
            f"nobody in the book is named '{name:.60}'. {remedy} "
            "For a score that was only on screen, set correct_source to broadcast."
        )

    @cached_property
    def _by_name(self) -> dict[str, list[Score]]:
        return grouped(self.by_id.values(), lambda score: name_key(score.athlete))

    @cached_property
    def _by_bib(self) -> dict[str, list[Score]]:
        return grouped(self.by_id.values(), lambda score: bib_key(score.bib))


BROADCAST = "broadcast"
VALUES = ("d", "e", "penalty", "bonus", "total")
USABLE = ("verified", "partial")  # a score of any other status is a label only once it is corrected

_Source = Literal["book", "broadcast"]


class Correction(Record):
    """What is left empty stays as proposed."""

    model_config = ConfigDict(alias_generator=lambda name: f"correct_{name}")

    athlete: str = ""
    bib: str = ""
    attempt: WholeNumber | None = Field(None, ge=1)
    d: Number | None = Field(None, ge=0)
    e: Number | None = Field(None, ge=0)
    penalty: Number | None = None
    bonus: Number | None = Field(None, ge=0)
    total: Number | None = Field(None, ge=0)
    apparatus: Apparatus = ""
    stage: StageOfMeet | None = None
    day: WholeNumber | None = None
    score_id: str = ""
    source: Annotated[_Source, one_of(_Source)] | None = None

    @classmethod
    def typed_in(cls, cells: Cells) -> Self:
        try:
            return cls.model_validate({column: text for column in CORRECTION_COLUMNS if (text := cells.get(column))})
        except ValidationError as error:
            raise Refused(f"{describe_invalid(error)}.") from error

    def given(self, *names: str) -> dict[str, object]:
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}


CORRECTION_COLUMNS = tuple(f"correct_{name}" for name in Correction.model_fields)


def caption_score(clip: Clip, alignment: Alignment) -> Score:
    """What the broadcast showed, as far as it was read."""
    score = Score(
        competition=clip.competition,
        **nearest_round(clip),
        bib=clip.bib or alignment.bib,
        athlete=clip.athlete or alignment.athlete,
        apparatus=clip.apparatus or alignment.apparatus,
        attempt=clip.attempt,
        d=alignment.caption_d,
        e=alignment.caption_e,
        penalty=alignment.caption_penalty and abs(alignment.caption_penalty),
        total=alignment.caption_total,
        source=BROADCAST,
    )
    return score.model_copy(update={"score_id": score_id_for(score), "status": _status(score)})


def broadcast_score(caption: Score, correction: Correction) -> Score:
    """The caption's score, with what a person read off the screen in its place."""
    if correction.score_id:
        raise Refused("a score read off the screen has no id. Clear correct_score_id.")
    if correction.athlete:  # the bib that was read may be somebody else's
        caption = caption.model_copy(update={"bib": ""})
    score = caption.model_copy(update=correction.given("athlete", "bib", "attempt", "apparatus", "stage", "day"))
    for needed in ("athlete", "apparatus"):
        if not getattr(score, needed):
            raise Refused(f"a score read off the screen needs its {needed}. Answer correct, with correct_{needed}.")
    return with_values(score.model_copy(update={"score_id": score_id_for(score)}), correction)


def routine_named(correction: Correction, clip: Clip, alignment: Alignment, roster: Roster) -> Score:
    """The book's one row that fits the correction, the clip's apparatus and its round."""
    proposed = roster.by_id.get(alignment.score_id)
    if proposed and not correction.given("athlete", "bib", "score_id", "attempt", "apparatus", "stage", "day"):
        return proposed
    scores = _scores_of_athlete(correction, alignment, roster)
    same_athlete = proposed is not None and not correction.given("athlete", "bib", "score_id")
    place = clip.model_copy(update=nearest_round(clip, proposed)) if proposed and same_athlete else clip
    if correction.stage or correction.day:
        place = clip.model_copy(update={"day": None} | correction.given("stage", "day"))
    apparatus = correction.apparatus or clip.apparatus
    fitting = [
        score
        for score in scores
        if (not apparatus or score.apparatus in {apparatus, ""})
        and fits_round(score, place)
        and correction.attempt in {None, score.attempt or 1}
    ]
    if len(fitting) > 1 and not correction.attempt and clip.attempt:
        fitting = [score for score in fitting if (score.attempt or 1) == clip.attempt] or fitting
    if len(fitting) == 1:
        return fitting[0]
    listed = "; ".join(f"{describe_routine(score)} ({score.score_id})" for score in (fitting or scores)[:8])
    if fitting:
        raise Refused(f"{len(fitting)} scores fit: {listed}. Say which with correct_attempt or correct_score_id.")
    raise Refused(
        f"no score fits this clip's apparatus, round and attempt. The book has: {listed}. "
        "To name one of these, give correct_apparatus, correct_stage, correct_day or correct_attempt too."
    )


def with_values(score: Score, correction: Correction) -> Score:
    """The score with the numbers typed in, if it can then be a label."""
    typed = correction.given(*VALUES)
    if correction.penalty:  # books print it with a sign or without
        typed["penalty"] = abs(correction.penalty)
    changed = score.model_copy(update=typed) if typed else score
    status = _status(changed)
    remedy = "Answer correct, with the right numbers in correct_d, correct_e, correct_penalty and correct_total."
    if status == "mismatch":
        raise Refused(
            f"the arithmetic fails ({describe_values(changed)}): D + E - penalty + bonus must be the total. {remedy}"
        )
    if changed.total is None or (score.status == "no_score" and "total" not in typed):
        raise Refused(f"there is no total for {describe_routine(score)}. {remedy}")
    if score.status == "mismatch" and not typed:
        raise Refused(f"the book's row is a mismatch ({score.note or describe_values(score)}). {remedy}")
    # A sum that holds does not tell which column is D, but a person who types one of them does.
    if score.status == "partial" and not typed.keys() & {"d", "e"} and score.source != BROADCAST:
        status = "partial"
    return changed.model_copy(update={"status": status}) if typed else score


def _status(score: Score) -> str:
    if score.total is None:
        return "no_score"
    if score.d is None or score.e is None:
        return "partial"
    return "verified" if adds_up(score.d, score.e, score.penalty, score.bonus, score.total) else "mismatch"


def _scores_of_athlete(correction: Correction, alignment: Alignment, roster: Roster) -> list[Score]:
    lookups = (
        (roster.with_id, correction.score_id),
        (roster.with_name, correction.athlete),
        (roster.with_bib, correction.bib),
    )
    found = [look_up(text) for look_up, text in lookups if text]
    if not found:
        known = roster.by_id.get(alignment.score_id, alignment)
        if not known.athlete and not known.bib:
            raise Refused("the correction does not say whose routine it is. Give correct_athlete or correct_bib.")
        return roster.with_name(known.athlete) if known.athlete else roster.with_bib(known.bib)
    if scores := [score for score in found[0] if all(score in others for others in found[1:])]:
        return scores
    raise Refused(
        f"the name, bib and score id are not of one athlete: {' and '.join(scores[0].athlete for scores in found)}. "
        "Clear the one that is wrong."
    )
