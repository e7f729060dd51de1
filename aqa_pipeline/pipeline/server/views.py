"""Questions, answers and scores as the page's scripts take them."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from aqa_pipeline.annotation.review.answers import describe_answer, describe_span
from aqa_pipeline.annotation.review.corrections import USABLE
from aqa_pipeline.annotation.review.entries import Entry
from aqa_pipeline.annotation.review.matches import MatchQuestion
from aqa_pipeline.annotation.review.questions import Conflict, PairQuestion
from aqa_pipeline.base import scoring
from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.base.records import Clip, Score
from aqa_pipeline.base.scoring.rule import VALUES, Rule, Values
from aqa_pipeline.base.values import parse_number
from aqa_pipeline.pipeline.server.session import Missing, Session

Json = dict[str, Any]

_STILLS_AT = (0.2, 0.5, 0.8)  # shares of a clip's length


def rules_view() -> Json:
    return {
        name: {
            "parts": {column: part.name for column, part in rule.parts.items()},
            "decimals": rule.decimals,
            "formula": rule.formula,
            "has_marks": bool(rule.panels),
            "attempt_name": rule.attempt_name,
        }
        for name, rule in scoring.rules().items()
    }


def sum_view(rule: Rule, typed: Mapping[str, str]) -> Json:
    """What the numbers in the correction form come to, while they are being typed."""
    try:
        values = Values(**{name: parse_number(text) for name in VALUES if (text := typed.get(name, "").strip())})
    except ValueError as error:
        return {"tone": "bad", "text": f"{error}."}
    if cause := rule.why_impossible(values):
        return {"tone": "bad", "text": cause}
    if (total := rule.worked_out(values)) is None:
        return {"text": f"Without {rule.d.name} and {rule.e.name} the total cannot be checked." if rule.formula else ""}
    tone = "good" if rule.status(values) == "verified" else "bad"
    return {"tone": tone, "text": f"{rule.formula} = {total:.{rule.decimals}f}"}


def row_view(entry: Entry) -> Json:
    """A question's line in the list."""
    asked = _asked(entry)
    row: Json = {
        "id": entry.item_id,
        "state": entry.state,
        "verdict": entry.answer.verdict if entry.answer else "",
        "problem": entry.problem,
        "noted": bool(entry.note),
    }
    if isinstance(asked, PairQuestion):
        return row | {"title": asked.left.clip_id, "about": f"vs {asked.right.clip_id}", "words": asked.left.apparatus}
    clip, alignment = asked.clip, asked.alignment
    named = (entry.answer and entry.answer.score) or asked.proposal or alignment
    untouched = entry.state == "open" and not entry.note and asked is entry.question
    return row | {
        "about": " · ".join(filter(None, (named.athlete or "Nobody named", clip.apparatus))),
        "words": f"{named.bib} {alignment.athlete} {clip.video} {alignment.status}",
        "replay": asked.is_replay,
        "glance": untouched and (asked.is_replay or (asked.confirmed and bool(alignment.caption_picture))),
    }


def item_view(session: Session, entry: Entry) -> Json:
    """All that is shown of a question."""
    question, asked = entry.question, _asked(entry)
    view = {
        "id": entry.item_id,
        "row": row_view(entry),
        "fingerprint": entry.fingerprint,
        "cells": {column: text for column, text in entry.cells.items() if column != "note"},
        "note": entry.note,
        "answer": describe_answer(entry.answer) if entry.answer else "",
        "earlier": entry.earlier,
        "conflict": isinstance(question, Conflict),
        "sides": _sides(entry),
    }
    if isinstance(asked, PairQuestion):
        return view | {"pair": True, "clips": [_clip_view(asked.left), _clip_view(asked.right)]}
    alignment = asked.alignment
    pictures = [_url("evidence", name, id=entry.item_id, number=n) for n, name in enumerate(evidence_names(asked))]
    return view | {
        "clips": [_clip_view(asked.clip)],
        "replay_of": _routine_view(session, asked.replay_of) if asked.is_replay else None,
        "status": alignment.status,
        "athlete": alignment.athlete,
        "confidence": alignment.confidence,
        "reason": alignment.reason,
        "evidence": pictures,
        "caption_picture": pictures[0] if alignment.caption_picture else None,
        "caption_text": alignment.caption,
        "proposal": score_view(asked, asked.proposal) if asked.proposal else None,
        "candidates": [score_view(asked, score) for score in asked.candidates],
        "caption": score_view(asked, asked.caption),
        "own": _own_correction(entry, asked),
        "has_book": bool(asked.roster.by_id),
    }


def evidence_names(question: MatchQuestion) -> list[str]:
    """The pictures of what was read, the caption first."""
    alignment = question.alignment
    return list(dict.fromkeys(filter(None, (alignment.caption_picture, *alignment.evidence.split()))))


def score_view(question: MatchQuestion, score: Score) -> Json:
    """The score, and under `naming` the correction that chooses it."""
    printed = question.roster.by_id.get(score.score_id)
    in_book = printed is not None and printed.source == score.source
    rule = scoring.rule_of(score, question.rule.sport)
    details = {"Marks": score.marks, "Parts": score.parts.replace("=", " "), "Elements": score.elements}
    view = vars(score) | {
        "rule": rule.name,
        "details": [(name, text) for name, text in details.items() if text],
        "usable": score.status in USABLE,
        "fits": question.fits(score),
        "in_book": in_book,
        "naming": question.naming(score) if in_book else {},
    }
    if in_book and score.page and score.box:
        place = [score.source, score.page, score.box, score.cell_box]
        for name, extent in (("bare_line", "line"), ("line", "headed"), ("whole_page", "page")):
            view[name] = _url("book", place, id=question.item_id, score=score.score_id, extent=extent)
    return view


def _sides(entry: Entry) -> list[Json]:
    """The answers to choose between: her own if they clash, else the two annotators'."""
    question, asked = entry.question, _asked(entry)
    if entry.clash:
        return [
            {"name": "Your answer", "text": question.describe(cells), "cells": dict(cells)} for cells in entry.clash
        ]
    if not isinstance(question, Conflict):
        return []
    return [
        {
            "name": name,
            "verdict": answer.verdict,
            "note": question.notes[name],
            "score": score_view(asked, answer.score) if answer.score and isinstance(asked, MatchQuestion) else None,
            "cells": {"verdict": name},
        }
        for name, answer in question.answers.items()
    ]


def _own_correction(entry: Entry, question: MatchQuestion) -> Json | None:
    """What her correction starts from and the values that she gave it, for the form to open with."""
    if entry.answer and entry.answer.score and entry.answer.verdict == "correct":
        score = entry.answer.score
        printed = question.roster.by_id.get(score.score_id)
        base = printed if printed and printed.source == score.source else question.caption
        return {"base": score_view(question, base), "values": vars(score)}
    typed = {name.removeprefix("correct_"): text for name, text in entry.cells.items() if name.startswith("correct_")}
    off_screen = typed.get("source") == "broadcast" or not question.roster.by_id
    named = question.caption if off_screen else question.roster.by_id.get(typed.get("score_id", ""))
    if entry.answer or not typed or not named:
        return None
    values = vars(named) | {name: None if text == "-" else text for name, text in typed.items()}
    return {"base": score_view(question, named), "values": values}


def _routine_view(session: Session, clip_id: str) -> Json | None:
    try:
        return _clip_view(session.clip(clip_id))
    except Missing:
        return None


def _clip_view(clip: Clip) -> Json:
    footage = [clip.video_sha256, clip.start, clip.end]
    times = [round(clip.start + share * (clip.end - clip.start), 3) for share in _STILLS_AT]
    return {
        "id": clip.clip_id,
        "video": clip.video,
        "start": clip.start,
        "time": describe_span(clip.start, clip.end),
        "apparatus": clip.apparatus,
        "src": _url("clip", footage, id=clip.clip_id),
        "stills": [_url("still", footage, video=clip.video, seconds=seconds) for seconds in times],
    }


def _url(kind: str, shows: object, **about: object) -> str:
    """The page keeps media by address, so the address changes with what it `shows`."""
    return f"/media/{kind}?{urlencode(about | {'v': value_sha256(shows)[:8]})}"


def _asked(entry: Entry) -> MatchQuestion | PairQuestion:
    asked = entry.question.question if isinstance(entry.question, Conflict) else entry.question
    assert isinstance(asked, MatchQuestion | PairQuestion)
    return asked
