"""What is assumed of a POP3 server. RETR is never sent here: it may mark mail as read for good."""

from desktopsync.connectors.mail.autoconfig.presets import of_host
from desktopsync.connectors.mail.pool import Connections
from desktopsync.connectors.pop3.session import TOP_ALL, TOP_HEADER, Session
from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.core.probing import Assumption, NotChecked, Probe, Trial, expect

_NEWEST = 20


class Pop3Probe(Probe):
    omits = frozenset({"download", "same-bytes"})

    def __init__(self, trial: Trial, sessions: Connections[Session], host: str) -> None:
        super().__init__(trial)
        self._sessions = sessions
        self.provider = preset.name if (preset := of_host(host, "pop3")) else ""

    def assumptions(self) -> list[Assumption]:
        call = self._sessions.call
        return [
            Assumption("uidl", msg("No two messages share a UIDL."), self._uidl, needed=False),
            Assumption(
                "pipelining",
                msg("It takes several commands at once."),
                lambda: call(_pipelining),
                needed=False,
            ),
            Assumption("top", msg("TOP gives a header."), lambda: call(_header), needed=False),
            Assumption(
                "top-whole",
                msg("TOP gives a whole message, so that none is marked as read."),
                lambda: call(_whole),
                needed=False,
            ),
        ]

    def _uidl(self) -> None:
        if not self.trial.entries:
            raise NotChecked(msg("There is no item to try it on."))
        expect(not any("-" in id for id in self.trial.entries))  # as Maildrop tells twins apart


def _pipelining(session: Session) -> None:
    expect("PIPELINING" in session.wire.offers)


def _header(session: Session) -> None:
    expect(b":" in _top(session, TOP_HEADER)[0])


def _whole(session: Session) -> None:
    text, size = _top(session, TOP_ALL)
    expect(
        len(text) >= size, msg("{size:,} of {listed:,} bytes came.", size=len(text), listed=size)
    )


def _top(session: Session, command: bytes) -> tuple[bytes, int]:
    """Of a small message, with its listed size."""
    maildrop = session.maildrop
    if not (rows := maildrop.newest(_NEWEST, above=0, below=maildrop.last + 1)):
        raise NotChecked(msg("There is no item to try it on."))
    number, _, size = min(rows, key=lambda row: row[2])
    (answer,) = [
        each if isinstance(each, SyncError) else b"".join(each)
        for each in session.retrieve(command, [number])
    ]
    if isinstance(answer, SyncError):
        raise answer
    return answer, size
