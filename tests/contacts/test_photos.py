import pytest

from desktopsync.connectors.google.contacts.photos import LARGEST_BYTES, at_size, is_trusted
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.demo.google import GoogleSimulator, Reply, Wire
from tests.contacts.parts import JPEG


def test_a_photo_is_embedded_whole_and_fetched_without_the_token(google, book, copy):
    png = b"\x89PNG" + JPEG
    ids, seen = [book.add("Sample", photo=photo) for photo in (JPEG, png, None)], []
    google.observer = lambda name, request, _: seen.append((name, request.authorization))
    copy.sync()

    cards = [copy.cards[id] for id in ids]
    assert [card.photo for card in cards] == [JPEG, png, b""]
    assert [list(card.labelled("PHOTO").values()) for card in cards] == [[["JPEG"]], [["PNG"]], []]
    assert [token for name, token in seen if name == "photo"] == ["", ""]
    assert not any("/contacts/" in str(card.record) for card in cards)


def test_photos_spend_none_of_the_quota(google, book, connect):
    google.people.limits.units_per_minute = 2
    ids = {book.add("Sample", photo=JPEG) for _ in range(20)}
    assert connect(user_calls_per_day=5).sync() == ids


def test_a_new_or_removed_photo_changes_the_card(book, copy):
    id = book.add("Sample", photo=JPEG)
    copy.sync()
    for photo in (JPEG + b"new", b""):
        book.update(id, photo=photo)
        assert (copy.sync(), copy.cards[id].photo) == ({id}, photo)


def test_a_photo_that_is_too_large_is_taken_scaled_down(book, copy):
    id = book.add("Sample", photo=JPEG + bytes(LARGEST_BYTES))
    copy.sync()
    assert copy.cards[id].photo == JPEG[:1600]


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (503, Transient),
        (Wire.CUT, Transient),
        (Reply.html("Please log in"), Transient),
        (Reply.html("Not Found", 404), ItemRejected),
        (Reply.html("Forbidden", 403), ItemRejected),
    ],
)
def test_a_photo_that_fails_is_a_problem_until_it_arrives(google, book, copy, fault, kind):
    unlucky, other = (book.add("Sample", photo=JPEG) for _ in range(2))
    google.inject(fault, "photo")

    assert copy.sync() == ({other, unlucky} if kind is ItemRejected else {other})
    assert type(copy.problems[unlucky]) is kind
    assert "photo could not be downloaded" in copy.problems[unlucky].message
    assert (copy.sync(), copy.cards[unlucky].photo) == ({unlucky}, JPEG)


def test_another_server_is_not_visited_by_link_or_by_redirect(google, book, copy):
    with GoogleSimulator() as other:
        link = f"{other.url}/contacts/initial=s100"
        linked = book.add("Sample 1", photos=[{"url": link}])
        redirected = book.add("Sample 2", photo=JPEG)
        google.inject(Reply(302, headers={"Location": link}), "photo")
        copy.sync()

    assert not other.calls
    assert copy.cards[linked].record["photos"][0]["url"] == link
    assert "leads away from Google" in copy.problems[redirected].message


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://lh3.googleusercontent.com/contacts/a=s100", True),
        ("http://127.0.0.1:80/contacts/a=s100", True),
        ("http://127.0.0.1:8000/a", False),
        ("http://lh3.googleusercontent.com/a", False),
        ("https://lh3.googleusercontent.com.example.com/a", False),
        ("https://lh3.googleusercontent.com@example.com/a", False),
        ("https://lh3.googleusercontent.com/a\r\nHeader: 1", False),
    ],
)
def test_only_photo_hosts_and_the_configured_root_are_trusted(url, trusted):
    assert is_trusted(url, "http://127.0.0.1:80/") is trusted


@pytest.mark.parametrize(
    ("path", "full"),
    [
        ("/contacts/As100=s100", "/contacts/As100=s0"),
        ("/cm/A=s100-p-k", "/cm/A=s0"),
        ("/-T/s1/A/s100/photo.jpg", "/-T/s1/A/s0/photo.jpg"),
        ("/contacts/A", "/contacts/A"),
    ],
)
def test_the_full_size_is_asked_for_in_either_form_of_address(path, full):
    assert at_size(f"https://example.com{path}", 0) == f"https://example.com{full}"
