import pytest

from desktopsync.config.parse import ConfigDocument
from desktopsync.connectors.yuque.settings import tidy_host
from desktopsync.core.accounts import Books, Branch
from desktopsync.core.errors import BadInput

ACCOUNT = "accounts:\n  notes:\n    kind: yuque\n    user: team\n    "


@pytest.mark.parametrize(
    ("pasted", "host"),
    [
        ("", "https://www.yuque.com"),
        (" Yuque.com/ ", "https://www.yuque.com"),
        ("HTTPS://Space.yuque.com:443/team/book/doc?view=1#part", "https://space.yuque.com"),
        ("space.yuque.com/api/v2", "https://space.yuque.com"),
        ("docs.example.com:8443", "https://docs.example.com:8443"),
        ("http://127.0.0.1:81/team", "http://127.0.0.1:81"),
        ("http://[::1]:81", "http://[::1]:81"),
    ],
)
def test_a_pasted_address_is_reduced_to_its_host(pasted, host):
    assert tidy_host(pasted) == host


@pytest.mark.parametrize(
    "pasted",
    [
        "http://space.yuque.com",
        "http://127.0.0.1.example.com",
        "https://www.yuque.com@example.com",
        "ftp://example.com",
        "example.com:port",
        "my space.yuque.com",
        "aTokenInTheWrongField",
    ],
)
def test_an_unsafe_or_senseless_address_is_refused_and_not_repeated(pasted):
    with pytest.raises(BadInput) as caught:
        tidy_host(pasted)
    assert pasted not in str(caught.value)


def test_books_take_branches_and_remotes():
    books = "{branches: {Public: {Without-Tags: beta}}, remotes: {手册: 'git@example.com:a.git'}}"
    account = ConfigDocument(
        "f", f"{ACCOUNT}host: yuque.com\n    books: {books}"
    ).settings.accounts["notes"]
    assert account.host == "https://www.yuque.com"
    assert account.books == Books(
        branches={"Public": Branch(without_tags=("beta",))},
        remotes={"手册": "git@example.com:a.git"},
    )


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("host: http://space.yuque.com", "Write https://"),
        ("token: hunter2", "token_command"),
        ("books: [Manual]", "only: [BOOK"),
        ("books: {branches: [public]}", "public: {without_tags"),
        ("books: {branches: {public: {without_tags: }}}", "would publish every document"),
        ("books: {branches: {public: {without_tags: 'a, b'}}}", "Several tags"),
        ("books: {branches: {public: {with_tags: a, without_tags: A}}}", "the same tag"),
        ("books: {branches: {my site: {with_tags: a}}}", "Git cannot have a branch"),
        ("books: {branches: {Main: {with_tags: a}}}", "clashes with the branch main"),
        ("books: {branches: {a: {with_tags: a}, a/b: {with_tags: a}}}", "clashes"),
        ("books: {remotes: git@example.com:a.git}", "BOOK: ADDRESS"),
        ("books: {remotes: {Manual: 'https://hunter2@example.com/a'}}", "has a login"),
        ("books: {remotes: {Manual: origin}}", "no Git address"),
        ("\nwebhook: {bind: everywhere}", "not an IP address"),
        ("\nwebhook: {allow: [192.0.2.300]}", "no IP address or network"),
        ("\nwebhook: {public_url: example.com}", "no web address"),
    ],
)
def test_a_mistake_names_its_line_and_its_remedy(line, said):
    with pytest.raises(BadInput, match=f"line {5 + line.count(chr(10))}") as caught:
        ConfigDocument("f", ACCOUNT + line)
    assert said in str(caught.value)
    assert "hunter2" not in str(caught.value)
