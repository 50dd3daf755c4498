import pytest

from desktopsync.core.status import AccountState, AccountStatus
from desktopsync.text import words


@pytest.mark.parametrize(
    ("synced_at", "not_copied", "said"),
    [
        (None, 0, "not synced yet"),
        (999_999, 0, "synced 1 second ago"),
        (999_988, 3, "synced 12 seconds ago, 3 not copied"),
        (999_700, 0, "synced 5 minutes ago"),
        (0, 0, "synced 11 days ago"),
        (1_000_050, 0, "synced 0 seconds ago"),
    ],
)
def test_how_long_ago(synced_at, not_copied, said):
    account = AccountStatus(
        name="work",
        kind="imap",
        address="",
        folder="",
        status=AccountState.IDLE,
        synced_at=synced_at,
        not_copied=not_copied,
    )
    assert words.synced(account, 1_000_000) == said
