"""The registry refuses a wrong declaration, and a name that nobody has declared."""

import subprocess
import sys

import pytest
from msgspec.structs import replace

from desktopsync.core import registry
from desktopsync.core.accounts import Account
from desktopsync.core.errors import BadInput
from desktopsync.core.registry import Content, Field, Provider, ServiceSpec
from desktopsync.ipc.client import Client


class OtherAccount(Account, frozen=True, kw_only=True, tag="other"):
    pass


SERVICE = ServiceSpec(name="other", title="Other", content=Content.FILES, source="source:connect")
OTHER = Provider(
    title="Other", icon="file", account=OtherAccount, services=(SERVICE,), login="login:log_in"
)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"services": (replace(SERVICE, name="drive"),)}, "Both google and other declare"),
        ({"more_limits": {"gmail_imap": SERVICE.limits}}, "Both imap and other declare"),
        ({"services": (replace(SERVICE, name="files"),)}, "must call its one service other"),
        ({"services": (SERVICE, replace(SERVICE, name="more"))}, "would share a directory"),
        ({"services": (replace(SERVICE, two_way=True),)}, "must be a WritableAccount"),
        ({"account": registry.provider("pop3").account}, 'needs tag="other"'),
        ({"fields": (Field("url", "Address"),)}, "the field url"),
        ({"fields": (Field("user", "Key", secret=True),)}, "the field user"),
        ({"login": ""}, "declares no login"),
    ],
)
def test_a_wrong_declaration_is_refused(changes, complaint):
    registry.check(registry.providers() | {"other": OTHER})
    with pytest.raises(TypeError, match=complaint):
        registry.check(registry.providers() | {"other": replace(OTHER, **changes)})


def test_an_unknown_kind_or_service_is_an_error_that_lists_the_known():
    with pytest.raises(BadInput, match=r"no service called 'jmap'.*gmail, calendar"):
        registry.content_of("jmap")
    with pytest.raises(BadInput, match=r"no kind of account called 'exchange'.*google, imap"):
        Client().begin_add("exchange", "work")


def test_a_command_starts_with_no_more_of_a_connector_than_its_settings():
    script = "import sys, desktopsync.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    inside = {
        name.split(".", 3)[-1] for name in loaded if name.startswith("desktopsync.connectors.")
    }
    assert inside - {*registry.KINDS, "mail"} == {"settings"}
