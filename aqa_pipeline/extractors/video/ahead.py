"""Decoding in a thread of its own, a little ahead of the work on the frames."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Iterator[Item], count: int) -> Iterator[Item]:
    """The same items. At most twice `count` are held at a time."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(list, islice(items, count))
        while batch := coming.result():
            coming = thread.submit(list, islice(items, count))
            yield from batch
