"""One row, with one id, for each routine of a competition."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath

from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.annotation.rounds import discipline_on, fits_round
from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base.names import name_key, name_similarity, name_words
from aqa_pipeline.base.records import ROUND_FIELDS
from aqa_pipeline.base.scoring import rule_of
from aqa_pipeline.base.values import bib_key

_COMMON = 200  # rows; a word in more names than this singles out nobody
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
    return row.model_copy(update={"status": "mismatch", "in_dispute": True, "note": f"printed differently: {versions}"})


def _one_row(standing: list[Printed], group: list[Printed]) -> Printed:
    """The fullest of the rows that stand, with whatever else the rest of the group says of the routine."""
    best = max(standing, key=lambda row: (_TRUST[row.status], row.d is not None, _has_details(row), not row.note))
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
    if doubted := next((row for row in standing if row.in_dispute), None):
        return best.model_copy(update={"status": "mismatch", "in_dispute": True, "note": doubted.note})
    replaced = [row for row in group if not same_values(row, best) and row.status != "no_score"]
    return best.noted(f"replaces {_describe(replaced[0])}") if replaced else best


def _has_details(row: Printed) -> bool:
    return bool(row.marks or row.parts or row.elements)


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


def group_repeats(rows: Sequence[Printed], across_books: bool) -> list[list[Printed]]:
    """The rows by routine, in order of first appearance. Two reports of a book, or two books, may print one.

    Equal scores may be chance, and unequal ones a revision. What tells is how the two reports agree as a whole.
    """
    groups: list[list[Printed]] = []
    index: dict[str, list[int]] = defaultdict(list)
    reports: dict[tuple[str, int], list[Printed]] = defaultdict(list)
    for row in rows:
        reports[row.source, row.report].append(row)
    for report in reports.values():
        peers = [list(_peers(row, groups, index, across_books)) for row in report]
        agreement = _Agreement()
        for row, found in zip(report, peers, strict=True):
            agreement.count(row, [peer for _, peer in found])
        joined: set[int] = set()
        for row, found in zip(report, peers, strict=True):
            found.sort(
                key=lambda pair: (
                    not same_values(row, pair[1]),
                    pair[1].score_id != row.score_id,
                    pair[1].attempt != row.attempt,
                )
            )
            fitting = (n for n, peer in found if n not in joined and agreement.is_one_routine(row, peer, across_books))
            number = next(fitting, len(groups))
            if number == len(groups):
                groups.append([])
            groups[number].append(row)
            joined.add(number)
            for key in _keys(row):
                index[key].append(number)
    return groups


def same_values(a: Printed, b: Printed) -> bool:
    """Whether they agree in all that both print."""
    pairs = ((a.total, b.total), (a.d, b.d), (a.e, b.e))
    both = [(ours, theirs) for ours, theirs in pairs if ours is not None and theirs is not None]
    if "no_score" in (a.status, b.status):
        return a.status == b.status
    return bool(both) and all(abs(ours - theirs) <= rule_of(a).tolerance for ours, theirs in both)


def same_athlete(a: Printed, b: Printed) -> bool:
    bibs_differ = bool(a.bib and b.bib) and bib_key(a.bib) != bib_key(b.bib)
    countries_differ = len(a.country) == len(b.country) == 3 and a.country.upper() != b.country.upper()
    if countries_differ or (bibs_differ and a.source == b.source):
        return False
    if a.bib and b.bib and not bibs_differ:
        return not (a.athlete and b.athlete) or name_similarity(a.athlete, b.athlete) >= 0.5
    return a.athlete == b.athlete != "" or name_similarity(a.athlete, b.athlete) >= (1 if bibs_differ else 0.8)


class _Agreement:
    """How many of one report's routines each earlier report prints alike, and how many otherwise."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, int, bool]] = Counter()

    def count(self, row: Printed, peers: list[Printed]) -> None:
        alike: dict[tuple[str, int], bool] = defaultdict(bool)
        for peer in peers:
            if "no_score" not in (row.status, peer.status):
                alike[peer.source, peer.report] |= same_values(row, peer)
        self._counts.update((*report, same) for report, same in alike.items())

    def is_one_routine(self, row: Printed, peer: Printed, across_books: bool) -> bool:
        alike, unlike = (self._counts[peer.source, peer.report, same] for same in (True, False))
        # With no apparatus to go by, one equal score is too little: the athlete may have it on two.
        reprinted = alike >= 1.5 * unlike and alike > (0 if row.apparatus or peer.apparatus else 2)
        if row.competition != peer.competition:  # only a reprint shows two files to be of one meet
            return reprinted and alike >= 3 and (row.apparatus, row.attempt or 1) == (peer.apparatus, peer.attempt or 1)
        if row.score_id and row.score_id == peer.score_id:
            return True
        same_round = any(ours and ours == theirs for ours, theirs in ((row.stage, peer.stage), (row.day, peer.day)))
        if same_values(row, peer):
            return reprinted or (same_round and row.apparatus == peer.apparatus != "")
        if row.apparatus != peer.apparatus or (row.attempt or 1) != (peer.attempt or 1):
            return False
        same_place = bool(row.apparatus) and (row.stage, row.day) == (peer.stage, peer.day)
        if across_books:
            return reprinted or (same_place and (same_round or not (row.hint or peer.hint)))
        return reprinted or (same_place and (row.revised != peer.revised or (same_round and unlike < 3)))


def _peers(
    row: Printed, groups: list[list[Printed]], index: dict[str, list[int]], across_books: bool
) -> Iterator[tuple[int, Printed]]:
    """Earlier rows that could be the same routine, each with the number of its group."""
    numbers = {number for key in _keys(row) if len(index[key]) <= _COMMON for number in index[key]}
    for number in sorted(numbers):
        group = groups[number]
        if not all(could_be_one(row, peer) and not (across_books and peer.source == row.source) for peer in group):
            continue
        yield from (
            (number, peer) for peer in group if (row.clip_id and row.clip_id == peer.clip_id) or same_athlete(row, peer)
        )


def could_be_one(a: Printed, b: Printed) -> bool:
    return (
        (a.likely_apparatus == b.likely_apparatus or not (a.likely_apparatus and b.likely_apparatus))
        and (a.attempt == b.attempt or not (a.attempt and b.attempt))
        and a.clip_id == b.clip_id
        and (not (a.rule and b.rule) or rule_of(a).sport == rule_of(b).sport)
        and fits_round(a, b)
    )


def _keys(row: Printed) -> set[str]:
    if row.clip_id:
        return {f"clip {row.clip_id}"}
    keys = {f"id {row.score_id}" if row.score_id else "", row.bib and f"bib {bib_key(row.bib)}", name_key(row.athlete)}
    return (keys | {word for word in name_words(row.athlete) if len(word) > 2}) - {""}
