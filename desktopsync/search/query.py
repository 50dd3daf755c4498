"""Reads what a person types into the search box."""

import re
import unicodedata
from collections import deque

from msgspec import Struct

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.mirror.names import as_text
from desktopsync.search import operators
from desktopsync.search.operators import Value
from desktopsync.search.terms import Term, all_of, any_of, negated

LONGEST_QUERY = 2000
DEEPEST = 12
"""Brackets within brackets."""

_QUOTES = '"“”„\uff02'
_OPENING, _CLOSING, _BARS = "({\uff08", ")}\uff09", "|\uff5c"
_PLAIN = rf"[^\s{_QUOTES}{_OPENING}{_CLOSING}{_BARS}]"
_PHONE = r"\(\+?\d{2,5}\)\ ?\d{2,}[-.\d]*"
_TOKEN = re.compile(
    rf"""(?P<close>[{_CLOSING}]) | (?P<bar>[{_BARS}]) | (?=\S)(?P<minus>[-\uff0d])?
    (?:(?P<operator>(?ai:{"|".join(operators.NAMES)}))[:\uff1a]
       (?:\s+(?!-|(?:OR|AND)\s|(?ai:{"|".join(operators.NAMES)}):))?)?
    (?:[{_QUOTES}](?P<quoted>[^{_QUOTES}]*)(?P<closed>[{_QUOTES}])?
     | (?!{_PHONE})(?P<open>[{_OPENING}])
     | (?P<bare>{_PHONE}|(?!(?:OR|AND)\(){_PLAIN}+(?:\({_PLAIN}*\){_PLAIN}*)*|{_PLAIN}*))
    """,
    re.VERBOSE,
)
_LIKE_AN_OPERATOR = re.compile(r"([A-Za-z][A-Za-z_-]{1,19})[:\uff1a](?![/\\:])(.*)")
_NO_OPERATORS = frozenset(
    {"re", "fw", "fwd", "aw", "wg", "sv", "tr", "rv", "http", "https", "ftp", "file", "mailto"}
    | {"tel", "fax", "sip", "urn", "doi", "isbn", "arxiv", "cid", "localhost"}
)
_MAC_ADDRESS = re.compile(r"(?i)[0-9a-f]{1,4}(?::[0-9a-f]{0,4}){2,}")


class Query(Struct, frozen=True):
    term: Term | None
    """None if it asks for nothing."""
    notes: tuple[str, ...] = ()
    """What may not have been taken as it was meant."""


def parse(text: str) -> Query:
    """Text that does not end in a space is still being typed. Raises BadInput."""
    if len(text) > LONGEST_QUERY:
        raise BadInput(
            msg(
                "A search can be {longest_query:,} characters long at most.",
                longest_query=LONGEST_QUERY,
            ),
            remedy=msg("Shorten it."),
        )
    parser = _Parser(as_text(text))
    return Query(parser.group("", 0), tuple(dict.fromkeys(parser.notes)))


def quoted(text: str) -> str:
    """As one value, whatever it holds."""
    return '"' + re.sub(f"[{_QUOTES}]", " ", text) + '"'


def escaped(name: str) -> str:
    """For the values of `folder:`, in which every character counts."""
    return re.sub(f"[%{_QUOTES}]|[^\\S ]", lambda m: "%" + m[0].encode().hex("%").upper(), name)


class _Parser:
    def __init__(self, text: str) -> None:
        self.notes: list[str] = []
        self._tokens = deque(token for token in _TOKEN.finditer(text) if token[0])

    def group(self, operator: str, depth: int, *, either: bool = False) -> Term | None:
        """Up to its closing bracket, which may be missing. OR binds tighter than a space."""
        if depth > DEEPEST:
            raise BadInput(
                msg("A search can have brackets {deepest} deep at most.", deepest=DEEPEST),
                remedy=msg("Shorten it."),
            )
        choices: list[list[Term]] = []
        joining = None
        while self._tokens:
            token = self._tokens.popleft()
            if token["close"]:
                if depth:
                    break
            elif token["bar"] or token[0] == "OR":
                joining = token
            elif token[0] != "AND" and (term := self._term(token, operator, depth)):
                if joining and choices:
                    choices[-1].append(term)
                else:
                    self._note_lone(joining)
                    choices.append([term])
                joining = None
        self._note_lone(joining)
        return (any_of if either else all_of)(map(any_of, choices)) if choices else None

    def _note_lone(self, token: re.Match[str] | None) -> None:
        if token and not _is_last(token):
            self.notes.append(
                msg('OR needs a term on each side, and was left out. To find the word, write "or".')
            )

    def _term(self, token: re.Match[str], outer: str, depth: int) -> Term | None:
        operator = (token["operator"] or outer).lower()
        typing = _is_last(token) and not token["closed"]
        if token["open"]:
            term = self.group(operator, depth + 1, either=token["open"] == "{")
        elif (text := token["quoted"] or token["bare"] or "").strip():
            if token["bare"] and not operator:
                self._check_word(token, typing)
            value = Value(text, bool(token["quoted"]), typing, bool(token["minus"]))
            term = operators.term_of(operator, value)
            if not term and operator and not typing:
                self._note_empty(operator)
        else:
            term = None
            if token["operator"] and not (typing and token[0] == token[0].rstrip()):
                self._note_empty(operator)
        return negated(term) if term and token["minus"] else term

    def _note_empty(self, operator: str) -> None:
        self.notes.append(
            msg(
                "{operator}: has nothing to look for after it, and was left out.", operator=operator
            )
        )

    def _check_word(self, token: re.Match[str], typing: bool) -> None:
        word = unicodedata.normalize("NFKC", token["bare"])
        if word in ("NOT", "AROUND", "NEAR") and not typing:
            self.notes.append(
                msg(
                    "{word} was taken for a word. A minus leaves something out, as in -draft, and"
                    " quotes keep words together.",
                    word=word,
                )
            )
        like = _LIKE_AN_OPERATOR.fullmatch(word)
        if not like or like[1].lower() in _NO_OPERATORS or _MAC_ADDRESS.fullmatch(word):
            return
        touching = token.string[token.end() : token.end() + 1]
        if like[2] or (touching and touching in _QUOTES + _OPENING):
            raise operators.unknown(like[1], word)
        if meant := operators.nearest(like[1]):  # pasted text has many a "Note: "
            self.notes.append(
                msg(
                    "{name}: is no operator, and was taken for a word. Did you mean {meant}:?",
                    name=like[1],
                    meant=meant,
                )
            )


def _is_last(token: re.Match[str]) -> bool:
    return token.end() == len(token.string)
