from tests.imap.helpers import sync
from tests.imap.test_reused_ids import LOST, OLD, Scene


def test_a_sync_copies_mail_that_has_the_ids_and_sizes_of_other_mail(dovecot, profile, tmp_path):
    scene = Scene(dovecot, profile, tmp_path, kind="pop3")
    scene.restore(), scene.deliver(range(30, 34))
    scene.run(sync)
    assert scene.numbers("Mail") == [*OLD, *LOST, 30, 31, 32, 33]
