"""Answers given in another copy of a sheet: a workbook saved beside it, or the page while a spreadsheet had it open."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

from aqa_pipeline.annotation.review.questions import Cells, Form
from aqa_pipeline.annotation.review.renewal import page_save_in
from aqa_pipeline.annotation.review.sheet import fingerprint_in
from aqa_pipeline.base.tables import Row

# These tell an answer that was typed again, into a newer copy, from the same one left standing in the old.
_STAMPS = ("edition", "earlier_answer", "page_save")


class PageSave(TypedDict):
    number: int
    fingerprint: str
    edition: int
    before: dict[str, str]  # the answer's cells and the note
    after: dict[str, str]


def typed_by_row(form: Form, rows: Iterable[Row]) -> dict[str, dict[str, str]]:
    """What has been typed into a workbook, to know later which of it is new."""
    return {_key(row): typed for row in rows if (typed := _typed(form, row.cells))}


def with_workbook(
    form: Form, rows: Sequence[Row], workbook: Iterable[Row], taken: Mapping[str, Cells], *, workbook_is_newer: bool
) -> tuple[list[Row], list[Row]]:
    """The rows with the workbook's edits since `taken`, and the rows that these replace."""
    merged, replaced = list(rows), []
    twins = {_key(row): index for index, row in enumerate(rows)}
    for row in workbook:
        now, before = _typed(form, row.cells), taken.get(_key(row), {})
        changed = {column for column in {*now, *before} if now.get(column) != before.get(column)}
        if not changed:
            continue
        if (index := twins.pop(_key(row), None)) is None:
            merged.append(row)
            continue
        twin, answered = rows[index], not changed.isdisjoint({*form.answer_columns, *_STAMPS})
        theirs = form.typed_answer(twin.cells)
        if answered and not workbook_is_newer and theirs not in ({}, form.typed_answer(before)):
            merged.append(row)  # both were edited: if they differ, their author must choose
            continue
        remarks = {column: now.get(column, "") for column in changed - {*form.answer_columns, *_STAMPS}}
        if answered:
            stamp = {"page_save": twin.cells.get("page_save", "")}
            merged[index] = replace(row, cells=row.cells | form.remarks(twin.cells) | remarks | stamp)
        else:
            merged[index] = replace(twin, cells=twin.cells | remarks)
        kept = merged[index].cells
        if any(kept.get(column) != text for column, text in (theirs | form.remarks(twin.cells)).items()):
            replaced.append(twin)
    return merged, replaced


def with_page_saves(form: Form, rows: Sequence[Row], saves: Iterable[PageSave]) -> list[Row]:
    """Put back what the page saved, where a spreadsheet has since saved an older copy over it.

    What was typed into that copy came later, and stands.
    """
    merged = list(rows)
    places = {_key(row): index for index, row in enumerate(rows)}
    for save in saves:
        index = places.get(save["fingerprint"])
        if index is None or page_save_in(merged[index].cells) >= save["number"]:
            continue
        cells = merged[index].cells | {"page_save": str(save["number"])}
        if form.typed_answer(cells) == form.typed_answer(save["before"]):
            cells |= {column: save["after"].get(column, "") for column in form.answer_columns}
            cells["edition"] = str(save["edition"])
        if cells.get("note", "") == save["before"].get("note", ""):
            cells["note"] = save["after"].get("note", "")
        merged[index] = replace(merged[index], cells=cells)
    return merged


def _key(row: Row) -> str:
    return fingerprint_in(row) or row.cells["clip_id"]


def _typed(form: Form, cells: Cells) -> dict[str, str]:
    answer = form.typed_answer(cells)
    stamps = {column: text for column in _STAMPS if answer and (text := cells.get(column))}
    return answer | stamps | form.remarks(cells)
