"""What the simulator needs of an API. It does the tokens, scopes, quotas and faults itself."""

import json
from collections.abc import Callable
from email import message_from_bytes
from email.message import Message
from functools import cache
from typing import Any, Protocol

from msgspec import Struct

from desktopsync.demo.google.errors import invalid
from desktopsync.demo.google.quota import Limits
from desktopsync.demo.server import Reply, Request

_TYPES: dict[str, type | tuple[type, ...]] = {
    "object": dict,
    "array": list,
    "string": str,
    "boolean": bool,
    "integer": int,
    "number": (int, float),
}


class Call(Struct, frozen=True):
    name: str
    """As in `GoogleSimulator.calls` and in the API's prices."""
    scopes: frozenset[str]
    """Any one of them will do."""
    answer: Callable[[str, Request], Reply]
    """Takes the caller's address. May raise Refusal."""
    item: str = ""


class Api(Protocol):
    limits: Limits
    enabled: bool
    """In the OAuth client's project."""

    def route(self, request: Request) -> Call | None: ...


@cache
def discovery(api: str, version: str) -> dict[str, Any]:
    from googleapiclient.discovery_cache import get_static_doc

    return dict(json.loads(get_static_doc(api, version)))


def json_body(body: bytes, api: str, version: str, schema: str) -> dict[str, Any]:
    """Refuses fields and types that this schema of the discovery document does not have."""
    try:
        value = json.loads(body or b"{}")
    except ValueError:
        raise invalid("Invalid JSON payload received.") from None
    _check(value, {"$ref": schema}, discovery(api, version), schema)
    return dict(value or {})


def multipart(request: Request) -> tuple[bytes, str, bytes]:
    """The metadata of an upload, and its content's type and bytes."""
    head = Message()
    head["Content-Type"] = request.headers.get("content-type", "")
    parts = (b"\r\n" + request.body).split(f"\r\n--{head.get_boundary()}".encode())[1:-1]
    if head.get_content_type() != "multipart/related" or len(parts) != 2:
        raise invalid("Malformed multipart body.")
    (_, _, metadata), (headers, _, content) = (part.partition(b"\r\n\r\n") for part in parts)
    return metadata, message_from_bytes(headers.lstrip()).get_content_type(), content


def _check(value: Any, schema: dict[str, Any], document: dict[str, Any], name: str) -> None:
    schema = document["schemas"].get(schema.get("$ref"), schema)
    if value is None or schema["type"] == "any":
        return
    if not isinstance(value, _TYPES[schema["type"]]) or value not in schema.get("enum", [value]):
        raise invalid(f"Invalid value at '{name}'.")
    if isinstance(value, list):
        for element in value:
            _check(element, schema["items"], document, name)
    elif isinstance(value, dict):
        for key, element in value.items():
            inner = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
            if not inner:
                raise invalid(f'Invalid JSON payload received. Unknown name "{key}".')
            _check(element, inner, document, key)
