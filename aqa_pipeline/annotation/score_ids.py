"""A score's id. People's answers hang on it, so nothing here may ever change, or lean on code that may."""

import hashlib
import json
import re
import unicodedata

from aqa_pipeline.base.records import Score

# Python keeps this edition of Unicode for ever; the current one changes with its version.
_UNICODE = unicodedata.ucd_3_2_0
_ACCENTS = re.compile("[\u0300-\u036f]")
_SEPARATORS = re.compile("[\x00-/:-@\\[-`{-\xbf\u2000-\u206f\u3000-\u3002]+")


def score_id_for(score: Score, apart: str = "") -> str:
    """An id from the competition, round, athlete, apparatus and attempt; never from values or pages.

    A score that its source ties to a clip is that clip's alone. `apart` separates two routines that
    agree in all of this, such as those of namesakes.
    """
    athlete = _name_words(score.athlete) or ["#", score.bib.strip().lstrip("0")]
    identity = [
        score.competition,
        [score.stage or "", score.day or 0, score.discipline or "", score.age_group or ""],
        athlete,
        score.apparatus,
        score.attempt or 1,  # a lone vault is the first
        score.clip_id,
        apart,
    ]
    return "s" + hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:15]


def _name_words(name: str) -> list[str]:
    """'BILES, Simone' and 'Simone Biles' are one athlete."""
    plain = _ACCENTS.sub("", _UNICODE.normalize("NFKD", name)).casefold()
    return sorted(word for word in _SEPARATORS.split(plain) if word)
