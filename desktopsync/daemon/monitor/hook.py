"""One message to the alerts' webhook. Its address is a secret, host and all."""

from contextlib import closing
from html import escape
from urllib.parse import urlsplit

import msgspec

from desktopsync.auth.command import run_secret_command
from desktopsync.auth.vault import Vault
from desktopsync.core import messages
from desktopsync.core.errors import BadInput, SyncError, Transient
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg, redacted, with_command
from desktopsync.core.settings import Alerts, HookForm
from desktopsync.daemon.monitor.digest import AlertGroup
from desktopsync.net.http import Http, ReplyStream
from desktopsync.net.proxy import is_loopback

VAULT_KEY = "alerts/webhook"

_MOST_BYTES = 2000  # WeCom takes 2,048
_LONGEST_ADDRESS = 4000
_LONGEST_REPLY = 1_000_000
# WeCom reads <@userid> as a mention even in plain text, and has no way to escape it.
_WECOM_HARMLESS = str.maketrans("<>@", "＜＞＠")


class _WeComReply(msgspec.Struct):
    errcode: int


def address(alerts: Alerts, vault: Vault) -> str:
    command = alerts.webhook_command
    if not (url := run_secret_command(command) if command else vault.get(VAULT_KEY)):
        raise SyncError(
            msg("No address is saved for the alerts' webhook."),
            remedy=with_command(msg("Run: desktopsync alerts connect {form}", form=alerts.webhook)),
        )
    return checked(url)


def refuse_command(alerts: Alerts) -> None:
    if alerts.webhook_command:
        raise BadInput(
            msg("The webhook's address comes from a command."),
            remedy=msg("To save one instead, delete webhook_command from config.yaml."),
        )


def checked(url: str) -> str:
    url = url.strip()
    try:
        parts = urlsplit(url)
        private = parts.scheme == "https" or (
            parts.scheme == "http" and is_loopback(parts.hostname)
        )
        sound = private and parts.hostname and parts.port != 0 and "\\" not in parts.netloc
    except ValueError:
        sound = False
    if not sound or len(url) > _LONGEST_ADDRESS or " " in url or not url.isprintable():
        raise BadInput(
            msg("The webhook's address cannot be used."),
            remedy=msg(
                "Give the whole of it, starting with https:// (or http:// for this computer)."
            ),
        )
    return url


def post(url: str, form: HookForm, groups: list[AlertGroup]) -> None:
    """With no groups, it is a test. Raises SyncError unless the message was taken."""
    pieces: list[bytes] = []

    def keep(body: ReplyStream) -> None:
        body.most_bytes = _LONGEST_REPLY
        pieces.extend(body)

    headers = {"Content-Type": "application/json"}
    body = msgspec.json.encode(messages.plain(_body(form, groups)))
    try:
        with closing(Http(lambda: Limits(timeout_s=15))) as http:
            status = http.send("POST", url, headers, body, keep).status
    except Transient as error:
        cause = redacted(error.message, urlsplit(url).hostname or "", "the webhook")
        raise SyncError(cause, remedy=error.remedy) from None
    if not 200 <= status < 300:
        raise _refused(msg("HTTP status {status}", status=status))
    if form == "wecom":  # it answers errors with 200
        try:
            code = msgspec.json.decode(b"".join(pieces), type=_WeComReply).errcode
        except msgspec.DecodeError:
            raise _refused(msg("something that WeCom does not say")) from None
        if code:
            raise _refused(msg("WeCom's error {code}", code=code))


def _body(form: HookForm, groups: list[AlertGroup]) -> object:
    if form == "wecom":  # before the text is cut to size: the harmless signs are longer
        harmless = msgspec.json.encode(messages.plain(groups)).decode().translate(_WECOM_HARMLESS)
        groups = messages.decode(harmless, list[AlertGroup])
    paragraphs = [group.text(_MOST_BYTES // len(groups)) for group in groups]
    text = "DesktopSync: " + ("\n\n".join(paragraphs) or "This is a test. Alerts will arrive here.")
    if form == "wecom":
        return {"msgtype": "text", "text": {"content": text}}
    if form == "slack":
        plain = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
        return {"text": escape(text, quote=False), **plain}
    return {"text": text, "causes": groups}


def _refused(answer: str) -> SyncError:
    """The reply's own words are left out: they may repeat the address."""
    return SyncError(
        msg("The webhook answered with {answer}.", answer=answer),
        remedy=msg("Check its address, and whether it takes json, slack or wecom messages."),
    )
