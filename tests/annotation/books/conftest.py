import pytest

from tests.annotation.books.made_books import rows_of, write_book


@pytest.fixture
def read(tmp_path):
    """Draw a book and read it."""
    return lambda *pages, **style: rows_of(write_book(tmp_path / "book.pdf", *pages, **style))
