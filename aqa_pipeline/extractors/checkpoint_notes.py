"""What this user's earlier runs learnt about a checkpoint: where it is, and how well it bears reduced precision."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from aqa_pipeline.base.files import write_json


def recall(weights_sha256: str, subject: str) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(_note(weights_sha256, subject).read_bytes())
    return None


def remember(weights_sha256: str, subject: str, value: object) -> None:
    with suppress(OSError, UnicodeError):  # a note only saves work, and the home folder may be read-only
        write_json(_note(weights_sha256, subject), value)


def _note(weights_sha256: str, subject: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "aqa-pipeline" / "checkpoints" / weights_sha256 / f"{subject}.json"
