"""What a token allows, and how a request for one is refused."""

from msgspec import Struct

from desktopsync.demo.server import Refusal, Reply


class Grant(Struct):
    address: str
    scopes: list[str]
    expires_at: float
    user_id: str = ""
    """Set if a service account acts as this user."""


def refusal(error: str, description: str, status: int = 400) -> Refusal:
    return Refusal(Reply.json({"error": error, "error_description": description}, status))
