"""What counts as a word, for the index, for queries and for snippets alike.

SQLite's `ascii` tokenizer only splits at ASCII punctuation and lowers ASCII letters. The rest is
done here, which costs nothing for plain English.
"""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

GAP = r"\x00-/:-@\[-`{-\x7f"
"""For a character class: what stands between the words of folded text."""
STOPS = "。，、；：！？"
"""They take a word's place, so that the ends of two Chinese clauses do not make a word."""

SHORTEST_LISTED, LONGEST_LISTED = 4, 64
"""In bytes: the words that can be found by their parts."""

_SPACED = bytes(c if c > 127 or chr(c).isalnum() else 32 for c in bytes(range(256)).lower())
_DIGITS = bytes.maketrans(b"123456789", b"000000000")
_GROUPED_NUMBER = re.compile(rb"00*(?: {1,3}0+)+")
_SHORTEST_NUMBER, _LONGEST_NUMBER = 6, 40
_NOT_ASCII = re.compile(
    r"[^\x00-\x7f](?:(?<=[\u4e00-\u9fff])([\u4e00-\u9fff]*)|[^\x00-\x7f\u4e00-\u9fff]*)"
)
_WORD = re.compile(f"[^{GAP}]+")
_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Burmese
    (0x1780, 0x17FF),  # Khmer
    (0x2E80, 0x9FFF),  # kana, Han
    (0xAC00, 0xD7FF),  # Hangul, whose particles touch their words
    (0x20000, 0x3FFFF),  # rare Han
)
_VOICING = "\u3099\u309a"  # no accents: they make other kana
_FIRST_PICTURE = "\u2600"
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
)


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        self[code] = folded = _fold_character(chr(code))
        return folded


_FOLDS = _Folds()


def fold(text: str) -> str:
    """Without accents or full-width forms, and with each Chinese character a word of its own."""
    if text.isascii():
        return text
    return _voiced(_NOT_ASCII.sub(_fold_run, text))


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text).lower())


def indexed(text: str) -> bytes:
    """Its words with spaces between, and then each number that is written in groups, as one."""
    spaced = fold(text).encode().translate(_SPACED)
    groups = _GROUPED_NUMBER.finditer(spaced.translate(_DIGITS))
    numbers = (spaced[found.start() : found.end()].replace(b" ", b"") for found in groups)
    return b" ".join(
        [spaced, *(n for n in numbers if _SHORTEST_NUMBER <= len(n) <= _LONGEST_NUMBER)]
    )


def joined_number(groups: Sequence[str]) -> str | None:
    """The one word of `555 010 2233`."""
    number = "".join(groups)
    is_one = len(groups) > 1 and number.isdecimal() and len(number) >= _SHORTEST_NUMBER
    return number if is_one else None


def fold_each(text: str) -> tuple[str, list[int]]:
    """Composed text folded and lowered, with the length that each of its characters has there."""
    pieces = [_FOLDS[ord(character)] for character in text]
    return _voiced("".join(pieces)), list(map(len, pieces))


def stands_alone(character: str) -> bool:
    code = ord(character)
    if unicodedata.category(character) == "So":
        return character >= _FIRST_PICTURE
    return any(first <= code <= last for first, last in _UNSPACED)


def label_key(name: str) -> str:
    """The same for `Work/Q1 plans` and, as Gmail has it typed, `work-q1-plans`."""
    return " ".join(words(name)) or name


def trait(name: str, value: object = "") -> str:
    """A word for what never changes about a file. No text folds to one."""
    return f"§{name}{value}"


def hashed_trait(name: str, text: str) -> str:
    return trait(name, hashlib.blake2b(text.encode(), digest_size=8).hexdigest())


def _fold_run(run: re.Match[str]) -> str:
    if run[1] is not None:  # common Chinese characters, which only have to be set apart
        return f" {' '.join(run[0])} "
    return unicodedata.normalize("NFC", run[0]).translate(_FOLDS)


def _voiced(folded: str) -> str:
    for mark in _VOICING:
        folded = folded.replace(f" {mark}", f"{mark} ")
    return folded


def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if character in STOPS:
        return f" {STOPS[0]} "
    if category == "So" and stands_alone(character):
        return f" {character} "
    if character == "\u200b":  # a space of no width
        return " "
    if category == "Cf" or "\ufe00" <= character <= "\ufe0f":  # soft hyphens and other unseen ones
        return ""
    if category[0] not in "LNM":
        return " "
    if "\uac00" <= character <= "\ud7a3":  # a syllable, which would fall apart into its letters
        return f" {character} "
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return "".join(map(_fold_part, parts.translate(_PLAIN)))


def _fold_part(part: str) -> str:
    if part in _VOICING:
        return part
    if unicodedata.combining(part):
        return ""
    if unicodedata.category(part)[0] not in "LNM":
        return " "
    return f" {part} " if stands_alone(part) else part
