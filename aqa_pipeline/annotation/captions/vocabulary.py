"""The words that captions use beside names, in lower-case ASCII."""

import re
from functools import lru_cache

from anyascii import anyascii
from rapidfuzz.fuzz import ratio


def _any_of(words: str) -> re.Pattern[str]:
    """OCR often drops the space before a number, so only a letter continues a word."""
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z])")


# The name beside it is not that of the athlete in the picture.
SOMEONE_ELSE = _any_of(
    r"(?:up ?)?next(?: ?(?:up|gymnast|athlete))?|coming ?up|on ?deck|(?:still )?to ?come|to ?follow|later|"
    r"(?:current ?)?leader|leading|leads|coach|judge|commentator|commentary|"
    r"(?:previous|prev|last)(?! ?(?:score|vault))|"
    r"a suivre|suivante?|nachster?|siguiente|prossim[ao]"
)
TABLE = _any_of(r"standings?|rankings|leader ?board|start(?:ing)? ?(?:list|order)|line.?up|classement|zwischenstand")
# The score beside it is not that of the routine just shown.
EARLIER = _any_of(
    r"(?:previous|prev|last) ?(?:score|vault)|(?:season'?s?|personal)? ?best|pb|sb|needs?|needed|to ?beat|to ?lead|"
    r"target|required|record"
)
_QUALIFICATION = _any_of(r"q|qf|qual[a-z]*|prelim[a-z]*")
REPLAY = _any_of(r"replay|slow ?mo(?:tion)?|ralenti|wiederholung|repeticion")
WARM_UP = _any_of(r"warm.?ups?|podium ?training|echauffement|einturnen|calentamiento")
ATTEMPT = re.compile(
    r"(?<![a-z])(?:vault|vt|attempt|jump|saut|sprung|salto) ?#?(?P<after>[12])(?![\d.,])|"
    r"(?<![\w.,])(?P<before>1st|2nd|first|second) ?(?:vault|attempt|jump)"
)
PARTS = {
    "d": _any_of(r"d|dv|diff|difficulty|difficulte|schwierigkeit|dificultad|d.?(?:score|note)"),
    "e": _any_of(r"e|ex|exe|exec|execution|ausfuhrung|ejecucion|e.?(?:score|note)"),
    "penalty": _any_of(r"p|pen|penalty|penalties|nd|neutral|deductions?"),
    "total": _any_of(r"total|tot|(?<![de].)score|final|mark|gesamt|endwert"),
    "average": _any_of(r"avg|average|ave|mean"),
}
NOT_A_NAME = _any_of(
    r"(?:wo)?men'?s?|vault|floor|exercise|balance|beam|uneven|parallel|horizontal|high|bars?|pommel|horse|still|rings|"
    r"hoop|clubs|ribbon|vt|fx|bb|ub|ph|sr|pb|hb|all.?around|apparatus|team|finals?|qual[a-z]*|rotation|round|live|now|"
    r"score|total|difficulty|diff|execution|exec|penalty|pen|bonus|avg|average|rank|rk|bib|age|attempt|replay|"
    r"previous|season|best|result|st|nd|rd|th"
)
# The usual countries, without the codes that are common names too (PAN, TAN, BEN).
COUNTRY_CODES = _any_of(
    "alg|arg|arm|aus|aut|aze|bel|blr|bra|bul|can|chn|col|crc|cro|cub|cyp|cze|den|dom|ecu|egy|esp|est|fin|fra|gbr|"
    "geo|ger|gre|gua|hkg|hun|ina|ind|irl|iri|isl|isr|ita|jam|jor|jpn|kaz|kor|lat|ltu|lux|mas|mex|ned|ngr|nor|nzl|phi|"
    "pol|por|prk|pur|qat|roc|rou|rsa|rus|sgp|slo|srb|sui|svk|swe|tha|tpe|tur|ukr|usa|uzb|ven|vie"
)


@lru_cache(maxsize=16384)
def plain(text: str) -> str:
    return anyascii(text).lower()


def says_qualification(text: str) -> bool:
    """The word is set in small print, so OCR gives the likes of 'Cuatfcatlon'."""
    long_words = re.findall("[a-z]{9,}", text)
    return bool(_QUALIFICATION.search(text)) or any(ratio(word, "qualification") >= 60 for word in long_words)
