"""One row, with one id, for each routine of a competition."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath

from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.annotation.books.repeats import group_repeats, same_athlete, same_values
from aqa_pipeline.annotation.names import name_key
from aqa_pipeline.annotation.rounds import discipline_on
from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base.records import ROUND_FIELDS
from aqa_pipeline.base.values import bib_key

DISPUTED = "printed differently"  # how the note of a row that a person must decide begins
_SHARED_FIELDS = (*ROUND_FIELDS, "bib", "country", "apparatus", "attempt", "hint")
_TRUST = {"no_score": 0, "partial": 1, "mismatch": 2, "verified": 3}


def merge_book(rows: Sequence[Printed]) -> list[Printed]:
    """A book's routines. Their ids depend on this book alone."""
    merged = []
    for group in group_repeats(rows, across_books=False):
        standing = [row for row in group if row.revised] or group
        standing = [row for row in standing if row.status != "no_score"] or standing
        merged.append(_one_row(standing, group))
    return [_as_hinted(row) for row in _with_ids(merged)]


def merge_books(
    rows: Sequence[Printed], superseded: Mapping[str, Collection[str]], known_ids: Collection[str] = ()
) -> list[Printed]:
    """A competition's routines, from each book's. `superseded` gives the books that each one replaces.

    Two books may name one routine differently. It keeps the id that it is known by, or else its first book's.
    """
    merged: dict[str, Printed] = {}
    for group in group_repeats(rows, across_books=True):
        replaced = {source for row in group for source in superseded.get(row.source, ())}
        row = _one_row([row for row in group if row.source not in replaced] or group, group)
        score_id = next((row.score_id for row in group if row.score_id in known_ids), group[0].score_id)
        while score_id in merged:  # a namesake in another book
            score_id = score_id_for(row, f"{_person(row)} {score_id}")
        merged[score_id] = row.model_copy(update={"score_id": score_id})
    return list(merged.values())


def disputed(row: Printed, others: Sequence[Printed]) -> Printed:
    versions = " and ".join(dict.fromkeys(map(_describe, [row, *others])))
    return row.model_copy(update={"status": "mismatch", "note": f"{DISPUTED}: {versions}"})


def _one_row(standing: list[Printed], group: list[Printed]) -> Printed:
    """The fullest of the rows that stand, with whatever else the rest of the group says of the routine."""
    best = max(standing, key=lambda row: (_TRUST[row.status], row.d is not None, not row.note))
    if len(group) == 1:
        return best
    gaps = [field for field in _SHARED_FIELDS if not getattr(best, field)]
    filled = {field: value for field in gaps for row in group if (value := getattr(row, field))}
    filled["athlete"] = max(
        (best.athlete, *(row.athlete for row in group)), key=lambda name: len(name_key(name))
    )  # a narrow column cuts names
    best = best.model_copy(update=filled)
    if others := [row for row in standing if not same_values(row, best)]:
        return disputed(best, others)
    if doubted := next((row for row in standing if row.note.startswith(DISPUTED)), None):
        return best.model_copy(update={"status": "mismatch", "note": doubted.note})
    replaced = [row for row in group if not same_values(row, best) and row.status != "no_score"]
    return best.noted(f"replaces {_describe(replaced[0])}") if replaced else best


def _with_ids(rows: list[Printed]) -> list[Printed]:
    by_identity = defaultdict(list)
    for row in rows:
        by_identity[score_id_for(row)].append(row)
    seen: Counter[str] = Counter()
    named = []
    for row in rows:
        alike = by_identity[score_id_for(row)]
        apart = (
            _person(row) if not (row.clip_id or (same_athlete(row, alike[0]) and same_athlete(row, alike[-1]))) else ""
        )
        if not (row.apparatus or row.clip_id):  # the same athlete's row in another book may be another apparatus
            apart += PurePath(row.source).name
        seen[score_id := score_id_for(row, apart)] += 1
        if seen[score_id] > 1:
            score_id = score_id_for(row, f"{apart} {seen[score_id]}")
        named.append(row.model_copy(update={"score_id": score_id}))
    return named


def _as_hinted(row: Printed) -> Printed:
    if row.apparatus or not row.hint:
        return row
    apparatus, told_by, attempt = row.hint
    discipline = row.discipline or discipline_on([apparatus]) or None
    return row.noted(f"apparatus from the {told_by}", apparatus=apparatus, attempt=attempt, discipline=discipline)


def _person(row: Printed) -> str:
    return f"{bib_key(row.bib)} {row.country}"


def _describe(row: Printed) -> str:
    values = [f"{name} {value:g}" for name in ("d", "e", "penalty", "total") if (value := getattr(row, name))]
    return f"{', '.join(values) or 'no score'} ({row.source}{f', page {row.page}' if row.page else ''})"
