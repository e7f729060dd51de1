"""What reading one book gives."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from aqa_pipeline.base.records import Record, Score

_TWO_STAGES = "the title names both a qualification and a final"


class Hint(NamedTuple):
    """An apparatus that no word names. It counts for no id, so that knowing more icons loses nobody's answers."""

    apparatus: str
    told_by: str
    attempt: int | None = None


class Printed(Score):
    """A routine as one place in a book prints it. It has no id yet, and may be printed elsewhere too."""

    report: int = 0  # which of the book's tables holds it
    revised: bool = False  # that table says that it is a revision
    hint: Hint | None = None
    in_dispute: bool = False  # it is printed differently elsewhere, so a person must decide
    needs_stage: bool = False  # it would be verified if its title named one stage

    @property
    def likely_apparatus(self) -> str:
        return self.apparatus or (self.hint.apparatus if self.hint else "")

    def noted(self, note: str, **changes: object) -> Self:
        return self.model_copy(update={"note": f"{self.note}; {note}" if self.note else note, **changes})

    def doubted(self, why: str) -> Self:
        """The row, no longer verified."""
        return self.noted(why, status="partial" if self.status == "verified" else self.status)

    def without_stage(self) -> Self:
        """The row, in doubt until the user names its stage."""
        return self.doubted(_TWO_STAGES).model_copy(update={"needs_stage": self.status == "verified"})

    def with_stage_named(self) -> Self:
        note = "; ".join(part for part in self.note.split("; ") if part != _TWO_STAGES)
        return self.model_copy(
            update={"note": note, "needs_stage": False} | ({"status": "verified"} if self.needs_stage else {})
        )


class Reading(Record):
    """Messages do not name the book, so that a reading can be kept by the book's contents alone."""

    rows: Sequence[Printed] = ()
    unread_pages: Sequence[int] = ()  # they seem to hold scores that gave no row
    failures: Sequence[str] = ()  # rows that could not be read
    other_sports: Mapping[str, Sequence[int]] = {}  # the pages of each sport that gave no rows for want of a rule
    unknown_icons: Mapping[str, str] = {}  # each one's picture as a PNG in base 64, by its name
