"""Apparatus codes, and the names that people type for them."""

from aqa_pipeline.base.values import keyword

WOMEN_IN_OLYMPIC_ORDER = ("VT", "UB", "BB", "FX")
MEN_IN_OLYMPIC_ORDER = ("FX", "PH", "SR", "VT", "PB", "HB")
RHYTHMIC = ("BALL", "CLUBS", "HOOP", "RIBBON")
FINEGYM_EVENTS = {1: "VT", 2: "FX", 3: "BB", 4: "UB"}
KNOWN = (*FINEGYM_EVENTS.values(), "PH", "SR", "PB", "HB", *RHYTHMIC)

_TYPED_NAMES = {
    "VT": ("vault",),
    "FX": ("floor", "floor_exercise"),
    "BB": ("beam", "balance_beam"),
    "UB": ("bars", "uneven_bars"),
    "PH": ("pommel", "pommel_horse"),
    "SR": ("rings", "still_rings"),
    "PB": ("parallel_bars",),
    "HB": ("high_bar", "horizontal_bar"),
}
_CODES = {name: code for code, names in _TYPED_NAMES.items() for name in names}


def apparatus_code(text: str) -> str:
    """'vt' and 'Vault' give 'VT'; 'latte art' gives 'LATTE_ART'."""
    word = keyword(text)
    return _CODES.get(word, word.upper())
