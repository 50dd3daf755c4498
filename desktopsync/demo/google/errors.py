"""The error body that all of Google's APIs share."""

from desktopsync.demo.server import Refusal, Reply

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ALREADY_EXISTS",
    412: "FAILED_PRECONDITION",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def api_error(status: int, reason: str = "backendError", message: str = "Backend Error") -> Reply:
    domain = "usageLimits" if status == 403 and reason.endswith("Exceeded") else "global"
    error = {
        "code": status,
        "message": message,
        "errors": [{"message": message, "domain": domain, "reason": reason}],
        "status": _STATUSES.get(status, "INTERNAL"),
    }
    return Reply.json({"error": error}, status)


def invalid(message: str) -> Refusal:
    return Refusal(api_error(400, "invalidArgument", message))


def not_found() -> Refusal:
    return Refusal(api_error(404, "notFound", "Requested entity was not found."))
