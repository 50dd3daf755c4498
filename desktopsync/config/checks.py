"""Settings that must be more than their type says. Each check gives the value to use."""

import re
from collections.abc import Callable
from ipaddress import ip_address, ip_network
from typing import Any

from desktopsync.core.accounts import Books, Branch
from desktopsync.core.errors import BadInput
from desktopsync.core.git import is_branch_name, remote_fault
from desktopsync.core.messages import msg
from desktopsync.core.settings import Metrics, Webhook

_OUR_BRANCH = "main"
_MOST_BRANCHES = 100


def _branches(branches: dict[str, dict[str, list[str]]]) -> object:
    if len(branches) > _MOST_BRANCHES:
        raise BadInput(
            msg("There are over {most_branches} branches.", most_branches=_MOST_BRANCHES),
            remedy=msg("Delete some."),
        )
    taken = [_OUR_BRANCH]
    for name, rules in branches.items():
        if not is_branch_name(name):
            raise BadInput(
                msg("Git cannot have a branch called {name!r}.", name=name[:80]),
                remedy=msg("Use letters, digits and dashes, as in public."),
            )
        for other in taken:
            one = f"{name}/".casefold()
            two = f"{other}/".casefold()
            if one.startswith(two) or two.startswith(one):
                raise BadInput(
                    msg(
                        "The branch {name} clashes with the branch {other}.", name=name, other=other
                    ),
                    remedy=msg(
                        "Give it another name. {our_branch} always holds every document.",
                        our_branch=_OUR_BRANCH,
                    ),
                )
        wanted, unwanted = ({tag.casefold() for tag in rules.get(k, ())} for k in _RULES)
        if not (wanted or "without_tags" in rules or "include_private" in rules):
            raise BadInput(
                msg(
                    "The branch {name} has no rule, so it would publish every document.", name=name
                ),
                remedy=msg(
                    "Add 'with_tags: [TAG]' or 'without_tags: [TAG]' under it, or for every "
                    "document 'without_tags: []'."
                ),
            )
        if wanted & unwanted:
            raise BadInput(
                msg("The branch {name} has the same tag in with_tags and without_tags.", name=name),
                remedy=msg("Delete one of the two."),
            )
        taken.append(name)
    return branches


def _tags(tags: list[str]) -> object:
    """Read as one tag, "beta, secret" would keep nothing out of a public branch."""
    if any(re.search("[,，、;；]", tag) for tag in tags):
        raise BadInput(
            msg("Several tags are written as one."), remedy=msg("Write them as in [beta, draft].")
        )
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
            msg("This is not an IP address."),
            remedy=msg("Write 127.0.0.1 for this computer alone, or 0.0.0.0 for every network."),
        ) from None


def _allow(senders: list[str]) -> object:
    each = [part for text in senders for part in text.replace(",", " ").split()]
    try:
        return [str(ip_network(part, strict=False)) for part in each or senders]
    except ValueError:
        raise BadInput(
            msg("One of these is no IP address or network."),
            remedy=msg("Write them as in [192.0.2.7, 198.51.100.0/24]."),
        ) from None


def _public_url(url: str) -> object:
    if not re.fullmatch(r"(?i)https?://[^\s/?#]+[^\s?#]*", url):
        raise BadInput(
            msg("This is no web address."), remedy=msg("Write it as in https://example.com/hooks")
        )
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
