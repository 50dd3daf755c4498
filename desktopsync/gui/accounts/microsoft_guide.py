"""The way through Microsoft's pages to a client ID."""

from desktopsync.connectors.mail.settings import MailKind
from desktopsync.gui.accounts.guide import APP_NAME, GuideStep
from desktopsync.text.language import tr
from desktopsync.text.sign_in import MICROSOFT_PERMISSIONS

_REGISTRATIONS = (
    "https://entra.microsoft.com/#view/Microsoft_AAD_RegisteredApps/ApplicationsListBlade"
)


def azure_step() -> GuideStep:
    return GuideStep(
        tr("Sign up for Azure"),
        tr("That gives your account a directory, without which Microsoft registers no app."),
        lambda: "https://azure.microsoft.com/free/",
        (
            tr("Start a free account, and sign in with your Outlook address."),
            tr("Give the phone number and the card. Registering an app costs nothing."),
        ),
    )


def registration_steps(kind: MailKind) -> list[GuideStep]:
    return [
        GuideStep(
            tr("Register the app"),
            tr("If Microsoft does not let you, go back and send the text to your administrator."),
            lambda: _REGISTRATIONS,
            (
                tr("Press “New registration”, and name the app DesktopSync."),
                tr("As the account types, choose any organisation and personal accounts."),
                tr(
                    "As the redirect URI, choose “Public client/native (mobile & desktop)”, "
                    "paste the address below, and press “Register”."
                ),
            ),
            ((tr("App name"), APP_NAME), (tr("Redirect URI"), "http://localhost")),
        ),
        GuideStep(
            tr("Give it its permissions"),
            tr("Microsoft has no read-only permission for mail programs. DesktopSync only reads."),
            lambda: _REGISTRATIONS,
            (
                tr("In your app, open “API permissions” and press “Add a permission”."),
                tr("Choose “Microsoft Graph”, then “Delegated permissions”, and add these two."),
                tr(
                    "Open “Overview”, and copy the “Application (client) ID”. You paste it on the "
                    "last page here. Make no secret."
                ),
            ),
            (
                (tr("To read mail"), MICROSOFT_PERMISSIONS[kind]),
                (tr("To stay signed in"), "offline_access"),
            ),
        ),
    ]


def protocol_step(kind: MailKind) -> GuideStep:
    protocol = kind.upper().removesuffix("3")
    return GuideStep(
        tr("Switch on {protocol} in Outlook", protocol=protocol),
        tr("Outlook.com lets no mail program in until you do."),
        lambda: "https://outlook.live.com/mail/0/options/mail/forwarding",
        (
            tr("In Outlook's settings, open “Mail”, then “Forwarding and IMAP”."),
            tr("Let devices and apps use {protocol}, and press “Save”.", protocol=protocol),
        ),
    )
