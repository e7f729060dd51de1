"""Women or men: from the apparatus, the title, or the same athlete's other routines."""

from collections import defaultdict
from collections.abc import Collection

from aqa_pipeline.annotation.books.pdf.vocabulary import EITHER_BARS
from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.base.apparatus import MEN_IN_OLYMPIC_ORDER, WOMEN_IN_OLYMPIC_ORDER

_ONLY_WOMEN = set(WOMEN_IN_OLYMPIC_ORDER) - set(MEN_IN_OLYMPIC_ORDER)
_ONLY_MEN = set(MEN_IN_OLYMPIC_ORDER) - set(WOMEN_IN_OLYMPIC_ORDER)


def discipline_on(apparatus: Collection[str]) -> str:
    women, men = (not only.isdisjoint(apparatus) for only in (_ONLY_WOMEN, _ONLY_MEN))
    return "" if women == men else "women" if women else "men"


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
        settled.append(row)
    return settled
