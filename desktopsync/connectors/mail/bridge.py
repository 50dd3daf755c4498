"""Bridges, such as DavMail and Proton's: only they may use plain text, or their own certificate."""

import hashlib
import socket
import ssl
from functools import cache

from desktopsync.connectors.mail.settings import MailAccount
from desktopsync.core.errors import Action, BadInput, SyncError
from desktopsync.core.messages import msg, with_command
from desktopsync.net.proxy import is_loopback

START_IT = msg("If it is a bridge on this computer, start it.")
TRUST_IT = with_command(
    msg("If it is a bridge that you run on this computer, sign in with --self-signed."),
    msg("If it is a bridge that you run on this computer, sign in and trust its own certificate."),
)
ALLOW_PLAIN = with_command(
    msg("If it is a bridge on this computer, such as DavMail, use --security none."),
    msg("If it is a bridge on this computer, such as DavMail, choose no encryption."),
)


def check(account: MailAccount, host: str | None = None) -> None:
    """`host` is the address that the account's name for it has led to."""
    if account.security == "none" or account.certificate_sha256:
        require_local(host or account.host)


def require_local(host: str) -> None:
    if not is_loopback(host):
        raise BadInput(
            msg(
                "{host} is not this computer, so it gets no login in plain text or with a "
                "self-signed certificate.",
                host=host,
            ),
            remedy=msg(
                "For a bridge, use the server 127.0.0.1. For any other, use TLS or STARTTLS, with "
                "a CA file if it has its own authority."
            ),
            action=Action.SERVER_SETTINGS,
        )


@cache
def any_certificate() -> ssl.SSLContext:
    """Follow its handshake with `check_certificate`, or send nothing."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def fingerprint(sock: socket.socket) -> str:
    certificate = sock.getpeercert(binary_form=True) if isinstance(sock, ssl.SSLSocket) else None
    return hashlib.sha256(certificate or b"").hexdigest()


def check_certificate(account: MailAccount, sock: socket.socket) -> None:
    """While the bridge is not running, any program on this computer can take its port."""
    trusted = account.certificate_sha256
    if trusted and fingerprint(sock) != trusted.lower().replace(":", ""):
        raise SyncError(
            msg(
                "The certificate of {host} is not the one that you trusted, so the password was "
                "not sent.",
                host=account.host,
            ),
            remedy=TRUST_IT,
            action=Action.SERVER_SETTINGS,
        )
