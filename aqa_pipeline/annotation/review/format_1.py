"""Answers of format 1, in which the sheets themselves were the truth.

Its fingerprint is a hash of what was asked. So a row's question is found again by trying what it may have been, and
then put in the record like any other. Until that succeeds, as while a book is missing, the answer is stale.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from aqa_pipeline.annotation.review.answers import (
    NO_BOOK,
    Basis,
    Cells,
    Question,
    Refused,
    Stale,
    digest,
    item_id_of,
    numbers_of,
)
from aqa_pipeline.annotation.review.corrections import BROADCAST, CORRECTION_COLUMNS
from aqa_pipeline.annotation.review.entries import ANSWER_COLUMNS, Edition, Review
from aqa_pipeline.annotation.review.matches import CAPTION, MatchQuestion
from aqa_pipeline.annotation.review.record import Record
from aqa_pipeline.base.files import read_json, read_text
from aqa_pipeline.base.names import name_key
from aqa_pipeline.base.records import ROUND_FIELDS, Alignment, Clip, grouped
from aqa_pipeline.base.tables import Row
from aqa_pipeline.base.values import keyword, parse_number, parse_whole_number

SOURCE = "format 1"
COLUMNS = ("edition", "page_save", "set_aside_as")  # that sheets no longer have

_CAPTION = ("d", "e", "penalty", "total")
_KEPT = ("athlete", "bib", "apparatus", "score_id", "source", *_CAPTION)
_STAMPS = ("edition", "earlier_answer", "page_save")


def is_old(row: Row) -> bool:
    return row.cells["fingerprint"].casefold().startswith("v1-")


def asked_pairs(record: Record, folder: Path) -> list[list[str]]:
    """The pairs that were asked, as far as the record does not have them yet."""
    waiting = {_tag(old["fingerprint"]) for old in _waiting(record).values()}
    pairs = _asked(folder).get("pairs", []) if waiting or not record.questions else []
    return [pair for pair in pairs if not record.questions or f"v1-{digest(item_id_of(pair))}" in waiting]


def merged_rows(csv: Path, rows: Sequence[Row], workbook: Sequence[Row], set_aside: Sequence[Row]) -> list[Row]:
    """All that one person had said. Two answers whose order is not known keep a row each, and so clash."""
    log, taken_file = (csv.parent / "records" / f"{csv.stem}.{kind}" for kind in ("page.jsonl", "workbook.json"))
    lines = read_text(log).split("\n") if log.is_file() else []
    saves = grouped((json.loads(line) for line in lines if line.endswith("}}")), lambda save: save["fingerprint"])
    merged = grouped((one for row in rows for one in _with_page_saves(row, saves)), _fingerprint)
    taken = read_json(taken_file) if taken_file.is_file() and rows else {}
    is_newer = bool(workbook) and (not rows or csv.with_suffix(".xlsx").stat().st_mtime_ns >= csv.stat().st_mtime_ns)
    for row in workbook:
        key = _fingerprint(row)
        merged[key] = _with_workbook(merged.get(key, []), row, taken.get(key, {}), is_newer=is_newer)
    standing = [row for twins in merged.values() for row in twins]
    answered = {_tag(_fingerprint(row)) for row in standing if _answer(row.cells)}
    stale = {
        _tag(_fingerprint(row)): row for row in set_aside if is_old(row) and row.cells.get("set_aside_as") == "stale"
    }
    returning = {tag: row for tag, row in stale.items() if tag not in answered}
    for row in standing:  # its note may be newer
        if (aside := returning.get(tag := _tag(_fingerprint(row)))) and row.cells.get("note"):
            returning[tag] = replace(aside, cells=aside.cells | {"note": row.cells["note"]})
    return [*(row for row in standing if _tag(_fingerprint(row)) not in returning), *returning.values()]


def editions(review: Review, folder: Path, rows: Sequence[Row], *, is_conflict: bool) -> list[Edition | None]:
    """For each row of format 1 an edition, whose question is then in the record."""
    if not any(map(is_old, rows)):
        return [None] * len(rows)
    by_tag, new = _by_tag(review), {}
    found: list[Edition | None] = []
    for row in rows:
        cells, fingerprint = row.cells, _fingerprint(row)
        correction = {column: text for column in CORRECTION_COLUMNS if (text := cells.get(column))}
        old = {"fingerprint": fingerprint, "edition": _number(cells.get("edition") or "1"), "correction": correction}
        found.append(Edition(key := digest(old), NO_BOOK) if is_old(row) else None)
        if is_old(row) and key not in review.record.questions:
            question = by_tag.get(_tag(fingerprint))
            clip_ids = [clip.clip_id for clip in question.clips] if question else [cells["clip_id"]]
            shown = {"is_conflict": is_conflict, "shown": {name: cells.get(name, "") for name in _KEPT}}
            new[key] = {"clips": [{"clip_id": clip_id} for clip_id in clip_ids], SOURCE: old | shown}
    review.record.add_questions(new, {})
    if new:
        complete(review, folder)
    return found


def complete(review: Review, folder: Path) -> None:
    """Find the questions of format 1 that the record does not have whole yet."""
    record = review.record
    if not (waiting := _waiting(record)):
        return
    by_tag, since = _by_tag(review), _asked(folder).get("since", {})
    rosters = review.agenda.rosters
    if any(" " not in key for key in since.keys() - {key for roster in rosters.values() for key in roster.by_id}):
        # Scores have gone. Where a whole book has, its rows must not pass for questions about the screen.
        lacking = {name for name, roster in rosters.items() if roster.is_missing}
        waiting = {
            key: old
            for key, old in waiting.items()
            if old["shown"]["source"] == BROADCAST
            or not (today := by_tag.get(_tag(old["fingerprint"])))
            or today.clips[0].competition not in lacking
        }
    for is_conflict in (False, True):  # a conflict is known by its annotators' answers
        lasting, for_now = {}, {}
        for key, old in waiting.items():
            today = by_tag.get(_tag(old["fingerprint"]))
            if old["is_conflict"] == is_conflict and (found := _found(review, old, today)):
                then, sides = found
                basis = then.basis | sides | {"book": then.book, SOURCE: old}
                try:
                    if _correction_holds(then, old, since):
                        lasting[key] = basis
                except (Refused, Stale):  # one of several books may be missing
                    for_now[key] = basis
        if found_now := lasting | for_now:
            used = {basis["book"] for basis in found_now.values()} - record.books.keys() - {NO_BOOK}
            books = {roster.book: roster.stored for roster in rosters.values() if roster.book in used}
            record.add_questions(lasting, books)
            record.questions |= for_now
            review.agenda.forget(found_now)
            review.read_again()


def _waiting(record: Record) -> dict[str, Basis]:
    return {key: basis[SOURCE] for key, basis in record.questions.items() if "has_twin" not in basis}


def _found(review: Review, old: Basis, today: Question | None) -> tuple[Question, Basis] | None:
    """The question that a row put and, for a conflict, its two sides."""
    fingerprint = old["fingerprint"]
    if not old["is_conflict"]:
        unanswered = digest({"fingerprint": fingerprint, "edition": old["edition"], "correction": {}})
        guesses = [review.agenda.recall(unanswered, NO_BOOK), *_guesses(review, today, old["shown"])]
        return next(((then, {}) for then in guesses if then and fingerprint in _fingerprints(then)), None)
    if not today or not (conflict := review.conflict(today.item_id)):
        return None
    answers = sorted(
        (keyword(name), [answer.score.score_id, numbers_of(answer.score)] if answer.score else answer.verdict)
        for name, answer in conflict.answers.items()
    )
    for then in _guesses(review, today, old["shown"]):
        if any(_hashed(then.item_id, [asked, answers]) == fingerprint for asked in _fingerprints(then)):
            return then, {"sides": conflict.basis["sides"]}
    return None


def _guesses(review: Review, today: Question | None, shown: Cells) -> Iterator[Question]:
    """What may have been proposed. Today's matcher need not agree with that of format 1."""
    if not isinstance(today, MatchQuestion):
        yield from [today] if today else []
        return
    clip = review.agenda.clips[today.item_id]  # without an attempt that its order gives
    in_row: dict[str, Any] = {name: shown[name] for name in ("athlete", "bib", "apparatus")}
    for name in _CAPTION if not today.roster.by_id else ():
        with suppress(ValueError):
            in_row[f"caption_{name}"] = parse_number(shown[name])
    for alignment in (today.alignment, Alignment(clip_id=clip.clip_id, status="unmatched", **in_row)):
        proposals = (shown["score_id"].casefold(), alignment.score_id) if today.roster.by_id else (CAPTION,)
        for proposed in (*proposals, ""):
            status = "matched" if proposed in today.roster.by_id else "unmatched"
            then = alignment.model_copy(update={"status": status, "runners_up": ""})
            if proposed in ("", CAPTION) or status == "matched":
                yield MatchQuestion(clip, then, today.roster, proposed, today.has_twin)


def _fingerprints(then: Question) -> Iterator[str]:
    for video in ("footage", "video_sha256"):
        content: list[object] = [_footage(clip, getattr(clip, video)) for clip in then.clips]
        if isinstance(then, MatchQuestion) and then.proposal:
            content += [then.proposal.score_id, numbers_of(then.proposal)]
        elif isinstance(then, MatchQuestion):
            content.append(name_key(then.alignment.athlete))
        yield _hashed(then.item_id, content)


def _correction_holds(then: Question, old: Basis, since: Basis) -> bool:
    """Whether the clip, and the score or caption that a correction rests on, are as in its edition."""
    if not old["correction"] or not isinstance(then, MatchQuestion):
        return True
    clip, alignment = then.clip, then.alignment
    answer = then.answer({"verdict": "correct"} | old["correction"])
    values: dict[str, object] = {
        f"clip {clip.clip_id}": [getattr(clip, name) for name in ("competition", "apparatus", "attempt", *ROUND_FIELDS)]
    }
    if answer.routine:
        values[answer.routine.score_id] = numbers_of(answer.routine)
    else:
        caption = [getattr(alignment, f"caption_{name}") for name in _CAPTION]
        values[f"caption {clip.clip_id}"] = [alignment.athlete, caption]
    known = {key: since.get(key) or (1, "" if since else digest(value)) for key, value in values.items()}
    return all(first <= old["edition"] and was == digest(values[key]) for key, (first, was) in known.items())


def _with_page_saves(row: Row, saves: dict[str, list[Basis]]) -> list[Row]:
    """Put back what the page saved, where a spreadsheet has since saved an older copy over it."""
    later = [
        save for save in saves.get(_fingerprint(row), ()) if save["number"] > _number(row.cells.get("page_save", ""))
    ]
    if not later:
        return [row]
    before, after = later[0]["before"], later[-1]["after"]
    note, notes = row.cells.get("note", ""), (before.get("note", ""), after.get("note", ""))
    if notes[0] != notes[1]:
        note = notes[1] if note == notes[0] else " | ".join(dict.fromkeys(filter(None, (notes[1], note))))
    row = replace(row, cells=row.cells | {"note": note})
    answer, was = _answer(after), _answer(before)
    cells = row.cells | dict.fromkeys(ANSWER_COLUMNS, "") | answer | {"edition": str(later[-1]["edition"])}
    if _answer(row.cells) == was:
        return [replace(row, cells=cells)]
    # What was typed into the older copy came later and stood, but a correction is not dropped unasked.
    return [replace(row, cells=cells), row] if len(answer) > 1 and answer != was else [row]


def _with_workbook(twins: list[Row], row: Row, taken: Cells, *, is_newer: bool) -> list[Row]:
    """`taken` is what the workbook's row held when it was last copied into the CSV."""
    if not twins:
        return [] if taken and _answer(row.cells) == _answer(taken) else [row]
    twin, before = twins[0], _answer(taken)
    stamps = _STAMPS if _answer(row.cells) else ()
    is_answered = _answer(row.cells) != before or any(row.cells.get(name, "") != taken.get(name, "") for name in stamps)
    if is_answered and not is_newer and _answer(twin.cells) not in ({}, before):
        return [*twins, row]
    remarks = {
        column: text
        for column, text in row.cells.items()
        if text != taken.get(column, "") and column not in (*ANSWER_COLUMNS, *_STAMPS, *_KEPT)
    }
    kept = {
        column: text
        for column, text in twin.cells.items()
        if text and column not in (*ANSWER_COLUMNS, *_STAMPS, *_KEPT)
    }
    return [replace(twin, cells=(row.cells | kept if is_answered else twin.cells) | remarks), *twins[1:]]


def _answer(cells: Cells) -> dict[str, str]:
    cells = {"verdict": cells.get("resolution", ""), **cells}
    return {column: text for column in ANSWER_COLUMNS if (text := cells.get(column))}


def _asked(folder: Path) -> Basis:
    path = folder / "records" / "asked.json"
    return dict(read_json(path)) if path.is_file() else {}


def _by_tag(review: Review) -> dict[str, Question]:
    return {f"v1-{digest(item_id)}": question for item_id, question in review.agenda.questions.items()}


def _fingerprint(row: Row) -> str:
    return row.cells["fingerprint"].casefold()


def _tag(fingerprint: str) -> str:
    """The part that stands for the item's id."""
    return fingerprint.rpartition("-")[0]


def _hashed(item_id: str, content: Iterable[object]) -> str:
    return f"v1-{digest(item_id)}-{digest(content)}"


def _footage(clip: Clip, video: str) -> tuple[str, int, int]:
    return video, round(clip.start * 1000), round(clip.end * 1000)


def _number(text: str) -> int:
    try:
        return parse_whole_number(text)
    except ValueError:
        return 0
