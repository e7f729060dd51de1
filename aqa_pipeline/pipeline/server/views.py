"""Questions and answers as the page's scripts take them."""

from typing import Any

from aqa_pipeline.annotation.review.corrections import USABLE
from aqa_pipeline.annotation.review.matches import MatchQuestion
from aqa_pipeline.annotation.review.outcome import Conflict
from aqa_pipeline.annotation.review.pairs import PairQuestion
from aqa_pipeline.annotation.review.questions import Question, describe_answer, describe_span
from aqa_pipeline.annotation.review.sheets import Entry, Sheet, earlier_answer
from aqa_pipeline.annotation.rounds import fits_round
from aqa_pipeline.base.names import name_key
from aqa_pipeline.base.records import Clip, Score
from aqa_pipeline.base.values import bib_key
from aqa_pipeline.pipeline.server.session import typed_in

Json = dict[str, Any]

_MOST_FOUND = 30


def queue_view(sheet: Sheet) -> list[Json]:
    """Every question, the least certain first."""
    return [queue_row(entry) for entry in sorted(sheet.entries.values(), key=lambda entry: _certainty(_asked(entry)))]


def queue_row(entry: Entry) -> Json:
    asked = _asked(entry)
    row = {"id": asked.item_id, "state": entry.state, "verdict": entry.answer.verdict if entry.answer else ""}
    if isinstance(asked, MatchQuestion):
        row["about"] = f"{asked.alignment.athlete or 'Nobody named'} · {asked.clip.apparatus or asked.alignment.status}"
    return row


def item_view(entry: Entry, sheet: Sheet) -> Json:
    question, asked = entry.question, _asked(entry)
    view = queue_row(entry) | {
        "fingerprint": question.fingerprint,
        "column": sheet.form.verdict,
        "typed": typed_in(entry, sheet.form),
        "answer": describe_answer(entry.answer) if entry.answer else "",
        "problem": entry.problem,
        "earlier": earlier_answer(entry, sheet.form),
    }
    if isinstance(question, Conflict):
        view["sides"] = [
            {
                "name": name,
                "verdict": answer.verdict,
                "note": question.notes[name],
                "score": _score_view(answer.score, asked.clip)
                if answer.score and isinstance(asked, MatchQuestion)
                else None,
            }
            for name, answer in question.answers.items()
        ]
    if isinstance(asked, PairQuestion):
        view["pair"] = [_clip_view(asked.left), _clip_view(asked.right)]
    if isinstance(asked, MatchQuestion):
        view |= _match_view(asked)
    return view


def search_roster(question: MatchQuestion, words: str) -> list[Json]:
    """The scores whose athlete, bib or country starts with each word; first those that fit the clip."""
    wanted = [bib_key(word) if word.isdecimal() else word for word in name_key(words).split()]

    def is_found(score: Score) -> bool:
        known = [*name_key(f"{score.athlete} {score.country} {score.apparatus}").split(), bib_key(score.bib).lower()]
        return all(any(text.startswith(word) for text in known) for word in wanted)

    found = sorted(
        filter(is_found, question.roster.by_id.values()),
        key=lambda score: (not _fits(score, question.clip), score.athlete.casefold(), score.attempt or 1),
    )
    return [_score_view(score, question.clip) for score in found[:_MOST_FOUND]]


def _match_view(question: MatchQuestion) -> Json:
    alignment, clip, proposal = question.alignment, question.clip, question.proposal
    return {
        "clip": _clip_view(clip),
        "status": alignment.status,
        "athlete": alignment.athlete,
        "confidence": alignment.confidence,
        "reason": alignment.reason,
        "evidence": len(alignment.evidence.split()),
        "proposal": _score_view(proposal, clip) if proposal else None,
        "candidates": [_score_view(score, clip) for score in question.runners_up if score != proposal][:9],
        "caption": vars(question.caption),
        "has_book": bool(question.roster.by_id),
    }


def _clip_view(clip: Clip) -> Json:
    return {
        "id": clip.clip_id,
        "video": clip.video,
        "time": describe_span(clip.start, clip.end),
        "apparatus": clip.apparatus,
    }


def _score_view(score: Score, clip: Clip) -> Json:
    """The score, and under `naming` the correction that names it."""
    naming = ["score_id", "athlete", "attempt", *([] if _fits(score, clip) else ["apparatus", "stage", "day"])]
    return vars(score) | {
        "fits": _fits(score, clip),
        "printed": bool(score.page and score.box),
        "naming": {f"correct_{name}": str(value) for name in naming if (value := getattr(score, name))},
    }


def _fits(score: Score, clip: Clip) -> bool:
    return fits_round(score, clip) and (not clip.apparatus or score.apparatus in {clip.apparatus, ""})


def _asked(entry: Entry) -> Question:
    return entry.question.question if isinstance(entry.question, Conflict) else entry.question


def _certainty(question: Question) -> tuple[bool, float]:
    if not isinstance(question, MatchQuestion):
        return True, 1.0
    usable = question.proposal is not None and question.proposal.status in USABLE
    return usable, question.alignment.confidence
