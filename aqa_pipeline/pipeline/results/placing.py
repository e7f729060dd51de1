"""What the manifest adds to a book's rows: competition, round and apparatus."""

from collections import Counter
from collections.abc import Collection, Sequence

from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.base.records import ROUND_FIELDS
from aqa_pipeline.pipeline.manifest import Book, Competition


def covers_videos(book: Book) -> bool:
    return book.path.lower().endswith(".json")


def own_rows(rows: Sequence[Printed], book: Book, competition: Competition, all_ids: Collection[str]) -> list[Printed]:
    """One JSON file may cover many videos, and one table many competitions."""
    if covers_videos(book) and competition.videos:
        videos = {video.video_id for video in competition.videos}
        return [row for row in rows if row.source in videos]
    named = {row.competition for row in rows} - {""}
    if len(named) > 1 or not named.isdisjoint(all_ids):
        return [row for row in rows if row.competition in ("", competition.id)]
    return list(rows)


def own_failures(failures: Sequence[str], book: Book, competition: Competition) -> list[str]:
    if covers_videos(book) and competition.videos:
        places = tuple(f"{video.video_id}, " for video in competition.videos)
        return [failure for failure in failures if failure.startswith(places)]
    return list(failures)


def placed_rows(rows: Sequence[Printed], book: Book, competition: Competition) -> list[Printed]:
    """The nearest wins: the row's own round, then the book's entry, then the competition's.

    A book's entry also overrules a PDF's title, unless the PDF holds several rounds.
    """
    overruled = {
        field
        for field in ROUND_FIELDS
        if getattr(book, field) and len({getattr(row, field) for row in rows} - {None}) == 1 and rows[0].box
    }
    # The entry's apparatus overrules an icon too, unless the book has tables on several.
    names_all = not holds_several_unnamed(rows)
    names_the_rest = names_all or not holds_several_unnamed([row for row in rows if not row.hint])
    placed = []
    for row in rows:
        in_round = {
            field: (field not in overruled and getattr(row, field))
            or getattr(book, field)
            or getattr(competition, field)
            for field in ROUND_FIELDS
        }
        given = book.apparatus if (names_all if row.hint else names_the_rest) else None
        place = {"source": book.path, "apparatus": row.apparatus or given or ""}
        placed.append(row.model_copy(update={"competition": competition.id, **in_round, **place}))
    return placed


def holds_several_unnamed(rows: Sequence[Printed]) -> bool:
    """Whether a PDF's rows without an apparatus are of more than one, so that no one name fits them all."""
    unnamed = [row for row in rows if not row.apparatus and row.box]
    routines = Counter((row.athlete, row.bib, row.stage, row.day) for row in unnamed)
    rounds = {(row.report, row.stage, row.day, row.discipline, row.age_group) for row in unnamed}
    return any(count > 1 for count in routines.values()) or len({round[1:] for round in rounds}) < len(rounds)
