"""A cell: the numbers that a panel prints for one routine."""

from dataclasses import dataclass, field

from aqa_pipeline.annotation.books.pdf.words import Word


@dataclass(eq=False)
class Cell:
    total: Word | None
    d: Word | None = None
    e: Word | None = None
    penalties: list[Word] = field(default_factory=list)
    bonus: Word | None = None
    lane: int = 0  # which of the panel's columns of routines holds it, from the left
    doubt: str = ""  # why it cannot be verified, even if it adds up
    note: str = ""

    @property
    def words(self) -> list[Word]:
        return [word for word in (self.total, self.d, self.e, *self.penalties, self.bonus) if word]

    @property
    def top(self) -> float:
        return min(word.y for word in self.words)

    @property
    def bottom(self) -> float:
        return max(word.y for word in self.words)

    @property
    def worked_out(self) -> float:
        """What its parts add up to."""
        gained = sum(value_of(word) or 0 for word in (self.d, self.e, self.bonus))
        return round(gained - sum(abs(word.value or 0) for word in self.penalties), 3)

    @property
    def adds_up(self) -> bool:
        return bool(self.total and self.d and self.e) and abs(self.worked_out - (value_of(self.total) or 0)) < 0.01

    @property
    def is_bare(self) -> bool:
        return self.d is None and self.e is None


def value_of(word: Word | None) -> float | None:
    return word.value if word else None


def thousandths(word: Word) -> int:
    return round(1000 * (word.value or 0))
