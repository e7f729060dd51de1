"""Reading a book of any kind, as a worker's task. CSV, XLSX and FineGym-AQA JSON are read here, PDFs in `pdf`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from aqa_pipeline.annotation.books.merging import disputed
from aqa_pipeline.annotation.books.reading import Printed, Reading
from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base import scoring
from aqa_pipeline.base.clip_lists import FineGymRoutine, finegym_clip_id, parse_routine, read_finegym
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.scoring import sport_on
from aqa_pipeline.base.tables import Row, read_rows
from aqa_pipeline.base.values import bib_key, keyword

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
COLUMN_ALIASES = {
    "name": "athlete",
    "gymnast": "athlete",
    "noc": "country",
    "d_score": "d",
    "difficulty": "d",
    "e_score": "e",
    "execution": "e",
    "pen": "penalty",
    "nd": "penalty",
    "diver": "athlete",
    "dd": "d",
    "dive": "code",
    "dive_no": "code",
    "skater": "athlete",
    "tes": "d",
    "pcs": "e",
    "tss": "total",
}
# These say where another run found the row, or what it made of it.
_NOT_TAKEN = ("score_id", "source", "page", "box", "cell_box", "heading_box")
_MOST_VERSIONS = 5
VALUE_COLUMNS = ("d", "e", "penalty", "bonus", "total")
_NO_NUMBER = {"dns", "dnf", "dsq", "nan", "na", "n/a", "-", "–", "—"}
_SUMS = {"total", "totals", "team_total", "sum", "average", "mean"}


@dataclass(frozen=True)
class BookTask:
    path: Path
    pages: tuple[range, ...] = ()  # none means all
    sport: str = ""  # none means that the book tells
    icons: tuple[tuple[str, str], ...] = ()  # the name of each icon that the user has named, and its apparatus


def sport_of_book(path: Path, apparatus: str, sport: str) -> str:
    """The sport to read a book as. A table has no title, so the apparatus that the user gives it tells."""
    if not apparatus or path.suffix.lower() not in TABLE_SUFFIXES:
        return sport
    return sport_on(apparatus) or sport or "other"


def read_book(task: BookTask) -> Iterator[float | Reading]:
    """Yield the share of the book that is done, page by page, and then the reading."""
    suffix = task.path.suffix.lower()
    if suffix == ".pdf":
        from aqa_pipeline.annotation.books.pdf.reader import read_pdf  # slow to import

        yield from read_pdf(task.path, task.pages, task.sport, dict(task.icons))
    elif suffix in TABLE_SUFFIXES:
        yield read_table(task.path, task.sport)
    elif suffix == ".json":
        yield read_finegym_scores(task.path)
    else:
        raise AqaError(f"{task.path}: not a kind of result book that is known. Save it as PDF, CSV or XLSX.")


def read_table(path: Path, sport: str = "") -> Reading:
    scores, failures = {}, []
    for row in read_rows(path, ["total"], COLUMN_ALIASES):
        try:
            scores[row.place.removeprefix(f"{path}, ")] = _from_row(row)
        except AqaError as error:
            failures.append(str(error).removeprefix(f"{path}, "))
    rows = _checked(scores, sport, failures)
    return Reading(rows=_without_repeats(rows), failures=failures)


def read_finegym_scores(path: Path) -> Reading:
    """Each row's `source` is its video's id, by which a competition takes its own."""
    scores, failures = {}, []
    for video_id, clips in read_finegym(path).items():
        for key, entry in clips.items():
            try:
                routine = parse_routine(entry, f"{video_id}, {key}")
            except AqaError as error:
                failures.append(str(error))
                continue
            if routine.score:
                scores[f"{video_id}, {key}"] = _from_routine(routine, video_id, key)
    return Reading(rows=_checked(scores, "artistic", failures), failures=failures)


def _without_repeats(rows: list[Printed]) -> list[Printed]:
    """A row typed twice counts once. Other scores for the same routine are kept, for a person to decide."""
    by_routine: dict[tuple[str, str], list[Printed]] = {}
    for row in rows:
        versions = by_routine.setdefault((score_id_for(row), bib_key(row.bib) + row.country), [])
        if row not in versions[:_MOST_VERSIONS]:
            versions.append(row)
    kept = []
    for versions in by_routine.values():
        first = versions[0]
        may_be_several = not first.clip_id and (not first.apparatus or (_has_attempts(first) and not first.attempt))
        if len(versions) > 1 and not may_be_several:
            versions = [disputed(row, versions[:_MOST_VERSIONS]) for row in versions]
        kept += versions
    return kept


def _from_row(row: Row) -> Score:
    cells = {
        column: text
        for column, text in row.cells.items()
        if column not in _NOT_TAKEN and not (column in VALUE_COLUMNS and text.lower() in _NO_NUMBER)
    }
    if keyword(row.headings.get("d", "")) == "tes":  # elsewhere, deductions may be those from E
        cells = {"penalty": cells.get("deductions", ""), "rule": "skating"} | cells
    score = Row(row.source, row.number, cells, row.surplus).parse(Score)
    if not (keyword(score.athlete) or score.bib or score.clip_id):
        raise AqaError(f"{row.place}: nothing says whose score this is. Fill in athlete, bib or clip_id.")
    if keyword(score.athlete) in _SUMS:
        raise AqaError(f"{row.place}: '{score.athlete}' is not an athlete. Delete the rows of sums and averages.")
    return score


def _from_routine(routine: FineGymRoutine, video_id: str, key: str) -> Score:
    assert routine.score
    return Score(
        bib=routine.number,
        athlete=routine.name,
        apparatus=routine.apparatus,
        d=routine.score.diff,
        e=routine.score.execution,
        penalty=routine.score.nd,
        total=routine.score.total,
        source=video_id,
        clip_id=finegym_clip_id(video_id, key),
    )


def _checked(by_place: dict[str, Score], sport: str, failures: list[str]) -> list[Printed]:
    """The scores with their rules and statuses. An impossible one is a failure."""
    rows = []
    scores = list(by_place.values())
    for place, score, name in zip(by_place, scores, scoring.infer_rules(scores, sport), strict=True):
        rule = scoring.rule_named(name)
        made = rule.folded(scoring.parse_parts(score.parts))
        if counted := rule.counted(scoring.parse_marks(score.marks)):
            made["e"] = counted[0]
        tidied = {"rule": name, "penalty": score.penalty and abs(score.penalty), "bib": score.bib.removesuffix(".0")}
        row = Printed(**vars(score) | tidied | {key: made[key] for key in made if getattr(score, key) is None})
        if cause := rule.why_impossible(row):
            failures.append(f"{place}: {cause}")
            continue
        status = rule.status(row)
        # A table may doubt its own row, but only the arithmetic verifies one.
        if not (status == "verified" and "status" in score.model_fields_set):
            row = row.model_copy(update={"status": status})
        rows.append(row)
    return rows


def _has_attempts(score: Score) -> bool:
    rule = scoring.rule_of(score)
    return rule.sport != "other" and rule.most_attempts(score.apparatus) > 1
