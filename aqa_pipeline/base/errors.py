"""The one error that users see, and ways to word it."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

from pydantic import ValidationError


class AqaError(Exception):
    """Input that cannot be used. The message gives the file, the place and the remedy."""


def suggest(word: str, allowed: Iterable[str]) -> str:
    """A remedy for a misspelt word: the nearest allowed one, or else all of them."""
    choices = list(allowed)
    nearest = get_close_matches(word, choices, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Use one of: {', '.join(choices)}."


def describe_invalid(error: ValidationError) -> str:
    """pydantic's findings on one line, each behind the key or column that it is about."""
    findings = []
    for finding in error.errors():
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in finding["loc"])
        if finding["type"] == "missing":
            message = "is missing; fill it in"
        elif finding["type"] == "value_error":
            message = finding["msg"].removeprefix("Value error, ")
        else:
            message = f"{finding['msg']}, not {finding['input']!r:.60}"
        findings.append(f"{key.lstrip('.')}: {message}" if key else message)
    return "; ".join(findings)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise AqaError(
            f'{module} cannot be imported ({error}). In your clone of aqa-pipeline run: pip install ".[{extra}]"'
        ) from error
