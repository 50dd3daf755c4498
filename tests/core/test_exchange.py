import pytest

from desktopsync.formats.mail.exchange import is_error_notice

SUBJECT = b"Subject: Retrieval using the IMAP4 protocol failed for the following message:\r\n 6\r\n"
TEXT = b"\r\nThe server couldn't retrieve the following message:\r\n"
NOTICE = b"MIME-Version: 1.0\r\nFrom: Microsoft Exchange Server\r\n" + SUBJECT + TEXT


@pytest.mark.parametrize(
    "notice",
    [
        NOTICE,
        NOTICE.replace(b"IMAP4", b"POP3").replace(b"\r", b""),
        b'From: "Microsoft Exchange Server 2010" <postmaster@example.com>\r\n' + SUBJECT + TEXT,
        SUBJECT + TEXT,
        b"From: Microsoft Exchange Server\r\nSubject: =?utf-8?Q?Fehler_beim_Abrufen_=C3=BCber_das_"
        b"IMAP?=\r\n =?utf-8?Q?4-Protokoll:_17?=\r\n\r\nText",
    ],
)
def test_a_notice_is_known(notice):
    assert is_error_notice(notice)


@pytest.mark.parametrize(
    "message",
    [
        b"",
        b"From: a@example.com\r\n" + SUBJECT + TEXT,
        b"Received: by example.com\r\n" + NOTICE,
        NOTICE.replace(b"Subject: ", b"Subject: FW: ").replace(b"Server\r", b"<a@example.com>\r"),
        b"From: a@example.com\r\nContent-Type: message/rfc822\r\n\r\n" + NOTICE,
        b"From: Microsoft Exchange Server\r\nSubject: Your mailbox is almost full\r\n" + TEXT,
        b"From: Microsoft Exchange Server\r\nSubject: =?none?B?\xff?=\r\n" + TEXT,
    ],
)
def test_real_mail_is_none(message):
    assert not is_error_notice(message)
