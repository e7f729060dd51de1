"""Made-up books in the layouts of benchmarks/layouts."""

import pytest

from benchmarks.layouts.books import LAYOUTS, make_book, verdicts
from tests.annotation.books.made_books import rows_of


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_routine_is_read_or_at_least_none_is_wrongly_verified(tmp_path, name):
    answers = make_book(tmp_path / "book.pdf", LAYOUTS[name], f"{name} 2")
    allowed = {"right", "missed", "doubted"} if "falls_short" in LAYOUTS[name] else {"right"}
    assert [found for found in verdicts(answers, rows_of(tmp_path / "book.pdf")) if found[0] not in allowed] == []
