"""A sheet as it is written out again: today's questions, with all that a person has typed."""

from collections.abc import Iterable, Iterator

from aqa_pipeline.annotation.review.questions import Cells, Form
from aqa_pipeline.annotation.review.sheet import Entry, Sheet
from aqa_pipeline.base.tables import Row

_GONE = "Nothing with this id is under review now. The row is kept, and counts again if its clip comes back."


def renewed_rows(sheet: Sheet, edition: int) -> Iterator[dict[str, object]]:
    for entry in sheet.entries.values():
        yield from renewed_entry(entry, sheet.form, edition)
    if sheet.form.keeps_gone:
        for row in sheet.strays:
            yield {**row.cells, "state": "gone", "problem": _GONE}


def renewed_entry(entry: Entry, form: Form, edition: int) -> Iterator[dict[str, object]]:
    """One row; but two different answers keep a row each, until their author deletes one."""
    cells = entry.question.shown() | remarks_of(entry.rows, form)
    cells |= {
        "clip_id": entry.question.item_id,
        "state": entry.state,
        "problem": entry.problem,
        "earlier_answer": earlier_answer(entry, form),
        "edition": edition,
        "page_save": max((page_save_in(row.cells) for row in entry.rows), default=0) or None,
        "fingerprint": entry.question.fingerprint,
    }
    for typed in [form.typed_answer(row.cells) for row in entry.standing] or [{}]:
        yield cells | typed


def displaced_rows(sheet: Sheet) -> list[Row]:
    """The answers that `renewed_rows` leaves out."""
    stale = [row for entry in sheet.entries.values() for row, _ in entry.stale]
    return stale if sheet.form.keeps_gone else stale + sheet.strays


def earlier_answer(entry: Entry, form: Form) -> str:
    if not entry.stale:
        return next((text for row in entry.rows if (text := row.cells.get("earlier_answer"))), "")
    row, reason = entry.stale[-1]
    typed = form.typed_answer(row.cells)
    answer = ", ".join(text if column == form.verdict else f"{column} {text}" for column, text in typed.items())
    then = ", ".join(text for column in ("athlete", "total", "time") if (text := row.cells.get(column)))
    return f"was: {answer}" + (f" (for {then})" if then else "") + f"; but {reason}"


def page_save_in(cells: Cells) -> int:
    """The number of the last answer that the page saved into this row."""
    text = cells.get("page_save", "").partition(".")[0]
    return int(text) if text.isdecimal() and len(text) < 12 else 0


def remarks_of(rows: Iterable[Row], form: Form) -> dict[str, str]:
    texts: dict[str, list[str]] = {}
    for row in rows:
        for column, text in form.remarks(row.cells).items():
            texts.setdefault(column, []).append(text)
    return {column: " | ".join(dict.fromkeys(parts)) for column, parts in texts.items()}
