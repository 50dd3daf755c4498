"""How Yuque writes times and errors."""

from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from desktopsync.demo.server import Refusal, Reply

Json = dict[str, Any]


def stamp(seconds: float) -> str:
    """Always of one length, so that stamps compare as their times do."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def refusal(status: int, message: str = "") -> Refusal:
    body = {"status": status, "message": message or HTTPStatus(status).phrase}
    return Refusal(Reply.json(body, status))
