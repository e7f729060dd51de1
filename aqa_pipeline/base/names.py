"""Athletes' names, compared despite order, case, accents, transliteration and truncation."""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii
from rapidfuzz.distance import OSA

_IDEOGRAPHS = "\u3400-\u9fff"
_APOSTROPHES = re.compile("['`\u2019\u02bc]")
# Spellings of one sound in different romanisations, applied in order.
_SOUNDS = [
    (re.compile(spellings), sound)
    for spellings, sound in (
        ("sch|shch", "sh"),
        ("kh", "h"),
        ("ph", "f"),
        ("ck|c(?=[aou])", "k"),
        ("x", "ks"),
        ("w", "v"),
        ("[yj]", "i"),
        ("ou", "u"),
        ("(?<=[aou])e|^i(?=e)", ""),
        (r"(.)\1+", r"\1"),
    )
]
SAME_NAME = 0.8  # a similarity
_INITIAL = 0.55
_LOOK_ALIKES = str.maketrans("l", "i")  # in most sans-serif fonts


def name_key(name: str) -> str:
    """The same for 'Simone Biles' and 'BILES, Simoné'. Stored ids are made from it, so it must never change.

    Chinese characters are kept, since many different names share one romanisation.
    """
    composed = unicodedata.normalize("NFKC", name)
    ideographs = "".join(re.findall(f"[{_IDEOGRAPHS}]", composed))
    words = name_words(re.sub(f"[{_IDEOGRAPHS}]", " ", composed))
    return " ".join([*sorted(words), ideographs]).strip()


@lru_cache(maxsize=65536)
def name_words(name: str) -> tuple[str, ...]:
    """The name's words in lower-case ASCII; each Chinese character is a word."""
    spaced = re.sub(f"([{_IDEOGRAPHS}])", r" \1 ", unicodedata.normalize("NFKC", name))
    return tuple(re.findall("[a-z0-9]+", _APOSTROPHES.sub("", anyascii(_APOSTROPHES.sub("", spaced))).lower()))


def name_similarity(a: str, b: str) -> float:
    """From 0 to 1.

    1 is the same words. From 0.8 up they differ only by spelling, a cut-off end or a left-out middle name.
    About 0.75 is a surname with an initial, and 0.6 a single word. Below 0.5 a word contradicts the other name.
    """
    ours, theirs = name_words(a), name_words(b)
    ours, theirs = _split_like(ours, theirs), _split_like(theirs, ours)
    fewer, more = sorted((ours, theirs), key=lambda words: (len(words), words))
    if not fewer:
        return 0.0
    likeness = _pair_off(fewer, more)
    if min(likeness) == 0 or max(likeness) <= _INITIAL:
        return 0.45 * sum(likeness) / len(more)
    completeness = 1.0 if len(fewer) == len(more) else 0.92 if len(fewer) > 1 else 0.6
    return completeness * sum(likeness) / len(likeness)


def spells_out(shown: str, printed: str) -> bool:
    """Whether a caption gives a book's name so fully that it cannot be a namesake's, as LI Shijia is LI Shijie's.

    That takes two whole words of one athlete, or a word of each of a pair.
    """
    members = [name_words(member) for member in printed.split("/")]
    ours = _split_like(name_words(shown), name_words(printed))
    for member in members:
        theirs = _split_like(member, ours)
        whole = [word for word in theirs if len(word) > 1 and any(_is_whole(other, word) for other in ours)]
        if len(whole) < (1 if len(members) > 1 else min(2, max(1, len(theirs)))):
            return False
    return (
        len(members) > 1
        or all(any(_is_whole(word, other) or len(word) == 1 for other in theirs) for word in ours)
        or len(ours) > len(theirs)
    )


def _is_whole(shown: str, printed: str) -> bool:
    """In another romanisation, cut short by several letters, or long with a slip before its ending."""
    similarity = word_similarity(shown, printed)
    is_cut = similarity == 0.85 and abs(len(printed) - len(shown)) > 1
    return similarity > 0.9 or is_cut or (similarity == 0.8 and len(printed) >= 9 and shown[-1] == printed[-1])


@lru_cache(maxsize=262144)
def word_similarity(a: str, b: str) -> float:
    """Short words must be exact: Yan, Yang and Yuan are different people."""
    short, long = sorted((a, b), key=len)
    if a == b:
        return 1.0
    if a.translate(_LOOK_ALIKES) == b.translate(_LOOK_ALIKES) or (len(long) >= 5 and _sound(a) == _sound(b)):
        return 0.94
    if long.startswith(short) and len(short) >= 5:
        return 0.85
    if long.startswith(short) and (len(short) == 1 or len(long) - len(short) > 1):
        return _INITIAL
    slips = OSA.distance(_sound(a), _sound(b), score_cutoff=2)
    return 0.8 if (slips == 1 and len(short) >= 6) or (slips == 2 and len(short) >= 10) else 0.0


def word_beginning(word: str) -> str:
    """A key for an index: similar names nearly always share it for one of their words."""
    return _sound(word)[:2]


@lru_cache(maxsize=65536)
def _sound(word: str) -> str:
    for spellings, sound in _SOUNDS:
        word = spellings.sub(sound, word)
    return word


def _pair_off(fewer: tuple[str, ...], more: tuple[str, ...]) -> list[float]:
    """How well each of `fewer` is matched, when the best pairs are made first."""
    pairs = [(word_similarity(a, b), i, j) for i, a in enumerate(fewer) for j, b in enumerate(more)]
    likeness: dict[int, float] = {}
    taken = set()
    for similarity, i, j in sorted(pairs, reverse=True):
        if i not in likeness and j not in taken:
            likeness[i] = similarity
            taken.add(j)
    return list(likeness.values())


def _split_like(words: tuple[str, ...], model: tuple[str, ...]) -> tuple[str, ...]:
    """`words`, with any that runs several of `model` together ('Unjong', 'HONGUnJong') taken apart."""
    joined = _runs(model)
    return tuple(part for word in words for part in joined.get(_run_key(word), (word,)))


@lru_cache(maxsize=65536)
def _runs(words: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    runs = [(words * 2)[start : start + n] for start in range(len(words)) for n in range(2, min(len(words), 6) + 1)]
    return {_run_key("".join(run)): run for run in runs if "".join(run) not in words}


def _run_key(letters: str) -> str:
    """Short names must be spelt exactly, run together or not."""
    return _sound(letters) if len(letters) >= 12 else letters
