"""Settings that must be more than their type says. Each check gives the value to use."""

import re
from collections.abc import Callable
from ipaddress import ip_address, ip_network
from typing import Any

from desktopsync.core.accounts import Books, Branch
from desktopsync.core.errors import BadInput
from desktopsync.core.git import is_branch_name, remote_fault
from desktopsync.core.settings import Metrics, Webhook

_OUR_BRANCH = "main"
_MOST_BRANCHES = 100


def _branches(branches: dict[str, dict[str, list[str]]]) -> object:
    if len(branches) > _MOST_BRANCHES:
        raise BadInput(f"There are over {_MOST_BRANCHES} branches.", remedy="Delete some.")
    taken = [_OUR_BRANCH]
    for name, rules in branches.items():
        if not is_branch_name(name):
            raise BadInput(
                f"Git cannot have a branch called {name[:80]!r}.",
                remedy="Use letters, digits and dashes, as in public.",
            )
        for other in taken:
            one, two = f"{name}/".casefold(), f"{other}/".casefold()
            if one.startswith(two) or two.startswith(one):
                raise BadInput(
                    f"The branch {name} clashes with the branch {other}.",
                    remedy=f"Give it another name. {_OUR_BRANCH} always holds every document.",
                )
        wanted, unwanted = ({tag.casefold() for tag in rules.get(k, ())} for k in _RULES)
        if not (wanted or "without_tags" in rules or "include_private" in rules):
            raise BadInput(
                f"The branch {name} has no rule, so it would publish every document.",
                remedy="Add 'with_tags: [TAG]' or 'without_tags: [TAG]' under it, or for"
                " every document 'without_tags: []'.",
            )
        if wanted & unwanted:
            raise BadInput(
                f"The branch {name} has the same tag in with_tags and without_tags.",
                remedy="Delete one of the two.",
            )
        taken.append(name)
    return branches


def _tags(tags: list[str]) -> object:
    """Read as one tag, "beta, secret" would keep nothing out of a public branch."""
    if any(re.search("[,，、;；]", tag) for tag in tags):
        raise BadInput("Several tags are written as one.", remedy="Write them as in [beta, draft].")
    return tags


def _remotes(remotes: dict[str, str]) -> object:
    for book, url in remotes.items():
        if fault := remote_fault(book, url):
            raise BadInput(fault[0], remedy=fault[1])
    return remotes


def _bind(address: str) -> object:
    try:
        return "127.0.0.1" if address.lower() == "localhost" else str(ip_address(address))
    except ValueError:
        raise BadInput(
            "This is not an IP address.",
            remedy="Write 127.0.0.1 for this computer alone, or 0.0.0.0 for every network.",
        ) from None


def _allow(senders: list[str]) -> object:
    each = [part for text in senders for part in text.replace(",", " ").split()]
    try:
        return [str(ip_network(part, strict=False)) for part in each or senders]
    except ValueError:
        raise BadInput(
            "One of these is no IP address or network.",
            remedy="Write them as in [192.0.2.7, 198.51.100.0/24].",
        ) from None


def _public_url(url: str) -> object:
    if not re.fullmatch(r"(?i)https?://[^\s/?#]+[^\s?#]*", url):
        raise BadInput("This is no web address.", remedy="Write it as in https://example.com/hooks")
    return url


_RULES = "with_tags", "without_tags"
CHECKS: dict[tuple[type, str], Callable[[Any], object]] = {
    (Books, "branches"): _branches,
    (Books, "remotes"): _remotes,
    **{(Branch, rule): _tags for rule in _RULES},
    (Metrics, "bind"): _bind,
    (Webhook, "bind"): _bind,
    (Webhook, "allow"): _allow,
    (Webhook, "public_url"): _public_url,
}
