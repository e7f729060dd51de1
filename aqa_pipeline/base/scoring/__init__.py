"""Scoring rules. Each sport is a data file in this folder; docs/scoring.md explains them."""

import hashlib
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from aqa_pipeline.base.errors import AqaError, describe_invalid, suggest
from aqa_pipeline.base.scoring.rule import (
    VALUES,
    Part,
    Relation,
    Rule,
    Scored,
    ScoredElement,
    Status,
    Values,
    format_elements,
    format_marks,
    format_parts,
    parse_elements,
    parse_marks,
    parse_parts,
)
from aqa_pipeline.base.values import keyword

__all__ = [
    "VALUES",
    "Part",
    "Relation",
    "Rule",
    "Scored",
    "ScoredElement",
    "Sport",
    "Status",
    "Values",
    "corrected",
    "format_elements",
    "format_marks",
    "format_parts",
    "infer_rules",
    "parse_elements",
    "parse_marks",
    "parse_parts",
    "rule_named",
    "rule_of",
    "rules",
    "rules_digest",
    "sport_named",
    "sport_on",
    "sports",
    "status_of",
    "with_rules",
]

FOLDER = Path(__file__).parent
Row = TypeVar("Row", bound=BaseModel)


class Sport(BaseModel):
    """One data file. Its first rule is the usual one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    names: tuple[str, ...] = ()  # what else people and books call it
    apparatus: dict[str, tuple[str, ...]] = {}  # each code, with the names that people type for it
    rules: dict[str, Rule]

    @property
    def usual_rule(self) -> Rule:
        return next(iter(self.rules.values()))


@cache
def sports() -> dict[str, Sport]:
    """Every sport that has a data file, by name."""
    return {path.stem: _read_sport(path) for path in sorted(FOLDER.glob("*.toml"))}


@cache
def rules() -> dict[str, Rule]:
    """Every rule, by the name that the `rule` column holds."""
    return {name: rule for sport in sports().values() for name, rule in sport.rules.items()}


def rules_digest() -> str:
    """For the key of a cache whose value depends on the rules."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("*.toml")))).hexdigest()


def sport_named(text: str) -> Sport:
    """The sport of this name, however it is spelt."""
    for sport in sports().values():
        if keyword(text) in map(keyword, (sport.name, *sport.names)):
            return sport
    raise AqaError(f"there is no scoring rule for the sport '{text:.40}'. {suggest(text.casefold(), sports())}")


def rule_named(text: str) -> Rule:
    """The rule of this name, however it is spelt."""
    if rule := rules().get(text) or next(
        (rule for name, rule in rules().items() if keyword(name) == keyword(text)), None
    ):
        return rule
    raise AqaError(f"there is no scoring rule named '{text:.40}'. {suggest(text.casefold(), rules())}")


def sport_on(apparatus: str) -> str:
    """The sport that has this apparatus code, or ''. Where the event is not known, a sport's name may stand for it."""
    return next((name for name, sport in sports().items() if apparatus in (*sport.apparatus, name.upper())), "")


def rule_of(score: object, sport: str = "") -> Rule:
    """The rule that a score or a clip names; else the usual one of its apparatus, or of `sport`.

    One row cannot show its era, nor that it is out of 10.0. `with_rules` tells that from its neighbours.
    """
    if name := getattr(score, "rule", ""):
        return rule_named(name)
    return sports()[_sport_of(score, sport) or "artistic"].usual_rule


def status_of(score: Scored) -> Status:
    """What a score's numbers show under its own rule."""
    return rule_of(score).status(score)


def corrected(score: Row, changes: Mapping[str, object]) -> Row:
    """The record with a person's changes. Printed marks, parts or elements that her numbers overrule are dropped."""
    changed = score.model_copy(update=changes)
    stale = [name for name, column, _ in rule_of(changed).differing_details(changed) if column in changes]
    return changed.model_copy(update={name: "" for name in stale if name not in changes})


def with_rules(rows: Sequence[Row], sport: str = "") -> list[Row]:
    """The records, each with a `rule`: its own, or else the one that `infer_rules` finds."""
    return [
        row if getattr(row, "rule", "") else row.model_copy(update={"rule": name})
        for row, name in zip(rows, infer_rules(rows, sport), strict=True)
    ]


def infer_rules(rows: Sequence[Any], sport: str = "") -> list[str]:
    """Each row's rule. Rows that name none are judged together, by sport, `competition` and `source`.

    Rows need d, e, penalty, bonus and total, with None for what is unknown.
    """
    names = [getattr(row, "rule", "") for row in rows]
    open_rows = {index: _sport_of(row, sport) for index, row in enumerate(rows) if not names[index]}
    unplaced = [rows[index] for index, found in open_rows.items() if not found]
    default = _likeliest_sport(unplaced)
    groups = defaultdict(list)
    for index, found in open_rows.items():
        groups[found or default, getattr(rows[index], "competition", ""), getattr(rows[index], "source", "")].append(
            index
        )
    for (found, *_), indexes in groups.items():
        group = [rows[index] for index in indexes]
        summed, printed = _era_of(sports()[found], group), _printed_rule(sports()[found], group)
        for index in indexes:
            names[index] = (printed if printed and not _has_parts(rows[index]) else summed).name
    return names


def _read_sport(path: Path) -> Sport:
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8"))
        named = {name: {**rule, "name": name, "sport": path.stem} for name, rule in data.get("rules", {}).items()}
        return Sport.model_validate({**data, "name": path.stem, "rules": named or None})
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        finding = describe_invalid(error) if isinstance(error, ValidationError) else error
        raise AqaError(f"{path}: {finding}. docs/scoring.md shows a sport's file.") from error


def _sport_of(row: object, sport: str) -> str:
    apparatus = getattr(row, "apparatus", "")
    return sport_on(apparatus) or (sport and sport_named(sport).name) or ("other" if apparatus else "")


def _likeliest_sport(rows: Sequence[Scored]) -> str:
    """Of rows without an apparatus. A product that holds tells its sport; a sum could be anybody's."""
    for rule in rules().values():
        if rule.operation == "product" and 2 * sum(rule.status(row) == "verified" for row in rows) > len(rows):
            return rule.sport
    return "artistic" if 2 * sum(map(_could_be_artistic, rows)) >= len(rows) else "other"


def _could_be_artistic(row: Scored) -> bool:
    """Also if a spreadsheet has dropped its decimal point, so that it is refused for that."""
    total = row.total or 0
    return rules()["artistic"].total.allows(total / 1000 if total >= 1000 and total % 1 == 0 else total)


def _has_parts(row: Scored) -> bool:
    """A start value alone is no part of the total: it is never below it."""
    return bool(row.d and (row.e or row.d < (row.total or 0)))


def _printed_rule(sport: Sport, rows: Sequence[Scored]) -> Rule | None:
    """The rule of the totals without parts, if all fit its narrow range. A few among others may be poor routines."""
    totals = [
        row.total for row in rows if row.total and sport.usual_rule.total.allows(row.total) and not _has_parts(row)
    ]
    if len(totals) < (3 if any(map(_has_parts, rows)) else 1):
        return None
    printed = (rule for rule in sport.rules.values() if rule.operation == "printed")
    return next((rule for rule in printed if max(totals) <= rule.total.most), None)


def _era_of(sport: Sport, rows: Sequence[Scored]) -> Rule:
    """Eras with one formula differ in what e holds. The usual rule yields only to one with a narrower e."""
    usual = sport.usual_rule
    highest = max((row.e for row in rows if row.e and usual.e.allows(row.e)), default=usual.e.most)
    alike = (rule for rule in sport.rules.values() if rule.operation == usual.operation)
    return next((rule for rule in alike if highest <= rule.e.most < usual.e.most), usual)
