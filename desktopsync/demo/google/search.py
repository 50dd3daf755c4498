"""The operators of Gmail's search that filter by date, size, subject and Message-ID."""

import re
from collections.abc import Callable
from datetime import datetime
from email import message_from_bytes, policy

from desktopsync.demo.google.errors import invalid
from desktopsync.demo.google.mailbox import Mailbox, StoredMessage

Test = Callable[[StoredMessage], bool]

_HEADER_END = re.compile(rb"\n\r?\n")
_TERM = re.compile(r"\{[^{}]*\}|\S+")
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20}


def parse_query(query: str, box: Mailbox) -> Test:
    """Every bound is exclusive, which is the reading that finds least."""
    tests = [_term(term, box) for term in _TERM.findall(query.lower())]
    return lambda message: all(test(message) for test in tests)


def _term(term: str, box: Mailbox) -> Test:
    if term[0] + term[-1] == "{}":
        choices = [_term(choice, box) for choice in term[1:-1].split() if box.knows_braces]
        return lambda message: any(test(message) for test in choices)
    operator, _, value = term.partition(":")
    match operator:
        case "after" | "before":
            ms, sign = _moment(value) * 1000, 1 if operator == "after" else -1
            return lambda message: sign * (message.arrived_ms - ms) > 0
        case "larger" | "smaller" if found := re.fullmatch(r"([0-9]{1,20})([km]?)", value):
            size, sign = int(found[1]) * _UNITS[found[2]], 1 if operator == "larger" else -1
            return lambda message: sign * (len(message.raw) + box.size_error - size) > 0
        case "-in" if label := {"chats": "CHAT", "draft": "DRAFT"}.get(value):
            return lambda message: label not in message.labels
        case "subject":
            return lambda message: value in _subject_words(message)
        case "rfc822msgid":
            header = re.compile(
                rb"(?im)^message-id:\s*<%b>" % re.escape(value.strip("<>").encode())
            )
            return lambda message: bool(header.search(_HEADER_END.split(bytes(message.raw), 1)[0]))
    raise invalid(f"The simulator cannot search for {term}.")


def _subject_words(message: StoredMessage) -> list[str]:
    head = _HEADER_END.split(bytes(message.raw), 1)[0]
    subject = message_from_bytes(head, policy=policy.default).get("subject", "")
    return re.findall(r"[^\W_]+", subject.lower())


def _moment(value: str) -> float:
    """Seconds since the epoch, or a date, which Google takes as midnight in California."""
    if re.fullmatch(r"-?[0-9]{1,20}", value):
        return int(value)
    try:
        return datetime.strptime(f"{value} -0800", "%Y/%m/%d %z").timestamp()
    except ValueError:
        raise invalid(f"Invalid date: {value}") from None
