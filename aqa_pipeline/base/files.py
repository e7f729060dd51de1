"""Reading users' files with clear errors, and writing ours atomically."""

import errno
import hashlib
import json
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, SoftFileLock

from aqa_pipeline.base import limits
from aqa_pipeline.base.errors import AqaError

PathLike = str | os.PathLike[str]
Stamp = tuple[int, ...] | None  # None: there is no such file


def one_or_many(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    """A public function takes a single path wherever it takes several."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def check_size(path: Path, limit_bytes: int) -> None:
    """Refuse a file that is missing or past its limit, without opening it."""
    if not path.is_file():
        raise AqaError(f"{path}: there is no such file. Check the path.")
    if (size := path.stat().st_size) > limit_bytes:
        raise AqaError(
            f"{path}: {size / limits.MIB:.0f} MiB is past the limit of {limit_bytes // limits.MIB} MiB. "
            "Split it into smaller files."
        )


def read_text(path: Path, limit_bytes: int = limits.TABLE_BYTES) -> str:
    check_size(path, limit_bytes)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise AqaError(
            f"{path}, line {line}: the text is not UTF-8. Save it with the encoding UTF-8 "
            "(in Excel, as 'CSV UTF-8' or XLSX)."
        ) from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, limits.JSON_BYTES))
    except json.JSONDecodeError as error:
        raise AqaError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Mend it there.") from error
    except (RecursionError, ValueError) as error:
        raise AqaError(f"{path}: nested too deeply, or a number is too long. Check the file.") from error


@contextmanager
def atomic_path(path: Path, last_check: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, whole, unless the block or `last_check` raises."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        last_check()
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            error.filename, error.filename2 = str(path), None  # the name that the user knows
        raise
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def file_lock(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Keep other processes out of the block. Without `wait`, a lock that is held raises TimeoutError."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path, blocking=wait))
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            # Some network file systems have no locks. There a file's existence is the lock.
            stack.enter_context(SoftFileLock(path.with_name(f"{path.name}.held"), blocking=wait))
        yield


def write_bytes(path: Path, data: bytes) -> None:
    """Write atomically. A file that already holds `data` is left alone, and so keeps its time."""
    if not _holds(path, data):
        with atomic_path(path) as scratch:
            scratch.write_bytes(data)


def renew_file(path: Path, data: bytes, read: Stamp) -> Stamp:
    """Write a file that a person may save at any moment, unless she has done so since it was `read`.

    Returns the stamp of what was written, or None if she has saved over that already.
    """

    def check() -> None:
        if file_stamp(path) != read:
            raise AqaError(f"{path} was saved while it was being renewed, so it has been left alone. Try again.")

    if _holds(path, data):
        check()
        return read
    with atomic_path(path, check) as scratch:
        scratch.write_bytes(data)
    stamp = file_stamp(path)  # before the comparison, so that it cannot be that of a later save
    return stamp if _holds(path, data) else None


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def write_json(path: Path, value: object) -> None:
    write_bytes(path, json.dumps(value, indent=1, ensure_ascii=False).encode() + b"\n")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_sha256(value: object) -> str:
    """A hash of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_name_for(identifier: str) -> str:
    """A readable file name that is safe on any file system, and different for each id."""
    return f"{re.sub(r'[^A-Za-z0-9_]+', '_', identifier)[:80]}-{value_sha256(identifier)[:10]}"


def shortest(path: Path) -> str:
    """A path to show: from the current folder, if it lies within it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def file_stamp(path: Path) -> Stamp:
    """Changes when a file is written, or replaced, even if it is put back."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
