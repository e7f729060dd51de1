"""A row keeps its id when more becomes known of it, since people's corrections and answers hang on that."""

from collections import defaultdict
from collections.abc import Sequence

from aqa_pipeline.annotation.books.merging import could_be_one, same_athlete, same_values
from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.base.names import name_key


def with_kept_ids(rows: Sequence[Printed], earlier: Sequence[Printed]) -> list[Printed]:
    """An id that would be lost passes to the new row that is plainly the same routine of the same book."""
    old_ids, new_ids = ({row.score_id for row in each} for each in (earlier, rows))
    lost = defaultdict(list)
    for old in earlier:
        if old.score_id not in new_ids:
            lost[_owner(old)].append(old)
            lost[_place(old)].append(old)
    heirs = defaultdict(list)
    for row in rows:
        near = {old.score_id: old for old in lost[_owner(row)] + lost[_place(row)] if row.score_id not in old_ids}
        fitting = [old for old in near.values() if _may_be(old, row)]
        fitting = [old for old in fitting if same_values(old, row)] or [old for old in fitting if old.page == row.page]
        if len(fitting) == 1:
            heirs[fitting[0].score_id].append((same_values(fitting[0], row), row.score_id))
    kept = {}
    for old_id, claims in heirs.items():
        best = [new_id for alike, new_id in claims if alike == max(claims)[0]]
        if len(best) == 1:
            kept[best[0]] = old_id
    return [row.model_copy(update={"score_id": kept[row.score_id]}) if row.score_id in kept else row for row in rows]


def _owner(row: Printed) -> tuple[str, str]:
    return row.source, row.bib or name_key(row.athlete)


def _place(row: Printed) -> tuple[str, str]:
    """A row of a table has no box, and shares its place with no other."""
    return row.source, f"{row.page} {row.box.split()[1]}" if row.box else row.score_id


def _may_be(old: Printed, new: Printed) -> bool:
    """A later version may read the name on a line otherwise."""
    same_line = bool(new.box) and _place(old) == _place(new) and same_values(old, new)
    return could_be_one(old, new) and (same_line or same_athlete(old, new))
