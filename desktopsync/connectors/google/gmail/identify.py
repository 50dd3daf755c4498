"""Confirms which of Gmail's messages a file is, for a small part of the price of its body.

One search, at 5 units, confirms the Message-IDs and rough sizes of many. Asking for the exact
size of one takes 20, and is left for those that no search can decide.
"""

import re
from collections.abc import Iterator

from desktopsync.connectors.google.api import Denied, GoogleApi, Unusable
from desktopsync.connectors.google.gmail.replies import Listing, Summary
from desktopsync.core.model import Claim

_SEARCHABLE = re.compile(r"<([\w.+=$%&#/~!@-]{1,200})>", re.ASCII)  # nothing that is an operator
_LONGEST_QUERY = 1400
_SPREAD, _SLACK = 1.01, 0.01  # narrow, since one range of sizes serves a whole search


def identify(api: GoogleApi, claims: list[Claim]) -> Iterator[dict[Claim, str | None]]:
    alike: list[Claim] = []
    for claim in sorted(claims, key=lambda claim: claim.size):
        if claim.exact or not _term(claim):
            yield {claim: _alone(api, claim)}
            continue
        length = sum(len(_term(other)) + 1 for other in (*alike, claim))
        if alike and (claim.size > alike[0].size * _SPREAD or length > _LONGEST_QUERY):
            yield from _together(api, alike)
            alike = []
        alike.append(claim)
    if alike:
        yield from _together(api, alike)


def _together(api: GoogleApi, claims: list[Claim]) -> Iterator[dict[Claim, str | None]]:
    least, most = claims[0].size * (1 - _SLACK), claims[-1].size * (1 + _SLACK)
    found = _search(api, "{" + " ".join(map(_term, claims)) + "}", int(least), int(most))
    yield {claim: claim.id for claim in claims if claim.id in found}
    for claim in claims:
        if claim.id not in found:
            yield {claim: _by_size(api, claim)}


def _alone(api: GoogleApi, claim: Claim) -> str | None:
    if claim.id:
        return _by_size(api, claim)
    found = _search(api, _term(claim), claim.size, claim.size) if _term(claim) else set()
    return found.pop() if len(found) == 1 else None


def _term(claim: Claim) -> str:
    return f"rfc822msgid:{found[1]}" if (found := _SEARCHABLE.fullmatch(claim.message_id)) else ""


def _search(api: GoogleApi, terms: str, least: int, most: int) -> set[str]:
    query = f"larger:{max(0, least - 1)} smaller:{most + 1} {terms}"
    try:
        listing = api.call(
            "messages.list", Listing, userId="me", q=query, includeSpamTrash=True, maxResults=500
        )
    except (Denied, Unusable):
        return set()
    return {message.id for message in listing.messages}


def _by_size(api: GoogleApi, claim: Claim) -> str | None:
    try:
        reply = api.call("messages.get", Summary, userId="me", id=claim.id, format="minimal")
    except (Denied, Unusable):
        return None
    return claim.id if reply.size_estimate == claim.size else None
