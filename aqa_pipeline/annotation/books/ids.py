"""Score ids once given. People's corrections and answers hang on them, so a routine keeps its id for good."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Self

from aqa_pipeline.annotation.books.merging import could_be_one, same_athlete, same_values
from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base.names import name_key
from aqa_pipeline.base.records import ROUND_FIELDS, grouped
from aqa_pipeline.base.tables import read_rows, write_rows

_WHO = ("competition", *ROUND_FIELDS, "bib", "athlete", "country", "apparatus", "attempt", "clip_id")
_COLUMNS = ("score_id", "drawn_id", *_WHO, "d", "e", "total", "status", "source", "book_sha256", "page", "box")


class Sighting(Printed):
    """A routine as it was last printed, before any correction."""

    drawn_id: str = ""  # the id that its names would give it now
    book_sha256: str = ""


def _same_book(old: Sighting, new: Sighting) -> bool:
    return old.source == new.source or old.book_sha256 == new.book_sha256 != ""


def _same_line(old: Sighting, new: Sighting) -> bool:
    return _same_book(old, new) and old.page == new.page and old.clip_id == new.clip_id and same_values(old, new)


def _same_person(old: Sighting, new: Sighting) -> bool:
    return could_be_one(old, new) and (same_athlete(old, new) or old.clip_id == new.clip_id != "")


def _owner(row: Sighting) -> str:
    return row.clip_id or row.bib or name_key(row.athlete)


# How a row is known again, the surest first: what the two must share, and what else must hold of them.
_TESTS: tuple[tuple[Callable[[Sighting], Hashable], Callable[[Sighting, Sighting], bool]], ...] = (
    (lambda row: row.drawn_id, _same_line),
    (lambda row: (row.competition, row.book_sha256, row.page, row.box, row.total), _same_line),
    (lambda row: (_owner(row), row.total, row.apparatus, row.attempt, row.stage, row.day), _same_line),
    (lambda row: (_owner(row), row.total), lambda old, new: _same_line(old, new) and _same_person(old, new)),
    (lambda row: (row.page, row.box.split()[1], row.total) if row.box else None, _same_line),
    (lambda row: (_owner(row), row.total), _same_line),
    (lambda row: row.drawn_id, lambda old, new: True),
    (lambda row: (row.book_sha256, row.page, row.box) if row.box else None, could_be_one),
    (lambda row: (row.competition, row.source, row.page, _owner(row)), _same_person),
    (lambda row: (row.competition, row.total), lambda old, new: same_values(old, new) and _same_person(old, new)),
)


class ScoreIds:
    """Every id that a project has given, with the routine that has it. No id is forgotten or given twice."""

    def __init__(self, sightings: Iterable[Sighting] = ()) -> None:
        self._by_id = {sighting.score_id: sighting for sighting in sightings}

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(row.parse(Sighting) for row in (read_rows(path, ["score_id"]) if path.is_file() else ()))

    def write(self, path: Path) -> None:
        write_rows(path, _COLUMNS, map(vars, self._by_id.values()))

    @property
    def drawn_ids(self) -> set[str]:
        return {sighting.drawn_id for sighting in self._by_id.values()}

    def give(self, rows: Sequence[Printed], book_hashes: Mapping[str, str | None]) -> list[Printed]:
        """The rows, which come with drawn ids, each under the id that its routine has had, or a new one."""
        new = [Sighting(**vars(row), drawn_id=row.score_id, book_sha256=book_hashes[row.source] or "") for row in rows]
        ids: dict[int, str] = {}
        for key, holds in _TESTS:
            taken = set(ids.values())
            free = grouped((old for old in self._by_id.values() if old.score_id not in taken), key)
            free.pop(None, None)
            pairs = [
                (index, old.score_id)
                for index, row in enumerate(new)
                if index not in ids
                for old in free.get(key(row), ())
                if holds(old, row)
            ]
            claims = Counter(side for pair in pairs for side in pair)
            ids |= {index: old_id for index, old_id in pairs if claims[index] == claims[old_id] == 1}
        for index, row in enumerate(new):
            ids[index] = ids.get(index) or self._unused_id(row)
            self._by_id[ids[index]] = row.model_copy(update={"score_id": ids[index]})
        return [row.model_copy(update={"score_id": ids[index]}) for index, row in enumerate(rows)]

    def present_id(self, score_id: str, rows: Sequence[Printed]) -> str | None:
        """The row that a routine has become part of, as when naming a round shows two books to print one routine."""
        old = self._by_id.get(score_id)
        heirs = [
            row.score_id
            for row in rows
            if old and row.competition == old.competition and same_values(old, row)
            if _same_person(old, self._by_id[row.score_id])
        ]
        return heirs[0] if len(heirs) == 1 else None

    def _unused_id(self, row: Sighting) -> str:
        ids = (score_id_for(row, f"{row.drawn_id} {number}") if number else row.drawn_id for number in count())
        return next(score_id for score_id in ids if score_id not in self._by_id)
