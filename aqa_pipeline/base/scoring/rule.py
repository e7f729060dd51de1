"""A scoring rule: the parts of a score, what they can be, and how they make the total."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

VALUES = ("d", "e", "penalty", "bonus", "total")
Status = Literal["verified", "partial", "mismatch", "no_score"]

_ROUNDED_TOLERANCE = 0.0105  # of a sum whose parts were each rounded to two decimals


class Scored(Protocol):
    """Anything with a score's numbers. Its `marks`, `parts` and `elements` are checked too, if it has them."""

    @property
    def d(self) -> float | None: ...
    @property
    def e(self) -> float | None: ...
    @property
    def penalty(self) -> float | None: ...
    @property
    def bonus(self) -> float | None: ...
    @property
    def total(self) -> float | None: ...


class Values(NamedTuple):
    """A score's numbers alone."""

    d: float | None = None
    e: float | None = None
    penalty: float | None = None
    bonus: float | None = None
    total: float | None = None


class ScoredElement(NamedTuple):
    """One element of a skating programme."""

    code: str
    base_value: float
    goe: float


class Relation(NamedTuple):
    """How one printed number follows from others. `terms` and `optional` give each one's weight."""

    kind: Literal["sum", "product", "subtotal", "mean"]
    result: str
    terms: Mapping[str, float]
    optional: Mapping[str, float] = {}


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Part(_Data):
    """One number of a score."""

    name: str  # as people of the sport write it
    meaning: str
    least: float = 0
    most: float
    step: float | None = None  # other values are impossible
    usual_step: float | None = None  # other values are rare
    of: dict[str, float] = {}  # the printed parts that make it, with their weights

    def allows(self, value: float) -> bool:
        return self.least <= value <= self.most and _is_multiple(value, self.step)

    def is_usual(self, value: float) -> bool:
        return self.allows(value) and _is_multiple(value, self.usual_step)


class Panel(_Data):
    """Judges in groups, each (judges, how many of their middle marks count)."""

    groups: tuple[tuple[int, int], ...]
    factor: float = 1

    @property
    def judges(self) -> int:
        return sum(size for size, _ in self.groups)

    def counted(self, marks: Sequence[float]) -> float:
        ends = accumulate(size for size, _ in self.groups)
        kept = (
            sorted(marks[end - size : end])[(size - count) // 2 :][:count]
            for end, (size, count) in zip(ends, self.groups, strict=True)
        )
        return round(self.factor * sum(map(sum, kept)), 4)


class Rule(_Data):
    """One way of scoring. Totals of two rules are never compared."""

    name: str
    sport: str
    title: str
    operation: Literal["sum", "product", "printed"]  # of d and e; a printed total follows from nothing
    d: Part
    e: Part
    total: Part
    penalty: Part | None = None
    bonus: Part | None = None
    mark: Part | None = None
    panels: tuple[Panel, ...] = ()
    off_each_mark: float = 0  # the penalty that books flag but do not print, such as that of a restarted dive
    decimals: int = 3
    tolerance: float = 0.0015  # books cut each part to three decimals, so a true sum can be out by a thousandth
    attempts: int | dict[str, int] = 1  # everywhere, or by apparatus
    attempt_name: str = "attempt"
    averaged: bool = False  # books print the mean of an athlete's attempts
    years: tuple[int, int] = (0, 9999)

    @property
    def parts(self) -> dict[str, Part]:
        """Those of d, e, penalty, bonus and total that this rule has."""
        return {column: part for column in VALUES if (part := getattr(self, column))}

    @property
    def formula(self) -> str:
        """The total in the sport's words, such as 'TES + PCS - deductions'; '' if it is only printed."""
        if self.operation == "printed":
            return ""
        extras = [f" {sign} {part.name.lower()}" for sign, part in (("-", self.penalty), ("+", self.bonus)) if part]
        return f"{self.d.name} {'+' if self.operation == 'sum' else 'x'} {self.e.name}{''.join(extras)}"

    @property
    def relations(self) -> list[Relation]:
        """What a reader should look for between a book's columns."""
        found = [Relation("subtotal", column, part.of) for column, part in self.parts.items() if part.of]
        if self.operation != "printed":
            extras = {column: sign for column, sign in (("penalty", -1), ("bonus", 1)) if column in self.parts}
            found.insert(0, Relation(self.operation, "total", {"d": 1, "e": 1}, extras))
        return [*found, Relation("mean", "average", {"total": 1})] if self.averaged else found

    def most_attempts(self, apparatus: str) -> int:
        """How many scores one athlete can have on an apparatus in one round of a meet."""
        return self.attempts if isinstance(self.attempts, int) else self.attempts.get(apparatus, 1)

    def combine(self, d: Any, e: Any, penalty: Any = None, bonus: Any = None) -> Any:
        """The total of these parts, which may be numbers, arrays or tensors. Not for a total that is only printed."""
        total = d * e if self.operation == "product" else d + e
        total = total if penalty is None else total - abs(penalty)
        return total if bonus is None else total + bonus

    def worked_out(self, score: Scored) -> float | None:
        """The total that a score's parts make, if they make one."""
        if self.operation == "printed" or score.d is None or score.e is None:
            return None
        return round(max(self.combine(score.d, score.e, score.penalty, score.bonus), self.total.least), 6)

    def folded(self, parts: Mapping[str, float]) -> dict[str, float]:
        """d and e, as far as printed parts make them: DB 5 and DA 4 give {'d': 9}."""
        return {
            column: round(sum(weight * parts[name] for name, weight in part.of.items()), 6)
            for column, part in self.parts.items()
            if part.of and part.of.keys() <= parts.keys()
        }

    def counted(self, marks: Sequence[float]) -> list[float]:
        """What these marks make of e, under each panel of their size; the usual panel first."""
        return [panel.counted(marks) for panel in self.panels if panel.judges == len(marks)]

    def status(self, score: Scored, *, listed: bool = False) -> Status:
        """What a score's own numbers show. Impossible ones are a mismatch.

        `listed` is for other people's lists of labels, which may round to two decimals, leave out penalties,
        and give a zero as a score.
        """
        if all(value is None or not (value or listed) for value in (score.d, score.e, score.total)):
            return "no_score"
        if self.why_impossible(score) or self.differing_details(score):
            return "mismatch"
        if (worked_out := self.worked_out(score)) is None or score.total is None:
            return "partial"
        rounded = listed and all(_is_multiple(getattr(score, column) or 0, 0.01) for column in VALUES)
        if abs(worked_out - score.total) <= (_ROUNDED_TOLERANCE if rounded else self.tolerance):
            return "verified"
        return "partial" if listed and score.penalty is None and score.total < worked_out else "mismatch"

    def why_mismatch(self, score: Scored) -> str:
        """In a sentence, why `status` calls a score a mismatch."""
        if cause := self.why_impossible(score):
            return cause
        for name, column, value in self.differing_details(score):
            return f"the {name} make {column} {value:g}, but it is {getattr(score, column):g}."
        return f"{self.formula} makes {self.worked_out(score) or 0:g}, but the total is {score.total or 0:g}."

    def why_impossible(self, score: Scored) -> str:
        """Why no routine can have these numbers, with the likely cause and its remedy; '' if one can."""
        numbers = [(column, getattr(score, column), getattr(self, column)) for column in VALUES]
        numbers += [("a mark", mark, self.mark) for mark in parse_marks(getattr(score, "marks", "")) if self.mark]
        for column, value, part in numbers:
            if not value and (value is None or column != "a mark"):  # a zero says that nothing was scored
                continue
            if part is None:
                return f"{column} is {value:g}, but there is no {column} in {self.title}. Clear it, or name the rule."
            if not part.allows(abs(value) if column == "penalty" else value):
                return f"{column} is {value:g}, but in {self.title} it {_possible(part)}. {_likely_cause(value, part)}"
        return ""

    def describe(self, score: Scored) -> str:
        """A score's numbers in the sport's words: 'DD 3.4, Marks 24, Points 81.6'."""
        shown = {column: getattr(score, column) for column in self.parts}
        return ", ".join(
            f"{self.parts[column].name} {value:g}"
            for column, value in shown.items()
            if value or (value is not None and column not in ("penalty", "bonus"))
        )

    def differing_details(self, score: Any) -> list[tuple[str, str, float]]:
        """Which of a score's marks, parts and elements make another d or e: their column, that one, and its value."""
        parts, marks, elements = (getattr(score, name, "") for name in ("parts", "marks", "elements"))
        made = [("parts", column, [value]) for column, value in self.folded(parse_parts(parts)).items()]
        if counted := self.counted(parse_marks(marks)):
            made.append(("marks", "e", counted))
        if elements:
            made.append(("elements", "d", [sum(each.base_value + each.goe for each in parse_elements(elements))]))
        return [
            (name, column, round(values[0], 4))
            for name, column, values in made
            if (stated := getattr(score, column)) is not None and all(abs(stated - v) > self.tolerance for v in values)
        ]


def parse_marks(text: str) -> list[float]:
    """The `marks` column: '8 8.5 7.5'."""
    return [float(mark) for mark in text.split()]


def format_marks(marks: Sequence[float]) -> str:
    return " ".join(f"{mark:.1f}" if _is_multiple(mark, 0.1) else f"{mark:g}" for mark in marks)


def parse_parts(text: str) -> dict[str, float]:
    """The `parts` column: 'DB=5.1 DA=4.2 A=7.5 E=7.35'."""
    return {name: float(value) for name, value in (part.split("=") for part in text.split())}


def format_parts(parts: Mapping[str, float]) -> str:
    return " ".join(f"{name}={value:g}" for name, value in parts.items())


def parse_elements(text: str) -> list[ScoredElement]:
    """The `elements` column, each one's code, base value and GOE: '3Lz+2T 7.3 0.4; 3Lo 5 -1'."""
    rows = (element.strip().rsplit(maxsplit=2) for element in text.split(";") if element.strip())
    return [ScoredElement(code, float(base_value), float(goe)) for code, base_value, goe in rows]


def format_elements(elements: Sequence[ScoredElement]) -> str:
    return "; ".join(f"{code} {base_value:g} {goe:g}" for code, base_value, goe in elements)


def _is_multiple(value: float, step: float | None) -> bool:
    return step is None or abs(value / step - round(value / step)) < 1e-4  # also after single precision


def _possible(part: Part) -> str:
    return f"is from {part.least:g} to {part.most:g}" + (f" in steps of {part.step:g}" if part.step else "")


def _likely_cause(value: float, part: Part) -> str:
    whole = float(value).is_integer() and value > part.most
    if whole and value >= 1000 and value / 1000 <= part.most:
        return (
            f"A spreadsheet set to a decimal comma reads {value / 1000:.3f} as {value:g}. "
            "Go back to the original file, and open it with the point as its decimal sign."
        )
    if whole:
        return "Its decimal point may be lost, or a decimal comma may have split a number in two. Write it like 13.666."
    return "Correct it, or name the right sport."
