"""Numbers, times and words as people type them. Each parser raises ValueError with a remedy."""

import math
import re
import unicodedata

_MINUS_SIGNS = str.maketrans("\u2212\u2013\u00ad", "---")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?\d{1,3}(?P<group>[.,' ])\d{3}((?P=group)\d{3})*(?!(?P=group))[.,]\d+")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)\s*(?:([ap])\.?\s?m\.?)?", re.IGNORECASE)


def parse_number(text: str) -> float:
    """A number with a decimal point or a decimal comma."""
    plain = unicodedata.normalize("NFKC", text).translate(_MINUS_SIGNS).strip()
    if grouped := _GROUPED.fullmatch(plain):
        plain = plain.replace(grouped["group"], "")
    plain = re.sub(r"(?<=\d)[ '](?=\d{3}\b)", "", plain).replace(",", ".")
    if not _NUMBER.fullmatch(plain) or not math.isfinite(number := float(plain)):
        raise ValueError(f"'{text:.40}' is not a number; write it like 14.5")
    return number


def parse_whole_number(text: str) -> int:
    number = parse_number(text)
    if not number.is_integer():
        raise ValueError(f"'{text}' is not a whole number; write it like 2")
    return int(number)


def parse_seconds(text: str) -> float:
    """Seconds, mm:ss.s or hh:mm:ss.s. A spreadsheet writes 00:00:04 as 12:00:04 AM."""
    if clock := _CLOCK.fullmatch(text.strip()):
        hours, minutes, seconds, half = clock.groups()
        if half:  # so the first number is the hour
            hours, minutes, seconds = (hours, minutes, seconds) if hours else (minutes, seconds, "0")
            hours = str(int(hours) % 12 + 12 * (half.lower() == "p"))
        if hours is None or (minutes.isdecimal() and int(minutes) < 60):
            return round(int(hours or 0) * 3600 + int(minutes) * 60 + parse_number(seconds), 6)
    try:
        return parse_number(text)
    except ValueError:
        raise ValueError(f"'{text:.40}' is not a time; write seconds (83.5) or hh:mm:ss.s") from None


def clean_text(text: str) -> str:
    """Text without what cannot be seen: outer spaces, NULs, no-break spaces, accents stored apart."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip().strip("\u200b\ufeff")
    return text.replace("\0", "").strip()


def keyword(text: str) -> str:
    """The form in which headings and fixed words are compared: 'Clip ID' and 'clip-id' give 'clip_id'."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def bib_key(bib: str) -> str:
    """The form in which bibs are compared: spreadsheets drop leading zeros and add '.0'."""
    digits = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", bib.strip())
    return digits[1] if digits else bib.strip().upper()
