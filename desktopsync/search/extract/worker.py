"""A worker process. It ends when its input does, and so with its parent."""

import faulthandler
import os
import sys
import time
from contextlib import suppress

from desktopsync.search.extract.document import MOST_SECONDS, MOST_TEXT, Document
from desktopsync.search.extract.formats import extract
from desktopsync.search.extract.wire import Job, receive, send

_ANSWER_AFTER_S = 0.25


def serve() -> None:
    with suppress(EOFError, OSError), open(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # what a library prints must not pass for an answer
        send(answers, [])
        while True:
            jobs = receive(sys.stdin.buffer, list[Job])
            # Ends a worker that hangs, even in C, when there is no parent left to do so.
            faulthandler.dump_traceback_later(2 * MOST_SECONDS, exit=True)
            documents = _some(jobs)
            faulthandler.cancel_dump_traceback_later()
            send(answers, documents)


def _some(jobs: list[Job]) -> list[Document]:
    """At least the first. Answering early shows the pool that slow work is no hang."""
    documents, size, until = [], 0, time.monotonic() + _ANSWER_AFTER_S
    for path, kind in jobs:
        documents.append(document := extract(os.fsdecode(path), kind))
        if (size := size + len(document.text)) > MOST_TEXT or time.monotonic() > until:
            break
    return documents


if __name__ == "__main__":
    serve()
