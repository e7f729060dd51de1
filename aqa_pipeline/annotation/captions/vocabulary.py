"""The words that captions use beside names, in lower-case ASCII, and the countries."""

import re
from functools import lru_cache

from anyascii import anyascii
from rapidfuzz.fuzz import ratio


def _any_of(words: str) -> re.Pattern[str]:
    """OCR often drops the space before a number, so only a letter continues a word."""
    return re.compile(rf"(?<![a-z])(?:{words})(?![a-z])")


# The name beside it is not that of the athlete in the picture.
SOMEONE_ELSE = _any_of(
    r"(?:up ?)?next(?: ?(?:up|gymnast|athlete|diver|skater))?|coming ?up|on ?deck|(?:still )?to ?come|to ?follow|later|"
    r"(?:current ?)?leader|leading|leads|coach|judge|commentator|commentary|"
    r"(?:previous|prev|last)(?! ?(?:score|vault|dive|round))|"
    r"a suivre|suivante?|nachster?|siguiente|prossim[ao]"
)
START_LIST = _any_of(r"start(?:ing)? ?(?:list|order)|startliste|liste de depart|order of competition")
TABLE = _any_of(r"standings?|rankings|leader ?board|start(?:ing)? ?(?:list|order)|line.?up|classement|zwischenstand")
# The score beside it is not that of the routine just shown.
NO_RESULT = _any_of(
    r"(?:previous|prev|last) ?(?:score|vault|dive|round)|(?:season'?s?|personal)? ?best|pb|sb|needs?|needed|to ?beat|"
    r"to ?lead|target|required|record|current(?! ?(?:rank|place|position))|running|bv|base ?value|goe"
)
_QUALIFICATION = _any_of(r"q|qf|qual[a-z]*|prelim[a-z]*")
REPLAY = _any_of(r"replay|slow ?mo(?:tion)?|ralenti|wiederholung|repeticion")
WARM_UP = _any_of(r"warm.?ups?|podium ?training|echauffement|einturnen|calentamiento")
ATTEMPT = re.compile(
    r"(?<![a-z])(?:vault|vt|attempt|jump|saut|sprung|salto) ?#?(?P<after>[12])(?![\d.,])|"
    r"(?<![\w.,])(?P<before>1st|2nd|first|second) ?(?:vault|attempt|jump)"
)
ROUND = re.compile(r"(?<![a-z])(?<!after )(?:round|rnd|dive|runde|durchgang|ronda) ?#?(1[0-2]|[1-9])(?![\d.,])")
PARTS = {
    "d": _any_of(
        r"d|dv|dd|diff|difficulty|difficulte|schwierigkeit|dificultad|d.?(?:score|note)|"
        r"tes|technical(?: ?elements?)?(?: ?score)?|elements?(?: ?score)?"
    ),
    "e": _any_of(r"e|ex|exe|exec|execution|ausfuhrung|ejecucion|e.?(?:score|note)|pcs|presentation|components?"),
    "penalty": _any_of(r"p|pen|penalty|penalties|nd|neutral|ded|deductions?"),
    "total": _any_of(r"total|tot|(?<![de].)score|points|pts|tss|final|mark|gesamt|endwert"),
    "average": _any_of(r"avg|average|ave|mean"),
}
NOT_A_NAME = _any_of(
    r"(?:wo)?men'?s?|vault|floor|exercise|balance|beam|uneven|parallel|horizontal|high|bars?|pommel|horse|still|rings|"
    r"hoop|clubs|ribbon|vt|fx|bb|ub|ph|sr|pb|hb|all.?around|apparatus|team|finals?|qual[a-z]*|rotation|round|live|now|"
    r"score|total|difficulty|diff|execution|exec|penalty|pen|bonus|avg|average|rank|rk|bib|age|attempt|replay|"
    r"previous|season|best|result|st|nd|rd|th|next|leader|current|points|pts|"
    r"dive|dd|position|pike|tuck|straight|forward|back|reverse|inward|armstand|somersaults?|twists?|platform|"
    r"springboard|synchro[a-z]*|technical|elements?|components?|presentation|deductions?|tes|pcs|tss|bv|goe|segment|"
    r"short|free|program(?:me)?|skating|spin|combo|choreo|step|sequence"
)
NO_PERSON = re.compile(r"champion|gymnasti|olympi|federation|official|\b(?:cup|games|world|sports?|bank|arena|tv)\b")
# A list, since LEE, LIU and KIM have the same form.
COUNTRY = re.compile(
    "AIN|ALB|ALG|AND|ANG|ARG|ARM|ARU|AUS|AUT|AZE|BAN|BAR|BEL|BER|BIH|BLR|BOL|BRA|BUL|CAN|CAY|CHI|CHN|CMR|COL|CPV|CRC|"
    "CRO|CUB|CYP|CZE|DEN|DOM|ECU|EGY|ENG|ESA|ESP|EST|FIN|FRA|GBR|GEO|GER|GRE|GUA|HAI|HKG|HON|HUN|INA|IND|IRI|IRL|IRQ|"
    "ISL|ISR|ITA|JAM|JOR|JPN|KAZ|KGZ|KOR|KSA|KUW|LAT|LBN|LIE|LTU|LUX|MAR|MAS|MDA|MEX|MGL|MLT|MNE|MON|NAM|NED|NGR|NIR|"
    "NOR|NZL|OAR|PAN|PAR|PER|PHI|POL|POR|PRK|PUR|QAT|RGF|ROC|ROM|ROU|RSA|RUS|SCO|SEN|SGP|SIN|SLO|SMR|SRB|SRI|SUI|SVK|"
    "SWE|SYR|THA|TPE|TTO|TUN|TUR|UKR|URU|USA|UZB|VEN|VIE|WAL"
)


@lru_cache(maxsize=16384)
def plain(text: str) -> str:
    return anyascii(text).lower()


def says_qualification(text: str) -> bool:
    """The word is set in small print, so OCR gives the likes of 'Cuatfcatlon'."""
    long_words = re.findall("[a-z]{9,}", text)
    return bool(_QUALIFICATION.search(text)) or any(ratio(word, "qualification") >= 60 for word in long_words)
