"""A worker process. It ends when its input does, and so with its parent."""

import faulthandler
import os
import sys
from contextlib import suppress
from importlib import import_module

from desktopsync.core import errors
from desktopsync.workers.wire import Answer, Call, Failure, decode, encode, receive, send, shapes


def serve() -> None:
    with suppress(EOFError, OSError), open(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # what a library prints must not pass for an answer
        send(answers, Answer())
        while True:
            call = decode(receive(sys.stdin.buffer), Call)
            # Ends a worker that hangs, even in C, when there is no parent left to do so.
            faulthandler.dump_traceback_later(2 * call.seconds + 60, exit=True)
            answer = _answer(call)
            faulthandler.cancel_dump_traceback_later()
            send(answers, answer)


def _answer(call: Call) -> Answer:
    try:
        function = getattr(import_module(call.module), call.name)
        return Answer(encode(function(*map(decode, call.arguments, shapes(function)[0]))))
    except errors.SyncError as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return Answer(failure=Failure(kind.__name__, error.message, error.remedy or ""))
    except OSError as error:
        return Answer(failure=Failure("OSError", error.strerror or "", errno=error.errno))
    except Exception as error:  # its words may quote the file, so they stay here
        return Answer(failure=Failure(type(error).__name__))


if __name__ == "__main__":
    serve()
