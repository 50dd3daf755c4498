"""What the window and the command line say about signing in to Google and Microsoft."""

import shlex
import time
from urllib.parse import urlencode

from desktopsync.core.errors import NeedsLogin, SignInRefused
from desktopsync.core.messages import msg, sentences, with_command
from desktopsync.core.status import AccountState, AccountStatus, Fault

AUDIENCE_PAGE = "https://console.cloud.google.com/auth/audience"
MAIL_ONLY = msg("Mail only, with an app password, in two minutes")
OWN_PROJECT = msg("Everything, with your own Google project")
LARGE_MAILBOX = msg(
    "Google lets about 2 GB of mail a day through, so a large mailbox takes days. It is quicker to "
    "order your mail at takeout.google.com and import that."
)
PERSONAL_MICROSOFT = msg(
    "A personal account has to sign up for Azure before it can register an app. That is free, "
    "but Microsoft asks for a phone number and a payment card."
)
COMPANY_MICROSOFT = msg(
    "At a company or school, expect to need an administrator: to approve the app, and often to "
    "register it."
)
FOR_ADMIN = msg("If your organisation has to allow it, send this to your administrator:")
_DAY_S = 86_400
MICROSOFT_PERMISSIONS = {"imap": "IMAP.AccessAsUser.All", "pop3": "POP.AccessAsUser.All"}


def login_end(account: AccountStatus, now: float) -> Fault | None:
    """When the login ends and what to do, if the service has named a time."""
    resting = account.archive or account.status is AccountState.DISABLED
    if account.login_ends_at is None or resting:
        return None
    if account.error and account.error.is_a(NeedsLogin):
        return None  # the error says it
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(account.login_ends_at))
    message = (
        msg("Google ends this login on {when}, and syncing stops then.", when=when)
        if now < account.login_ends_at
        else msg("Google ended this login on {when}.", when=when)
    )
    publish = msg(
        "Logins last only 7 days while your project is in Testing. For one that lasts, fill in "
        "Branding and press “Publish app” at {url} before you sign in again.",
        url=AUDIENCE_PAGE,
    )
    again = with_command(
        msg("Sign in again: desktopsync login {name}", name=shlex.quote(account.name)),
        "" if account.in_testing else msg("Sign in again."),
    )
    return Fault("NeedsLogin", message, sentences(publish if account.in_testing else "", again))


def login_ends_soon(account: AccountStatus, now: float) -> Fault | None:
    """From a day ahead."""
    return login_end(account, now) if (account.login_ends_at or 0) - now <= _DAY_S else None


def may_be_blocked(fault: Fault) -> bool:
    """Whether a sign-in that failed so deserves its help. Exchange words a refusal as a hiccup."""
    return fault.is_a(SignInRefused, NeedsLogin) or fault.kind == "Transient"


def if_google_blocks(project: str, *, own: bool) -> tuple[str, ...]:
    admin = msg(
        "If the page names an administrator or admin_policy_enforced, your company or school has "
        "to allow the app."
    )
    if not own:
        other = msg(
            "If the browser says “Access blocked”, Google does not let this account use the "
            "built-in sign-in. Use an app password or your own Google project instead."
        )
        return other, admin
    return (
        msg(
            "If the browser says “Access blocked”, your project is probably in Testing, which "
            "refuses even its owner. Add your address under “Test users”, or publish the app, at "
            "{url} and sign in again.",
            url=AUDIENCE_PAGE + (f"?{urlencode({'project': project})}" if project else ""),
        ),
        msg("If the page says org_internal, press “Make external” at that address."),
        msg(
            "If the page says invalid_client or deleted_client, wait five minutes for a new "
            "client, or make another and use its file."
        ),
        admin,
    )


def if_microsoft_blocks(*, own: bool, personal: bool) -> tuple[str, ...]:
    admin = msg(
        "If the browser says “Need admin approval” or “Approval required”, your company or "
        "school has to allow the app."
    )
    first = () if personal else (admin,)
    if not own:
        other = msg("If Microsoft refuses the built-in app, register your own: see docs/mail.md.")
        return *first, other
    return (
        *first,
        msg(
            "If the page says unauthorized_client or AADSTS700016, check the client ID, and that "
            "the app is registered for any organisation and for personal accounts."
        ),
        msg(
            "If it speaks of a redirect URI, add http://localhost to the app, under “Mobile and "
            "desktop applications”."
        ),
    )


def for_google_admin(user: str, client_id: str, scopes: list[str]) -> tuple[str, ...]:
    return (
        _request(user),
        msg("OAuth client ID: {id}", id=client_id),
        msg("Permissions: {names}", names=", ".join(scopes)),
        msg(
            "To allow it, open Security > Access and data control > API controls in the Google "
            "Admin console, add that client ID as a third-party app, and mark it Trusted."
        ),
    )


def for_microsoft_admin(
    user: str, kind: str, client_id: str | None = None, authority: str = ""
) -> tuple[str, ...]:
    """With no `client_id`, it asks for the app to be registered too."""
    permission = MICROSOFT_PERMISSIONS[kind]
    if client_id:
        query = {
            "client_id": client_id,
            "scope": f"https://outlook.office.com/{permission} offline_access",
            "redirect_uri": "http://localhost",
        }
        # "common" would let in personal accounts, which have no administrator.
        tenant = authority.removesuffix("/").replace("/common", "/organizations")
        how = (
            msg("Application (client) ID: {id}", id=client_id),
            msg("To approve it, open this address. It ends on a page that cannot be loaded."),
            f"{tenant}/v2.0/adminconsent?{urlencode(query)}",
        )
    else:
        how = (
            msg("In the Microsoft Entra admin center, please register an app with no secret."),
            msg(
                "It needs the redirect URI http://localhost, under “Mobile and desktop "
                "applications”, and admin consent for those permissions."
            ),
            msg("Then send me its Application (client) ID and Directory (tenant) ID."),
        )
    return (
        _request(user),
        msg(
            "It needs the delegated permissions {name} and offline_access, which reach only what "
            "I can open myself. Microsoft has no read-only form of them.",
            name=permission,
        ),
        *how,
        msg(
            "{protocol} must also be on for my mailbox: in the Microsoft 365 admin center, under "
            "Users > Active users > Mail > Manage email apps.",
            protocol=permission.partition(".")[0],
        ),
    )


def _request(user: str) -> str:
    return msg(
        "Please allow DesktopSync for my account, {user}. It keeps a backup on my own computer, "
        "with no third party in between, and changes nothing unless I ask it to.",
        user=user,
    )
