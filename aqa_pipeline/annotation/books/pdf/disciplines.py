"""Women or men: from the apparatus, the title, or the same athlete's other routines."""

from collections import defaultdict

from aqa_pipeline.annotation.books.pdf.vocabulary import EITHER_BARS
from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.annotation.rounds import discipline_on


def with_disciplines(rows: list[Printed]) -> list[Printed]:
    """Fill in what a title left out, and with it which bars are meant."""
    of_athlete: dict[str, set[str | None]] = defaultdict(set)
    of_report: dict[int, set[str | None]] = defaultdict(set)
    for row in rows:
        of_athlete[row.athlete].add(row.discipline)
    for row in rows:
        of_report[row.report] |= of_athlete[row.athlete] - {None}
    settled = []
    for row in rows:
        if not row.discipline and len(of_report[row.report]) == 1:
            row = row.model_copy(update={"discipline": next(iter(of_report[row.report]))})
        if row.apparatus == EITHER_BARS:
            row = row.model_copy(update={"apparatus": "PB" if row.discipline == "men" else "UB"})
            row = row if row.discipline else row.doubted("the bars are taken to be the women's")
        elif row.discipline and discipline_on([row.apparatus]) not in ("", row.discipline):
            row = row.doubted(f"the title says {row.discipline}, but the apparatus is not theirs")
        elif row.discipline and discipline_on([row.likely_apparatus]) not in ("", row.discipline):
            row = row.model_copy(update={"hint": None})
        settled.append(row)
    return settled
