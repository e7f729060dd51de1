"""Apparatus codes, and the names that people type for them. Each sport's data file lists its own."""

from aqa_pipeline.base.scoring import sports
from aqa_pipeline.base.values import keyword

WOMEN_IN_OLYMPIC_ORDER = ("VT", "UB", "BB", "FX")
MEN_IN_OLYMPIC_ORDER = ("FX", "PH", "SR", "VT", "PB", "HB")
FINEGYM_EVENTS = {1: "VT", 2: "FX", 3: "BB", 4: "UB"}
RHYTHMIC = tuple(sports()["rhythmic"].apparatus)
KNOWN = tuple(code for sport in sports().values() for code in sport.apparatus)

_CODES = {
    keyword(name): code for sport in sports().values() for code, names in sport.apparatus.items() for name in names
}


def apparatus_code(text: str) -> str:
    """'vt' and 'Vault' give 'VT'; 'latte art' gives 'LATTE_ART'."""
    word = keyword(text)
    return _CODES.get(word, word.upper())
