from desktopsync.core.errors import ItemRejected, Unreachable
from desktopsync.core.messages import msg, term
from desktopsync.daemon.probe.privacy import without_private_text


def test_only_our_own_words_and_counts_are_kept():
    mismatch = term("certificate is not valid for 'planted.example.com'")
    errors = {
        Unreachable(msg("Could not connect to {host}: {cause}.", host="10001", cause=mismatch)): (
            "Could not connect to …: …. (Unreachable)"
        ),
        ItemRejected(msg("Yuque answered with status {status}.", status=502), remedy="planted"): (
            "Yuque answered with status 502. (ItemRejected)"
        ),
        ItemRejected("A connector's bare words about planted"): "… (ItemRejected)",
    }
    assert {error: without_private_text(error) for error in errors} == errors
